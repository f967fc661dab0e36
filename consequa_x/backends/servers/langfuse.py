"""Langfuse, by its public API.

Langfuse 4 lists observations, each with its session. Langfuse 3 lacks that listing, and has the session on the trace.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, partial
from itertools import chain
from typing import Any
from urllib.parse import quote
from uuid import uuid4

from consequa_x.backends.servers.server import NAME, Annotation, Page, Server, in_chunks, unless_missing
from consequa_x.errors import ValidationError
from consequa_x.logs.window import Window, iso_time
from consequa_x.support.http_client import RequestError
from consequa_x.support.lenient import Json, as_text
from consequa_x.support.text import counted

PAGE_SIZE = 1000
OLD_PAGE_SIZE = 64
"""A power of two, so that a page that is halved starts where the larger one did."""

_IDS_AT_ONCE = 50
_SCORES_AT_ONCE = 100
_API = "/api/public"
_ALL_FIELDS = "core,basic,io,metadata,model"
_UNCUT_METADATA = "attributes,attributes.gen_ai.tool.call.arguments,attributes.gen_ai.tool.call.result"


class Langfuse(Server):
    title = "Langfuse"

    def annotate(self, annotations: Sequence[Annotation]) -> int:
        placed = 0
        for some in in_chunks(annotations, _SCORES_AT_ONCE):
            # Langfuse takes a score for a span that it does not have, and hides one in another environment.
            spans = {(each["traceId"], each["id"]): each for each in self._spans_of({each.trace_id for each in some})}
            if scores := [_score(each, span) for each in some if (span := spans.get((each.trace_id, each.span_id)))]:
                self._send_scores(scores)
                placed += len(scores)
        return placed

    def _send_scores(self, scores: list[Json]) -> None:
        """A score replaces one that has the same id and time."""
        try:
            reply = self._send("POST", f"{_API}/scores", scores)
        except RequestError as error:
            if error.status != 400:  # Older servers take a list only as events.
                raise
            events = [
                {"id": str(uuid4()), "type": "score-create", "timestamp": each.pop("timestamp"), "body": each}
                for each in scores
            ]
            reply = self._send("POST", f"{_API}/ingestion", {"batch": events})
        if errors := reply.get("errors"):
            raise RequestError(
                f"{self.address.name} refused {counted(len(errors), 'score')}: {as_text(errors[0])[:200]}"
            )

    def _spans_of(self, traces: set[str]) -> Iterator[Json]:
        if self._lists_sessions:
            return self._where_any("traceId", sorted(traces), fields="core,basic")
        return (span for trace in self._whole_traces(sorted(traces)) for span in trace["observations"])

    def _active_in(self, window: Window) -> Iterator[Json]:
        since, until = (None if time_ms is None else iso_time(time_ms) for time_ms in window)
        times = {"fromStartTime": since, "toStartTime": until}
        if self._lists_sessions:
            spans = self._observations(**times)
            sides = [side for side in ({"toStartTime": since}, {"fromStartTime": until}) if None not in side.values()]
            return self._with_the_rest(spans, sides) if window else spans
        if not window:
            return chain(self._old_list("traces", orderBy="timestamp.asc"), self._old_list("observations"))
        return self._old_conversations(each["traceId"] for each in self._old_list("observations", **times))

    def _conversation_of(self, trace: str | None, session: str | None) -> Iterator[Json]:
        if self._lists_sessions:
            return self._with_the_rest(self._where_any("traceId" if trace else "sessionId", [trace or session]), [{}])
        return self._old_conversations([trace] if trace else self._old_turns_of(session))

    def _with_the_rest(self, spans: Iterable[Json], sides: list[Json]) -> Iterator[Json]:
        """These, the rest of their traces from the times in `sides`, and the other traces of their sessions."""
        seen: set[tuple[str, str]] = set()
        sessions: dict[str | None, None] = {}

        def new_among(found: Iterable[Json]) -> Iterator[Json]:
            for each in found:
                if (each["traceId"], each["id"]) not in seen:
                    seen.add((each["traceId"], each["id"]))
                    sessions[each.get("sessionId")] = None
                    yield each

        yield from new_among(spans)
        traces = {trace for trace, _ in seen}
        for side in sides:
            yield from new_among(self._where_any("traceId", sorted(traces), **side))
        turns = self._where_any("sessionId", list(filter(None, sessions)), fields="core")
        yield from self._where_any("traceId", sorted({each["traceId"] for each in turns} - traces))

    def _where_any(self, column: str, values: Iterable[str | None], **query: Any) -> Iterator[Json]:
        for some in in_chunks(values, _IDS_AT_ONCE):
            condition = {"type": "stringOptions", "column": column, "operator": "any of", "value": some}
            yield from self._observations(filter=as_text([condition]), **query)

    def _observations(self, **query: Any) -> Iterator[Json]:
        def page(cursor: str | None, size: int) -> Page:
            asked = {"fields": _ALL_FIELDS, "expandMetadata": _UNCUT_METADATA} | query
            reply = self._get(f"{_API}/v2/observations", **asked, limit=size, cursor=cursor)
            return reply["data"], reply["meta"].get("cursor")

        return self._listed(page, PAGE_SIZE)

    def _old_conversations(self, traces: Iterable[str]) -> Iterator[Json]:
        seen, sessions = dict.fromkeys(filter(None, traces)), dict[str | None, None]()
        for trace in self._whole_traces(seen):
            sessions[trace.get("sessionId")] = None
            yield trace
        for session in filter(None, sessions):
            yield from self._whole_traces(each for each in self._old_turns_of(session) if each not in seen)

    def _old_turns_of(self, session: str | None) -> list[str]:
        return [each["id"] for each in self._old_list("traces", sessionId=session, orderBy="timestamp.asc")]

    def _whole_traces(self, traces: Iterable[str]) -> Iterator[Json]:
        paths = (f"{_API}/traces/{quote(trace, safe='')}" for trace in traces)
        return filter(None, (unless_missing(partial(self._get, path)) for path in paths))

    def _old_list(self, what: str, **query: Any) -> Iterator[Json]:
        """Pages are numbered, so an item that arrives meanwhile makes another come twice, but hides none."""

        def page(offset: int | None, size: int) -> Page:
            number = (offset or 0) // size + 1
            reply = self._get(f"{_API}/{what}", **query, limit=size, page=number)
            items, has_more = reply["data"], number < reply["meta"]["totalPages"]
            if has_more and not items:
                raise RequestError(f"{self.address.name}: its {what} broke off at page {number}. Try again.")
            return items, number * size if has_more else None

        return self._listed(page, OLD_PAGE_SIZE)

    @cached_property
    def _lists_sessions(self) -> bool:
        """Asked before anything else, so it also sees to it that the keys are those of the URL's project."""
        projects, given = self._get(f"{_API}/projects")["data"], self.address.project
        if given and not any(given in (each["id"], each["name"]) for each in projects):
            theirs = ", ".join(each["name"] for each in projects)
            raise ValidationError(
                f"{self.address.name}: the keys in the environment are for another project, {theirs}."
            )
        try:
            self._get(f"{_API}/v2/observations", fields="core", limit=1)
        except RequestError as error:
            if error.status not in (404, 501):
                raise
            return False
        return True


def _score(annotation: Annotation, span: Json) -> Json:
    score = {"id": annotation.key, "traceId": annotation.trace_id, "observationId": annotation.span_id, "name": NAME}
    score |= {"dataType": "CATEGORICAL", "value": annotation.label, "comment": annotation.explanation}
    placing = {"timestamp": span["startTime"], "environment": span.get("environment") or "default"}
    return score | placing | {"metadata": annotation.metadata}
