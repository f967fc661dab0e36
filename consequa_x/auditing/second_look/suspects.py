"""The writes that get a second look, and judging them again with what it found."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import msgspec
from msgspec.structs import replace

from consequa_x.auditing.goals import Goal
from consequa_x.auditing.later_writes import Moment
from consequa_x.auditing.leads import Inquiry, Leads, Place, place_of
from consequa_x.auditing.plan import PlannedAction, PlannedRun
from consequa_x.auditing.reads import SourceRead
from consequa_x.records import Payload, Trace
from consequa_x.verification.combination import combine
from consequa_x.verification.context import NO_CONTEXT
from consequa_x.verification.layout import CREATED, CREATIONS, ID, IS_NEW, Layout
from consequa_x.verification.recheck import Rechecker
from consequa_x.verification.verifiers import EngineVerifier


class Suspect(msgspec.Struct, eq=False):
    inquiry: Inquiry
    run: PlannedRun
    planned: PlannedAction
    goal: Goal
    layout: Layout
    facts: dict[str, Any] = {}
    """Fields for its context."""
    records: list[Payload] = []
    """The rows that those name."""

    @property
    def creates(self) -> bool:
        return self.goal.write.predicate in CREATIONS

    @property
    def moment(self) -> Moment:
        return Moment.of(self.run, self.planned, self.goal, first=True)

    @property
    def place(self) -> Place:
        return place_of(self.inquiry.position, self.moment.start_ms or 0, self.planned)

    @property
    def window(self) -> tuple[int, int]:
        """When a record that it made may be stamped. Only for a run with a clock."""
        attempts, layout = self.planned.attempts, self.layout
        earliest = self.run.start(attempts[0].step) - layout.skew_ms - (layout.precision_ms or 1000)
        return earliest, self.goal.write.deadline_after(self.run.start(attempts[-1].step)) + layout.skew_ms

    def may_have_made(self, record: Payload) -> bool | None:
        """Is the record new since the action began? None if nothing says."""
        if record.get(IS_NEW) is not False and self.run.clocked and type(record.get(CREATED)) is int:
            return bool(record[CREATED] >= self.window[0])
        return record.get(IS_NEW)


def suspects_in(leads: Leads, runs: Sequence[PlannedRun], read: SourceRead) -> list[Suspect]:
    """In the order of the logs, however the audit was cut."""

    @cache
    def actions_of(position: int) -> dict[str, PlannedAction]:
        return {action.action_id: action for action in runs[position].actions}

    suspects = []
    for inquiry in sorted(each for inquiries in leads.inquiries.values() for each in inquiries):
        planned = actions_of(inquiry.position)[inquiry.action_id]
        goal = planned.goals[inquiry.goal]
        suspects.append(Suspect(inquiry, runs[inquiry.position], planned, goal, read.write_layouts[goal.write]))
    return sorted(suspects, key=lambda each: each.place)


def judged_again(trace: Trace, suspects: list[Suspect]) -> Trace:
    """The trace with new receipts for these writes. Like any, they can be reached again from it alone."""
    by_contract = {each.inquiry.contract_id: each for each in suspects}
    action_ids = {each.inquiry.action_id for each in suspects}
    rechecker, receipts = Rechecker(trace), []
    reads = dict(rechecker.reads)
    for receipt in trace.verifications:
        if receipt.action_id not in action_ids:
            receipts.append(receipt)
            continue
        parts = {}
        for part in rechecker.parts_of(receipt):
            contract_id, read, context = part.action.contract.contract_id, part.read, part.context or NO_CONTEXT
            if suspect := by_contract.get(contract_id):
                known = {record.get(ID) for record in read._records}
                added = [record for record in suspect.records if record.get(ID) not in known]
                read = reads[read.observation_id] = replace(read, records=(*read._records, *added))
                context = replace(context, **suspect.facts)
            parts[contract_id] = EngineVerifier(part.layout or Layout()).verify(part.action, read, context)
        receipts.append(combine(trace.get_action(receipt.action_id).contract, parts) or receipt)
    return replace(trace, observations=tuple(reads.values()), verifications=tuple(receipts))
