"""The first stage: plan a batch of runs, and note by which values their rows are found."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from consequa_x.auditing.contracts import Contracts
from consequa_x.auditing.expecting import keys_in
from consequa_x.auditing.keys import Hasher, Hashes, Numbers, Paths, hashes_of
from consequa_x.auditing.later_writes import UnplacedWrite, unplaced_writes
from consequa_x.auditing.plan import ExpectedWrite, PlannedAction, PlannedRun
from consequa_x.auditing.planning import Planner
from consequa_x.auditing.sanity_checks import SAMPLE_CALLS, Success
from consequa_x.auditing.sources.clock import zone_of
from consequa_x.auditing.specs import Write, renamed_columns
from consequa_x.auditing.typos import PathWatch
from consequa_x.logs import Run
from consequa_x.records import Payload
from consequa_x.records.base import encode
from consequa_x.support.collector import collector_paused
from consequa_x.support.spill import Slot, Spill
from consequa_x.verification.layout import RECORD_DELETED, RECORD_UPDATED


class Keys(NamedTuple):
    """Of one batch."""

    hashes: Hashes
    """In order."""
    actions: Numbers
    """Whose each is, counted within the batch."""


@dataclass
class Survey:
    """What the rest of the audit must know of one batch or, once they are added up, of all."""

    paths: PathWatch
    runs_read: int = 0
    runs: list[int] = field(default_factory=list)
    """For each batch, how many runs have an action."""
    actions: list[int] = field(default_factory=list)
    keys: int = 0
    span_ms: tuple[int, int] | None = None
    uncovered: Counter[str] = field(default_factory=Counter)
    unclocked_runs: int = 0
    unclocked_tools: set[str] = field(default_factory=set)
    key_paths: dict[str, dict[Paths, None]] = field(default_factory=lambda: defaultdict(dict))
    """By source."""
    lookups: Counter[str] = field(default_factory=Counter)
    values: dict[str, list[tuple[Slot, Slot]]] = field(default_factory=lambda: defaultdict(list))
    """By source: where each batch has left its lookups, and its expected values."""
    unplaced: dict[str, list[UnplacedWrite]] = field(default_factory=lambda: defaultdict(list))
    samples: dict[tuple[str, int], dict[int, Success]] = field(default_factory=lambda: defaultdict(dict))
    """By tool and write, and then by action: the first successes."""

    def absorb(self, later: "Survey") -> None:
        earlier_actions = sum(self.actions) if later.samples else 0
        for write, successes in later.samples.items():
            room = SAMPLE_CALLS - len(self.samples[write])
            self.samples[write] |= {earlier_actions + n: each for n, each in list(successes.items())[:room]}
        self.paths.absorb(later.paths)
        self.span_ms = _hull(filter(None, (self.span_ms, later.span_ms)))
        self.unclocked_tools |= later.unclocked_tools
        for name in "runs_read", "runs", "actions", "keys", "uncovered", "unclocked_runs", "lookups":
            setattr(self, name, getattr(self, name) + getattr(later, name))
        for source, paths in later.key_paths.items():
            self.key_paths[source] |= paths
            self.values[source] += later.values[source]
        for source, writes in later.unplaced.items():
            self.unplaced[source] += writes


@collector_paused()
def plan_batch(contracts: Contracts, spill: Spill, number: int, runs: list[Run]) -> Survey:
    planner = Planner(contracts)
    planned = list(filter(None, map(planner.plan, runs)))
    survey = Survey(planner.paths, len(runs), span_ms=_hull(planner.spans), uncovered=planner.uncovered)
    return spill_batch(contracts, spill, number, planned, survey)


def spill_batch(contracts: Contracts, spill: Spill, number: int, runs: list[PlannedRun], survey: Survey) -> Survey:
    """Leave planned runs for the later stages, and complete their survey."""
    by_tool: dict[str, list[tuple[int, PlannedRun, PlannedAction]]] = defaultdict(list)
    count = 0
    for run in runs:
        for action in run.actions:
            if action.attempts:
                by_tool[action.tool].append((count, run, action))
            count += 1
    keys = _KeyCollector(contracts, survey)
    for tool, actions in by_tool.items():
        keys.add_tool(tool, actions)
    unclocked = [(run.trace_id, tool) for tool, its in by_tool.items() for _, run, _ in its if not run.clocked]
    survey.unclocked_runs, survey.unclocked_tools = len(dict(unclocked)), {tool for _, tool in unclocked}
    survey.runs, survey.actions = [len(runs)], [count]
    spill.put_blobs(f"plans-{number}", list(map(encode, runs)))
    spill.put(f"sizes-{number}", np.array([len(run.actions) for run in runs], np.int32))
    keys.spill(spill, number)
    return survey


class _KeyCollector:
    def __init__(self, contracts: Contracts, survey: Survey) -> None:
        self.contracts, self.survey = contracts, survey
        self.keys = [Keys(np.empty(0, np.uint64), np.empty(0, np.int64))]
        self.lookups: dict[str, list[tuple[tuple[str, ...], list[tuple[Any, ...]]]]] = defaultdict(list)
        self.expected: dict[str, list[tuple[str, tuple[Any, ...]]]] = defaultdict(list)

    def add_tool(self, tool: str, actions: list[tuple[int, PlannedRun, PlannedAction]]) -> None:
        # Calls with one idempotency key bear on each other, whatever rows they are about.
        keyed = [(n, key) for n, _, action in actions for each in action.attempts for key in keys_in(each.arguments)]
        self.keys.append(Keys(hashes_of(key for _, key in keyed), np.array([n for n, _ in keyed], np.int64)))
        for index, spec in enumerate(self.contracts.tools[tool].writes):
            writes = [(n, action.writes[index]) for n, _, action in actions]
            self._add_write(spec, writes)
            self._add_erasures(spec, index, actions)
            sample = self.survey.samples[tool, index]
            for n, run, action in actions:
                if action.writes[index].lacking:
                    self.survey.unplaced[spec.source] += unplaced_writes(run, action, action.writes[index], spec)
                elif len(sample) < SAMPLE_CALLS and (last := action.attempts[-1]).status == "success":
                    sample[n] = action.writes[index], last.start if run.clocked else None

    def _add_write(self, spec: Write, writes: list[tuple[int, ExpectedWrite]]) -> None:
        placed = [(n, write) for n, write in writes if not write.lacking or write.is_placed]
        self._add(spec.source, [(n, write.where) for n, write in placed])
        self._add(spec.source, [(n, write.former) for n, write in placed if write.former])
        self._add(spec.source, [(n, write.by_id) for n, write in placed if write.by_id])
        self._add(spec.source, [(n, link) for n, write in writes for link in write.links])
        columns = zip(*(write.expected.values() for _, write in writes), strict=True)
        self.expected[spec.source] += zip(writes[0][1].expected, columns, strict=True)

    def _add_erasures(self, spec: Write, index: int, actions: list[tuple[int, PlannedRun, PlannedAction]]) -> None:
        """A deleted or renamed record has no row to join the action that made it to the one that did away with it."""
        others = self.contracts.writes_to(spec.source)
        renamed = renamed_columns(others)
        erasing = {
            tuple(other.where.places)
            for other in others
            if other.predicate == RECORD_DELETED or (other.predicate == RECORD_UPDATED and renamed & set(other.written))
        }
        for names in sorted(erasing - {tuple(spec.where.places)}):
            versions = ((n, each) for n, _, action in actions for each in action.versions_of(action.writes[index]))
            found = [(n, {name: each[name] for name in names}) for n, each in versions if each.keys() >= set(names)]
            self._add(spec.source, found)

    def _add(self, source: str, lookups: list[tuple[int, Payload]]) -> None:
        """These all have the same columns."""
        if not lookups:
            return
        names, owners = tuple(lookups[0][1]), np.array([n for n, _ in lookups], np.int64)
        columns = list(zip(*(values.values() for _, values in lookups), strict=True))
        self.lookups[source].append((names, columns))
        self.survey.lookups[source] += len(lookups)
        hasher = Hasher(source, zone_of(self.contracts.sources[source]))
        for paths, positions, hashes in hasher.of_lookups(names, columns, len(lookups)):
            self.survey.key_paths[source][paths] = None
            self.keys.append(Keys(hashes, owners[positions]))

    def spill(self, spill: Spill, number: int) -> None:
        hashes, actions = (np.concatenate(each) for each in zip(*self.keys, strict=True))
        order = np.argsort(hashes)
        spill.put_array(f"keys-{number}", np.stack([hashes[order], actions[order].astype(np.uint64)]))
        self.survey.keys = len(hashes)
        sources = list(self.expected)
        slots = spill.put_each(f"values-{number}", [each[s] for s in sources for each in (self.lookups, self.expected)])
        for source, lookups, expected in zip(sources, slots[::2], slots[1::2], strict=True):
            self.survey.key_paths[source] |= {}
            self.survey.values[source].append((lookups, expected))


def _hull(spans: Iterable[tuple[int, int]]) -> tuple[int, int] | None:
    starts, ends = zip(*listed, strict=True) if (listed := list(spans)) else ((), ())
    return (min(starts), max(ends)) if listed else None
