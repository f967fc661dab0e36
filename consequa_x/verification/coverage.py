"""Whether a readback saw enough to prove that something is absent."""

from typing import NamedTuple

from consequa_x.records import Observation
from consequa_x.verification.demand import Demand
from consequa_x.verification.layout import SCOPE_NOTES
from consequa_x.verification.values import Pattern
from consequa_x.verification.wording import show_duration, show_values


class Gap(NamedTuple):
    cause: str
    reason: str


def gap_in(observation: Observation, demand: Demand, holds: bool) -> Gap | None:
    """What keeps a readback from being a full read of this contract's records, if anything does.

    `holds` says whether the rows that it does show meet the contract.
    """
    source, scope, expected = observation.source, observation._scope, demand.values
    if not observation.available:
        return Gap("unavailable", f"{source} was unavailable")
    for field in scope:
        value = scope[field]
        if (type(value) is str and value == expected.get(field)) or field in SCOPE_NOTES:
            continue
        if field not in expected or not Pattern({field: value}, demand.layout.equality).matches(expected):
            return Gap("other_scope", f"the read of {source} was limited to {show_values({field: value})}")
    if not observation.complete:
        return Gap("incomplete", f"the read of {source} was incomplete")
    shortfall = demand.due_ms(holds) - observation.as_of_ms
    if shortfall > 0:
        by = f" {show_duration(shortfall)}" if demand.clocked else ""
        until = "the call's time to take effect is up" if demand.layout.open_ended else "the contract's horizon"
        return Gap("stale", f"the read of {source} ends{by} before {until}")
    return None


def could_hide_a_wrong_record(observation: Observation, demand: Demand) -> bool:
    """Was the read filtered on more than the fields that identify the record?"""
    return not demand.layout.harmless_filters.issuperset(observation._scope)
