"""What became of an action's records, call by call. This is data: `card` and `timeline` put it in words.

A trip that was booked three times, of which another action cancelled one:

    record   made by   other calls                    now
    HATHAT   call 6                                   stands
    HATHAU   call 10   call 11, cancel_reservation    undone
    HATHAV   call 13                                  stands

A record is tied to a call only by evidence: the call's id on the record, an id in its answer, or a time that fits no
other call. Calls have one number everywhere: their place among the tool calls of the run.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import Any, Literal, NamedTuple

from consequa_x.explanation import ActionExplanation, explain
from consequa_x.explanation.graph_readings import Reading, Readings
from consequa_x.provenance import aliases_of
from consequa_x.records import Payload, ResponseStatus, Trace
from consequa_x.verification.context import Context
from consequa_x.verification.history import attempts_of
from consequa_x.verification.layout import CREATIONS, IS_GONE, IS_NEW, RECORD_DELETED
from consequa_x.verification.rows import Row
from consequa_x.verification.values import Pattern, loose_key


class Sent(NamedTuple):
    """One call of a tool."""

    number: int
    action_id: str
    attempt_id: str
    started_ms: int
    status: ResponseStatus | None
    ended_ms: int | None

    @property
    def may_have_written(self) -> bool:
        return self.status != "error"


class Fate(NamedTuple):
    """One record that was in sight."""

    row: Row
    reading: Reading
    now: Literal["stands", "undone", "gone", "older", ""]
    """Empty for a record that the action was to change, and that is there."""
    is_own: bool
    made_by: Sent | None
    others: list[Sent]
    """Calls of the run's other actions that were about it, and were not refused."""
    undone_by: Sent | None
    undoing: Payload
    """The values that mark it as undone."""


class Story(NamedTuple):
    calls: list[Sent]
    records: list[Fate]

    def deciding_calls(self, most: int) -> list[Sent]:
        """In order. Where there are too many, refusals go first, and then the middle."""
        spare = [each for each in self.calls[1:-1] if not each.may_have_written]
        spare += [each for each in self.calls[:1] + self.calls[-1:] if not each.may_have_written]
        dropped = set(spare[: max(len(self.calls) - most, 0)])
        kept = [each for each in self.calls if each not in dropped]
        return kept if len(kept) <= most else kept[: most - 1] + kept[-1:]


class RunIndex:
    """What the stories of one run share."""

    def __init__(self, trace: Trace) -> None:
        self.trace, self.aliases = trace, aliases_of(trace)

    @classmethod
    def of(cls, trace: Trace) -> "RunIndex":
        index: RunIndex = vars(trace).get("run_index") or vars(trace).setdefault("run_index", cls(trace))
        return index

    @cached_property
    def verdicts(self) -> dict[str, ActionExplanation]:
        return {each.action_id: each for each in explain(self.trace).actions}

    @cached_property
    def calls(self) -> dict[str, list[Sent]]:
        """By action. An audit notes each call's number, since its traces lack the calls with no contract."""
        notes = [(note, name) for name, each in self.verdicts.items() for note in attempts_of(each.records)]
        dispatches = (event._data for each in self.verdicts.values() for event in each.records.dispatches)
        noted = {str(data.get("attempt_id")): data["call"] for data in dispatches if type(data.get("call")) is int}
        calls: dict[str, list[Sent]] = {name: [] for name in self.verdicts}
        for place, (note, name) in enumerate(sorted(notes, key=lambda each: each[0].started_ms), 1):
            calls[name].append(Sent(noted.get(note.attempt_id, place), name, *note))
        return calls

    @cached_property
    def numbers(self) -> dict[str, int]:
        """By attempt id."""
        return {call.attempt_id: call.number for calls in self.calls.values() for call in calls}

    @cached_property
    def changers(self) -> dict[tuple[str, str], list[str]]:
        """By source and record: the actions that were to change or delete it."""
        found = defaultdict(list)
        for name, verdict in self.verdicts.items():
            for reading in self.readings_of(verdict):
                for row in reading.rows if reading.contract.predicate not in CREATIONS else ():
                    found[reading.observation.source, row.id].append(name)
        return dict(found)

    def readings_of(self, verdict: ActionExplanation) -> list[Reading]:
        readings = Readings.of_trace(self.trace).of(verdict.consequence) if verdict.consequence else []
        return list(map(self._with_its_rows, readings))

    def _with_its_rows(self, reading: Reading) -> Reading:
        """A receipt need not name the record of a deletion, or that of a step that was lost."""
        if reading.rows or not reading.layout:
            return reading
        rows = Readings.of_trace(self.trace).rows_by_id(reading.observation, reading.layout)
        if reading.contract.predicate == RECORD_DELETED:
            meant = Pattern(reading.contract._expected, reading.layout.equality)
            found = [each for each in rows.values() if not meant.differences(each.values)]
        else:
            found = [rows[name] for name in reading.context.steps if name in rows]
        return reading._replace(rows=found, uncounted=[each for each in reading.uncounted if each not in found])


def story_of(verdict: ActionExplanation) -> Story:
    run = RunIndex.of(verdict.trace)
    fates: dict[tuple[str, str], Fate] = {}
    for reading in run.readings_of(verdict):
        for fate in _fates(verdict, run, reading):
            fates.setdefault((reading.observation.source, fate.row.id), fate)
    return Story(run.calls[verdict.action_id], list(fates.values()))


def _fates(verdict: ActionExplanation, run: RunIndex, reading: Reading) -> Iterator[Fate]:
    context, creates = reading.context, reading.contract.predicate in CREATIONS
    own = set(verdict.consequence.attributable_effect_ids if verdict.consequence else ())
    maker = _Maker(verdict, run.calls[verdict.action_id], context)
    for row in (*reading.rows, *reading.uncounted):
        names = dict.fromkeys(run.changers.get((reading.observation.source, row.id), ()))
        others = [each for name in names if name != verdict.action_id for each in run.calls[name]]
        others = sorted(each for each in others if each.may_have_written)
        undoing = _undoing(row, reading)
        now: Any = "gone" if IS_GONE in row.values else "undone" if undoing or row.removed is not None else ""
        if now and reading.contract.predicate == RECORD_DELETED:
            now = "gone"
        elif creates and not now:
            now = "older" if row.values.get(IS_NEW) is False else "stands"
        made_by = maker.of(row, reading) if creates and row.id in own else None
        undoers = [each for each in others if now in ("undone", "gone") and _undoes(run, each, undoing)]
        yield Fate(row, reading, now, row.id in own, made_by, others, next(iter(undoers), None), undoing)


def _undoing(row: Row, reading: Reading) -> Payload:
    undoings = reading.layout.undoings if reading.layout and reading.contract.predicate in CREATIONS else ()
    fitting = next((each for each in undoings if not each.differences(row.values)), None)
    return {field: row.values.get(field) for field in fitting.values} if fitting else {}


def _undoes(run: RunIndex, call: Sent, undoing: Payload) -> bool:
    """Did the call's action ask for the record to go, or for the very values that mark it as undone?"""
    contracts = (each.contract for each in run.readings_of(run.verdicts[call.action_id]))
    return any(each.predicate == RECORD_DELETED or undoing.keys() & each._expected.keys() for each in contracts)


class _Maker:
    """Which call made a record that is known to be the action's own."""

    def __init__(self, verdict: ActionExplanation, calls: list[Sent], context: Context) -> None:
        likely = [each for each in calls if each.may_have_written]
        made = len(verdict.consequence.attributable_effect_ids) if verdict.consequence else 0
        self._calls = likely if len(likely) >= made else calls  # Or a call that was refused wrote all the same.
        self._links = context.id_links
        self._answers = {each.attempt_id: set(_leaves(each._result)) for each in verdict.records.responses}

    def of(self, row: Row, reading: Reading) -> Sent | None:
        calls, stamp = self._calls, reading.layout and row.values.get(reading.layout.attempt_field)
        links = [each for each in self._links if all(_key(row.values.get(k)) == _key(v) for k, v in each.items())]
        # A link also has values that every record shares, such as the run's id.
        telling = {_key(v) for each in links for k, v in each.items() if any(its.get(k) != v for its in self._links)}
        names = telling or {_key(row.id)}
        for fitting in (
            calls,
            [each for each in calls if each.attempt_id == stamp],
            [each for each in calls if names <= self._answers.get(each.attempt_id, set())],
            [each for each in calls if row.committed is not None and each.started_ms <= row.latest],
        ):
            if len(fitting) == 1:
                return fitting[0]
        return None


def _key(value: Any) -> str:
    return str(loose_key(value))


def _leaves(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item)
    else:
        yield _key(value)
