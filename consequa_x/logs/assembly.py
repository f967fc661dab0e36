"""Putting fragments together as runs."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain
from typing import Protocol

from consequa_x.logs.conversations import Conversations
from consequa_x.logs.run import Call, Message, Run
from consequa_x.logs.tables.runs import TableRuns
from consequa_x.logs.traces import Traces


class Gathering(Protocol):
    """Where a format collects its fragments, if it can make conversations of them only once all are in."""

    def settle(self, assembly: "Assembly") -> None:
        """Begin or add to those conversations."""


class Assembly:
    """Runs in the making. Each is known by `at`, the number of the fragment that began it."""

    def __init__(self) -> None:
        self.conversations = Conversations()
        self.traces = Traces()
        self.recorded: dict[str, list[tuple[int, Run]]] = {}
        """Runs that came whole, by id."""
        self.tables = TableRuns()
        self.gatherings: dict[type, Gathering] = {}

    def runs(self) -> Iterator[tuple[int, Run]]:
        """The runs, once every fragment that can add to them is in."""
        while self.gatherings:
            self.gatherings.popitem()[1].settle(self)
        ids: dict[str, int] = {}
        for at, run in chain(
            self.conversations.runs(), self.traces.runs(), *self.recorded.values(), self.tables.runs()
        ):
            # Some agents, those of smolagents among them, speak to the user through a last call.
            if run.steps and type(last := run.steps[-1]) is Call and last.tool == "final_answer":
                said = last.arguments.get("answer") if isinstance(last.arguments, dict) else last.arguments
                run.steps += [Message(role="agent", text=said, time_ms=last.ended_ms)] if isinstance(said, str) else []
            ids[run.id] = run.namesakes = ids.get(run.id, -1) + 1
            yield at, run

    def left_out(self) -> Counter[str]:
        """What the runs could not use, by a phrase that says what it is."""
        ends = sum("run_type" not in half for half in self.traces.halves.values())
        return Counter(
            {
                "tool results whose call is not in the logs": self.conversations.lost_results,
                "rows with neither a tool nor the id of an unanswered call": self.tables.lost_results,
                "ends of spans whose start is not in the logs": ends,
            }
        )
