"""Narrowing an audit to the actions in a window.

An action outside the window still accounts for its rows, and may have changed those of one inside. So every run that
was read is planned and judged, and only then is the rest left out:

    logs      a1  b1 | a2  c1 | c2
    judged    a1  b1   a2  c1   c2
    reported           a2  c1
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import msgspec
import numpy as np

from consequa_x.auditing.reads import Setting
from consequa_x.auditing.stages.planning import Survey
from consequa_x.auditing.stages.running import Audited, Verdicts
from consequa_x.auditing.unexplained import CHANGE
from consequa_x.logs import Run
from consequa_x.logs.window import Window
from consequa_x.records import Payload
from consequa_x.records.base import encode
from consequa_x.records.plan import PlannedAction, PlannedRun, decode_run
from consequa_x.support.collector import collector_paused
from consequa_x.support.parallel import Executor
from consequa_x.support.spill import Spill
from consequa_x.support.text import counted
from consequa_x.verification.layout import CREATED, REMOVED, UPDATED

Plan = Callable[[int, Iterable[Run]], Survey]

_STAMP_OF = {"created": CREATED, "changed": UPDATED, "deleted": REMOVED}
_by_action = msgspec.json.Decoder(list[msgspec.Raw]).decode


class _Kept(NamedTuple):
    verdicts: Verdicts | None
    unclocked_runs: int
    in_doubt: int


def counting_within(window: Window, plan: Plan, number: int, runs: Iterable[Run]) -> Survey:
    """`plan`, with only the window's runs and calls in its counts."""
    inside, calls = 0, Counter[str]()

    def passing() -> Iterator[Run]:
        nonlocal inside
        for run in runs:
            inside += window.touches(run)
            calls.update(call.tool for call in run.calls if window.admits(call))
            yield run

    if not window:
        return plan(number, runs)
    survey = plan(number, passing())
    survey.runs_read = inside
    survey.uncovered &= calls
    return survey


def narrowed(audited: Audited, window: Window, executor: Executor, spill: Spill) -> Audited:
    """Only the actions that have a call or a claim in the window, and the unexplained rows that may be from it."""
    if not window:
        return audited
    setting, notes = audited.setting, audited.notes
    first_free = 1 + max((batch.number for batch in audited.batches), default=0)
    kept = list(executor.map(partial(_narrow_batch, window, setting, spill, first_free), audited.batches, "Narrowing"))
    cautions = [f"Only the actions {window} are reported."]
    if unclocked := sum(each.unclocked_runs for each in kept):
        cautions.append(f"The logs have no clock for {counted(unclocked, 'run')}, so all their actions are reported.")
    notes = replace(
        notes,
        unexplained=[each for each in notes.unexplained if _may_be_from(window, each[1], setting, each[0])],
        cautions=[*notes.cautions, *cautions],
        in_doubt=min(notes.in_doubt, sum(each.in_doubt for each in kept)),
    )
    return replace(audited, batches=[each.verdicts for each in kept if each.verdicts], notes=notes)


@collector_paused()
def _narrow_batch(window: Window, setting: Setting, spill: Spill, first_free: int, verdicts: Verdicts) -> _Kept:
    amendments = (each for slot in verdicts.amendments for each in spill.get_at(slot))
    doubted = {address[:2] for address, facts, _ in amendments if "source_in_doubt" in facts}
    plans: list[bytes] = []
    judged: list[bytes] = []
    unclocked = in_doubt = 0
    for position, (plan, its) in enumerate(zip(*verdicts.load(spill, setting), strict=True), verdicts.first_run):
        run = decode_run(plan)
        inside = [n for n, action in enumerate(run.actions) if not run.clocked or _is_inside(window, action)]
        unclocked += not run.clocked
        in_doubt += sum((position, n) in doubted and run.actions[n].succeeded for n in inside)
        if inside:
            is_whole = len(inside) == len(run.actions)
            plans.append(plan if is_whole else encode(_with_only(run, inside)))
            judged.append(its if is_whole else encode(list(map(_by_action(its).__getitem__, inside))))
    number = first_free + verdicts.number  # A task may be run twice, so it replaces nothing that it has read.
    spill.put_blobs(f"plans-{number}", plans)
    slots = spill.put_each(f"narrowed-{number}", [(np.arange(len(plans)), judged)])
    return _Kept(Verdicts(number, 0, slots, []) if plans else None, unclocked, in_doubt)


def _is_inside(window: Window, action: PlannedAction) -> bool:
    """A retry in the window counts, since it may be what made a duplicate."""
    return any(window.holds(attempt.start) for attempt in action.attempts) or (
        action.claim is not None and window.holds(action.claim.time)
    )


def _with_only(run: PlannedRun, inside: list[int]) -> PlannedRun:
    ordinals = Counter[str]()
    for action in run.actions:
        ordinals[action.tool] += 1
        action.ordinal = ordinals[action.tool]
    run.actions = [run.actions[n] for n in inside]
    return run


def _may_be_from(window: Window, record: Payload, setting: Setting, source: str) -> bool:
    """A stamp may have been cut down to its second, minute or day. A change that has none may be from any time."""
    grain_ms = setting.reads[source].layout.precision_ms or 1000
    stamp = record.get(_STAMP_OF[record[CHANGE]])
    widened = window._replace(since_ms=window.since_ms and window.since_ms - grain_ms + 1)
    return type(stamp) is not int or widened.holds(stamp)
