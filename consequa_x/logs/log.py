"""What the formats put their records into."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from consequa_x.logs.carry import Carry, Passage
from consequa_x.logs.fragments import Fragment, History, SomeSpans, TraceFacts
from consequa_x.logs.run import Message, Run
from consequa_x.logs.span import Span
from consequa_x.logs.unread import suspects_in, unread_in
from consequa_x.logs.values import as_json_text
from consequa_x.records import Labels
from consequa_x.support.lenient import Json, decoded

_BYTES_TO_A_STEP = 128


class PlaceUnknownError(Exception):
    """A run needs its position for an id, in a piece that was begun with no guess at it."""


class Log:
    """The fragments of the records read so far, which go to `sink` whenever they stand for about `size` bytes."""

    def __init__(self, sink: Callable[[list[Fragment]], None], size: int) -> None:
        self._sink, self._size, self._room = sink, size, size
        self._fragments: list[Fragment] = []
        self._traces: dict[str, SomeSpans] = {}
        self.open("", None, Carry())

    def open(self, file: str, path: Path | None, carry: Carry) -> Passage:
        """Go on to another piece of a file."""
        self.file = file
        self.path = path
        """Where that file is. None for JSON that was given in memory."""
        self.records = 0
        """How many of the piece were recognised, with the one being read."""
        self.is_checked = False
        """Whether the record that is being read needs no further look for calls that its format missed."""
        self._passage = Passage(carry)
        return self._passage

    def close(self) -> None:
        """End the piece."""
        self._passage.added["position"] = self.records
        replaced = self._passage.replaced
        for name in {"request", "streams"}.intersection(replaced):
            replaced[name] = as_json_text(replaced[name]).encode() if replaced[name] else None

    @property
    def place(self) -> str:
        """The id of a run that has none of its own. Ask only when it is needed, since it may cost a second reading."""
        return f"{self.file}:{self.position}"

    @property
    def position(self) -> int:
        """How many records of the file were recognised, with the one being read."""
        self._passage.used.add("position")
        if self._passage.given.position is None:
            raise PlaceUnknownError
        return self._passage.given.position + self.records

    @property
    def untitled(self) -> str:
        """The conversation that a lone message belongs to, if it names none."""
        if "untitled" not in self._passage.replaced:
            self._passage.used.add("untitled")
        return self._passage.replaced.get("untitled") or self._passage.given.untitled or f"{self.file}:1"

    @untitled.setter
    def untitled(self, run_id: str) -> None:
        self._passage.replaced["untitled"] = run_id

    @property
    def request(self) -> Json | None:
        """The latest record, if it was a request that was logged apart from its response."""
        passage = self._passage
        if "request" in passage.replaced:
            return passage.replaced.get("request")
        passage.used.add("request")
        return decoded(passage.given.request) if passage.given.request else None

    @request.setter
    def request(self, record: Json | None) -> None:
        self._passage.replaced["request"] = record

    @property
    def streams(self) -> Json:
        """What is known of the streamed responses that have not ended, to be changed in place."""
        passage = self._passage
        if "streams" not in passage.replaced:
            passage.used.add("streams")
            passage.replaced["streams"] = decoded(passage.given.streams or b"{}")
        streams: Json = passage.replaced["streams"]
        return streams

    def check(self, rest: list[Any], read: Iterable[object] = ()) -> None:
        """Say that only these parts of the record may hold calls other than those that were `read` from it.

        Without this, the whole record is looked through, for calls of tools that the logs show nowhere else.
        """
        self.is_checked = True
        if rest:
            calls = [each for each in read if not isinstance(each, Message)]
            self._passage.suspects.update((tool, True) for tool in unread_in(rest, calls))

    def suspect(self, value: Any) -> None:
        """Look through something that was not read, and may only repeat what was."""
        self._passage.suspects.update((each.tool, False) for each in suspects_in(value))

    def caution(self, text: str) -> None:
        """Tell the user that something could not be read. Equal texts are said once, with their files and count."""
        self._passage.cautions[text] = self._passage.cautions.get(text, 0) + 1

    def add_run(self, run: Run) -> None:
        """Take a whole run. If it comes again under its id, whole or grown, what it repeats counts once."""
        labels = run.labels | ({"agent": run.agent} if run.agent else {})
        self.add(History(run.id, run.steps, [], labels), len(run.steps))

    def add(self, fragment: Fragment, steps: int = 1) -> None:
        """Take a fragment that holds this many steps."""
        self._fragments.append(fragment)
        self._passage.is_empty = False
        self.fill((1 + steps) * _BYTES_TO_A_STEP)

    def add_span(
        self, trace_id: str | None, span: Span, service: Labels | None = None, *, otherwise: str | None = None
    ) -> None:
        """Take a span, with the labels of the service that sent it. With no trace id, its place stands for one."""
        name = trace_id or otherwise or self.place
        known = self._traces.get(name)
        if known is None:
            known = self._traces[name] = SomeSpans(name, bool(trace_id), [])
            self._fragments.append(known)
        known.spans.append(span)
        self.is_checked, self._passage.is_empty = True, False  # A span is checked against its run.
        if service and span.kind and not known.service:
            known.service = service
        self._room -= 2 * _BYTES_TO_A_STEP
        if self._room <= 0:
            self.flush()

    def describe_trace(self, trace_id: str, conversation: str | None, labels: Labels) -> None:
        """Take what a log says of a trace as a whole."""
        self.add_in_turn(TraceFacts(trace_id, conversation, labels), trace_id)

    def add_in_turn(self, fragment: Fragment, *trace_ids: str) -> None:
        """Take a fragment that must come before any later span of these traces."""
        for trace_id in trace_ids:
            self._traces.pop(trace_id, None)
        self.add(fragment, len(trace_ids))

    def fill(self, size: int) -> None:
        """Count bytes that were read. Steps count too, since one document may hold any number of runs."""
        self._room -= size
        if self._room <= 0:
            self.flush()

    def flush(self) -> None:
        fragments, self._fragments, self._traces, self._room = self._fragments, [], {}, self._size
        if fragments:
            self._sink(fragments)
