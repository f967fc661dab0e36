"""MLflow 3, by its REST API."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, partial
from itertools import chain
from urllib.parse import quote

from consequa_x.backends.servers.server import NAME, Annotation, Page, Server, in_chunks, unless_missing
from consequa_x.errors import ValidationError
from consequa_x.logs.window import Window
from consequa_x.support.http_client import ReplyTooLargeError, RequestError
from consequa_x.support.lenient import Json
from consequa_x.support.text import counted

PAGE_SIZE = 500
_TRACES_AT_ONCE = 50
_TRACES = "/api/3.0/mlflow/traces"
_SESSION = "mlflow.trace.session"
_KEY = "consequa_x.key"
_UNQUOTABLE = re.compile(r"""['"\\`]""")


class MLflow(Server):
    title = "MLflow"

    def annotate(self, annotations: Sequence[Annotation]) -> int:
        by_trace: dict[str, list[Annotation]] = defaultdict(list)
        for each in annotations:
            by_trace[each.trace_id if each.trace_id.startswith("tr-") else f"tr-{each.trace_id}"].append(each)
        placed = 0
        for trace_id, its in by_trace.items():
            if info := self._info_of(trace_id):
                earlier = {each.get("metadata", {}).get(_KEY): each for each in info.get("assessments", ())}
                for each in its:
                    self._assess(trace_id, each, earlier.get(each.key))
                placed += len(its)
        return placed

    def _assess(self, trace_id: str, annotation: Annotation, earlier: Json | None) -> None:
        """MLflow adds an assessment whenever it is sent one, so ours carry a key by which they are found again."""
        path = f"{_TRACES}/{quote(trace_id, safe='')}/assessments"
        verdict = {
            "feedback": {"value": annotation.label},
            "rationale": annotation.explanation,
            "metadata": annotation.metadata | {_KEY: annotation.key},
        }
        assessment = verdict | {"assessment_name": NAME, "trace_id": trace_id, "span_id": annotation.span_id}
        assessment["source"] = {"source_type": "CODE", "source_id": NAME}
        if earlier is None:
            # With an id of our own, the database refuses the second of two that are sent at once.
            assessment["assessment_id"] = f"a-{annotation.key}"
            self._send("POST", path, {"assessment": assessment}, repeatable=False)
        elif any(earlier.get(field) != value for field, value in verdict.items()):
            assessment["assessment_id"] = own_id = earlier["assessment_id"]
            body = {"assessment": assessment, "update_mask": ",".join(verdict)}
            self._send("PATCH", f"{path}/{quote(own_id, safe='')}", body)

    def _active_in(self, window: Window) -> Iterator[Json]:
        since_ms, until_ms = window
        before_end = [] if until_ms is None else [f"attributes.timestamp_ms < {until_ms}"]
        if since_ms is None:
            infos = self._search(*before_end)
        else:
            under_way = self._search(f"attributes.timestamp_ms < {since_ms}", f"attributes.end_time_ms >= {since_ms}")
            infos = chain(under_way, self._search(f"attributes.timestamp_ms >= {since_ms}", *before_end))
        return self._with_spans(self._with_other_turns(infos) if window else infos)

    def _conversation_of(self, trace: str | None, session: str | None) -> Iterator[Json]:
        if session:
            return self._with_spans(self._turns_of(session))
        return self._with_spans(self._with_other_turns(filter(None, [self._info_of(trace or "")])))

    def _with_other_turns(self, infos: Iterable[Json]) -> Iterator[Json]:
        seen, sessions = set[str](), dict[str | None, None]()
        for info in infos:
            seen.add(info["trace_id"])
            sessions[_session_of(info)] = None
            yield info
        for session in filter(None, sessions):
            yield from (info for info in self._turns_of(session) if info["trace_id"] not in seen)

    def _turns_of(self, session: str) -> Iterator[Json]:
        # A filter has no way to escape a quote, but in a pattern `_` stands for any character.
        pattern = _UNQUOTABLE.sub("_", session)
        found = self._search(f"metadata.`{_SESSION}` {'=' if pattern == session else 'LIKE'} '{pattern}'")
        return (info for info in found if _session_of(info) == session)

    def _search(self, *conditions: str) -> Iterator[Json]:
        def page(cursor: str | None, size: int) -> Page:
            location = {"type": "MLFLOW_EXPERIMENT", "mlflow_experiment": {"experiment_id": self._experiment}}
            # A cursor is an offset. Oldest first, a trace that arrives meanwhile moves no other out of sight.
            body = {"locations": [location], "filter": " AND ".join(conditions), "order_by": ["timestamp_ms ASC"]}
            reply = self._send("POST", f"{_TRACES}/search", body | {"max_results": size, "page_token": cursor or ""})
            return reply["traces"] if reply else [], reply.get("next_page_token")

        return self._listed(page, PAGE_SIZE)

    def _with_spans(self, infos: Iterable[Json]) -> Iterator[Json]:
        incomplete = 0
        for some in in_chunks(infos, _TRACES_AT_ONCE):
            whole = self._stored([info["trace_id"] for info in some if _is_in_database(info)])
            for info in some:
                spans = whole.get(info["trace_id"]) or self._shown(info["trace_id"])
                incomplete += not spans or (_is_in_database(info) and info["trace_id"] not in whole)
                if spans:
                    yield {"trace_info": info, "spans": spans}
        if incomplete:
            self._warn(f"{self.address.name} does not have all the spans of {counted(incomplete, 'trace')}.")

    def _stored(self, trace_ids: list[str]) -> dict[str, list[Json]]:
        """The spans of those traces that the database has whole."""
        try:
            traces = self._get(f"{_TRACES}/batchGet", trace_ids=trace_ids).get("traces", []) if trace_ids else []
        except ReplyTooLargeError:
            if not (half := len(trace_ids) // 2):
                raise RequestError(f"{self.address.name}: the trace {trace_ids[0]} is larger than 16 MiB.") from None
            return self._stored(trace_ids[:half]) | self._stored(trace_ids[half:])
        return {each["trace_info"]["trace_id"]: each.get("spans", []) for each in traces}

    def _shown(self, trace_id: str) -> list[Json]:
        """What the page of a trace shows: spans from the artifact store, or those that have arrived so far."""
        try:
            return list(self._get("/ajax-api/3.0/mlflow/get-trace-artifact", request_id=trace_id).get("spans", []))
        except RequestError as error:
            if error.status == 404 and "error_code" in str(error):  # MLflow's own word that none were uploaded.
                return []
            raise

    def _info_of(self, trace_id: str) -> Json | None:
        reply = unless_missing(partial(self._get, f"{_TRACES}/{quote(trace_id, safe='')}"))
        info: Json | None = reply and reply["trace"]["trace_info"]
        return info

    @cached_property
    def _experiment(self) -> str:
        given, base, path = self.address.project, self.address.base, "/api/2.0/mlflow/experiments/get"
        if given is None:
            raise ValidationError(f"{base}: name an experiment, as in '{base}/#/experiments/NAME_OR_ID'.")
        reply = unless_missing(partial(self._get, path, experiment_id=given)) if given.isdecimal() else None
        reply = reply or unless_missing(partial(self._get, f"{path}-by-name", experiment_name=given))
        if not reply:
            raise ValidationError(f"{base} has no experiment '{given}'. Copy its URL from the browser.")
        return str(reply["experiment"]["experiment_id"])


def _session_of(info: Json) -> str | None:
    session: str | None = info.get("trace_metadata", {}).get(_SESSION)
    return session


def _is_in_database(info: Json) -> bool:
    return bool(info.get("tags", {}).get("mlflow.trace.spansLocation") == "TRACKING_STORE")
