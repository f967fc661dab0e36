"""Check what AI agents said they did against the system of record.

Each name is imported when it is first used, so a process that only records never loads pandas.
Type checkers read the same names from __init__.pyi.
"""

from importlib import import_module
from typing import Any

from consequa_x.version import __version__ as __version__

_HOMES = {
    "errors": "ConsequaError ConsequaTypeError ContractError InsufficientEvidenceError MissingExtraError PolicyError "
    "ReceiptError RecorderError SchemaVersionError ValidationError",
    "records": "Action AgentAssessment AssessmentStatus Event EventType Evidence Finding FrozenDict FrozenList "
    "Observation OriginStatus OutcomeContract ResponseStatus RetryAdvice TimeBase ToolResponse Trace "
    "VerificationResult VerificationStatus thaw",
    "records.store": "TraceStore",
    "verification": "AttemptNote CompositeVerifier Context RecordVerifier RefundVerifier Verifier all_of any_of "
    "averify contract_parts verify",
    "verification.migration": "MigrationReport migrate_trace",
    "explanation": "CORE_DIAGNOSES ActionExplanation Diagnosis RetryDecision Severity TraceExplanation explain "
    "retry_advice",
    "explanation.comparison": "ActionChange Comparison compare",
    "explanation.graph": "ConsequenceGraph build_graph",
    "explanation.summary": "Summary summarize",
    "capture": "ActionCapture Attempt RetryOutcome TraceRecorder apoll_readback asafe_retry capture_tool "
    "poll_readback safe_retry",
    "guarding.contracts": "Contracts load_contracts",
    "guarding.memory": "Withheld",
    "results.checking": "check",
    "auditing.claims.endpoint": "EndpointClaimReader",
    "auditing.claims.questions": "ClaimQuestion",
    "backends.annotating": "annotate",
    "results.auditing": "audit",
    "results.result": "AuditResult load",
    "views.report": "render_report",
}
_HOME_OF = {name: module for module, names in _HOMES.items() for name in names.split()}

__all__ = sorted(_HOME_OF)


def __getattr__(name: str) -> Any:
    if name not in _HOME_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"{__name__}.{_HOME_OF[name]}"), name)
    return value


def __dir__() -> list[str]:
    return sorted(_HOME_OF)
