"""What a record adds to a run, parsed as far as it can be without any other record.

A fragment says which others it may belong with, by its keys, and how to add itself to an assembly. The one rule: if
a fragment can change what becomes of another, or their runs can have one id, a chain of keys must join them. A key
too many costs only time. Fragments that are joined are added in the order of the log, so any set of whole groups
gives the runs that the whole log gives.
"""

from itertools import takewhile
from typing import ClassVar

import msgspec

from consequa_x.logs.assembly import Assembly
from consequa_x.logs.keys import CALL, OFFERED, RESPONSE, RUN, SHARED, WANTED, Keys, digest
from consequa_x.logs.kin import opening_of
from consequa_x.logs.messages import Answer, Event
from consequa_x.logs.prompts import Prompt, either
from consequa_x.logs.repeats import Endings, Steps
from consequa_x.logs.run import Call, Run
from consequa_x.logs.span import Span
from consequa_x.logs.traces import conversations_named, has_only_models
from consequa_x.logs.twins import first_call
from consequa_x.logs.values import UNIQUE_LENGTH, is_random
from consequa_x.records import Labels

CHATS, SPANS, RECORDED = range(3)
"""Runs are given in this order."""


class Fragment(msgspec.Struct, tag=True, array_like=True, gc=False):
    """A format may define its own kind. Its fields are checked against their types when it comes back from disk."""

    section: ClassVar[int] = CHATS

    def list_keys(self, keys: Keys) -> None:
        raise NotImplementedError

    def add_to(self, assembly: Assembly, at: int) -> None:
        raise NotImplementedError


class History(Fragment):
    """Several messages of a chat, which may repeat those of other records."""

    run_id: str
    steps: Steps
    strays: list[Answer]
    labels: Labels
    named: bool = True
    """Whether the id is the conversation's own, not that of a request or a place in a file."""
    endings: Endings | None = None
    """What to know its conversation by, if it has no conversation id."""
    previous: str | None = None
    response: str | None = None
    """The ids of the stored response that it goes on from, and of its own."""
    file: str | None = None
    time_ms: int | None = None
    prompt: Prompt | None = None

    def list_keys(self, keys: Keys) -> None:
        keys.name(RUN, self.run_id)
        if self.previous or self.response:
            keys.name(RESPONSE, self.previous)
            keys.name(RESPONSE, self.response)
        list_chat_keys(self.steps, self.strays, keys)
        if self.endings:
            wanted = 0 if self.named else WANTED
            keys.hashed(self.endings.stretches[:-1], wanted)
            keys.hashed(self.endings.stretches[-1:], wanted | OFFERED)
            if self.endings.calls:
                keys.hashed(self.endings.calls.values())

    def add_to(self, assembly: Assembly, at: int) -> None:
        if self.previous or self.response:
            assembly.gathering(Chains).take(self, at, assembly)
        else:
            self.tell(assembly, at)

    def tell(self, assembly: Assembly, at: int) -> None:
        conversations, known = assembly.conversations, assembly.conversations.aliases
        conversation = None
        if self.previous or self.response:
            conversation = known.get(("response", self.previous)) or known.get(("response", self.response))
        if conversation is None:
            if self.endings is None:
                conversation = conversations.named(self.run_id, at)
            else:
                conversation = conversations.continued(
                    self.steps, self.endings, self.run_id, at, named=self.named, file=self.file
                )
            conversation.label(self.labels)
        conversation.tell(self.steps, self.strays, self.time_ms)
        if self.prompt:
            conversation.prompt = either(conversation.prompt, self.prompt)
        if self.response:
            known["response", self.response] = conversation


class Chains:
    """Stored responses that wait for the one that they go on from, which may be in a later file."""

    def __init__(self) -> None:
        self._waiting: dict[str | None, list[tuple[History, int]]] = {}

    def take(self, history: History, at: int, assembly: Assembly) -> None:
        if history.previous and ("response", history.previous) not in assembly.conversations.aliases:
            self._waiting.setdefault(history.previous, []).append((history, at))
        else:
            self._release([(history, at)], assembly)

    def settle(self, assembly: Assembly) -> None:
        """What is left goes on from a response that is not in the logs. The heads of such chains go first."""
        waiting = {history.response for some in self._waiting.values() for history, _ in some}
        for previous in sorted(self._waiting, key=waiting.__contains__):
            self._release(self._waiting.pop(previous, []), assembly)

    def _release(self, ready: list[tuple[History, int]], assembly: Assembly) -> None:
        for history, at in ready:
            history.tell(assembly, at)
            ready += self._waiting.pop(history.response, [])


class WholeChat(Fragment):
    """A conversation that is a run of its own, whatever others have its id."""

    run_id: str
    steps: Steps
    strays: list[Answer]
    labels: Labels
    prompt: Prompt | None = None

    def list_keys(self, keys: Keys) -> None:
        keys.name(RUN, self.run_id)
        list_chat_keys(self.steps, self.strays, keys)

    def add_to(self, assembly: Assembly, at: int) -> None:
        conversation = assembly.conversations.begin(self.run_id, at)
        conversation.labels, conversation.prompt = self.labels, self.prompt
        conversation.tell(self.steps, self.strays)


class LoneMessage(Fragment):
    """One more message of a conversation."""

    run_id: str
    events: list[Event]
    new_turn: bool
    row_id: str | None = None
    named: bool = True
    """Whether the id is the conversation's own, not a place in a file."""

    def list_keys(self, keys: Keys) -> None:
        keys.name(RUN, self.run_id)
        keys.calls(self.events)

    def add_to(self, assembly: Assembly, at: int) -> None:
        conversation = assembly.conversations.named(self.run_id, at)
        conversation.named = self.named
        conversation.add_row(self.events, new_turn=self.new_turn, row_id=self.row_id)


class SomeSpans(Fragment):
    """Spans of one trace."""

    section: ClassVar[int] = SPANS

    trace_id: str
    is_logged: bool
    """False if the log has no trace id, and a place in it stands for one."""
    spans: list[Span]
    service: Labels | None = None

    def list_keys(self, keys: Keys) -> None:
        keys.name(RUN, self.trace_id)
        list_span_keys(self.spans, keys)

    def add_to(self, assembly: Assembly, at: int) -> None:
        assembly.traces.add(self.trace_id, self.spans, at, self.service, is_logged=self.is_logged)


class TraceFacts(Fragment):
    """What a log says of a trace as a whole."""

    section: ClassVar[int] = SPANS

    trace_id: str
    conversation: str | None
    labels: Labels

    def list_keys(self, keys: Keys) -> None:
        keys.name(RUN, self.trace_id)
        keys.name(RUN, self.conversation)

    def add_to(self, assembly: Assembly, at: int) -> None:
        assembly.traces.describe(self.trace_id, self.conversation, self.labels)


class RecordedRun(Fragment):
    """A run that came whole. What it shares with another of its id counts once."""

    section: ClassVar[int] = RECORDED

    run: Run

    def list_keys(self, keys: Keys) -> None:
        keys.name(RUN, self.run.id)
        keys.calls(self.run.steps, WANTED)

    def add_to(self, assembly: Assembly, at: int) -> None:
        assembly.recorded.append((at, self.run))


def list_chat_keys(steps: Steps, strays: list[Answer], keys: Keys) -> None:
    """What may join a history to its forks, to its spans, and to its other half where a file ends in it."""
    keys.calls(steps, WANTED)
    if (call := first_call(steps)) and is_random(call.call_id):
        keys.name(CALL, f"{call.call_id} {opening_of(steps)}")
    if strays:
        keys.calls(strays, WANTED)
    if call and type(steps[-1]) is Call:
        keys.calls(takewhile(lambda step: type(step) is Call, reversed(steps)), OFFERED)


def list_span_keys(spans: list[Span], keys: Keys) -> None:
    """What may join these spans of one trace to other traces."""
    for name in conversations_named(spans):
        keys.name(RUN, name)
    role = SHARED if has_only_models(spans) else OFFERED
    ids = [span.call.call_id for span in spans if span.call]
    if len(ids) < len(spans):
        ids += [call.call_id for span in spans if span.requests for call in span.requests]
        ids += [each.call_id for span in spans if span.answers for each in span.answers] if role == SHARED else ()
    keys.hashed([digest(each.encode(), CALL) for each in set(ids) if each and len(each) >= UNIQUE_LENGTH], role)
