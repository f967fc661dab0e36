"""Batches of OpenAI and Anthropic. Each result goes on from the request with its `custom_id`, in any order."""

from itertools import zip_longest
from typing import Any

from consequa_x.logs.assembly import Assembly
from consequa_x.logs.formats import chat
from consequa_x.logs.fragments import Fragment
from consequa_x.logs.histories import conversation_id_in, transcript_of
from consequa_x.logs.keys import RUN, Keys
from consequa_x.logs.log import Log
from consequa_x.logs.messages import Answer
from consequa_x.logs.repeats import Steps
from consequa_x.logs.times import milliseconds
from consequa_x.logs.values import as_object, first, labels_of
from consequa_x.records import Labels
from consequa_x.support.lenient import Json, as_name

KEYS = frozenset(("custom_id",))

_REQUESTS, _RESULTS = ("body", "params"), ("response", "result", "error")
_REUSED = "Custom ids that several batches share, whose requests and results were paired in the order of the files"


class Half(Fragment):
    """A request of a batch, or a result."""

    custom_id: str
    is_request: bool
    own_id: str | None
    """The conversation that a request names, or a result's id."""
    steps: Steps
    strays: list[Answer]
    labels: Labels

    def list_keys(self, keys: Keys) -> None:
        keys.name(RUN, self.custom_id)
        keys.name(RUN, self.own_id)
        keys.calls([*self.steps, *self.strays])

    def add_to(self, assembly: Assembly, at: int) -> None:
        requests, results = assembly.gathering(Batches).halves.setdefault(self.custom_id, ([], []))
        known = requests if self.is_request else results
        if not any(half == self for _, half in known[-Batches.MOST_COMPARED :]):
            known.append((at, self))


class Batches:
    """The halves with each custom id, which one batch after another may use."""

    MOST_COMPARED = 64

    def __init__(self) -> None:
        self.halves: dict[str, tuple[list[tuple[int, Half]], list[tuple[int, Half]]]] = {}

    def settle(self, assembly: Assembly) -> None:
        conversations = assembly.conversations
        for custom_id, (requests, results) in self.halves.items():
            assembly.tally.count(_REUSED, bool(requests and results) and len(requests) + len(results) > 2)
            for pair in zip_longest(requests, results):
                halves = [half for _, half in filter(None, pair)]
                at = min(at for at, _ in filter(None, pair))
                named = halves[0].own_id if halves[0].is_request else None
                conversation = conversations.named(named, at) if named else conversations.begin(custom_id, at)
                conversation.label(halves[0].labels)
                steps = [step for half in halves for step in half.steps]
                conversation.tell(steps, [answer for half in halves for answer in half.strays])


def recognises(record: Any) -> bool:
    if not (isinstance(record, dict) and as_name(record.get("custom_id"))):
        return False
    is_request, is_result = (isinstance(first(record, *keys), dict) for keys in (_REQUESTS, _RESULTS))
    return is_request != is_result and "request" not in record and "messages" not in record


def read(record: Json, log: Log) -> None:
    if request := as_object(first(record, *_REQUESTS)):
        messages = first(request, "messages", "input") or []
        if isinstance(messages, str):
            messages = [{"role": "user", "content": messages}]
        told, own_id = transcript_of(messages), conversation_id_in([request])
        labels = labels_of({"model": request.get("model")}) | labels_of(request.get("metadata"))
        rest = told.odd
    else:
        result = {"response": first(record, *_RESULTS)}
        body, replies = chat.halves(result)[1], chat.replies_in(result)
        told = transcript_of((), replies, milliseconds(first(body, "created", "created_at")))
        own_id = as_name(body.get("id") or (replies[0].get("id") if replies else None))
        labels, rest = {}, told.odd if replies else [result]
    log.check(rest, told.events)
    log.add(Half(str(record["custom_id"]), bool(request), own_id, told.steps, told.strays, labels), len(told.steps))


def is_aside(record: Json) -> bool:
    return False
