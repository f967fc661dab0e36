"""What each logged write did to the rows, and so what the rows were before the run.

The audit kept the rows as they were in the end. Each is held against the calls that were about it:

    issue_refund(A1, 50, k1)   timed out   refunds has #53 with k1      it made #53
    close_ticket(T7, replaced) success     T7 has no resolution         it wrote the status, and dropped that column
    release_hold(H2)           success     H2 is still there            it spared H2

Taking all that back gives the rows to start from. What others wrote stays as the audit found it.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from consequa_x.auditing.evidence import Judged
from consequa_x.auditing.expecting import as_items
from consequa_x.auditing.specs import Terms, folded
from consequa_x.records import Payload
from consequa_x.records.plan import Attempt, ExpectedWrite
from consequa_x.research.logged.scene import Scene
from consequa_x.verification.context import Step
from consequa_x.verification.layout import (
    ACTOR,
    BEFORE,
    CHANGED,
    CREATED,
    CREATIONS,
    ID,
    IS_GONE,
    IS_NEW,
    RECORD_DELETED,
    RECORD_UPDATED,
    REMOVED,
    Layout,
)
from consequa_x.verification.notes import differences_in
from consequa_x.verification.values import ADDS, CONTAINS, LACKS, Pattern, loose_key

Tables = dict[str, dict[str, Payload]]
"""By source and id."""

DROPPED: Any = ...
"""Stands for a value that the tool did not write."""


@dataclass(eq=False)
class Effect:
    """One write of one call. With nothing more than its first fields, it does what its contract says."""

    write: ExpectedWrite
    terms: Terms
    layout: Layout
    made: list[Payload] | None = None
    """The rows that a creation made."""
    faults: dict[str, Payload] = field(default_factory=dict)
    """By row: the columns that did not get what was asked, each with what it got."""
    spared: set[str] = field(default_factory=set)
    """The rows that a deletion left standing."""
    marks: dict[str, Payload] = field(default_factory=dict)
    """By row: how the source showed it to be deleted."""
    ignores_keys: bool = False

    def matches(self, values: Payload, row: Payload) -> bool:
        return Pattern(values, self.layout.equality).matches(row)

    def is_about(self, row: Payload) -> bool:
        return self.matches(self.write.former or self.write.where, row)

    def is_removed(self, row: Payload) -> bool:
        return bool(row.get(IS_GONE) or row.get(REMOVED)) or any(each.matches(row) for each in self.layout.undoings)

    @property
    def asked(self) -> Payload:
        return {name: self.write.expected[name] for name in self.terms.written if name in self.write.expected}


@dataclass(eq=False)
class _Logged:
    """An effect while it is being worked out."""

    effect: Effect
    attempt: Attempt
    judged: Judged
    attempts: list[Attempt]
    """All of its action."""

    @property
    def kind(self) -> str:
        predicate = self.effect.terms.predicate
        return "creates" if predicate in CREATIONS else "deletes" if predicate == RECORD_DELETED else "updates"


def logged_effects(
    scene: Scene, writes_of: dict[int, list[ExpectedWrite]]
) -> tuple[dict[int, list[Effect]], Tables, Tables]:
    """By the number of each call, its effects; the rows to start from; and those of the export from before the runs.

    `writes_of` has the writes of each call alone, with its own key and the id that it was given.
    """
    own, rows = scene.own, _rows_in_the_end(scene)
    before = {source: _as_before(its, earlier=True) for source, its in rows.items()}
    effects: dict[int, list[Effect]] = defaultdict(list)
    by_source: dict[str, list[_Logged]] = defaultdict(list)
    for action, judged in zip(own.plan.actions, own.judged, strict=True):
        layouts = own.setting.tools[action.entry].layouts
        for attempt in action.attempts:
            for write, terms, its in zip(writes_of[attempt.number], own.setting.terms_of(action), judged, strict=False):
                effects[attempt.number].append(effect := Effect(write, terms, layouts[write.spec], made=[]))
                if not write.lacking:
                    by_source[terms.source].append(_Logged(effect, attempt, its, action.attempts))
    for source, calls in by_source.items():
        calls.sort(key=lambda each: each.attempt.number)
        _Source(rows[source], calls, own.plan.clocked).take_back()
        if own.setting.reads[source].versioned:  # Nobody else's change is in these rows, so they are the export too.
            before[source] = _as_before(rows[source], earlier=False)
    return effects, rows, before


def _rows_in_the_end(scene: Scene) -> Tables:
    """Where a source has a history, the end is the version that the run's last action on a row was judged on."""
    reads, everyone = scene.own.setting.reads, (*scene.neighbours, scene.own)
    rows: Tables = {source: {} for source in reads}
    start_ms = min(action.start for kept in everyone for action in kept.plan.actions)
    for kept in everyone:
        for _, source, record in kept.records():
            # Of a column that no contract names, the audit kept only that it changed.
            unnamed = [name for name in record.get(CHANGED, ()) if folded(name) not in map(folded, record)]
            earlier = dict.fromkeys(unnamed, "as it was") | record.get(BEFORE, {})
            row = dict.fromkeys(unnamed, "changed") | record | {BEFORE: earlier}
            if reads[source].versioned:
                row[BEFORE] |= rows[source].get(row[ID], {}).get(BEFORE, {})
                made_ms = record.get(CREATED)
                row[IS_NEW] = type(made_ms) is int and made_ms >= start_ms - reads[source].layout.skew_ms
            rows[source][row[ID]] = row
    return rows


def _as_before(rows: dict[str, Payload], earlier: bool) -> dict[str, Payload]:
    return {name: _earlier(row) if earlier else row for name, row in rows.items() if row.get(IS_NEW) is False}


def _earlier(row: Payload) -> Payload:
    return {name: value for name, value in (row | row.get(BEFORE, {})).items() if name != IS_GONE}


class _Source:
    def __init__(self, rows: dict[str, Payload], calls: list[_Logged], clocked: bool) -> None:
        self._rows, self._calls, self._clocked = rows, calls, clocked
        self._final = {name: dict(row) for name, row in rows.items()}
        self._makers: dict[str, _Logged] = {}

    def take_back(self) -> None:
        creations = [call for call in self._calls if call.kind == "creates"]
        self._credit(creations)
        for call in reversed(self._calls):
            if call.kind != "creates" and call.attempt.status != "error":
                for name in self._targets(call):
                    (self._undelete if call.kind == "deletes" else self._undo_update)(call, name)
        for name, call in self._makers.items():
            row = self._rows.pop(name)
            # What a later call of the run overwrote was as asked until then.
            restored = {
                key: value
                for key, value in call.effect.write.expected.items()
                if row.get(key) != self._final[name].get(key)
            }
            call.effect.made = [*(call.effect.made or ()), row | restored]
        for call in creations:
            self._conclude(call, creations)

    def _credit(self, creations: list[_Logged]) -> None:
        """Rows go to calls by their links first, and then to the calls of their action that have none."""
        for name, row in self._final.items():
            if linked := [call for call in creations if _is_linked(call, row) and self._may_have_made(call, row)]:
                self._makers[name] = self._likeliest(linked, row)
        for call in creations:
            for name in _cited(call.judged):
                if name in self._final and name not in self._makers and self._may_have_made(call, self._final[name]):
                    siblings = [each for each in creations if each.judged is call.judged]
                    sent = [each for each in siblings if each.attempt.status != "error"] or siblings
                    begun, made = self._begun(sent, self._final[name]), list(self._makers.values())
                    self._makers[name] = min(
                        begun, key=lambda each: (made.count(each), each.attempt.status != "success")
                    )

    def _may_have_made(self, call: _Logged, row: Payload) -> bool:
        layout, made_ms = call.effect.layout, row.get(CREATED)
        if row.get(IS_NEW) is False or (layout.own_actors and row.get(ACTOR) not in (None, *layout.own_actors)):
            return False
        slack_ms = layout.skew_ms + (layout.precision_ms or 1_000)
        return not (self._clocked and type(made_ms) is int and made_ms + slack_ms < call.attempts[0].start)

    def _begun(self, calls: list[_Logged], row: Payload) -> list[_Logged]:
        """Those that had begun when the row was made, as far as times show."""
        if not (self._clocked and type(made_ms := row.get(CREATED)) is int):
            return calls
        slack_ms = (calls[0].effect.layout.precision_ms or 1_000) * (made_ms % 1_000 == 0)
        return [each for each in calls if each.attempt.start < made_ms + slack_ms + 1] or calls[:1]

    def _likeliest(self, calls: list[_Logged], row: Payload) -> _Logged:
        """Of calls with one key, the one that made the row."""
        calls, made = self._begun(calls, row), list(self._makers.values())
        if calls[0].effect.terms.links_by_id:
            return calls[-1]
        return min(calls, key=lambda each: (each.attempt.status == "error", made.count(each)))

    def _conclude(self, call: _Logged, creations: list[_Logged]) -> None:
        """A call with no row made none, unless its key had made one already or a later call deleted it."""
        effect = call.effect
        twins = [
            each for each in creations if effect.terms.key_columns and each.effect.write.links == effect.write.links
        ]
        with_rows = [each for each in twins if each in self._makers.values()] if effect.write.links else []
        effect.ignores_keys = len(with_rows) > 1
        if effect.made or call.attempt.status != "success":
            return
        row = effect.write.expected | (effect.write.links[0] if effect.write.links else {})
        later = (each for each in self._calls if each.attempt.number > call.attempt.number)
        if with_rows or any(
            each.kind == "deletes"
            and each.attempt.status != "error"
            and not each.effect.spared
            and each.effect.is_about(row)
            for each in later
        ):
            effect.made = None

    def _targets(self, call: _Logged) -> Iterator[str]:
        """The rows that were there to be changed, going by what they were before or after the call."""
        effect = call.effect
        for name, row in self._rows.items():
            maker = self._makers.get(name)
            if not (maker and maker.attempt.number > call.attempt.number):
                versions = row, self._final[name], _earlier(self._final[name])
                if any(effect.is_about(each) or effect.matches(effect.write.where, each) for each in versions):
                    yield name

    def _undelete(self, call: _Logged, name: str) -> None:
        effect, row, final = call.effect, self._rows[name], self._final[name]
        if not effect.is_removed(final):
            effect.spared.add(name)
            return
        undoing = [column for each in effect.layout.undoings if each.matches(final) for column in each.values]
        effect.marks[name] = {column: final[column] for column in (IS_GONE, REMOVED, *undoing) if column in final}
        row |= {column: final.get(BEFORE, {}).get(column) for column in effect.marks[name]}

    def _undo_update(self, call: _Logged, name: str) -> None:
        effect, row, final = call.effect, self._rows[name], self._final[name]
        earlier, faults = final.get(BEFORE, {}), effect.faults.setdefault(name, {})
        has_before = final.get(IS_NEW) is False
        for column, asked in effect.asked.items():
            if isinstance(asked, dict) and ADDS in asked:
                times = _times_added(call, name)
                row[column] = added(row.get(column), -times * asked[ADDS])
                faults |= {} if times == 1 else {column: {ADDS: times * asked[ADDS]}}
            elif self._is_replaced(call, name, column) or final.get(IS_GONE) or effect.matches({column: asked}, final):
                row[column] = (
                    earlier.get(column, final.get(column)) if has_before else _unwritten(row.get(column), asked)
                )
            elif column in earlier:
                faults[column], row[column] = final.get(column), earlier[column]
            else:
                faults[column] = DROPPED
        if effect.terms.may_change is not None:
            named = {column for each in self._calls for column in each.effect.write.expected}
            for column in earlier.keys() - named:
                if row.get(column) != earlier[column]:
                    faults[column], row[column] = final.get(column), earlier[column]

    def _is_replaced(self, call: _Logged, name: str, column: str) -> bool:
        """A later call of the run wrote what the column holds now, so nothing shows that this one failed."""
        later = (each.effect for each in self._calls if each.attempt.number > call.attempt.number)
        return any(
            name in each.faults and column in each.asked and column not in each.faults[name]
            for each in later
            if each.terms.predicate == RECORD_UPDATED
        )


def _times_added(call: _Logged, name: str) -> int:
    """The verdict says how often its action was applied. That is shared out, first to the calls that succeeded."""
    receipt = call.judged.receipt
    steps = receipt.evidence[0]._details.get("context", {}).get("steps", {}) if receipt else {}
    times = Step(*steps.get(name, [None])).times
    if times is None:
        times = int(not (receipt and receipt.status == "violated"))
    sent = sorted((each for each in call.attempts if each.status != "error"), key=lambda each: each.status != "success")
    return len(range(sent.index(call.attempt), times, len(sent)))


def _is_linked(call: _Logged, row: Payload) -> bool:
    return any(call.effect.matches(link, row) for link in call.effect.write.links)


def _cited(judged: Judged) -> list[str]:
    """The rows that a verdict takes for its action's own, right or wrong."""
    if judged.receipt is None:
        return [judged.plain.record_id] if judged.plain else []
    evidence = judged.receipt.evidence[0]
    context = evidence._details.get("context", {})
    named = [*judged.receipt.effect_ids, *(str(each["effect_id"]) for each in differences_in(evidence))]
    named += [
        *context.get("tidied", ()),
        *context.get("rewritten", ()),
        *(each[0] for each in context.get("lookalikes", ())),
    ]
    return [name for name in dict.fromkeys(named) if name not in context.get("elsewhere", ())]


def _unwritten(value: Any, asked: Any) -> Any:
    """With no export from before, all that is known of a column is that it lacked what was then written."""
    if isinstance(asked, dict) and asked.keys() & {CONTAINS, LACKS}:
        return listed(value, {CONTAINS: asked.get(LACKS, []), LACKS: asked.get(CONTAINS, [])})
    return None


def added(value: Any, amount: float) -> Any:
    number = loose_key(value)
    return round(number + amount, 9) if isinstance(number, int | float) else value


def listed(value: Any, asked: Payload) -> list[Any]:
    """A list column once it holds the items of `contains`, and none of `lacks`."""
    items = as_items(value) or []

    def is_it(item: Any, wanted: Any) -> bool:
        both_objects = isinstance(item, dict) and isinstance(wanted, dict)
        return bool(wanted.items() <= item.items() if both_objects else loose_key(item) == loose_key(wanted))

    items = [item for item in items if not any(is_it(item, each) for each in asked.get(LACKS, ()))]
    return items + [each for each in asked.get(CONTAINS, ()) if not any(is_it(item, each) for item in items)]
