"""What a record adds to a run, parsed as far as it can be without any other record.

A fragment says which others it may belong with, by its keys, and how to add itself to an assembly. The one rule: if
a fragment can change what becomes of another, or their runs can have one id, a chain of keys must join them. A key
too many costs only time. Fragments that are joined are added in the order of the log, so any set of whole groups
gives the runs that the whole log gives.
"""

from typing import ClassVar

import msgspec

from consequa_x.logs.assembly import Assembly
from consequa_x.logs.keys import CALL, OFFERED, RESPONSE, RUN, WANTED, Keys
from consequa_x.logs.messages import Answer, Event
from consequa_x.logs.repeats import Endings, Steps
from consequa_x.logs.run import Run
from consequa_x.logs.span import Span
from consequa_x.logs.traces import conversations_named, has_only_models
from consequa_x.logs.values import is_unique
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

    def list_keys(self, keys: Keys) -> None:
        keys.name(RUN, self.run_id)
        keys.name(RESPONSE, self.previous)
        keys.name(RESPONSE, self.response)
        if self.endings:
            wanted = 0 if self.named else WANTED
            keys.hashed(self.endings.stretches[:-1], wanted)
            keys.hashed(self.endings.stretches[-1:], wanted | OFFERED)
            if self.endings.calls:
                keys.hashed(self.endings.calls.values())

    def add_to(self, assembly: Assembly, at: int) -> None:
        conversations, known = assembly.conversations, assembly.conversations.aliases
        conversation = known.get(("response", self.previous)) or known.get(("response", self.response))
        if conversation is None:
            if self.endings is None:
                conversation = conversations.named(self.run_id, at)
            else:
                conversation = conversations.continued(self.steps, self.endings, self.run_id, at, named=self.named)
            conversation.label(self.labels)
        conversation.tell(self.steps, self.strays)
        if self.response:
            known["response", self.response] = conversation


class WholeChat(Fragment):
    """A conversation that is a run of its own, whatever others have its id."""

    run_id: str
    steps: Steps
    strays: list[Answer]
    labels: Labels

    def list_keys(self, keys: Keys) -> None:
        keys.name(RUN, self.run_id)

    def add_to(self, assembly: Assembly, at: int) -> None:
        conversation = assembly.conversations.begin(self.run_id, at)
        conversation.labels = self.labels
        conversation.tell(self.steps, self.strays)


class LoneMessage(Fragment):
    """One more message of a conversation."""

    run_id: str
    events: list[Event]
    new_turn: bool

    def list_keys(self, keys: Keys) -> None:
        keys.name(RUN, self.run_id)

    def add_to(self, assembly: Assembly, at: int) -> None:
        assembly.conversations.named(self.run_id, at).transcript.add(self.events, new_turn=self.new_turn)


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
    """A run that came whole. It counts once if it comes again."""

    section: ClassVar[int] = RECORDED

    run: Run

    def list_keys(self, keys: Keys) -> None:
        keys.name(RUN, self.run.id)

    def add_to(self, assembly: Assembly, at: int) -> None:
        same_id = assembly.recorded.setdefault(self.run.id, [])
        if not same_id or same_id[-1][1] != self.run:
            same_id.append((at, self.run))


def list_span_keys(spans: list[Span], keys: Keys) -> None:
    """What may join these spans of one trace to other traces."""
    for name in conversations_named(spans):
        keys.name(RUN, name)
    if has_only_models(spans):
        for span in spans:
            for call_id in [call.call_id for call in span.requests or ()] + [a.call_id for a in span.answers or ()]:
                keys.name(CALL, call_id if is_unique(call_id) else None)
