"""Arize Phoenix, by its REST API."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any
from urllib.parse import quote

from consequa_x.backends.servers.server import NAME, Annotation, Page, Server, in_chunks, unless_missing
from consequa_x.errors import ValidationError
from consequa_x.logs.window import Window, iso_time
from consequa_x.support.lenient import Json, as_text
from consequa_x.support.text import suggestion

PAGE_SIZE = 1000
_IDS_AT_ONCE = 50
_ANNOTATIONS_AT_ONCE = 100
_SESSION = "session.id"
_OTHER_CONVERSATION_IDS = (
    *("gen_ai.conversation.id", "conversation.id", "conversation_id", "session_id", "thread_id"),
    *("metadata.conversation_id", "metadata.thread_id", "metadata.session_id"),
)
"""Attributes by which the log readers join traces, though Phoenix makes no session of them."""


class Phoenix(Server):
    title = "Phoenix"

    def annotate(self, annotations: Sequence[Annotation]) -> int:
        return sum(map(self._annotate, in_chunks(annotations, _ANNOTATIONS_AT_ONCE)))

    def _annotate(self, annotations: list[Annotation]) -> int:
        """Phoenix replaces an annotation that has the same identifier. One missing span makes it refuse them all."""
        data = [
            {
                "span_id": each.span_id,
                "name": NAME,
                "identifier": each.key,
                "annotator_kind": "CODE",
                "result": {"label": each.label, "score": each.score, "explanation": each.explanation},
                "metadata": each.metadata,
            }
            for each in annotations
        ]
        if reply := unless_missing(partial(self._send, "POST", "/v1/span_annotations?sync=true", {"data": data})):
            return len(reply["data"])
        half = len(annotations) // 2
        return half and self._annotate(annotations[:half]) + self._annotate(annotations[half:])

    def _active_in(self, window: Window) -> Iterator[Json]:
        since, until = (None if time_ms is None else iso_time(time_ms) for time_ms in window)
        if not window:
            yield from self._list("spans")
            return
        seen = _Seen()
        yield from seen.noting(self._list("spans", start_time=since, end_time=until))
        for side in ({"end_time": since}, {"start_time": until}):
            if None not in side.values():
                yield from seen.noting(self._spans_of(list(seen.traces), **side))
        yield from self._other_turns(seen)

    def _conversation_of(self, trace: str | None, session: str | None) -> Iterator[Json]:
        seen = _Seen()
        if trace:
            yield from seen.noting(self._spans_of([trace]))
        else:
            seen.conversations[_SESSION, session] = None
        yield from self._other_turns(seen)

    def _other_turns(self, seen: "_Seen") -> Iterator[Json]:
        sessions = (name for key, name in seen.conversations if key == _SESSION)
        traces = [
            trace["trace_id"]
            for some in in_chunks(sessions, _IDS_AT_ONCE)
            for trace in self._list("traces", session_identifier=some)
        ]
        for key, name in seen.conversations:
            if key != _SESSION and (_SESSION, name) not in seen.conversations:
                spans = self._list("spans", attribute=f"{key}:{as_text([name])[1:-1]}")
                traces += (span["context"]["trace_id"] for span in spans)
        yield from self._spans_of(each for each in dict.fromkeys(traces) if each not in seen.traces)

    def _spans_of(self, traces: Iterable[str], **query: Any) -> Iterator[Json]:
        for some in in_chunks(traces, _IDS_AT_ONCE):
            yield from self._list("spans", trace_id=some, **query)

    def _list(self, what: str, **query: Any) -> Iterator[Json]:
        return self._listed(partial(self._page, f"/v1/projects/{self._project}/{what}", query), PAGE_SIZE)

    def _page(self, path: str, query: Json, cursor: str | None, size: int) -> Page:
        page = self._get(path, **query, limit=size, cursor=cursor)
        return page["data"], page["next_cursor"]

    @cached_property
    def _project(self) -> str:
        """Its id, since a name may hold a slash."""
        projects = list(self._listed(partial(self._page, "/v1/projects", {}), PAGE_SIZE))
        ids, given = {each["name"]: each["id"] for each in projects}, self.address.project
        if given is None and len(ids) > 1:
            raise ValidationError(
                f"{self.address.base} has the projects {', '.join(sorted(ids)[:10])}. "
                f"Name one, as in {self.address.base}/projects/NAME."
            )
        if given is None or given in ids:
            return quote(ids[given] if given else projects[0]["id"], safe="")
        # It may be an id, or the project of an experiment, which is not listed.
        if not unless_missing(partial(self._get, f"/v1/projects/{quote(given, safe='')}")):
            raise ValidationError(f"{self.address.base} has no project '{given}'.{suggestion(given, ids)}")
        return quote(given, safe="")


class _Seen:
    """The traces and conversations of some spans, in order."""

    def __init__(self) -> None:
        self.traces: dict[str, None] = {}
        self.conversations: dict[tuple[str, Any], None] = {}

    def noting(self, spans: Iterable[Json]) -> Iterator[Json]:
        for span in spans:
            self.traces[span["context"]["trace_id"]] = None
            attributes = span.get("attributes") or {}
            for key in (_SESSION, *_OTHER_CONVERSATION_IDS):
                if isinstance(name := attributes.get(key), str | int):
                    self.conversations[key, name] = None
                    break
            yield span
