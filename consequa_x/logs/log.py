"""What the formats put their records into."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from consequa_x.logs.conversations import Conversations
from consequa_x.logs.run import Call, Message, Run
from consequa_x.logs.traces import Traces
from consequa_x.support.lenient import Json


class Log:
    """Everything read so far, from all files together."""

    def __init__(self) -> None:
        self.conversations = Conversations()
        self.traces = Traces()
        self.recorded: dict[str, list[Run]] = {}
        """Runs that came whole, by id."""
        self.left_out: Counter[str] = Counter()
        """What could not be used, by a phrase that says what it is."""
        self.file = ""
        self.path: Path | None = None
        """Where that file is. None for JSON that was given in memory."""
        self.position = 0
        """Of the record being read, among those of its file, from 1."""
        self.untitled = ""
        """The conversation that a lone message belongs to, if it names none."""
        self.request: Json | None = None
        """The latest record, if it was a request that was logged apart from its response."""

    def open(self, file: str, path: Path | None) -> None:
        """Go on to another file."""
        self.path = path
        self.file, self.position, self.untitled, self.request = file, 0, f"{file}:1", None

    @property
    def place(self) -> str:
        """The id of a run that has none of its own."""
        return f"{self.file}:{self.position}"

    def runs(self) -> Iterator[Run]:
        """The runs, once all files are read."""
        for run in chain(self.conversations.runs(), self.traces.runs(), *self.recorded.values()):
            # Some agents, those of smolagents among them, speak to the user through a last call.
            if run.steps and isinstance(last := run.steps[-1], Call) and last.tool == "final_answer":
                said = last.arguments.get("answer") if isinstance(last.arguments, dict) else last.arguments
                run.steps += [Message(role="agent", text=said, time_ms=last.ended_ms)] if isinstance(said, str) else []
            yield run
        self.left_out["tool results whose call is not in the logs"] += self.conversations.lost_results
        self.left_out["ends of spans whose start is not in the logs"] += sum(
            "run_type" not in half for half in self.traces.halves.values()
        )
