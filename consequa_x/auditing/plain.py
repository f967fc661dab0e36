"""Looking up the verdict of an action that is like one already judged.

Most actions are plain: one call that answered success, on a row that no other action touches. What the rules can tell
of such an action fits in a small tuple, its shape:

    refund(A1, 50) at 09:00:00, and one row that has those values and its key, made at 09:00:01 by the agent
    (issue_refund, clocked, past its horizon, has the values, linked, by the agent, made during the call, not removed)

The rules judge the first action of each shape. If they find it satisfied with nothing to remark, so is every other of
that shape. Anything near a boundary of the rules has no shape, and is judged in full. So nothing here decides: at worst
it is slow. The tests hold both ways against each other on generated worlds.
"""

from collections.abc import Hashable
from typing import Any

from consequa_x.auditing.case import open_cases
from consequa_x.auditing.evidence import Plain
from consequa_x.auditing.reads import Setting, SourceRead
from consequa_x.auditing.specs import Terms
from consequa_x.auditing.unexplained import unasked_columns
from consequa_x.records import Payload
from consequa_x.records.base import encode
from consequa_x.records.plan import Attempt, PlannedRun
from consequa_x.verification.demand import KEY_GRACE_MS
from consequa_x.verification.engine import decide
from consequa_x.verification.layout import (
    ACTOR,
    BEFORE,
    CHANGED,
    CREATED,
    CREATIONS,
    ID,
    IS_GONE,
    IS_NEW,
    REMOVED,
    UPDATED,
    Layout,
)
from consequa_x.verification.row_index import index_rows
from consequa_x.verification.values import Pattern

_UNCLEAR, _NONE, _PAST, _DURING, _IN_TIME, _LATER = range(6)
"""How a stamp stands towards a call."""
_MOST_SHAPES = 100_000
_SIMPLE = frozenset({str, int, float})

_known: dict[Hashable, tuple[bool, bool] | None] = {}
"""By shape: whether the record is the action's own, and whether it shows the write. None if that is not all."""


class PlainJudge:
    """For one write of the contracts."""

    def __init__(self, terms: Terms, layout: Layout, read: SourceRead, setting: Setting) -> None:
        self.terms, self._layout, self.read, self._setting = terms, layout, read, setting
        self._rules = layout.name + encode(terms)
        self._creates = terms.predicate in CREATIONS
        self._long_ago_ms = max(layout.skew_ms, KEY_GRACE_MS) + (layout.precision_ms or 1000)

    @classmethod
    def for_each_entry(cls, setting: Setting) -> dict[str, list["PlainJudge | None"]]:
        """For each of its writes that can be plain: one whose row, on a whole read, tells all there is to know."""

        def judge_for(terms: Terms, layout: Layout, read: SourceRead) -> PlainJudge | None:
            is_whole = read.complete and read.available and not read.scope
            needs_more = terms.relative or layout.severities or read.versioned is not None
            return cls(terms, layout, read, setting) if is_whole and not needs_more else None

        return {
            entry: [
                judge_for(*each, setting.reads[each[0].source]) for each in zip(tool.writes, tool.layouts, strict=True)
            ]
            for entry, tool in setting.tools.items()
        }

    def judge(self, run: PlannedRun, index: int, records: list[Payload]) -> Plain | None:
        """`records` are all that the action's keys find, and no other action's keys find any of them."""
        action = run.actions[index]
        [write], attempts = action.writes, action.attempts
        written, read = self.terms.written if write.written is None else write.written, self.read
        if write.times > 1 or (read.renamed and not self._creates and not read.renamed.isdisjoint(written)):
            return None
        if read.spellings and not read.spellings.keys().isdisjoint(write.expected):
            return None
        if len(attempts) != 1 or (attempt := attempts[0]).status != "success" or write.lacking or not records:
            return None
        record = records[0] if len(records) == 1 else self._only_recent(run, attempt, write.links, records)
        if record is None or ID not in record or not self._has(write.expected, record):
            return None
        if len(records) > 1 and any(each is not record and self._has(write.expected, each) for each in records):
            return None
        if CHANGED in record and (self._creates or unasked_columns(record, self.terms, written)):
            return None
        stamps = self._stamps(run, attempt, record)
        if _UNCLEAR in stamps:
            return None
        layout, actor, as_of_ms = self._layout, record.get(ACTOR), self.read.as_of_ms
        shape = (
            self._rules,
            run.clocked,
            run.clocked and as_of_ms >= attempt.end + self.terms.stays_ms,
            run.clocked and as_of_ms >= self.terms.deadline_after(attempt.start) + self.terms.stays_ms,
            *stamps,
            bool(write.links) and self._has(write.links[0], record),
            actor and actor in layout.own_actors,
            record.get(IS_NEW),
            IS_GONE in record,
            BEFORE in record and (ACTOR in record[BEFORE], self._has(write.expected, record | record[BEFORE])),
            bool(layout.undoings) and any(undoing.matches(record) for undoing in layout.undoings),
        )
        if shape not in _known:
            if len(_known) >= _MOST_SHAPES:
                _known.clear()
            _known[shape] = self._ask_the_rules(run, index, record)
        found = _known[shape]
        return found and Plain(record[ID], *found)

    def _ask_the_rules(self, run: PlannedRun, index: int, record: Payload) -> tuple[bool, bool] | None:
        _, [case] = open_cases(0, run, index, self._setting)
        rows = index_rows([record], self._layout).rows
        verdict = decide(case.demand, case.observation([record]), rows)
        by_another = verdict.writer_is_known and case.demand.is_foreign(rows[0])
        if verdict.status == "satisfied" and verdict.effects == rows and not (verdict.findings or by_another):
            return bool(verdict.own), self._creates or verdict.changed_as_asked
        return None

    def _only_recent(self, run: PlannedRun, attempt: Attempt, links: list[Payload], records: list[Payload]) -> Any:
        """A creation may share its scope with sound old rows, such as a customer's earlier orders."""
        recent = []
        for record in records if self._creates else ():
            stamps = self._stamps(run, attempt, record)
            is_old = record.get(IS_NEW) is False or stamps[0] == _PAST
            if not is_old or _UNCLEAR in stamps or ID not in record or (links and self._has(links[0], record)):
                recent.append(record)
        return recent[0] if len(recent) == 1 else None

    def _has(self, values: Payload, record: Payload) -> bool:
        # Values that are equal to the letter are equal, except that Python takes 1 for true.
        if values.items() <= record.items():
            given = values.values()
            if _SIMPLE.issuperset(map(type, given)) and 0 not in given and 1 not in given:
                return True
        return Pattern(values, self._layout.equality).matches(record)

    def _stamps(self, run: PlannedRun, attempt: Attempt, record: Payload) -> list[int]:
        skew_ms, deadline = self._layout.skew_ms, self.terms.deadline_after(attempt.start)
        stamps = []
        for stamp in record.get(CREATED), record.get(UPDATED), record.get(REMOVED):
            if stamp is None:
                stamps.append(_NONE)
            elif type(stamp) is not int:
                stamps.append(_UNCLEAR)
            elif not run.clocked:
                stamps.append(_IN_TIME)
            elif stamp < attempt.start - skew_ms:
                stamps.append(_PAST if stamp < attempt.start - self._long_ago_ms else _UNCLEAR)
            elif stamp <= deadline:
                stamps.append(_DURING if stamp <= attempt.end + skew_ms else _IN_TIME)
            else:
                stamps.append(_LATER if stamp > deadline + self.terms.stays_ms + skew_ms else _UNCLEAR)
        if stamps[2] > _NONE and stamps[0] > _NONE and record[REMOVED] < record[CREATED]:
            stamps[2] = _UNCLEAR
        return stamps
