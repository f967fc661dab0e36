"""Pairing the calls of a conversation with their results."""

from collections.abc import Iterable

from consequa_x.logs.messages import Answer, Event
from consequa_x.logs.run import Call, Message


class Transcript:
    """Steps in the order told. Ids may repeat or be missing, so a result goes to the latest turn's calls first."""

    __slots__ = ("_turn", "_waiting", "steps", "strays")

    def __init__(self) -> None:
        self.steps: list[Call | Message] = []
        self.strays: list[Answer] = []
        """Results that no call was waiting for."""
        # Open calls by their place in `steps`: those of the latest turn, and all of them under their ids.
        self._turn: dict[int, Call] = {}
        self._waiting: dict[str | None, dict[int, Call]] = {}

    def add(self, events: Iterable[Event], *, new_turn: bool = True) -> None:
        """Take the events of one message. Items that are no message go on with the turn before them."""
        steps = self.steps
        for event in events:
            if isinstance(event, Answer):
                self._answer(event)
                continue
            if type(event) is Call and not event.answered:
                if new_turn or not (steps and type(steps[-1]) is Call):
                    self._turn, new_turn = {}, False
                place = len(steps)
                self._turn[place] = self._waiting.setdefault(event.call_id, {})[place] = event
            steps.append(event)

    def _answer(self, answer: Answer) -> None:
        place = self._place_of(answer)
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
