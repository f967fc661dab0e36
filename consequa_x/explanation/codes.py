"""Diagnosis codes: what each means, and how much it matters."""

from enum import StrEnum, auto
from types import MappingProxyType

from consequa_x.records import FrozenDict


class Severity(StrEnum):
    """How much an action needs attention, worst first."""

    HIGH = auto()
    MEDIUM = auto()
    UNKNOWN = auto()
    NONE = auto()


_HIGH, _MEDIUM, _UNKNOWN, _NONE = Severity

_CODES = {
    "DUPLICATE_EFFECT": (_HIGH, "The action took effect more than once."),
    "EXCESS_EFFECTS": (_HIGH, "There are more matching records than the contract allows."),
    "WRONG_TARGET": (_HIGH, "The action took effect on something other than what was asked."),
    "PARTIAL_EFFECT": (_HIGH, "Only a part of what was asked took effect."),
    "PARAMETER_MISMATCH": (_HIGH, "The action took effect with other values than were asked."),
    "UNASKED_CHANGE": (_HIGH, "Something changed that no call asked for."),
    "REVERSED_EFFECT": (_HIGH, "The refund was made and then reversed."),
    "REMOVED_EFFECT": (_HIGH, "The record was made and then undone."),
    "SHARED_EFFECT": (_HIGH, "Two actions rest on a record that only one of them can have made."),
    "UNBACKED_CLAIM": (_HIGH, "The agent claimed success without calling the tool."),
    "RESPONSE_EFFECT_DIVERGENCE": (_HIGH, "The tool answered success, and the system of record disagrees."),
    "ASSESSMENT_DIVERGENCE": (_HIGH, "The system of record contradicts what the agent claimed."),
    "CLAIM_STATE_MISMATCH": (_HIGH, "What the agent claimed does not describe what happened."),
    "LATE_EFFECT": (_MEDIUM, "The action took effect after its deadline."),
    "UNDONE_LATER": (_MEDIUM, "The record met the contract and was undone afterwards."),
    "REPEATED_EFFECT": (_MEDIUM, "The same thing had been done already."),
    "PRIOR_EFFECT": (_MEDIUM, "A matching record exists, but it is from before the action."),
    "EXTERNAL_ACTOR_EFFECT": (_MEDIUM, "Someone else made the record."),
    "ACKNOWLEDGEMENT_EFFECT_DIVERGENCE": (_MEDIUM, "A call timed out or failed, yet the action took effect."),
    "CONSEQUENCE_VIOLATION": (_MEDIUM, "The outcome that the contract asks for does not hold."),
    "NO_VERIFICATION": (_UNKNOWN, "The action was never checked against a system of record."),
    "UNKNOWN_OUTCOME": (_UNKNOWN, "The evidence does not settle what happened."),
    "NO_RESPONSE": (_UNKNOWN, "A call was sent and no answer was recorded."),
    "SUPERSEDED": (_NONE, "A later write replaced the values, so this one can no longer be checked."),
    "UNVERIFIED_ASSESSMENT": (_NONE, "The agent made a claim that nothing confirms or refutes."),
    "UNASSESSABLE_ASSESSMENT": (_NONE, "The state is known, but no claim can be held against it."),
    "UNCONFIRMED_ORIGIN": (_NONE, "A record matches by its values, but nothing says who made it."),
    "PART_VIOLATED": (_NONE, "A part of the contract does not hold."),
    "PART_UNKNOWN": (_NONE, "A part of the contract is not settled."),
    "PART_OTHER_ACTOR": (_NONE, "Someone else did a part of the contract."),
    "CONSISTENT_OUTCOME": (_NONE, "The tool, the agent and the system of record agree."),
}

CORE_DIAGNOSES: dict[str, str] = FrozenDict({code: message for code, (_, message) in _CODES.items()})
"""What each built-in code means, the most telling cause first. No message holds captured text."""

USUAL_SEVERITY = MappingProxyType({code: severity for code, (severity, _) in _CODES.items()})
"""A custom verifier's code is medium. Some codes are milder in harmless cases: see `Examination`."""

SEVERITY_RANK = MappingProxyType({severity: rank for rank, severity in enumerate(Severity)})
