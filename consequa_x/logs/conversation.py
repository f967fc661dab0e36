"""One conversation, from records that repeat its history, add a turn to it, or hold one message of it."""

from collections.abc import Hashable
from itertools import pairwise

import msgspec

from consequa_x.logs.messages import Answer, Event
from consequa_x.logs.prompts import Prompt
from consequa_x.logs.repeats import Steps, is_told_again, overlap, shared
from consequa_x.logs.run import Call, Message
from consequa_x.logs.transcript import Row, Transcript, time_in, told_in_order
from consequa_x.logs.twins import without_repeats
from consequa_x.logs.values import first, is_unique
from consequa_x.records import Labels
from consequa_x.support.lenient import as_name

_encode = msgspec.json.Encoder(enc_hook=id).encode
_MOST_CANDIDATES = 8


class Conversation:
    """One conversation, as far as the records read so far tell it."""

    is_copy = False
    """Whether it says that it was forked from another."""
    by_time = False
    """Whether its parts may have been read out of order."""
    in_rows = False
    """Whether it came a message at a time, so that any of its calls may be in another conversation too."""
    has_delegated = False
    has_subagent_rows = False
    """Whether a result says that a subagent called tools, and whether the logs have any subagent's side of it."""
    agent: str | None = None
    file: str | None = None
    """Where its latest record is, if it is known only by what it says."""
    prompt: Prompt | None = None
    earlier_calls: list[Call] | None = None
    _rows: dict[Hashable, Row] | None = None
    _turns: list[tuple[int, int | None]] | None = None
    _began_ms: int | None = None
    _calls: dict[Hashable, list[Call]] | None = None
    _indexed = 0

    def __init__(self, run_id: str, at: int, *, named: bool = True) -> None:
        self.id, self.at = run_id, at
        self.named = named
        """Whether the id is the conversation's own, not that of a request or a place in a file."""
        self.labels: Labels = {}
        self.transcript = Transcript()
        self.latest: Steps = []
        """The history as the latest record told it."""

    def label(self, labels: Labels) -> None:
        """Add the labels that it does not have yet."""
        self.labels = labels | self.labels
        self.agent = as_name(first(self.labels, "agent", "agent_name"))

    def add_row(self, events: list[Event], *, new_turn: bool, row_id: str | None = None) -> None:
        """Take one message. Its place is settled once all are in, and if it has an id or a time it counts once."""
        if self._rows is None:
            self._rows, self.in_rows = {}, True
        is_known = (row_id or time_in(events)) and all(isinstance(each, Message) or each.call_id for each in events)
        if events:
            self._rows[(row_id, _encode(events)) if is_known else len(self._rows)] = events, new_turn

    def settle(self) -> None:
        """Put the messages and turns that came one by one in their order, each once."""
        if self._turns:
            steps, starts = self.transcript.steps, [(0, self._began_ms), *self._turns, (None, None)]
            turns = [
                (time or time_in(steps[start:end]), steps[start:end]) for (start, time), (end, _) in pairwise(starts)
            ]
            if all(time for time, _ in turns):
                steps[:] = [step for _, turn in sorted(turns, key=lambda each: each[0]) for step in turn]
        if self._rows:
            self._take_rows(self._rows)

    def _take_rows(self, rows: dict[Hashable, Row]) -> None:
        told, self._rows = told_in_order(list(rows.values()), by_time=True), None
        self.transcript.add(told.strays)
        self.transcript.add(without_repeats(told.steps, {})[0])

    def tell(self, steps: Steps, strays: list[Answer], time_ms: int | None = None) -> None:
        """Add what a record tells that is new. `time_ms` is when the record was written."""
        if self._rows:
            self._take_rows(self._rows)
        if strays:
            self.transcript.add(strays)
        if not self.transcript.steps:
            self.transcript.add(steps)
            self.latest, self._began_ms = steps, time_ms
            return
        self._index_calls()
        repeated = max(overlap(self.latest, steps), shared(self.transcript.steps, steps, 0), key=len)
        claimed = {id(step) for step in repeated}
        history, fresh = list(repeated), []
        for step in steps[len(repeated) :]:
            earlier = self._delivered_before(step, claimed)
            history.append(earlier or step)
            fresh += [] if earlier else [step]
        for known, step in zip(history, steps, strict=True):
            if isinstance(known, Call) and isinstance(step, Call) and step.answered and not known.answered:
                Answer(step.call_id, step.tool, step.result, step.marked, step.ended_ms).give_to(known)
        if fresh and len(fresh) == len(steps):
            self._turns = self._turns or []
            self._turns.append((len(self.transcript.steps), time_ms))
        self.transcript.add(fresh)
        if fresh:
            self.latest = history

    def _index_calls(self) -> None:
        new, self._indexed = self.transcript.steps[self._indexed :], len(self.transcript.steps)
        self._calls = self._calls or {}
        for step in new:
            if isinstance(step, Call) and is_unique(step.call_id):
                self._calls.setdefault((step.call_id, step.tool), []).append(step)

    def _delivered_before(self, step: Call | Message, claimed: set[int]) -> Call | None:
        """A history that was trimmed or summarised no longer lines up, but its calls keep their ids."""
        if self._calls and isinstance(step, Call):
            for call in self._calls.get((step.call_id, step.tool), [])[-_MOST_CANDIDATES:]:
                if id(call) not in claimed and is_told_again(call, step):
                    claimed.add(id(call))
                    return call
        return None
