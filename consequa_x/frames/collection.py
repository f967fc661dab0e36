"""Many traces, and the frames that describe them."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, partial
from itertools import accumulate
from typing import overload

import numpy as np
import pandas as pd

from consequa_x.auditing.notes import AuditNotes
from consequa_x.errors import ValidationError
from consequa_x.explanation import ActionExplanation, explain
from consequa_x.explanation.summary import Summary, summarize
from consequa_x.frames.actions import ACTIONS
from consequa_x.frames.attempts import ATTEMPTS
from consequa_x.frames.batch import Batch, read_batch
from consequa_x.frames.building import Labels, actions_table, build_unexplained, frame_of, frame_of_kind, tallied
from consequa_x.frames.diagnoses import DIAGNOSES
from consequa_x.frames.effects import EFFECTS
from consequa_x.frames.events import EVENTS
from consequa_x.frames.kind import Kind
from consequa_x.frames.patterns import patterns_of
from consequa_x.frames.rates import WEIGHT
from consequa_x.frames.traces import Traces
from consequa_x.logs import Run
from consequa_x.provenance import Provenance, is_excerpt, stamped
from consequa_x.records import Trace
from consequa_x.records.base import encode
from consequa_x.support.display import Displayed
from consequa_x.support.text import counted, suggestion
from consequa_x.transcripts import Transcripts

TOLD = (
    *("trace_id", "trace_position", "action_id", "alias", "tool", "successful_calls", "value"),
    *("state", "severity", "cause", "advice", "differing_fields", "why"),
)


class _NumberedTraces(Traces):
    """Each is stamped with its provenance. It has no reference to its collection, whose files go when that does."""

    def __init__(self, traces: Traces, batches: Sequence[Batch], notes: AuditNotes | None) -> None:
        super().__init__(traces.chunks)
        self._batches, self._notes = batches, notes

    def documents(self) -> Iterator[bytes]:
        yield from super().documents()
        if self._notes:
            yield encode(self._notes.unexplained)
            yield from self._notes.transcripts.documents() if self._notes.transcripts else ()

    def provenance(self, first_number: int = 1) -> Provenance:
        notes = self._notes
        return Provenance(first_number, self.documents, bool(notes), self._is_abridged, notes.blames if notes else {})

    def _is_abridged(self) -> bool:
        return not self._notes.transcripts if self._notes else any(map(is_excerpt, self))

    def __iter__(self) -> Iterator[Trace]:
        number = 1
        for trace in super().__iter__():
            yield stamped(trace, self.provenance(number))
            number += len(trace.actions)

    @overload
    def __getitem__(self, index: int) -> Trace: ...
    @overload
    def __getitem__(self, index: slice) -> list[Trace]: ...
    def __getitem__(self, index: int | slice) -> Trace | list[Trace]:
        if isinstance(index, slice):
            return super().__getitem__(index)
        position = range(len(self))[index]
        return stamped(super().__getitem__(position), self.provenance(self._actions_before(position) + 1))

    def _actions_before(self, position: int) -> int:
        actions = 0
        for batch in self._batches:
            if position < batch.runs:
                return actions + int(np.searchsorted(batch.table(ACTIONS, ["run"])["run"].to_numpy(), position))
            position, actions = position - batch.runs, actions + batch.actions
        return self._running_total[position]

    @cached_property
    def _running_total(self) -> list[int]:
        return list(accumulate((len(trace.actions) for trace in super().__iter__()), initial=0))


class Collection(Displayed):
    """Traces with their frames, each built when it is first read. docs/frames.md lists the columns."""

    def __init__(
        self,
        traces: Iterable[Trace],
        notes: AuditNotes | None = None,
        batches: Sequence[Batch] = (),
        summary: Summary | None = None,
    ) -> None:
        self.traces = _NumberedTraces(Traces.of(traces), batches, notes)
        self.notes = notes
        """None unless the traces come from an audit."""
        self._given, self._summary = batches, summary

    def __repr__(self) -> str:
        flagged = int((self.select(["severity"])["severity"] <= "medium").sum())
        sizes = f"{counted(len(self.traces), 'trace')}, {counted(self.size, 'action')}"
        return f"<{type(self).__name__}: {sizes}, {flagged:,} flagged>"

    @cached_property
    def actions(self) -> pd.DataFrame:
        """One row for each action, with the labels of its run."""
        return self.select(self.columns)

    @cached_property
    def open_actions(self) -> pd.DataFrame:
        """What a report tells of the actions that are flagged or not settled."""
        return self.select(TOLD, only_open=True)

    def select(self, columns: Sequence[str], *, only_open: bool = False) -> pd.DataFrame:
        """Some columns of `actions`, without reading the others. `only_open` keeps what is flagged or not settled."""
        columns, dtypes = [columns] if isinstance(columns, str) else list(dict.fromkeys(columns)), self._labels.dtypes
        if stranger := next((name for name in columns if name not in dtypes), None):
            raise ValidationError(f"There is no column '{stranger}'.{suggestion(stranger, dtypes)}")
        tables = (actions_table(*place, columns, self._labels, only_open) for place in self.placed_batches())
        return frame_of(tables, {name: dtypes[name] for name in columns})

    def rows(self, positions: Sequence[int], columns: Sequence[str]) -> pd.DataFrame:
        """`actions.loc[positions, columns]`, from only the batches that hold them."""
        wanted, places = np.unique(np.asarray(positions, int)), list(self.placed_batches())
        ends = np.searchsorted(wanted, [first + batch.actions for batch, _, first in places])
        held = [(place, its) for place, its in zip(places, np.split(wanted, ends[:-1]), strict=True) if len(its)]
        tables = (
            actions_table(*place, columns, self._labels).take(its - place[2])
            for place, its in held or [(places[0], wanted)]
        )
        frame = frame_of(tables, {name: self._labels.dtypes[name] for name in columns})
        return frame.set_axis(wanted).loc[list(positions)]

    @property
    def columns(self) -> list[str]:
        """Those of `actions`."""
        return list(self._labels.dtypes)

    def counts(self, columns: Sequence[str]) -> pd.DataFrame:
        """The distinct rows of some columns, with times to the hour, and how many actions have each."""
        tables = (tallied(actions_table(*place, columns, self._labels)) for place in self.placed_batches())
        return frame_of(tables, {name: self._labels.dtypes[name] for name in columns} | {WEIGHT: "int64"})

    @property
    def size(self) -> int:
        """The number of actions."""
        return sum(batch.actions for batch in self._batches)

    @property
    def labels(self) -> list[str]:
        """The columns of `actions` that are labels."""
        return list(self._labels.columns)

    @cached_property
    def attempts(self) -> pd.DataFrame:
        """One row for each call of a tool."""
        return self._frame(ATTEMPTS)

    @cached_property
    def diagnoses(self) -> pd.DataFrame:
        """One row for each code of each action."""
        return self._frame(DIAGNOSES)

    @cached_property
    def effects(self) -> pd.DataFrame:
        """One row for each record that a verdict rests on."""
        return self._frame(EFFECTS)

    @cached_property
    def events(self) -> pd.DataFrame:
        """One row for each event."""
        return self._frame(EVENTS)

    @cached_property
    def unexplained(self) -> pd.DataFrame:
        """One row for each new record that no action accounts for."""
        return build_unexplained(self.notes.unexplained if self.notes else [])

    @cached_property
    def patterns(self) -> pd.DataFrame:
        """One row for each condition that sets a tool's flagged actions apart, best first. Association, not cause."""
        return patterns_of(self.placed_batches(), self.traces.chunks)

    @cached_property
    def summary(self) -> Summary:
        """Counts of outcomes and findings."""
        return self._summary or Summary.merge(self.traces.map_chunks(summarize))

    def explain(self, alias: str) -> ActionExplanation:
        """The explanation of one row of `actions`, by its alias, such as `"A17"`, or its uid."""
        if not alias.startswith("A"):
            names = self.select(["alias", "uid"])
            alias = next(iter(names["alias"][names["uid"] == alias]), alias)
        number = alias.removeprefix("A")
        if not (number.isdecimal() and 1 <= int(number) <= self.size):
            raise ValidationError(f"There is no action '{alias}'. The aliases run from A1 to A{self.size}.")
        places = list(self.placed_batches())
        batch, first_run, first_action = places[bisect_right(places, int(number) - 1, key=lambda each: each[2]) - 1]
        [row] = batch.table(ACTIONS, ["run", "action_id"]).slice(int(number) - 1 - first_action, 1).to_pylist()
        return explain(self.traces[first_run + int(row["run"])]).for_action(row["action_id"])

    def find(self, name: str) -> Trace | ActionExplanation:
        """The run with this id; or else the action with this alias or uid."""
        ids = self.select(["trace_id"])["trace_id"]
        positions = self.rows(np.flatnonzero(ids == name).tolist(), ["trace_position"])["trace_position"].unique()
        if len(positions) > 1:
            raise ValidationError(f"Several traces have the id '{name}'. Name an action by its alias instead.")
        if len(positions):
            return self.traces[int(positions[0])]
        try:
            return self.explain(name.upper() if name[1:].isdecimal() else name)
        except ValidationError:
            aliases = f" The aliases run from A1 to A{self.size}." if self.size else ""
            raise ValidationError(f"There is no trace with the id '{name}', and no such action.{aliases}") from None

    @property
    def transcripts(self) -> Transcripts | None:
        """The runs as the logs have them, if an audit kept them."""
        return self.notes.transcripts if self.notes else None

    def run_of(self, trace_id: str) -> Run | None:
        """Every step of one run, with the calls that no contract covers. None unless an audit kept it."""
        return self.transcripts.get(trace_id) if self.transcripts else None

    def placed_batches(self) -> Iterator[tuple[Batch, int, int]]:
        """Each batch of actions, with the number of runs and of actions before it."""
        batches = self._batches
        runs = accumulate((each.runs for each in batches), initial=0)
        actions = accumulate((each.actions for each in batches), initial=0)
        return zip(batches, runs, actions, strict=False)

    def batches_of(self, kind: Kind) -> Sequence[Batch]:
        """At least one."""
        if self._given and kind.name in self._given[0].tables:
            return self._given
        return list(self.traces.map_chunks(partial(read_batch, [kind]))) or [read_batch([kind], [])]

    @cached_property
    def _batches(self) -> Sequence[Batch]:
        return self.batches_of(ACTIONS)

    @cached_property
    def _labels(self) -> Labels:
        return Labels(self._batches)

    def _frame(self, kind: Kind) -> pd.DataFrame:
        return frame_of_kind(kind, self.batches_of(kind))
