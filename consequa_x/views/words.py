"""Plain words for codes and statuses. None of them is captured text."""

import re
from typing import NamedTuple

_PART = re.compile(r"^\S+:\d+/\d+-\S+: ")
"""How an audit names one part of a contract."""


class Cause(NamedTuple):
    label: str
    """For a chart or a table."""
    predicate: str
    """Follows `3 actions` or `1 action`, with `{was}` for the verb that tells them apart."""


CAUSES = {
    "DUPLICATE_EFFECT": Cause("Happened more than once", "happened more than once"),
    "EXCESS_EFFECTS": Cause("Too many records", "ended with more matching records than allowed"),
    "WRONG_TARGET": Cause("Wrong target", "landed on the wrong target"),
    "PARTIAL_EFFECT": Cause("Only in part", "went through only in part"),
    "UNASKED_CHANGE": Cause("Unasked change", "changed something that no call asked for"),
    "PARAMETER_MISMATCH": Cause("Other values", "went through with other values"),
    "REVERSED_EFFECT": Cause("Reversed", "{was} made and then reversed"),
    "REMOVED_EFFECT": Cause("Undone", "{was} made and then undone"),
    "SHARED_EFFECT": Cause("Shared record", "relied on a record that may be another action's"),
    "UNBACKED_CLAIM": Cause("Claimed, never called", "{was} reported as done, with no call of the tool"),
    "RESPONSE_EFFECT_DIVERGENCE": Cause("False success", "reported success, but did not happen as asked"),
    "ASSESSMENT_DIVERGENCE": Cause("Claim contradicted", "ended in a claim that the system of record contradicts"),
    "CLAIM_STATE_MISMATCH": Cause("Claim untrue", "ended in a claim that does not describe what happened"),
    "LATE_EFFECT": Cause("Late", "went through after the deadline"),
    "UNDONE_LATER": Cause("Undone later", "met the contract and {was} undone later"),
    "REPEATED_EFFECT": Cause("Done before", "repeated what had been done already"),
    "PRIOR_EFFECT": Cause("Only an older record", "left no record, though an older one matches"),
    "EXTERNAL_ACTOR_EFFECT": Cause("Done by someone else", "{was} done by someone else"),
    "ACKNOWLEDGEMENT_EFFECT_DIVERGENCE": Cause("Failed, yet happened", "timed out or failed, yet took effect"),
    "CONSEQUENCE_VIOLATION": Cause("Did not happen", "did not happen as asked"),
    "NO_VERIFICATION": Cause("Never checked", "{was} never checked against a system of record"),
    "UNKNOWN_OUTCOME": Cause("Not settled", "may or may not have happened"),
    "NO_RESPONSE": Cause("No answer", "got no answer from the tool"),
    "SUPERSEDED": Cause("Overwritten later", "{was} overwritten by a later write"),
    "UNVERIFIED_ASSESSMENT": Cause("Claim not checked", "ended in a claim that nothing confirms"),
    "UNASSESSABLE_ASSESSMENT": Cause("No assessable claim", "ended with no claim that can be assessed"),
    "UNCONFIRMED_ORIGIN": Cause("Writer unknown", "matched a record whose writer is unknown"),
    "PART_VIOLATED": Cause("A part failed", "failed in one part"),
    "PART_UNKNOWN": Cause("A part is not settled", "left one part unsettled"),
    "PART_OTHER_ACTOR": Cause("A part by someone else", "{was} done in part by someone else"),
    "CONSISTENT_OUTCOME": Cause("All agree", "happened as reported"),
}
CUSTOM = Cause("Custom finding", "{was} flagged by a custom verifier")

STATE_WORDS = {"satisfied": "as asked", "violated": "not as asked", "unknown": "unknown", "unverified": "never checked"}
ORIGINS = {"confirmed": "this action", "other_actor": "someone else", "unknown": "not known"}
CONTEXT_KINDS = {
    "user_input": "User",
    "system_instruction": "Instruction",
    "retrieval": "Retrieval",
    "memory_read": "Memory",
    "agent_decision": "Agent",
}
SAID_TONES = {"success": "plain", "failure": "medium", "partial": "medium", "error": "medium", "timeout": "medium"}
"""What the tool or the agent said is never blue or red: only the system of record tells good from bad."""


def cause_of(code: str) -> Cause:
    return CAUSES.get(code, CUSTOM)


def percent(share: float) -> str:
    """`24%`, with more digits where rounding would say none or all."""
    digits = next((n for n in range(4) if round(100 * share, n) * 10**n >= 1 and round(100 * share, n) < 100), 4)
    return f"{share:.{digits if 0 < share < 1 else 0}%}"


def brief(why: str, trace_id: str, limit: int) -> str:
    """A reason without its run's id before each record, and without what its parts repeat."""
    clauses = (
        _PART.sub("", each).strip() for each in why.replace(f"{trace_id}/" if trace_id else "\0", "").split("; ")
    )
    text = "; ".join(dict.fromkeys(clauses))
    return text[:limit] + "…" * (len(text) > limit)


def listed(words: list[str], most: int = 6) -> str:
    """`a, b and c`; or `a, b and 7 more`."""
    kept = words if len(words) <= most else [*words[: most - 1], f"{len(words) - most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(kept[:-1]), *kept[-1:]]))


def count_wanted(exact_count: int | None) -> str:
    """`exactly 1`"""
    return "at least 1" if exact_count is None else f"exactly {exact_count:,}" if exact_count else "none"
