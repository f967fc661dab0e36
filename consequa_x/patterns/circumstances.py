"""What is known of one action apart from its verdict, as JSON values under a few roots."""

from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec

from consequa_x.auditing.reads import Setting
from consequa_x.auditing.specs import Terms
from consequa_x.auditing.store import Evidence, StoredEvidence
from consequa_x.records import Payload, Trace
from consequa_x.records.plan import Attempt, ExpectedWrite, PlannedAction, PlannedRun, decode_run
from consequa_x.records.trace import group_by_action
from consequa_x.verification.layout import BEFORE, CATEGORIES, CREATIONS, ID, IS_NEW
from consequa_x.verification.values import Equality, Pattern

Feature = tuple[str, ...]
"""A root and the keys below it: `("args", "address", "country")`."""

_SCALARS, _LISTS = (str, int, float, bool), (list, tuple)
_DEEPEST = 4
_MOST_KEYS = 60
_HOUR_MS = 3_600_000
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_FIRST_WEEKDAY = datetime.fromtimestamp(0, UTC).weekday()


class Circumstances:
    """Those of an action's first call. Its later calls are part of what went wrong."""

    __slots__ = ("_found", "_index", "_judged", "_run", "_shown", "action")

    def __init__(self, run: PlannedRun, index: int, judged: bytes, shown: dict[str, dict[int, "_RowsShown"]]) -> None:
        self._run, self._index, self._judged, self.action = run, index, judged, run.actions[index]
        self._shown = shown.get(self.action.entry, {})
        self._found: list[tuple[Payload, ExpectedWrite, _RowsShown]] | None = None

    def everything(self, roots: Iterable[str]) -> dict[Feature, Any]:
        found: dict[Feature, Any] = {}
        for root in roots:
            _flatten((root,), ROOTS[root](self), found)
        return found

    def value_of(self, feature: Feature) -> Any:
        if feature[0] == "differs":
            return self._differs(feature[1]).get(feature[1])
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

    def _differs(self, only: str | None = None) -> dict[str, bool]:
        differs = {}
        for row, write, (terms, equality, _) in self._rows():
            for name in () if terms.relative else write.written or terms.written:
                if only in (None, name) and name in write.known:
                    differs[name] = _is_other(name, write.expected[name], row, equality)
        return differs

    def _rows(self) -> list[tuple[Payload, ExpectedWrite, "_RowsShown"]]:
        """For each update and deletion whose source shows it: the row before the call."""
        if self._found is None:
            self._found = list(self._find_rows()) if self._shown and self.action.attempts else []
        return self._found

    def _find_rows(self) -> Iterator[tuple[Payload, ExpectedWrite, "_RowsShown"]]:
        judged = _glance_at(self._judged)
        for write, its in zip(self.action.writes, judged[self._index], strict=False):
            shown = self._shown.get(write.spec)
            for record in its.records:
                if shown and (shown.has_history or record.get(IS_NEW) is False):
                    row = {**record.get(CATEGORIES, {}), **record, **record.get(BEFORE, {})}
                    for earlier in () if shown.has_history else range(max(self._index - _MOST_KEYS, 0), self._index):
                        _overlay(row, self._run.actions[earlier], judged[earlier])
                    yield row, write, shown
                    break


class _Receipt(msgspec.Struct, gc=False):
    status: str


class _Glance(msgspec.Struct, array_like=True, gc=False):
    """The little of a `Judged` that is read here, which takes a third of the time to decode."""

    records: list[Payload]
    receipt: _Receipt | None = None


_glance_at = lru_cache(maxsize=1)(msgspec.json.Decoder(list[list[_Glance]]).decode)
"""The actions of a run come one after another."""


class _RowsShown(NamedTuple):
    terms: Terms
    equality: Equality
    has_history: bool


def _rows_shown(setting: Setting) -> dict[str, dict[int, _RowsShown]]:
    """By entry and write: the updates and deletions whose source knows what a row was before."""
    return {
        entry: {
            number: _RowsShown(terms, layout.equality, bool(setting.reads[terms.source].versioned))
            for number, (terms, layout) in enumerate(zip(tool.writes, tool.layouts, strict=True))
            if terms.predicate not in CREATIONS and (layout.has_before or setting.reads[terms.source].versioned)
        }
        for entry, tool in setting.tools.items()
    }


def _is_other(name: str, value: Any, row: Payload, equality: Equality) -> bool:
    earlier = row.get(name)
    if type(value) in (dict, list):
        return not Pattern({name: value}, equality).matches(row)
    return bool(value != earlier and (key := equality.key_function(name))(value) != key(earlier))


def _overlay(row: Payload, action: PlannedAction, verdicts: list[_Glance]) -> None:
    """Add what an earlier action of the run left in a row, unless the audit found that it did not."""
    for write, its in zip(action.writes, verdicts, strict=False):
        for record in its.records:
            if (
                record.get(ID) == row.get(ID)
                and action.succeeded
                and not (its.receipt and its.receipt.status == "violated")
            ):
                row |= {name: None if isinstance(value, dict) else value for name, value in write.known.items()}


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
    return Size(len(value)) if isinstance(value, _LISTS) else None if isinstance(value, dict) else value


def _flatten(feature: Feature, value: Any, found: dict[Feature, Any]) -> None:
    if isinstance(value, dict):
        for key, inner in value.items() if len(feature) < _DEEPEST and len(value) <= _MOST_KEYS else ():
            if type(inner) in _SCALARS:
                found[*feature, key] = inner
            else:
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
            shown = _rows_shown(group.setting) if isinstance(group, Evidence) else {}
        if position != current:
            current, at = position, position - start
            if isinstance(group, Evidence):
                run, judged = decode_run(group.plans[at]), group.judged[at]
            else:
                run, judged = _as_planned(group[at]), b""
        yield Circumstances(run, index, judged, shown)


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
