"""Which piece of context made the outcome bad?"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from random import Random
from types import EllipsisType
from typing import Any, Unpack

from consequa_x.errors import ValidationError
from consequa_x.explanation import explain
from consequa_x.records import Trace
from consequa_x.records.enums import CONTEXT_EVENTS
from consequa_x.research.caller import as_json
from consequa_x.research.differences import Differences, betting_bounds, check_confidence
from consequa_x.research.interface import ContextItems, ContextPolicy, Environment
from consequa_x.research.pivots import PivotSearch
from consequa_x.research.results import Attribution
from consequa_x.research.walks import walk
from consequa_x.research.worlds import Branch, Replayer, ReplayOptions
from consequa_x.support.text import suggestion


@dataclass(frozen=True)
class Intervention:
    """Take one context item away or, given a `replacement`, show that in its place."""

    event_id: str
    replacement: Any | EllipsisType = ...


def context_of(trace: Trace) -> dict[str, Any]:
    """The data of a trace's user inputs, instructions, retrievals and memory reads, by event id."""
    return {event.id: event.data for event in trace.events if event.type in CONTEXT_EVENTS}


def recency_attribution(trace: Trace, action_id: str | None = None) -> str | None:
    """The id of the last context event before an action. A baseline that replays nothing and shows no cause."""
    return explain(trace).for_action(trace.get_action(action_id).action_id).recency_candidate_id


def leave_one_out(
    environment: Environment,
    policy: ContextPolicy,
    context: ContextItems,
    interventions: Sequence[Intervention] | None = None,
    *,
    max_calls: int = 2000,
    seed: int = 0,
    confidence: float = 0.95,
    **options: Unpack[ReplayOptions],
) -> Attribution:
    """The bad rate with the whole context, less the bad rate under each intervention, on paired seeds.

    By default each item is removed in turn. Two items that would each do the harm alone both score zero here;
    `context_shapley` finds them.
    """
    check_confidence(confidence)
    items, changes = _checked(context, interventions)
    branches = [_showing(items, []), *(_showing(items, [change]) for change in changes)]
    sample = Replayer(environment, policy, (), max_calls, seed, **options).sample(lambda _: branches)
    differences = Differences.between(sample.scores[:, :1], sample.scores[:, 1:])
    bounds = betting_bounds(differences, sample, confidence)
    event_ids = [change.event_id for change in changes]
    return Attribution.of("leave_one_out", event_ids, differences.mean, bounds, sample, confidence)


def context_shapley(
    environment: Environment,
    policy: ContextPolicy,
    context: ContextItems,
    interventions: Sequence[Intervention] | None = None,
    *,
    max_calls: int = 2000,
    seed: int = 0,
    confidence: float = 0.95,
    **options: Unpack[ReplayOptions],
) -> Attribution:
    """Share the outcome among context items. An item that no intervention names is always shown."""
    check_confidence(confidence)
    items, changes = _checked(context, interventions)

    def branch_for(shown: frozenset[int]) -> Branch:
        return _showing(items, [change for place, change in enumerate(changes) if place not in shown])

    replayer = Replayer(environment, policy, (), max_calls, seed, **options)
    effects, bounds, sample = walk(replayer, len(changes), branch_for, confidence)
    event_ids = [change.event_id for change in changes]
    return Attribution.of("context_shapley", event_ids, effects, bounds, sample, confidence)


def context_pivot(
    environment: Environment,
    policy: ContextPolicy,
    context: ContextItems,
    interventions: Sequence[Intervention] | None = None,
    *,
    max_calls: int = 2000,
    seed: int = 0,
    confidence: float = 0.95,
    **options: Unpack[ReplayOptions],
) -> Attribution:
    """The effects of `leave_one_out`, for more items than the budget could try in turn.

    Random halves of the items point to a suspect, and most calls then go to leaving that one out.
    """
    check_confidence(confidence)
    items, changes = _checked(context, interventions)
    search = PivotSearch(len(changes))

    def plan(random: Random) -> list[Branch]:
        pair = search.next_pair(random)
        return [_showing(items, [each for place, each in enumerate(changes) if place not in shown]) for shown in pair]

    sample = Replayer(environment, policy, (), max_calls, seed, **options).sample(plan, search.learn)
    event_ids = [change.event_id for change in changes]
    found = Attribution.of("context_pivot", event_ids, *search.effects(confidence), sample, confidence)
    return replace(found, tries=search.tries)


def _checked(
    context: ContextItems, interventions: Sequence[Intervention] | None
) -> tuple[ContextItems, list[Intervention]]:
    if not isinstance(context, Mapping) or not context:
        raise ValidationError("context must map each event id to what the agent was shown, as context_of(trace) does.")
    changes = list(map(Intervention, context) if interventions is None else interventions)
    if not changes or not all(isinstance(change, Intervention) for change in changes):
        raise ValidationError("interventions must be a list of at least one Intervention(event_id).")
    for change in changes:
        if change.event_id not in context:
            raise ValidationError(f"The context has no item '{change.event_id}'.{suggestion(change.event_id, context)}")
    if len({change.event_id for change in changes}) < len(changes):
        raise ValidationError("Two interventions name the same item. Run a study for each.")
    return as_json(context, "context"), changes


def _showing(items: ContextItems, changes: list[Intervention]) -> Branch:
    changed = {**items, **{change.event_id: change.replacement for change in changes}}
    return Branch(context=as_json({name: item for name, item in changed.items() if item is not ...}, "context"))
