"""The first stage: plan a batch of runs, and note by which values their rows are found."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import groupby, islice
from operator import itemgetter
from typing import Any

import numpy as np

from consequa_x.auditing.claims.questions import ClaimReader
from consequa_x.auditing.contracts import Contracts
from consequa_x.auditing.expecting import keys_in
from consequa_x.auditing.keys import Hasher, Hashes, Paths, hashes_of
from consequa_x.auditing.later_writes import UnplacedWrite, unplaced_writes
from consequa_x.auditing.planning import Planner
from consequa_x.auditing.sanity_checks import SAMPLE_CALLS, Success
from consequa_x.auditing.sources.clock import zone_of
from consequa_x.auditing.specs import Write, renamed_columns
from consequa_x.auditing.templates import UNNAMED
from consequa_x.auditing.typos import PathWatch
from consequa_x.auditing.unexplained import change_by
from consequa_x.logs import Run
from consequa_x.records import Payload
from consequa_x.records.base import encode_each
from consequa_x.records.plan import ExpectedWrite, PlannedAction, PlannedRun
from consequa_x.support.collector import collector_paused
from consequa_x.support.spill import Slot, Spill
from consequa_x.verification.layout import CREATIONS, RECORD_DELETED, RECORD_UPDATED

_RUNS_AT_ONCE = 32
"""Few enough to stay in the processor's cache, which halves the cost of making and reading them."""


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
    unsearched_ms: int = 0
    """A standing audit has looked for unexplained records before this."""
    uncovered: Counter[str] = field(default_factory=Counter)
    unread_messages: int = 0
    unclocked_runs: int = 0
    unclocked_tools: set[str] = field(default_factory=set)
    key_paths: dict[str, dict[Paths, None]] = field(default_factory=lambda: defaultdict(dict))
    """By source."""
    lookups: Counter[str] = field(default_factory=Counter)
    values: dict[str, list[tuple[Slot, Slot]]] = field(default_factory=lambda: defaultdict(list))
    """By source: where each batch has left its lookups, and its expected values."""
    unplaced: dict[str, list[UnplacedWrite]] = field(default_factory=lambda: defaultdict(list))
    vague: dict[str, list[tuple[str, Payload]]] = field(default_factory=lambda: defaultdict(list))
    """By source: what kind of change each call that lacks an argument may have made, and what is known of the row."""
    call_named: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    """By source: the columns that only calls name."""
    run_ids: list[Hashes] = field(default_factory=list)
    """Of all runs, where a source has `per_run`."""
    samples: dict[tuple[str, int], dict[int, Success]] = field(default_factory=lambda: defaultdict(dict))
    """By entry and write, and then by action: the first successes."""

    def absorb(self, later: "Survey") -> None:
        earlier_actions = sum(self.actions) if later.samples else 0
        for write, successes in later.samples.items():
            room = SAMPLE_CALLS - len(self.samples[write])
            self.samples[write] |= {earlier_actions + n: each for n, each in list(successes.items())[:room]}
        self.paths.absorb(later.paths)
        self.span_ms = _hull([each for each in (self.span_ms, later.span_ms) if each])
        self.unsearched_ms = later.unsearched_ms
        self.unclocked_tools |= later.unclocked_tools
        for name in "runs_read", "keys", "unclocked_runs":
            setattr(self, name, getattr(self, name) + getattr(later, name))
        self.runs += later.runs
        self.actions += later.actions
        self.run_ids += later.run_ids
        self.uncovered.update(later.uncovered)
        self.unread_messages += later.unread_messages
        self.lookups.update(later.lookups)
        for source, paths in later.key_paths.items():
            self.key_paths[source] |= paths
            self.values[source] += later.values[source]
            self.unplaced[source] += later.unplaced[source]
            self.vague[source] += later.vague[source]
            self.call_named[source] |= later.call_named[source]


@collector_paused()
def plan_batch(
    contracts: Contracts, spill: Spill, number: int, runs: Iterable[Run], claim_reader: ClaimReader | None = None
) -> Survey:
    planner = Planner(contracts)
    runs = planner.claims.read_by(claim_reader, runs)
    survey = spill_batch(contracts, spill, number, filter(None, map(planner.plan, runs)), Survey(planner.paths))
    survey.runs_read, survey.span_ms = len(planner.run_ids), _hull(planner.times)
    survey.uncovered, survey.unread_messages = Counter(planner.uncovered), planner.claims.unread
    if any(source.per_run for source in contracts.sources.values()):
        survey.run_ids.append(hashes_of(planner.run_ids))
    return survey


def spill_batch(contracts: Contracts, spill: Spill, number: int, runs: Iterable[PlannedRun], survey: Survey) -> Survey:
    """Leave planned runs for the later stages, and complete their survey."""
    keys, upcoming, actions = _KeyCollector(contracts, survey), iter(runs), 0
    plans: list[bytes] = []
    sizes: list[int] = []
    while some := list(islice(upcoming, _RUNS_AT_ONCE)):
        by_tool: dict[str, list[tuple[int, PlannedRun, PlannedAction]]] = defaultdict(list)
        for run in some:
            sizes.append(len(run.actions))
            for action in run.actions:
                if action.attempts:
                    by_tool[action.entry].append((actions, run, action))
                actions += 1
        for tool, its in by_tool.items():
            keys.add_entry(tool, its)
        unclocked = {(id(run), tool) for tool, its in by_tool.items() for _, run, _ in its if not run.clocked}
        survey.unclocked_runs += len(dict(unclocked))
        survey.unclocked_tools.update(map(itemgetter(1), unclocked))
        plans += encode_each(some)
    survey.runs, survey.actions = [len(plans)], [actions]
    spill.put_blobs(f"plans-{number}", plans)
    spill.put(f"sizes-{number}", np.array(sizes, np.int32))
    keys.spill(spill, number)
    return survey


class _KeyCollector:
    def __init__(self, contracts: Contracts, survey: Survey) -> None:
        self.contracts, self.survey = contracts, survey
        self.keyed: list[tuple[int, str]] = []
        """Calls with one idempotency key bear on each other, whatever rows they are about."""
        self.lookups: dict[tuple[str, tuple[str, ...]], list[tuple[Any, ...]]] = defaultdict(list)
        """By source and columns: an action, followed by its values."""
        self.expected: dict[str, list[tuple[str, tuple[Any, ...]]]] = defaultdict(list)
        self._erasing = {source: _erasing_columns(contracts.writes_to(source)) for source in contracts.sources}

    def add_entry(self, entry: str, actions: list[tuple[int, PlannedRun, PlannedAction]]) -> None:
        self.keyed += [
            (n, key) for n, _, action in actions for each in action.attempts for key in keys_in(each.arguments)
        ]
        for spec in self.contracts.tools[entry].writes:
            its = [(*each, write) for each in actions for write in each[2].writes if write.spec == spec.number]
            self._add_write(spec, [(n, write) for n, _, _, write in its])
            self._add_erasures(spec, its)
            sample = self.survey.samples[entry, spec.number]
            for n, run, action, write in its:
                if write.lacking:
                    self.survey.unplaced[spec.source] += unplaced_writes(run, action, write, spec.of(write))
                    if not action.refused and (not write.is_placed or spec.predicate in CREATIONS):
                        self.survey.vague[spec.source].append((change_by(spec), {} if spec.relative else write.known))
                elif len(sample) < SAMPLE_CALLS and (last := action.attempts[-1]).status == "success":
                    sample[n] = write, last.start if run.clocked else None

    def _add_write(self, spec: Write, writes: list[tuple[int, ExpectedWrite]]) -> None:
        placed = [(n, write) for n, write in writes if not write.lacking or write.is_placed]
        self._add(spec.source, [(n, write.where) for n, write in placed])
        self._add(spec.source, [(n, write.former) for n, write in placed if write.former])
        self._add(spec.source, [(n, write.by_id) for n, write in placed if write.by_id])
        self._add(spec.source, [(n, link) for n, write in writes for link in write.links])
        alike: dict[tuple[str, ...], list[Iterable[Any]]] = defaultdict(list)
        for _, write in writes:
            alike[tuple(write.expected)].append(write.expected.values())
        for names, values in alike.items():
            self.expected[spec.source] += zip(names, zip(*values, strict=True), strict=True)
            self.survey.call_named[spec.source].update(names - spec.columns.keys() - {UNNAMED})

    def _add_erasures(self, spec: Write, writes: list[tuple[int, PlannedRun, PlannedAction, ExpectedWrite]]) -> None:
        """A deleted or renamed record has no row to join the action that made it to the one that did away with it."""
        for names in sorted(self._erasing[spec.source] - {tuple(spec.where.places)}):
            versions = ((n, each) for n, _, action, write in writes for each in action.versions_of(write))
            found = [(n, {name: each[name] for name in names}) for n, each in versions if each.keys() >= set(names)]
            self._add(spec.source, found)

    def _add(self, source: str, lookups: list[tuple[int, Payload]]) -> None:
        for names, alike in groupby(lookups, lambda each: tuple(each[1])):
            self.lookups[source, names] += [(n, *values.values()) for n, values in alike]

    def spill(self, spill: Spill, number: int) -> None:
        """Also an array of two rows: the hashes in order, and whose each is, counted within the batch."""
        survey, by_source = self.survey, defaultdict(list)
        keys = [np.stack([hashes_of(map(itemgetter(1), self.keyed)), np.array([n for n, _ in self.keyed], np.uint64)])]
        for (source, names), lookups in self.lookups.items():
            owners, *columns = zip(*lookups, strict=True)
            by_source[source].append((names, columns))
            survey.lookups[source] += len(lookups)
            hasher = Hasher(source, zone_of(self.contracts.sources[source]))
            for paths, positions, hashes in hasher.of_lookups(names, columns, len(lookups)):
                survey.key_paths[source][paths] = None
                keys.append(np.stack([hashes, np.array(owners, np.uint64)[positions]]))
        every = np.concatenate(keys, axis=1)
        spill.put_array(f"keys-{number}", every.take(np.argsort(every[0]), axis=1))
        survey.keys = every.shape[1]
        sources = list(self.expected)
        slots = spill.put_each(f"values-{number}", [each[s] for s in sources for each in (by_source, self.expected)])
        for source, of_lookups, of_expected in zip(sources, slots[::2], slots[1::2], strict=True):
            survey.key_paths[source] |= {}
            survey.values[source].append((of_lookups, of_expected))


def _erasing_columns(writes: list[Write]) -> set[tuple[str, ...]]:
    """Those by which a record of one source is deleted or renamed."""
    renamed = renamed_columns(writes)
    return {
        tuple(write.where.places)
        for write in writes
        if write.predicate == RECORD_DELETED
        or (write.predicate == RECORD_UPDATED and (write.expect.is_open or renamed & set(write.written)))
    }


def _hull(spans: list[tuple[int, int]]) -> tuple[int, int] | None:
    return (min(map(itemgetter(0), spans)), max(map(itemgetter(1), spans))) if spans else None
