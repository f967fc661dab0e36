"""Putting the spans of one run in order, with each call once."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from operator import attrgetter, itemgetter

from msgspec.structs import replace

from consequa_x.answers.envelopes import unwrap_result
from consequa_x.answers.remnants import is_cut
from consequa_x.logs.envelopes import arguments_of, unwrap_arguments
from consequa_x.logs.matching import match_requests, same_call
from consequa_x.logs.run import Call, Message
from consequa_x.logs.span import Span, fill_call
from consequa_x.logs.values import is_unique

Spans = dict[str, Span]
"""The spans of a trace, by id."""

_Entry = tuple[tuple[int, int, int], Call | Message]
"""A step, after its start, its end and its rank within one instant."""
_HEARD, _ASKING, _CALLED, _CLOSING = range(4)

_MS = 10**6
_in_time = attrgetter("start_ns", "end_ns")
_order, _step = itemgetter(0), itemgetter(1)
_NOBODY = Span(None, None)


def steps_of(traces: list[Spans]) -> list[Call | Message]:
    """The messages and calls in the traces of one run."""
    tools: list[Span] = []
    speakers: list[Span] = []
    for spans in traces:
        _sort_out(spans, tools, speakers)
    tools.sort(key=_in_time)
    speakers.sort(key=_in_time)
    untimed = (tools and not tools[0].start_ns) or (speakers and not speakers[0].start_ns)
    if untimed and any(not span.start_ns and (span.call or span.said) for span in tools + speakers):
        # Counts below a millisecond keep the order of arrival, and are never taken for times.
        for place, span in enumerate((span for spans in traces for span in spans.values()), 1):
            span.start_ns = span.end_ns = place
        tools.sort(key=_in_time)
        speakers.sort(key=_in_time)
    entries = _messages(speakers) + _calls(tools, speakers)
    entries.sort(key=_order)
    return list(map(_step, entries))


def nearest_above(spans: Spans, wanted: Callable[[Span], object]) -> dict[str, Span | None]:
    """For each span, its nearest ancestor that is wanted."""
    above: dict[str, Span | None] = {}
    for span_id in spans:
        path, at = [], span_id
        while at not in above:
            above[at] = None  # Ends the walk if parents form a loop.
            path.append(at)
            at = spans[at].parent or ""
            if at not in spans or wanted(spans[at]):
                found = spans.get(at)
                break
        else:
            found = above[at]
        for each in path:
            above[each] = None if found is spans[each] else found
    return above


def _sort_out(spans: Spans, tools: list[Span], speakers: list[Span]) -> None:
    """Keep the innermost account of each call and each reply, since outer spans repeat them."""
    outer = nested = False
    for span in spans.values():
        if call := span.call:
            call.arguments = arguments_of(call.arguments)
            unwrap_result(call)
        if span.parent and (parent := spans.get(span.parent)):
            nested = nested or parent.call is not None
            outer = outer or bool(parent.said or parent.requests)
    if nested:
        _look_inside_tools(spans)
    if outer:
        closed = _ancestors(spans, lambda span: span.said and not span.requests)
        for span_id in _ancestors(spans, lambda span: span.said or span.requests):
            span = spans[span_id]
            # An agent's closing words stand if the spans inside it only show what led up to them.
            span.said = span.said if span.kind == "agent" and span_id not in closed else None
            span.requests = None
    for span in spans.values():
        if span.kind:
            (tools if span.call else speakers).append(span)


def _ancestors(spans: Spans, of: Callable[[Span], object]) -> set[str]:
    found = set()
    for span in filter(of, spans.values()):
        at = span.parent
        while at in spans and at not in found:
            found.add(at)
            at = spans[at].parent
    return found


def _look_inside_tools(spans: Spans) -> None:
    """Silence what is said inside a tool, which the user never hears, and tool spans that only wrap another."""
    above = nearest_above(spans, attrgetter("call"))
    for span_id, span in sorted(spans.items(), key=lambda each: (each[1].start_ns, -each[1].end_ns)):
        outer = above[span_id]
        if outer and outer.call:
            span.heard = span.said = None
            if span.call and same_call(outer.call, span.call):
                if outer.call.marked and not span.call.marked:  # The server finished, but the agent saw a failure.
                    span.call.result = outer.call.result
                fill_call(span.call, outer.call)
                span.call.tool, outer.kind = outer.call.tool, None


def _calls(tools: list[Span], speakers: list[Span]) -> list[_Entry]:
    ran = _once_each([(span, span.call) for span in tools if span.call])
    asked = [(span, call) for span in speakers if span.requests for call in span.requests]
    timed = [((span.start_ns, span.end_ns, _CALLED), call) for span, call in ran]
    if asked:
        asked = _once_each(asked)
        timed += _never_run([call for _, call in ran], asked)
    else:
        for _, call in ran:
            call.arguments = unwrap_arguments(call.arguments)
    whole = True
    for (start, end, _), call in timed:
        call.started_ms = start // _MS or None
        if call.answered or end > start:
            call.ended_ms = end // _MS or None
        whole = whole and call.answered and (type(call.result) is not str or not is_cut(call.result))
    if not whole:
        asker = {id(call): span for span, call in asked}
        _answer_from_prompts(sorted(timed, key=_order), speakers, asker)
    return [*timed]


def _never_run(ran: list[Call], asked: list[tuple[Span, Call]]) -> Iterator[tuple[tuple[int, int, int], Call]]:
    """Complete the calls that ran from their requests, and give the requests that have no span."""
    not_run = match_requests(ran, [call for _, call in asked])
    known = {call.call_id for call in ran} if not_run else set()
    for span, call in map(asked.__getitem__, not_run):
        # An agent that was resumed gives back the calls from before its pause too.
        if not (span.kind == "agent" and call.call_id and call.call_id in known):
            yield (span.end_ns, span.end_ns, _CALLED), call
            known.add(call.call_id)


def _once_each(calls: list[tuple[Span, Call]]) -> list[tuple[Span, Call]]:
    """Two tracers may each log a call. A retry also keeps its id, but starts after the first has ended."""
    if len(calls) < 2 or len({call.call_id for _, call in calls}) == len(calls):
        return calls
    kept = []
    latest: dict[str | None, tuple[Span, Call]] = {}
    for span, call in calls:
        twin_span, twin = latest.get(call.call_id, (span, call))
        overlaps = twin_span is not span and span.start_ns < twin_span.end_ns
        if overlaps and is_unique(call.call_id) and same_call(twin, call):
            fill_call(twin, call)
        else:
            kept.append((span, call))
            latest[call.call_id] = span, call
    return kept


def _answer_from_prompts(
    calls: list[tuple[tuple[int, int, int], Call]], speakers: list[Span], asker: dict[int, Span]
) -> None:
    """Give a call that has no result, or only a part, the one that the model was shown next."""
    upcoming = deque(calls)
    waiting: dict[str, deque[Call]] = defaultdict(deque)
    for span in speakers:
        while upcoming and upcoming[0][0][0] <= span.start_ns and asker.get(id(upcoming[0][1])) is not span:
            call = upcoming.popleft()[1]
            if _has_whole_result(call):  # What the model is shown is this call's result, not an earlier try's.
                waiting[call.call_id or call.tool].clear()
            else:
                waiting[call.call_id or call.tool].append(call)
        for answer in span.answers or ():
            if found := waiting.get(answer.call_id if answer.call_id in waiting else answer.tool or ""):
                call = found.popleft()
                shown = replace(call) if call.answered else call
                answer.time_ms = span.start_ns // _MS or None
                answer.give_to(shown)
                unwrap_result(shown)
                fill_call(call, shown)


def _has_whole_result(call: Call) -> bool:
    return call.answered and not (type(call.result) is str and is_cut(call.result))


def _messages(speakers: list[Span]) -> list[_Entry]:
    """A text that a span repeats while the span that had it is still open counts once."""
    entries: list[_Entry] = []
    hearer = sayer = _NOBODY
    for span in speakers:
        start = span.start_ns
        if span.heard and not (span.heard == hearer.heard and start <= hearer.end_ns):
            entries.append(((start, 0, _HEARD), Message(role="user", text=span.heard, time_ms=start // _MS or None)))
            hearer = span
        if span.said and not (span.said == sayer.said and start < sayer.end_ns):
            # A model's span may stay open while the tools that it asked for run.
            asking = span.requests and span.kind == "model" and any(not call.answered for call in span.requests)
            order = (start, span.end_ns, _ASKING) if asking else (span.end_ns, span.end_ns, _CLOSING)
            entries.append((order, Message(role="agent", text=span.said, time_ms=order[0] // _MS or None)))
            sayer = span
    return entries
