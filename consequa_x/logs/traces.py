"""Gathering spans, however they were delivered, into traces, and traces into runs."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from operator import attrgetter

from consequa_x.logs.envelopes import arguments_of
from consequa_x.logs.remarks import LOST_RESULTS, Tally
from consequa_x.logs.run import Call, Run
from consequa_x.logs.span import Span
from consequa_x.logs.timeline import Spans, nearest_above, steps_of
from consequa_x.logs.values import first, is_unique, tool_key
from consequa_x.records import Labels
from consequa_x.support.lenient import Json, as_name

_CONVERSATION_LABELS = ("conversation_id", "thread_id", "session_id")
_LOST_STARTS = "Left out ends of spans whose start is not in the logs"
_CUT_REPLIES = "Replies of a model that the tracer cut short, so that calls may be missing"
_start, _conversation = attrgetter("start_ns"), attrgetter("conversation")


class Traces:
    """The spans read so far. No run is complete until the last file is, since a span may arrive at any time."""

    def __init__(self, tally: Tally) -> None:
        self._tally = tally
        self.halves: dict[str, Json] = {}
        """Records of spans whose start and end are logged apart, until the other half comes."""
        self._traces: dict[str, Spans] = {}
        self._begun_at: dict[str, int] = {}
        self._labels: dict[str, Labels] = {}
        self._conversations: dict[str, str] = {}

    def __bool__(self) -> bool:
        return bool(self._traces or self.halves)

    def add(self, trace_id: str, some: list[Span], at: int, service: Labels | None, *, is_logged: bool) -> None:
        """Take spans, with the labels of the service that sent them. One that was delivered before counts once."""
        spans = self._traces.get(trace_id)
        if spans is None:
            spans = self._traces[trace_id] = {}
            self._begun_at[trace_id] = at
        logged_id = trace_id if is_logged else None
        for span in some:
            if span.end_ns < span.start_ns:
                span.end_ns = span.start_ns
            if call := span.call:
                call.trace_id, call.span_id = logged_id, span.id
            elif span.requests:
                for call in span.requests:
                    call.trace_id, call.span_id = logged_id, span.id
            known = spans.setdefault(span.id or f"{span.start_ns or len(spans)} {span.end_ns} {span.call}", span)
            if known is not span:
                known.complete_from(span)
        if service:
            self._labels.setdefault(trace_id, service)

    def describe(self, trace_id: str, conversation: str | None, labels: Labels) -> None:
        """Take what a log says of a trace as a whole."""
        self._labels[trace_id] = self._labels.get(trace_id, {}) | labels
        if conversation:
            self._conversations[trace_id] = conversation

    def runs(self) -> Iterator[tuple[int, Run]]:
        """A run for each conversation, or else each trace, that holds anything an agent did."""
        parts: dict[str, list[tuple[str, Spans]]] = defaultdict(list)
        continued = self._continued()
        self._tally.count(_LOST_STARTS, sum("run_type" not in half for half in self.halves.values()))
        for trace_id, spans in self._traces.items():
            for conversation, share in self._by_conversation(trace_id, spans):
                parts[conversation or continued.get(trace_id, trace_id)].append((trace_id, share))
        self._traces.clear()
        for run_id in list(parts):
            traces = parts.pop(run_id)
            if run := self._run(run_id, traces):
                yield self._begun_at[traces[0][0]], run

    def _run(self, run_id: str, traces: list[tuple[str, Spans]]) -> Run | None:
        shares: list[Spans] = []
        telling: list[Span] = []
        noted: list[Span] = []
        labels: Labels = {}
        acted = None
        for trace_id, share in traces:
            shares.append(share)
            if trace_id in self._labels:
                labels = self._labels[trace_id] | labels
            for span in share.values():
                acted = acted or span.kind
                if span.labels or (span.agent and span.kind):
                    telling.append(span)
                if span.answers or span.suspects or span.is_cut or span.earlier or span.prompt:
                    noted.append(span)
        if not acted:
            self._check(noted, [])
            return None
        agent = None
        for span in sorted(telling, key=_start, reverse=True) if telling else ():
            agent = span.agent or agent
            labels.update(span.labels or ())
        run = Run(id=run_id, steps=steps_of(shares), labels=labels, agent=agent)
        if noted:
            calls = run.calls
            self._check(noted, calls)
            run.earlier_calls = _earlier_calls(noted, calls)
            for span in sorted(noted, key=_start):
                if span.prompt:
                    span.prompt.give_to(run)
        return run

    def _check(self, spans: list[Span], calls: list[Call]) -> None:
        """Count what shows that a run has more calls than were read. A model is shown the result of every call."""
        shown: set[str | None] = set()
        for span in spans:
            if span.answers:
                shown.update([answer.call_id for answer in span.answers])
            if span.suspects:
                tools = {tool_key(call.tool) for call in calls} | ({""} if calls else set())
                self._tally.unread.update(tool for tool in span.suspects if tool_key(tool) not in tools)
            if span.is_cut:
                self._tally.count(_CUT_REPLIES)
        if lost := shown.difference([call.call_id for call in calls], [None] if calls else []):
            self._tally.count(LOST_RESULTS, len(lost) - sum(call.call_id not in shown for call in calls))

    def _by_conversation(self, trace_id: str, spans: Spans) -> list[tuple[str | None, Spans]]:
        """One trace may serve a batch of conversations. An inner agent's own conversation is part of the outer."""
        if trace_id in self._conversations:
            return [(self._conversations[trace_id], spans)]
        named = conversations_named(spans.values())
        if len(named) < 2:
            return [(named.pop() if named else None, spans)]
        inner = nearest_above(spans, lambda span: span.conversation)
        outermost = {id(span) for span_id, span in spans.items() if span.conversation and not inner[span_id]}
        shares: dict[str | None, Spans] = defaultdict(dict)
        for span_id, outer in nearest_above(spans, lambda span: id(span) in outermost).items():
            shares[(outer or spans[span_id]).conversation][span_id] = spans[span_id]
        if None in shares and len(shares) == 2:
            return [(next(filter(None, shares)), spans)]
        return list(shares.items())

    def _continued(self) -> dict[str, str]:
        """Where only the model's client is traced, each turn is a trace. One that answers another's call joins it."""
        asked_in: dict[str | None, str] = {}
        askers: Counter[str | None] = Counter()
        lone = [(trace_id, spans) for trace_id, spans in self._traces.items() if has_only_models(spans.values())]
        for trace_id, spans in lone:
            for call_id in {call.call_id for span in spans.values() for call in span.requests or ()}:
                asked_in[call_id] = trace_id
                askers[call_id] += 1
        joined: dict[str, str] = {}
        for trace_id, spans in sorted(lone, key=lambda each: min(span.start_ns for span in each[1].values())):
            for answer in (answer for span in spans.values() for answer in span.answers or ()):
                if is_unique(answer.call_id) and askers[answer.call_id] == 1:
                    earlier = asked_in[answer.call_id]
                    joined.setdefault(trace_id, joined.get(earlier, earlier))
        return joined


def _earlier_calls(spans: list[Span], calls: list[Call]) -> list[Call]:
    """Those in the first history that a model was given, which are of a time before the logs."""
    opening = min((span for span in spans if span.earlier), key=_start, default=None)
    if opening is None or (calls and 0 < (calls[0].ended_ms or 0) * 10**6 < opening.start_ns):
        return []
    own = {call.call_id or call.tool for call in calls} | {call.tool for call in calls if not call.call_id}
    earlier = [
        call for call in opening.earlier_calls() if (call.call_id or call.tool) not in own and call.tool not in own
    ]
    return [Call(tool=call.tool, arguments=arguments_of(call.arguments)) for call in earlier]


def conversations_named(spans: Collection[Span]) -> set[str]:
    """The conversation ids in these spans of one trace, or else in their labels."""
    named = set(map(_conversation, spans))
    named.discard(None)
    return named or {
        name for span in spans if span.labels and (name := as_name(first(span.labels, *_CONVERSATION_LABELS)))
    }


def has_only_models(spans: Collection[Span]) -> bool:
    """Does none of these spans run a tool or name a conversation?"""
    for span in spans:  # noqa: SIM110 (a generator costs more than the look, which mostly ends at once)
        if span.call or span.conversation:
            return False
    return True
