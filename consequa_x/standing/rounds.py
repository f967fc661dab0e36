"""One audit's round: choose bundles, send their runs through the usual stages, and keep what those find."""

import math
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import msgspec
import numpy as np

from consequa_x.auditing.contracts import Contracts
from consequa_x.auditing.reads import Setting
from consequa_x.auditing.stages.planning import Survey, plan_batch
from consequa_x.auditing.stages.reading import ROWS_PER_CHUNK
from consequa_x.auditing.stages.running import Audited, audit_planned
from consequa_x.logs import Call, Run
from consequa_x.logs.remarks import Tally
from consequa_x.means import Means
from consequa_x.records import Payload
from consequa_x.results.workplace import Workplace
from consequa_x.standing.bundles import runs_of, stored
from consequa_x.standing.choosing import Memory, holders, widen, without_lookalikes
from consequa_x.standing.database import Database
from consequa_x.standing.unexplained import Change, stamp_of, stored_changes, without_a_maker
from consequa_x.standing.verdicts import conclude_batch
from consequa_x.support.collector import collector_paused
from consequa_x.support.spill import Spill
from consequa_x.verification.layout import ID

BUNDLES_PER_BATCH = 4_000

_OVERLAP_MS = 3_600_000
"""A record may appear this long after its stamp, so each search for unexplained ones goes back over the last."""


@dataclass
class PlannedBundle:
    runs: list[str] = field(default_factory=list)
    """Their names, also of those with no action."""
    calls: Counter[str] = field(default_factory=Counter)
    """By tool."""


class Round(NamedTuple):
    audited: Audited
    unexplained: dict[int, Change]
    batches: int
    """Each has left `bundles-N` in the spill and, if it has an action, `concluded-N`."""
    span_ms: tuple[int, int] | None
    tally: Tally


class _Planned(NamedTuple):
    survey: Survey
    began_ms: dict[int, int]
    """By bundle."""
    tally: Tally


def judge(
    database: Database,
    memory: Memory,
    asked: set[int],
    contracts: Contracts,
    means: Means,
    place: Workplace,
) -> Round:
    """What a new run bears on shows only once it is planned, or has its rows. So this may take a few tries."""
    spill, executor, chosen = place.spill, place.executor, set[int]()
    due = set(database.column("SELECT bundle FROM consequa_due"))
    widen(database, chosen, asked - due | memory.company)
    looked_at = without_lookalikes(database, chosen - due)
    widen(database, chosen, due)
    chosen |= due
    stamps = sorted(filter(None, (stamp_of(record) for _, record in stored_changes(database).values())))
    new = set(database.column("SELECT bundle FROM consequa_due WHERE heir <> 0") if stamps else ())
    has_history = any(each.history for each in contracts.sources.values())

    def widened(hashes: Iterable[int]) -> bool:
        return memory.audits > 0 and widen(database, chosen, (bundle for _, bundle in holders(database, set(hashes))))

    plan = partial(_plan, partial(plan_batch, contracts, spill, claim_reader=means.claim_reader), spill)
    while True:
        planned = list(executor.map(plan, _batches(database, chosen), "Planning"))
        if widened(each for number in range(len(planned)) for each in _keys_of(spill, number)[0].tolist()):
            continue
        surveys = [each.survey for each in planned]
        # A late log may account for a record that an earlier audit has listed.
        began_ms = min((at for each in planned for n, at in each.began_ms.items() if n in new), default=math.inf)
        again_ms = stamps[(at := bisect_left(stamps, began_ms - _OVERLAP_MS)) : at + 1]
        # A history shows where a record was at the call only if it is searched from then.
        due_ms = (at for each in planned for n, at in each.began_ms.items() if has_history and n in due)
        span_ms = _narrow_spans(surveys, memory.span_ms, min([memory.searched_ms - _OVERLAP_MS, *again_ms, *due_ms]))
        # Or one old finding would have every audit go through all the rows since its day.
        unseen_ms = (at for each in planned for bundle, at in each.began_ms.items() if bundle not in looked_at)
        looked = {"looked_ms": min([memory.searched_ms, *unseen_ms]) - _OVERLAP_MS}
        vouched = dict.fromkeys(contracts.sources, looked)
        audited = audit_planned(surveys, contracts, means.sources, executor, spill, vouched)
        concluding = executor.map(partial(conclude_batch, audited.setting, spill), audited.batches, "Explaining")
        rows = [row for its in concluding for row in its if memory.audits]
        unexplained = without_a_maker(database, audited.notes.unexplained, chosen)
        if not widened([*rows, *unexplained]):
            tally = Tally()
            for each in planned:
                tally.add(each.tally)
            return Round(audited, unexplained, len(planned), span_ms, tally)


def hashes_by_run(spill: Spill, number: int) -> list[list[int]]:
    """Those by which each planned run of a batch finds its rows."""
    hashes, actions = _keys_of(spill, number)
    ends = np.cumsum(spill.get(f"sizes-{number}"))
    by_run: dict[int, list[int]] = defaultdict(list)
    for each, run in zip(hashes.tolist(), np.searchsorted(ends, actions, "right").tolist(), strict=True):
        by_run[run].append(each)
    return [by_run[run] for run in range(len(ends))]


def records_read(spill: Spill, setting: Setting, source: str) -> dict[Any, Payload]:
    """Those that some action looked for, by id, as the source has them now."""
    number = list(setting.reads).index(source)
    chunks = range(len(spill.get(f"owners-{number}")[0]) // ROWS_PER_CHUNK + 1)
    records = (msgspec.json.decode(each) for chunk in chunks for each in spill.get_blobs(f"rows-{number}-{chunk}"))
    return {each.get(ID): each for each in records}


def _keys_of(spill: Spill, number: int) -> "np.ndarray[tuple[int, int], np.dtype[np.int64]]":
    return spill.get_array(f"keys-{number}").view(np.int64)


def _batches(database: Database, chosen: set[int]) -> Iterator[tuple[int, list[tuple[int, bytes]]]]:
    bundles = sorted(chosen)
    for number, start in enumerate(range(0, max(len(bundles), 1), BUNDLES_PER_BATCH)):
        yield number, stored(database, bundles[start : start + BUNDLES_PER_BATCH])


@collector_paused()
def _plan(
    planning: Callable[[int, Iterable[Run]], Survey], spill: Spill, task: tuple[int, list[tuple[int, bytes]]]
) -> _Planned:
    (number, bundles), tally = task, Tally()
    planned: dict[int, PlannedBundle] = {}
    began_ms: dict[int, int] = {}

    def runs() -> Iterator[Run]:
        for bundle, fragments in bundles:
            its, its_tally = runs_of(fragments)
            tally.add(its_tally)
            calls = [step for run in its for step in run.steps if type(step) is Call]
            if times := [each.started_ms for each in calls if each.started_ms]:
                began_ms[bundle] = min(times)
            names = [f"{run.id}#{run.namesakes + 1}" if run.namesakes else run.id for run in its]
            planned[bundle] = PlannedBundle(names, Counter(each.tool for each in calls))
            yield from its

    survey = planning(number, runs())
    spill.put(f"bundles-{number}", planned)
    return _Planned(survey, began_ms, tally)


def _narrow_spans(surveys: list[Survey], earlier_ms: tuple[int, int] | None, since_ms: int) -> tuple[int, int] | None:
    """Have the stages look for unexplained records only where no audit has. Gives the span of all runs so far."""
    judged = [each.span_ms for each in surveys if each.span_ms]
    if not (spans := [*judged, *filter(None, [earlier_ms])]):
        return None
    start, end = min(each[0] for each in spans), max(each[1] for each in spans)
    unsearched_ms = since_ms if earlier_ms and start == earlier_ms[0] else 0
    began_ms = min([max(start, unsearched_ms), *(each[0] for each in judged)])
    for survey in surveys:
        survey.span_ms, survey.unsearched_ms = (began_ms, end), unsearched_ms
    return start, end
