"""Pairing the calls of a conversation with their results."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from consequa_x.logs.messages import Answer, Event
from consequa_x.logs.prompts import Prompt
from consequa_x.logs.repeats import key_of
from consequa_x.logs.run import Call, Message
from consequa_x.logs.values import is_random


class Transcript:
    """Steps in the order told. Ids may repeat or be missing, so a result goes to the latest turn's calls first."""

    __slots__ = ("_turn", "_waiting", "begins_turn", "odd", "prompt", "steps", "strays")

    def __init__(self) -> None:
        self.steps: list[Call | Message] = []
        self.prompt: Prompt | None = None
        self.begins_turn = True
        """False for a request that only hands the model its tools' results."""
        self.odd: list[Any] = []
        """The messages, or their parts, that may hide a call."""
        self.strays: list[Answer] = []
        """Results that no call was waiting for."""
        # Open calls by their place in `steps`: those of the latest turn, and all of them under their ids.
        self._turn: dict[int, Call] = {}
        self._waiting: dict[str | None, dict[int, Call]] = {}

    @property
    def events(self) -> list[Event]:
        """All that was told."""
        return [*self.steps, *self.strays]

    def add(self, events: Iterable[Event], *, new_turn: bool = True) -> None:
        """Take the events of one message. Items that are no message go on with the turn before them."""
        steps, start = self.steps, len(self.steps)
        for event in events:
            if isinstance(event, Answer):
                self.answer(event)
                continue
            if type(event) is Call and not event.answered:
                if event.call_id in self._waiting and self._is_waiting_already(event, start):
                    continue
                if new_turn or not (steps and type(steps[-1]) is Call):
                    self._turn, new_turn = {}, False
                place = len(steps)
                self._turn[place] = self._waiting.setdefault(event.call_id, {})[place] = event
            steps.append(event)

    def _is_waiting_already(self, call: Call, start: int) -> bool:
        """A message that is logged as it grows holds its calls again, before any has an answer."""
        earlier = (each for place, each in self._waiting[call.call_id].items() if place < start)
        return is_random(call.call_id) and any(key_of(each) == key_of(call) for each in earlier)

    def answer(self, answer: Answer) -> None:
        """Take a result."""
        waiting = self._waiting.get(answer.call_id) if answer.call_id else None
        place = next(iter(waiting)) if waiting and len(waiting) == 1 else self._place_of(answer)
        if place is None:
            self.strays.append(answer)
            return
        call = self._turn.pop(place, None) or self.steps[place]
        assert isinstance(call, Call)
        answer.give_to(call)
        namesakes = self._waiting[call.call_id]
        del namesakes[place]
        if not namesakes:
            del self._waiting[call.call_id]

    def _place_of(self, answer: Answer) -> int | None:
        fitting = self._turn if answer.call_id is None else self._waiting.get(answer.call_id)
        fitting = fitting or self._waiting.get(None) or {}
        if len(fitting) < 2:
            return next(iter(fitting), None)
        earliest = None
        for place, call in self._turn.items():
            if place in fitting:
                if answer.tool in (None, call.tool):
                    return place
                earliest = place if earliest is None else earliest
        return next(iter(fitting)) if earliest is None else earliest


Row = tuple[list[Event], bool]
"""The events of one message, and whether they begin a turn."""


def told_in_order(rows: Sequence[Row], *, by_time: bool = False) -> Transcript:
    """Messages that may be listed newest first, or in no order. The order in which results follow calls is right."""
    orders = [rows]
    if misplaced := _misplaced(rows):
        orders.append(rows[::-1])
    if by_time and all(times := [time_in(events) for events, _ in rows]) and (misplaced or times != sorted(times)):
        orders[:0] = [sorted(order, key=lambda row: time_in(row[0])) for order in orders]
    transcript = Transcript()
    for events, new_turn in min(orders, key=_misplaced) if len(orders) > 1 else rows:
        transcript.add(events, new_turn=new_turn)
    return transcript


def time_in(events: Iterable[Event]) -> int:
    """The first time that any of them has, or 0."""
    return next(filter(None, (each.started_ms if isinstance(each, Call) else each.time_ms for each in events)), 0)


def _misplaced(rows: Iterable[Row]) -> int:
    """How many results stand before their call."""
    called: set[str | None] = set()
    early: Counter[str | None] = Counter()
    for events, _ in rows:
        for event in events:
            if type(event) is Call:
                called.add(event.call_id)
            elif type(event) is Answer and event.call_id not in called:
                early[event.call_id] += 1
    return sum(count for call_id, count in early.items() if call_id in called)
