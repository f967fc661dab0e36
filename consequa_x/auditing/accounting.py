"""Which changes to the rows of a batch its actions account for."""

from collections import defaultdict
from collections.abc import Iterable

from consequa_x.auditing.case import Case
from consequa_x.auditing.unexplained import CHANGE, IS_FINDING, change_by, unasked_columns
from consequa_x.records import Payload
from consequa_x.verification.layout import CHANGED, ID, RECORD_DELETED
from consequa_x.verification.rows import Row
from consequa_x.verification.verdict import Verdict


class Accounts:
    def __init__(self, made: Iterable[str]) -> None:
        self._explained = {(record_id, "created") for record_id in made}
        self._perhaps: set[tuple[str, str]] = set()
        """A call may have done this, and its own verdict draws the attention."""

    def note(self, case: Case, rows: list[Row], verdict: Verdict) -> None:
        kinds = {change_by(case.terms)}
        if case.terms.predicate == RECORD_DELETED or case.demand.layout.soft_deletes:
            kinds |= set() if case.creates else {"changed"}
        if case.write.former:  # A record whose id is rewritten is gone, and another is new.
            kinds |= {"created", "deleted"}
        if not case.creates and case.read.layout.removed_field in case.terms.written:
            kinds.add("deleted")
        self._explained.update((row.id, kind) for row in verdict.cited for kind in {"created", *kinds})
        is_settled = verdict.status != "unknown" or "SUPERSEDED" in verdict.findings
        if case.creates:
            # With no way to tell its records, a call that lacks an argument has only those that carry its link.
            self._explained.update((row.id, "created") for row in rows if case.write.lacking)
            rows = rows if not is_settled else verdict.blocks_retry
            (self._perhaps if not verdict.details.get("inert") else set()).update((row.id, "created") for row in rows)
        elif not verdict.details.get("inert") or verdict.details.get("deletes"):
            about = [row.id for row in rows if case.is_about(row) or row in verdict.own]
            (self._explained if is_settled else self._perhaps).update((name, kind) for name in about for kind in kinds)

    def left_among(self, changes: list[Payload]) -> list[Payload]:
        left = [each for each in changes if (each.get(ID), each[CHANGE]) not in self._explained]
        return [each | {IS_FINDING: False} if (each.get(ID), each[CHANGE]) in self._perhaps else each for each in left]


def note_unasked_columns(rows_of: list[tuple[Case, list[Row]]]) -> None:
    """Tell each write with `may_change` which other columns of its rows changed, though no action named them."""
    sent = [(case, rows) for case, rows in rows_of if not case.planned.refused]
    if not any(case.terms.may_change is not None for case, _ in sent):
        return
    named: dict[str, set[str]] = defaultdict(set)
    unreadable: set[str] = set()
    for case, rows in sent:
        layout, write = case.demand.layout, case.write
        marks = layout.undoing_fields | {layout.removed_field} if case.terms.predicate == RECORD_DELETED else ()
        for row in filter(case.is_about, rows) if not case.creates else ():
            named[row.id].update(case.terms.written, write.nulled, case.terms.may_change or (), marks)
            unreadable.update([row.id] if write.lacking and case.terms.names_columns else ())
    for case, rows in sent:
        demand = case.demand
        # A row that someone else, or anyone much later, wrote last may have its other changes from them.
        own = (row for row in rows if CHANGED in row.values and case.is_about(row) and row.id not in unreadable)
        own = (row for row in own if not (demand.shows_another_writer(row) or demand.touched_later(row)))
        if unasked := {row.id: its for row in own if (its := unasked_columns(row.values, case.terms, named[row.id]))}:
            case.learn(unasked=unasked)
