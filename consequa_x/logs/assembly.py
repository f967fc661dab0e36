"""Putting fragments together as runs."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, Protocol, TypeVar

from consequa_x.logs.conversations import Conversations
from consequa_x.logs.remarks import Tally
from consequa_x.logs.run import Call, Message, Run
from consequa_x.logs.tables.runs import TableRuns
from consequa_x.logs.traces import Traces
from consequa_x.logs.twins import told_once
from consequa_x.logs.unread import acts_in_text

_LOST_ROWS = "Left out rows with neither a tool nor the id of an unanswered call"
_IN_TEXT = "Runs with no call, though their text looks as if the agent wrote its actions there, which is not read"


class Gathering(Protocol):
    """Fragments that can be made sense of only when all are in."""

    def settle(self, assembly: "Assembly") -> None:
        """Add what they tell to the assembly's conversations or traces."""


G = TypeVar("G", bound=Gathering)


class Assembly:
    """Runs in the making. Each is known by `at`, the number of the fragment that began it."""

    def __init__(self) -> None:
        self.tally = Tally()
        """Complete once the last run is out."""
        self.conversations = Conversations(self.tally)
        self.traces = Traces(self.tally)
        self.recorded: list[tuple[int, Run]] = []
        """Runs that came whole."""
        self.tables = TableRuns()
        self.gatherings: dict[type[Any], Any] = {}

    def gathering(self, kind: type[G]) -> G:
        """The one gathering of this kind."""
        if kind not in self.gatherings:
            self.gatherings[kind] = kind()
        found: G = self.gatherings[kind]
        return found

    def runs(self) -> Iterator[tuple[int, Run]]:
        """The runs, once every fragment that can add to them is in."""
        for kind in sorted(self.gatherings, key=lambda kind: kind.__name__):
            self.gatherings.pop(kind).settle(self)
        ids: dict[str, int] = {}
        for at, run in self._told_once():
            if tools := [step.tool for step in run.steps if type(step) is Call]:
                self.tally.tools.update(tools)
                # Some agents, those of smolagents among them, speak to the user through a last call.
                if type(last := run.steps[-1]) is Call and last.tool == "final_answer":
                    said = last.arguments.get("answer") if isinstance(last.arguments, dict) else last.arguments
                    if isinstance(said, str):
                        run.steps.append(Message(role="agent", text=said, time_ms=last.ended_ms))
            elif acts_in_text(run.steps):
                self.tally.count(_IN_TEXT)
            ids[run.id] = run.namesakes = ids.get(run.id, -1) + 1
            yield at, run
        self.tally.count(_LOST_ROWS, self.tables.lost_results)

    def _told_once(self) -> Iterable[tuple[int, Run]]:
        """Logs of one kind are the usual case, and their runs can be made as they are taken."""
        chats, spans = self.conversations, self.traces
        if not (chats or spans or self.recorded):
            return self.tables.runs()
        whole = [*self.recorded, *self.tables.runs()]
        if whole or (chats and spans):
            return told_once(spans.runs(), chats.runs(), whole)
        return chain(chats.runs(), spans.runs())
