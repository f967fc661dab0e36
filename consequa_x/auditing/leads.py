"""What judging one part of an audit passes on to the second look, which sees all parts."""

from typing import NamedTuple

import msgspec

from consequa_x.auditing.case import Case
from consequa_x.auditing.later_writes import Askers
from consequa_x.auditing.plan import PlannedAction
from consequa_x.records import Payload, VerificationResult
from consequa_x.verification.layout import CREATIONS, RECORD_DELETED
from consequa_x.verification.verdict import Verdict

Place = tuple[int, int, int]
"""Orders calls: by their time, then by their run's position in the logs, then by their step."""


class Inquiry(NamedTuple):
    """A write whose verdict rests on what the read did not show."""

    position: int
    action_id: str
    contract_id: str
    goal: int
    """Its index among the action's goals."""
    not_found: bool
    """No record is its own, right or wrong."""
    may_retry: bool
    """Nothing so far speaks against a retry."""
    holds: bool = False
    """Its record is taken to be deleted, by itself or by a later call. Any other is violated."""


class Edited(NamedTuple):
    """A record that no action is known to have made, with those who asked for each of its values."""

    values: Payload
    askers: dict[str, Askers]


class Leads(msgspec.Struct):
    """For one source."""

    inquiries: dict[tuple[int, str], list[Inquiry]] = {}
    """By run and action."""
    accounted: set[str] = set()
    """The records that some verdict rests on."""
    made: set[str] = set()
    """Those that some action is credited with making."""
    edited: list[Edited] = []
    last_found: dict[str, Place] = {}
    """By tool: the last successful call whose record is there."""
    landed_ms: int = 0
    """When the last call began whose write is surely in the source."""
    made_ms: int = 0
    """The same, among calls that make a record."""
    _first_asked: dict[object, int] = {}

    def note(self, case: Case, verdict: Verdict, receipt: VerificationResult) -> None:
        """Cases come in order of time."""
        planned, demand = case.planned, case.demand
        self.accounted.update(receipt.effect_ids)
        if case.goal.gaps:
            return
        succeeded = planned.succeeded
        violated = verdict.status == "violated"
        not_found, may_retry = violated and verdict.not_found, violated and not (succeeded or verdict.in_sight)
        holds = not violated and verdict.not_found
        if not_found or may_retry or holds:
            goal = next(index for index, each in enumerate(planned.goals) if each is case.goal)
            inquiry = Inquiry(case.position, planned.action_id, receipt.contract_id, goal, not_found, may_retry, holds)
            self.inquiries.setdefault((case.position, planned.action_id), []).append(inquiry)
        elif succeeded and demand.contract.predicate != RECORD_DELETED and _has_a_record(verdict):
            place = place_of(case.position, demand.action.registered_at_ms if case.run.clocked else 0, planned)
            self.last_found[planned.tool.name] = max(place, self.last_found.get(planned.tool.name, place))
        if case.run.clocked:
            self._note_landing(case, verdict)

    def _note_landing(self, case: Case, verdict: Verdict) -> None:
        demand = case.demand
        # A record that an earlier, equal call may have written shows no more than that call's time.
        started_ms = self._first_asked.setdefault(hash(demand.expected.identity), demand.since_ms)
        creates = demand.contract.predicate in CREATIONS
        if case.planned.succeeded and verdict.effects and (creates or verdict.changed_as_asked):
            self.landed_ms = max(self.landed_ms, started_ms)
            self.made_ms = max(self.made_ms, started_ms * creates)

    def drop(self, position: int, action_id: str) -> None:
        """An action that holds by another of its parts needs no second look at those that fail."""
        if kept := [each for each in self.inquiries.pop((position, action_id), ()) if each.holds]:
            self.inquiries[position, action_id] = kept

    def absorb(self, other: "Leads") -> None:
        self.inquiries |= other.inquiries
        self.accounted |= other.accounted
        self.made |= other.made
        self.edited += other.edited
        self.landed_ms, self.made_ms = max(self.landed_ms, other.landed_ms), max(self.made_ms, other.made_ms)
        for tool, place in other.last_found.items():
            self.last_found[tool] = max(place, self.last_found.get(tool, place))


def place_of(position: int, started_ms: int, planned: PlannedAction) -> Place:
    return started_ms, position, planned.attempts[0].step


def _has_a_record(verdict: Verdict) -> bool:
    return bool(verdict.effects or verdict.own or verdict.status == "violated" or "differences" in verdict.details)
