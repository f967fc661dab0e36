"""Calls that two runs both tell: a fork and its parent, or one run in two logs.

parent   user  refund(A1)  agent                        parent   user  refund(A1)  agent
fork     user  refund(A1)  agent  user  refund(A2)  ->  fork     user  refund(A2)

spans    refund(A1)  refund(A2)
chat     user  refund(A1)  agent                    ->  one run  user  refund(A1)  agent  refund(A2)
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence

from consequa_x.logs.matching import arguments_fit
from consequa_x.logs.repeats import Steps, is_told_again, key_of, results_agree
from consequa_x.logs.run import Call, Message, Run
from consequa_x.logs.span import fill_call
from consequa_x.logs.transcript import time_in
from consequa_x.logs.values import is_random, is_unique, tool_key

Placed = tuple[int, Run]
Seen = dict[tuple[str | None, str], list[Call]]
"""Calls by their id and tool."""

_MOST_CANDIDATES = 8
_MOST_TRIED = 64
_NEAR_MS = 60_000


def first_call(steps: Steps) -> Call | None:
    for step in steps:
        if type(step) is Call:
            return step
    return None


def without_repeats(steps: Steps, seen: Seen) -> tuple[Steps, list[Call]]:
    """The steps less the calls in `seen`, which gains the others; and those calls. A copy keeps its time."""
    kept: Steps = []
    repeated = []
    for step in steps:
        if isinstance(step, Call) and is_unique(step.call_id):
            namesakes = seen.setdefault((step.call_id, step.tool), [])
            if known := next((each for each in namesakes[-_MOST_CANDIDATES:] if _is_copy(each, step)), None):
                fill_call(known, step)
                repeated.append(step)
                continue
            namesakes.append(step)
        kept.append(step)
    return kept, repeated


def _is_copy(known: Call, call: Call) -> bool:
    at_other_times = known.started_ms and call.started_ms and known.started_ms != call.started_ms
    return not (at_other_times and known.answered and call.answered) and is_told_again(known, call)


def after_fork(steps: Steps, seen: Seen, said: set[Hashable]) -> tuple[Steps, list[Call]]:
    """As `without_repeats`, and less what was said around the calls that the steps open by repeating.

    `said` has each message of the earlier runs with the call before it, and gains those of these steps.
    """
    kept, repeated = without_repeats(steps, seen)
    copies, start, is_opening, last_call = set(map(id, repeated)), 0, True, None
    for place, step in enumerate(steps):
        if isinstance(step, Call):
            last_call, is_opening = step.call_id, is_opening and id(step) in copies
            start = place + 1 if is_opening else start
        else:
            start += bool(start) and start == place and (last_call, key_of(step)) in said
            said.add((last_call, key_of(step)))
    opening = set(map(id, steps[:start]))
    return [step for step in kept if id(step) not in opening], repeated


def told_once(spans: Iterable[Placed], chats: Iterable[Placed], recorded: Iterable[Placed]) -> list[Placed]:
    """The runs of each kind of log, with those that several kinds tell woven into one."""
    traced, told, whole = list(spans), list[Placed](), list[Placed]()
    holders: dict[Hashable, list[Run]] = defaultdict(list)
    for _, run in traced:
        for name in _names_of(run):
            holders[name].append(run)
    joined: dict[int, Run] = {}
    for at, run in chats:
        if twins := _spans_of(run, holders, joined):
            for later in twins[1:]:  # A trace for each turn, which only the chat shows to be one conversation.
                twins[0].steps += later.steps
                joined[id(later)] = twins[0]
            _weave(twins[0], run)
        else:
            told.append((at, run))
    for _, run in told:
        holders[run.id].append(run)
    for at, run in recorded:
        # A recorded run may have only its place in a file for an id, so it must also share a call.
        others = (
            _latest(each, joined) for name in _names_of(run) for each in holders.get(name, [])[-_MOST_CANDIDATES:]
        )
        twin = next((each for each in others if each == run or _pairs(each.calls, run.calls)), None)
        if twin is None:
            whole.append((at, run))
            holders[run.id].append(run)
        else:
            _weave(twin, run)
    return [*told, *(each for each in traced if id(each[1]) not in joined), *whole]


def _names_of(run: Run) -> dict[Hashable, Call | None]:
    """The ids that another log may know it by. Those of its calls come with the call."""
    calls = run.calls
    names: dict[Hashable, Call | None] = dict.fromkeys((run.id, *(call.trace_id for call in calls if call.trace_id)))
    return names | {("call", call.call_id): call for call in calls if is_random(call.call_id)}


def _latest(run: Run, joined: dict[int, Run]) -> Run:
    while id(run) in joined:
        run = joined[id(run)]
    return run


def _spans_of(chat: Run, holders: dict[Hashable, list[Run]], joined: dict[int, Run]) -> list[Run]:
    """The runs of spans that have a chat's id or one of its calls, in order of time."""
    found: dict[int, Run] = {}
    for name, call in _names_of(chat).items():
        for run in (_latest(each, joined) for each in holders.get(name, [])[:_MOST_CANDIDATES]):
            if id(run) not in found and (call is None or _pairs(run.calls, [call])):
                found[id(run)] = run
    return sorted(found.values(), key=lambda run: time_in(run.steps))


def _pairs(ours: Sequence[Call], theirs: Sequence[Call]) -> dict[int, Call]:
    """For each of `theirs` that we have too, by its identity, ours. Ids go first, and then arguments."""
    found: dict[int, Call] = {}
    taken: set[int] = set()
    for key, fits in ((_id_of, _fits_by_id), (_values_of, _fits_by_values), (_tool_of, _fits_by_values)):
        waiting: dict[Hashable, list[Call]] = defaultdict(list)
        for call in ours:
            if id(call) not in taken:
                waiting[key(call)].append(call)
        for call in theirs:
            if id(call) not in found and (name := key(call)):
                place = next((n for n, known in enumerate(waiting[name][:_MOST_TRIED]) if fits(known, call)), None)
                if place is not None:
                    found[id(call)] = known = waiting[name].pop(place)
                    taken.add(id(known))
    return found


def _id_of(call: Call) -> Hashable:
    return call.call_id and (call.call_id, tool_key(call.tool))


def _values_of(call: Call) -> Hashable:
    return key_of(Call(tool=tool_key(call.tool), arguments=call.arguments))


def _tool_of(call: Call) -> Hashable:
    return tool_key(call.tool)


def _fits_by_id(known: Call, call: Call) -> bool:
    if known.span_id and call.span_id and known.answered and call.answered and known.span_id != call.span_id:
        return False
    if is_random(call.call_id):  # Even so, a model may give it in two conversations.
        return arguments_fit(known.arguments, call.arguments) or results_agree(known, call)
    return _are_alike(known, call)


def _fits_by_values(known: Call, call: Call) -> bool:
    if known.span_id and call.span_id:
        return known.span_id == call.span_id and arguments_fit(known.arguments, call.arguments)
    if is_random(known.call_id) and is_random(call.call_id):
        return False
    return _are_alike(known, call)


def _are_alike(known: Call, call: Call) -> bool:
    """One log stamps the request and another the tool's start, so their times need only be near."""
    is_near = not (known.started_ms and call.started_ms) or abs(known.started_ms - call.started_ms) < _NEAR_MS
    return is_near and arguments_fit(known.arguments, call.arguments) and results_agree(known, call)


def _weave(run: Run, other: Run) -> None:
    """Between two calls that both have, add the other's calls, and its messages if this run has none there."""
    pairs = _pairs(run.calls, other.calls)
    before: dict[int, Steps] = {}
    gap: Steps = []
    for step in other.steps:
        if isinstance(step, Call) and (known := pairs.get(id(step))):
            fill_call(known, step)
            before[id(known)], gap = gap, []
        else:
            gap.append(step)
    said = {key_of(step) for step in run.steps if type(step) is Message}
    woven: Steps = []
    ours: Steps = []
    for step in run.steps:
        if id(step) in before:
            woven += [*_merged(ours, before[id(step)], said), step]
            ours = []
        else:
            ours.append(step)
    run.steps = woven + list(_merged(ours, gap, said))
    run.labels, run.agent = other.labels | run.labels, run.agent or other.agent
    run.system, run.tools = run.system or other.system, run.tools or other.tools


def _merged(ours: Steps, theirs: Steps, said: set[Hashable]) -> Iterator[Call | Message]:
    has_calls = first_call(theirs) is not None
    known = {key_of(step) for step in ours if type(step) is Message} if has_calls or not ours else said
    new = [step for step in theirs if type(step) is Call or key_of(step) not in known]
    steps = [*new, *ours] if theirs and ours and new[-1:] != theirs[-1:] else [*ours, *new]
    is_clocked = all(time_in([step]) for step in steps)
    return iter(sorted(steps, key=lambda step: time_in([step])) if is_clocked else steps)
