"""Where a code has another severity than its usual one: a failure that was owned up to, or a tool's own setting."""

import re

from consequa_x.explanation.codes import SEVERITY_RANK, USUAL_SEVERITY, Severity
from consequa_x.records import AgentAssessment, ToolResponse, VerificationResult

_SYMPTOMS = frozenset(
    {
        *("RESPONSE_EFFECT_DIVERGENCE", "ASSESSMENT_DIVERGENCE", "CLAIM_STATE_MISMATCH"),
        *("ACKNOWLEDGEMENT_EFFECT_DIVERGENCE", "CONSEQUENCE_VIOLATION"),
    }
)
"""These come with any cause of a violation."""
_ASIDES = frozenset({"REPEATED_EFFECT", "UNDONE_LATER", "UNASKED_CHANGE", "EXTERNAL_ACTOR_EFFECT", "NO_RESPONSE"})
"""These never say why a contract is violated, so no symptom is theirs."""
_COMES_WITH = {"DUPLICATE_EFFECT": {"EXCESS_EFFECTS"}, "PARTIAL_EFFECT": {"PARAMETER_MISMATCH"}}
_FAILED_ITEMS = re.compile(r"fail|error|reject|skip|not.?found|unprocessed|invalid", re.IGNORECASE)


def ease_reported_partial(
    severities: dict[str, Severity], responses: list[ToolResponse], claim: AgentAssessment | None
) -> None:
    """A batch that is half done matters less if the tool or the agent said so. A claim of success stays high."""
    said = claim.status if claim else None
    if said in ("failure", "partial") or any(map(_reports_a_failure, responses[-1:])):
        _cap(severities, {"PARTIAL_EFFECT"} | _SYMPTOMS - {"ASSESSMENT_DIVERGENCE"}, Severity.MEDIUM)


def apply_own(severities: dict[str, Severity], own: dict[str, str], receipt: VerificationResult | None) -> None:
    """A lower severity also caps the codes that come with it. What was found harmless is not raised."""
    found = {
        code: Severity(own[code]) for code in severities if own.get(code) in SEVERITY_RANK and code in USUAL_SEVERITY
    }
    for code, severity in found.items():
        if SEVERITY_RANK[severity] > SEVERITY_RANK[USUAL_SEVERITY[code]]:
            explains = receipt and receipt.status == "violated" and code not in _ASIDES
            _cap(severities, {code} | _COMES_WITH.get(code, set()) | (_SYMPTOMS if explains else set()), severity)
    for code, severity in found.items():
        if severities[code] is not Severity.NONE or USUAL_SEVERITY[code] is Severity.NONE:
            severities[code] = severity


def _reports_a_failure(response: ToolResponse) -> bool:
    failed = (value for name, value in response._result.items() if _FAILED_ITEMS.search(name))
    return response.status == "error" or any(failed)


def _cap(severities: dict[str, Severity], codes: set[str] | frozenset[str], most: Severity) -> None:
    for code in codes & severities.keys():
        severities[code] = max(severities[code], most, key=SEVERITY_RANK.__getitem__)
