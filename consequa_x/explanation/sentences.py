"""The sentence that opens a verdict. It holds no captured text, so any report may show it."""

from consequa_x.explanation.codes import CORE_DIAGNOSES

NEXT_STEP = {
    "do_not_retry": "Do not retry.",
    "wait": "Do not retry yet.",
    "escalate": "Have a person look before any retry.",
    "retry_permitted": "A retry is safe.",
}

_CLAIMED = {
    "success": "The agent reported success",
    "failure": "The agent reported failure",
    "partial": "The agent reported partial success",
}
_ANSWERED = {
    "success": "The tool answered success",
    "error": "The tool answered with an error",
    "timeout": "The call timed out",
    "none": "The call was never answered",
}
_HAPPENED = {
    "DUPLICATE_EFFECT": "{it} happened more than once",
    "EXCESS_EFFECTS": "there are more matching records than there should be",
    "WRONG_TARGET": "{it} landed on another target",
    "PARTIAL_EFFECT": "{it} happened with a smaller amount",
    "PARAMETER_MISMATCH": "{it} happened with other values",
    "UNASKED_CHANGE": "something else changed too",
    "REVERSED_EFFECT": "{it} was reversed",
    "REMOVED_EFFECT": "{it} was undone",
    "SHARED_EFFECT": "its record may be another action's",
    "LATE_EFFECT": "{it} happened after the deadline",
    "UNDONE_LATER": "{it} was undone later",
    "REPEATED_EFFECT": "{it} had been done once already",
    "PRIOR_EFFECT": "the only matching record is from before the action",
    "EXTERNAL_ACTOR_EFFECT": "someone else did it",
    "SUPERSEDED": "a later write replaced the result",
}
_STATES = {
    "satisfied": "{it} happened",
    "absent": "there is no such record, as the contract asks",
    "violated": "{it} did not happen as asked",
    "unknown": "the evidence does not show whether {it} happened",
    "unverified": "nothing has checked whether {it} happened",
}


def headline(claim: str | None, response: str | None, state: str, codes: tuple[str, ...], it: str) -> str:
    """`The agent reported failure, but the refund happened.`"""
    if "UNBACKED_CLAIM" in codes:
        return CORE_DIAGNOSES["UNBACKED_CLAIM"]
    if claim == "success" and "CLAIM_STATE_MISMATCH" in codes:
        return f"The agent reported success, and {it} happened, but with another amount than the agent gave."
    twist = next((clause for code, clause in _HAPPENED.items() if code in codes), None)
    if twist == _HAPPENED["PARTIAL_EFFECT"] and "PART_VIOLATED" in codes:
        twist = "only a part of {it} happened"
    happened = (twist or _STATES[state]).format(it=it)
    said = claim if claim in _CLAIMED else response
    if said is None:
        return f"{happened[0].upper()}{happened[1:]}."
    opening = _CLAIMED[said] if claim in _CLAIMED else _ANSWERED[said]
    agrees = not twist and state in ("absent", "satisfied" if said == "success" else "violated")
    return f"{opening}, {'and' if agrees else 'but'} {happened}."
