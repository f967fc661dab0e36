"""What a trace remembers of the collection that it was taken from.

It is what lets one run be drawn as the whole is: under the same aliases, with the same names, and with redaction that
knows every value of the whole.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from consequa_x.blames import Blame, Estimate
from consequa_x.records import Trace
from consequa_x.records.base import encode


class Provenance(NamedTuple):
    first_number: int
    """That in the alias of its first action."""
    documents: Callable[[], Iterable[bytes]]
    """JSON that holds every captured value of the collection."""
    audited: bool = False
    """The names of its tools, sources and fields come from a contracts file."""
    is_abridged: Callable[[], bool] = bool
    """Did the logs hold more than the documents do?"""
    blames: Mapping[str, Blame] = {}
    """By alias: what replay has found in the collection."""


def stamped(trace: Trace, provenance: Provenance) -> Trace:
    vars(trace)["provenance"] = provenance
    return trace


def provenance_of(trace: Trace) -> Provenance:
    """A trace that came from nowhere is a collection of its own."""
    return vars(trace).get("provenance") or Provenance(1, lambda: [encode(trace)], False, lambda: is_excerpt(trace))


def is_excerpt(trace: Trace) -> bool:
    """Did an audit make it, of a part of a run? Only an audit notes a call's place among the others."""
    return any(event.type == "action_dispatch" and "call" in event._data for event in trace.events)


def aliases_of(trace: Trace) -> dict[str, str]:
    """By action id."""
    first = provenance_of(trace).first_number
    return {action.action_id: f"A{number}" for number, action in enumerate(trace.actions, first)}


def estimates_of(trace: Trace) -> list[Estimate]:
    """Those of its actions that have been replayed."""
    blames = provenance_of(trace).blames
    return [each for alias in aliases_of(trace).values() if alias in blames for each in blames[alias].estimates]
