"""Putting a conversation together from records that repeat it, in any order.

Frameworks save the same conversation again and again: after each turn, at each checkpoint, in each webhook. A reader
cuts a record into entries, each with a key that is the same in every telling. The ledger keeps one entry to a key,
and only when all records are in does it sort them and pair calls with results:

    webhook, sent last    user:1  call:a  result:a  agent:2
    webhook, sent first   user:1  call:a
    the run               user:1  call:a with its result    agent:2

Records are of one conversation if they have one run id, or share a link, such as a random call id.
"""

import math
from collections import Counter
from collections.abc import Hashable, Iterable
from operator import itemgetter
from typing import Any

import msgspec

from consequa_x.logs.assembly import Assembly
from consequa_x.logs.fragments import Fragment
from consequa_x.logs.histories import history_of
from consequa_x.logs.keys import CALL, ENTRY, RUN, WANTED, Keys, digest
from consequa_x.logs.log import Log
from consequa_x.logs.messages import Answer, Event
from consequa_x.logs.repeats import key_of
from consequa_x.logs.run import Call, Message
from consequa_x.logs.transcript import Transcript, time_in
from consequa_x.logs.values import is_random, is_unique
from consequa_x.records import Labels

_OPENING = 8
"""A transcript of speech grows from one telling to the next, but opens the same."""
_encode = msgspec.msgpack.Encoder().encode


class Entry(msgspec.Struct, array_like=True, gc=False):
    """A part of a conversation that other records may tell too."""

    key: int
    events: list[Event]
    time: float | None = None
    """What to sort it by, in milliseconds. With none, it stays behind the entry before it."""
    rank: float = 0
    """Of two tellings, the one with the higher rank is kept; if they are level, the fuller one."""
    replaces: int | None = None
    """The key of an entry that this one makes needless."""


def key(*parts: Any) -> int:
    """The key of whatever these values identify."""
    return digest(_encode([part if type(part) in (str, tuple) else repr(part) for part in parts]))


def entries_of(events: Iterable[Event], scope: str = "") -> list[Entry]:
    """Entries for events with no ids of their own: the second "yes" in one telling is the second in any other."""
    entries, seen = [], Counter[Hashable]()
    for event in events:
        if isinstance(event, Message):
            name: Hashable = (
                (event.role, event.time_ms, event.text[:_OPENING]) if event.time_ms else (scope, key_of(event))
            )
        elif is_unique(event.call_id):
            name = (type(event) is Call, event.call_id)
        else:
            name = (scope, key_of(event) if isinstance(event, Call) else (event.call_id, repr(event.result)))
        seen[name] += 1
        entries.append(Entry(key(name, seen[name]), [event], time_in([event])))
    return entries


def random_ids(entries: Iterable[Entry]) -> list[str]:
    """The call ids that no other conversation has."""
    ids = (event.call_id for entry in entries for event in entry.events if not isinstance(event, Message))
    return [call_id for call_id in dict.fromkeys(ids) if call_id and is_random(call_id)]


def add_entries(
    log: Log, run_id: str | None, entries: list[Entry], labels: Labels | None = None, links: Iterable[str] = ()
) -> None:
    """Add what one record tells of a conversation. With no id, the record's place stands for one."""
    time = next((entry.time for entry in entries if entry.time), None)
    for entry in entries:  # Clocks differ between the parts of a framework, and the record's own order is surer.
        entry.time = time = max(time or 0, entry.time or 0) or None
    links = list(links)
    if run_id or links:
        is_named = run_id is not None and not run_id.startswith(f"{log.file}:")
        log.add(Telling(run_id or log.place, is_named, entries, labels or {}, links), len(entries))
    elif entries:  # With nothing to know it by, it is joined as any chat is: by what it repeats.
        log.add(history_of(_paired(entries), [labels or {}], log), len(entries))


class Telling(Fragment):
    """The entries of one record."""

    run_id: str
    is_named: bool
    entries: list[Entry]
    labels: Labels
    links: list[str]

    def list_keys(self, keys: Keys) -> None:
        keys.name(RUN, self.run_id)
        for link in self.links:
            keys.name(ENTRY, link)
        keys.calls((event for entry in self.entries for event in entry.events), WANTED)
        for call_id in random_ids(self.entries):  # Another kind of log may tell the same calls.
            keys.name(CALL, call_id)

    def add_to(self, assembly: Assembly, at: int) -> None:
        assembly.gathering(Ledger).take(self, at)


_Place = tuple[float, int, float]
"""An entry's time, the number of its record, and its position there."""


class _Account:
    """The entries of one conversation so far."""

    def __init__(self, telling: Telling, at: int) -> None:
        self.at = at
        self.name = (not telling.is_named, at, telling.run_id)
        """The least of these gives the run's id: the first that the log itself has."""
        self.labels: Labels = {}
        self.entries: dict[int, tuple[_Place, Entry]] = {}
        self.joined_to: _Account | None = None

    def enter(self, place: _Place, entry: Entry) -> None:
        if known := self.entries.get(entry.key):
            lesser, entry = sorted((entry, known[1]), key=_worth)
            place = min(known[0], place)
            _keep_start(lesser, entry)
        self.entries[entry.key] = place, entry

    def absorb(self, other: "_Account") -> None:
        following: _Place | None = None
        for place, entry in sorted(other.entries.values(), key=itemgetter(0), reverse=True):
            if known := self.entries.get(entry.key):
                following = known[0]
            elif following and place[0] == math.inf:  # With no time, it goes before the next entry that both have.
                place = following = (*following[:2], following[2] - 1 / (1 + len(other.entries)))
            self.enter(place, entry)
        self.at, self.name = min(self.at, other.at), min(self.name, other.name)
        self.labels = other.labels | self.labels
        other.joined_to, other.entries = self, {}

    def transcript(self) -> Transcript:
        return _paired([entry for _, entry in sorted(self.entries.values(), key=itemgetter(0))])


class Ledger:
    """The accounts of all conversations, until every record is in."""

    def __init__(self) -> None:
        self._all: list[_Account] = []
        self._known: dict[tuple[int, str], _Account] = {}

    def take(self, telling: Telling, at: int) -> None:
        account = _Account(telling, at)
        account.labels = telling.labels
        for position, entry in enumerate(telling.entries):
            account.enter((entry.time or math.inf, at, position), entry)
        opened = account
        for name in ((RUN, telling.run_id), *((ENTRY, link) for link in telling.links)):
            other = self._known.setdefault(name, account)
            while other.joined_to:
                other = other.joined_to
            if other is not account:
                account, later = (other, account) if other.at < account.at else (account, other)
                account.absorb(later)
        if account is opened:
            self._all.append(account)

    def settle(self, assembly: Assembly) -> None:
        """Hand each account over as a conversation."""
        for account in self._all:
            if not account.joined_to and ((told := account.transcript()).steps or told.strays):
                conversation = assembly.conversations.named(account.name[2], account.at)
                conversation.label(account.labels)
                conversation.tell(told.steps, told.strays)


def _paired(entries: list[Entry]) -> Transcript:
    by_key, replaced = {entry.key: entry for entry in entries}, {entry.replaces for entry in entries}
    transcript = Transcript()
    for entry in entries:
        if entry.replaces and (request := by_key.get(entry.replaces)):
            _keep_start(request, entry)
        if entry.key not in replaced:
            transcript.add(entry.events, new_turn=False)
    early, transcript.strays = transcript.strays, []
    transcript.add(answer for answer in early if answer.call_id)  # A result may be stamped before its call.
    transcript.strays += [answer for answer in early if not answer.call_id]
    return transcript


def _worth(entry: Entry) -> tuple[float, int, int, int]:
    events = entry.events
    results = sum(type(event) is Answer or (type(event) is Call and event.answered) for event in events)
    return entry.rank, results, len(events), sum(len(event.text) for event in events if type(event) is Message)


def _keep_start(request: Entry, done: Entry) -> None:
    """Only the telling in which a call was still open may say when it began."""
    match request.events, done.events:
        case [Call(started_ms=int(started))], [Call() as call] if started <= (call.ended_ms or started):
            call.started_ms = call.started_ms or started
