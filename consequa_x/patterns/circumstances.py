"""What is known of one action apart from its verdict, as JSON values under a few roots."""

from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from typing import Any

from consequa_x.auditing.evidence import decode_judged
from consequa_x.auditing.reads import Setting
from consequa_x.auditing.store import Evidence, StoredEvidence
from consequa_x.records import Payload, Trace
from consequa_x.records.plan import Attempt, PlannedAction, PlannedRun, decode_run
from consequa_x.records.trace import group_by_action
from consequa_x.verification.layout import BEFORE, CATEGORIES, CREATIONS, ID, IS_NEW
from consequa_x.verification.values import Pattern

Feature = tuple[str, ...]
"""A root and the keys below it: `("args", "address", "country")`."""

_DEEPEST = 4
_MOST_KEYS = 60
_HOUR_MS = 3_600_000
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_FIRST_WEEKDAY = datetime.fromtimestamp(0, UTC).weekday()


class Circumstances:
    """Those of an action's first call. Its later calls are part of what went wrong."""

    __slots__ = ("_index", "_judged", "_run", "_setting", "action")

    def __init__(self, run: PlannedRun, index: int, judged: bytes = b"", setting: Setting | None = None) -> None:
        self._run, self._index, self._judged, self._setting = run, index, judged, setting
        self.action = run.actions[index]

    def everything(self, roots: Iterable[str]) -> dict[Feature, Any]:
        found: dict[Feature, Any] = {}
        for root in roots:
            _flatten((root,), ROOTS[root](self), found)
        return found

    def value_of(self, feature: Feature) -> Any:
        value = ROOTS[feature[0]](self)
        for key in feature[1:]:
            value = value.get(key) if isinstance(value, dict) else None
        return _leaf(value)

    def _arguments(self) -> Any:
        return self.action.attempts[0].arguments if self.action.attempts else None

    def _result(self) -> Any:
        return self.action.attempts[0].result if self.action.attempts else None

    def _response(self) -> str | None:
        return str(self.action.attempts[0].status or "none") if self.action.attempts else None

    def _labels(self) -> Payload:
        return self._run.labels

    def _calls(self) -> Payload | None:
        if not self.action.attempts:
            return None
        earlier = self._run.tools_called[: self.action.attempts[0].number - 1]
        return {"previous": earlier[-1] if earlier else None, "count": len(earlier)}

    def _called(self) -> Payload | None:
        attempts = self.action.attempts
        return dict.fromkeys(self._run.tools_called[: attempts[0].number - 1], True) if attempts else None

    def _failed(self) -> bool | None:
        if not self.action.attempts or not self._index:
            return None
        number, earlier = self.action.attempts[0].number, self._run.actions[: self._index]
        attempts = (attempt for action in earlier[-_MOST_KEYS:] for attempt in action.attempts)
        return any(each.number < number and each.status != "success" for each in attempts) or None

    def _time(self) -> Payload | None:
        if not self._run.clocked:
            return None
        hours = self.action.start // _HOUR_MS
        weekday = (hours // 24 + _FIRST_WEEKDAY) % 7
        return {"start": self.action.start, "hour": hours % 24, "day": _WEEKDAYS[weekday], "weekend": weekday > 4}

    def _before(self) -> Payload:
        return {name: value for row, _, _ in self._rows() for name, value in row.items() if not name.startswith("@")}

    def _differs(self) -> dict[str, bool]:
        return {
            name: not Pattern({name: value}, equality).matches(row)
            for row, written, equality in self._rows()
            for name, value in written.items()
        }

    def _rows(self) -> Iterator[tuple[Payload, Payload, Any]]:
        """For each update and deletion: its row before the call, the values to write, and how they are compared."""
        if self._setting is None or not self.action.attempts:
            return
        layouts, reads = self._setting.tools[self.action.entry].layouts, self._setting.reads
        all_terms = self._setting.terms_of(self.action)
        if not any(reads[each.source].layout.has_before or reads[each.source].versioned for each in all_terms):
            return
        judged = decode_judged(self._judged)
        for write, its, terms in zip(self.action.writes, judged[self._index], all_terms, strict=False):
            has_history = bool(reads[terms.source].versioned)
            old = [record for record in its.records if has_history or record.get(IS_NEW) is False]
            if old and terms.predicate not in CREATIONS:
                row = old[0].get(CATEGORIES, {}) | old[0] | old[0].get(BEFORE, {})
                earlier = [] if has_history else self._run.actions[: self._index]
                for action, verdicts in zip(earlier, judged, strict=False):
                    row |= _written_to(row.get(ID), action, verdicts)
                written = (
                    {} if terms.relative else {name: write.known[name] for name in terms.written if name in write.known}
                )
                yield row, written, layouts[write.spec].equality


def _written_to(record_id: str | None, action: PlannedAction, verdicts: list[Any]) -> Payload:
    """What an earlier action of the run left in a row, unless the audit found that it did not."""
    left: Payload = {}
    for write, its in zip(action.writes, verdicts, strict=False) if action.succeeded else ():
        held = its.receipt is None or its.receipt.status != "violated"
        if held and any(record.get(ID) == record_id for record in its.records):
            left |= {name: None if isinstance(value, dict) else value for name, value in write.known.items()}
    return left


ROOTS: dict[str, Callable[[Circumstances], Any]] = {
    "differs": Circumstances._differs,
    "labels": Circumstances._labels,
    "args": Circumstances._arguments,
    "response": Circumstances._response,
    "before": Circumstances._before,
    "calls": Circumstances._calls,
    "called": Circumstances._called,
    "failed": Circumstances._failed,
    "time": Circumstances._time,
    "result": Circumstances._result,
}
"""Where two terms pick the same actions, the one from the earlier root is named."""
OF_THE_RUN = ("labels", "time")
"""All that an action with no call has."""


class Size(int):
    """Stands for a list of that many items."""


def _leaf(value: Any) -> Any:
    return Size(len(value)) if isinstance(value, list | tuple) else None if isinstance(value, dict) else value


def _flatten(feature: Feature, value: Any, found: dict[Feature, Any]) -> None:
    if isinstance(value, dict):
        for key, inner in value.items() if len(feature) < _DEEPEST and len(value) <= _MOST_KEYS else ():
            _flatten((*feature, key), inner, found)
    elif value is not None:
        found[feature] = _leaf(value)


def circumstances_in(chunk: Any, places: Iterable[tuple[int, int]]) -> Iterator[Circumstances]:
    """Those of some actions of a batch, each given by its run and its index there, in order."""
    groups = chunk.groups() if isinstance(chunk, StoredEvidence) else iter([chunk])
    group, start, end, current = chunk, 0, 0, -1
    for position, index in places:
        while position >= end:
            group = next(groups)
            start, end = end, end + len(group)
        if position != current:
            current, at = position, position - start
            if isinstance(group, Evidence):
                run, judged, setting = decode_run(group.plans[at]), group.judged[at], group.setting
            else:
                run, judged, setting = _as_planned(group[at]), b"", None
        yield Circumstances(run, index, judged, setting)


def _as_planned(trace: Trace) -> PlannedRun:
    """A recorded trace, with as much as is read here."""
    actions = []
    for number, records in enumerate(group_by_action(trace).values(), 1):
        action, response = records.action, next(iter(records.responses), None)
        status, result = (response.status, response._result) if response else (None, None)
        start = action.registered_at_ms
        attempt = Attempt(number, number, status, start, start, action._arguments, result)
        actions.append(PlannedAction(action.action_id, action.name, [attempt], []))
    tools = [action.tool for action in actions]
    return PlannedRun(trace.trace_id, "", trace._labels or {}, trace.time_base == "unix_ms", 0, actions, [], tools)
