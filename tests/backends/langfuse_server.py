"""A stand-in for Langfuse 3 and 4, written from the description of their public API.

Langfuse itself needs PostgreSQL, ClickHouse, Redis and an object store. live.py holds this one's answers against
Langfuse's own Python clients, which are generated from the same description.
"""

import json
from base64 import b64decode, b64encode
from datetime import datetime
from math import ceil

from tests.backends.serving import Reply

PROJECT = {"id": "cm3x9", "name": "shop", "organization": {"id": "o1", "name": "Shop"}, "metadata": {}}
KEYS = {"LANGFUSE_PUBLIC_KEY": "pk-lf-1", "LANGFUSE_SECRET_KEY": "lf-hunter2"}

FIELD_GROUPS = {
    "core": ("id", "traceId", "startTime", "endTime", "projectId", "parentObservationId", "type"),
    "basic": ("name", "level", "statusMessage", "environment", "sessionId"),
    "io": ("input", "output"),
    "metadata": ("metadata",),
    "model": (),
}
OLD_FIELDS = {
    "usageDetails": {},
    "costDetails": {},
    "modelParameters": {},
    "usage": {"input": 0, "output": 0, "total": 0},
}
MOST_ITEMS = 5
"""A page may hold fewer items than were asked for."""


def observation(trace, name, kind, start, end, parent=None, **fields):
    ids = {"id": f"{trace}-{name}", "traceId": trace, "parentObservationId": parent and f"{trace}-{parent}"}
    usual = {"projectId": PROJECT["id"], "level": "DEFAULT", "environment": "production", "metadata": {}}
    return ids | usual | {"type": kind, "name": name, "startTime": start, "endTime": end} | fields


class LangfuseServer:
    def __init__(self, version, observations):
        self.version, self.scores = version, {}
        self.observations = sorted(observations, key=lambda each: each["startTime"], reverse=True)

    def __call__(self, request):
        path, query = request.path.removeprefix("/api/public/"), request.query
        if path == "health":
            return {"status": "OK", "version": f"{self.version}.99.0"}
        if not request.path.startswith("/api/public/"):
            return Reply(b"<html>Not found</html>", 404)
        if request.headers["Authorization"] != "Basic " + b64encode(":".join(KEYS.values()).encode()).decode():
            return Reply({"message": "Invalid credentials"}, 401)
        match self.version, request.method, *path.split("/"):
            case _, "GET", "projects":
                return {"data": [PROJECT]}
            case 4, "GET", "v2", "observations":
                return self._by_cursor(query)
            case 4, "POST", "scores":
                self._keep(request.body)
                return Reply({"message": "Accepted"}, 202)
            case 3, "POST", "scores":
                return Reply({"message": "Invalid request data"}, 400)
            case 3, "POST", "ingestion":
                self._keep(event["body"] | {"timestamp": event["timestamp"]} for event in request.body["batch"])
                done = [{"id": event["id"], "status": 201} for event in request.body["batch"]]
                return Reply({"successes": done, "errors": []}, 207)
            case 3, "GET", "observations":
                return _numbered(list(map(_in_the_old_form, self._between(query))), query)
            case 3, "GET", "traces":
                traces = [self._trace(each) for each in dict.fromkeys(o["traceId"] for o in self.observations[::-1])]
                listed = [each | {"observations": [o["id"] for o in each["observations"]]} for each in traces]
                return _numbered(
                    [each for each in listed if query.get("sessionId") in (None, each["sessionId"])], query
                )
            case 3, "GET", "traces", trace if any(each["traceId"] == trace for each in self.observations):
                return self._trace(trace)
        return Reply({"message": "Not found"}, 404)

    def _keep(self, scores):
        self.scores |= {(score["id"], score["timestamp"]): score for score in scores}

    def _between(self, query):
        since, until = query.get("fromStartTime", "2020-01-01T00:00Z"), query.get("toStartTime", "9999-01-01T00:00Z")
        time = datetime.fromisoformat
        return [each for each in self.observations if time(since) <= time(each["startTime"]) < time(until)]

    def _by_cursor(self, query):
        found = self._between(query)
        for condition in json.loads(query.get("filter", "[]")):
            assert (condition["type"], condition["operator"]) == ("stringOptions", "any of")
            found = [each for each in found if each.get(condition["column"]) in condition["value"]]
        start = int(b64decode(query["cursor"])) if "cursor" in query else 0
        end = start + min(int(query.get("limit", 50)), MOST_ITEMS)
        fields = [name for group in f"core,{query.get('fields', 'basic')}".split(",") for name in FIELD_GROUPS[group]]
        data = [{name: _as_listed(name, each.get(name)) for name in fields} for each in found[start:end]]
        return {"data": data, "meta": {"cursor": b64encode(b"%d" % end).decode()} if end < len(found) else {}}

    def _trace(self, trace):
        its = [each for each in self.observations if each["traceId"] == trace]
        session = next(filter(None, (each.get("sessionId") for each in its)), None)
        return {
            "id": trace,
            "timestamp": its[-1]["startTime"],
            "sessionId": session,
            "environment": "production",
            "htmlPath": f"/project/{PROJECT['id']}/traces/{trace}",
            "latency": 1.0,
            "totalCost": 0.0,
            "tags": [],
            "public": False,
            "scores": [],
            "observations": list(map(_in_the_old_form, its)),
        }


def _as_listed(name, value):
    return json.dumps(value) if name in FIELD_GROUPS["io"] and value is not None else value


def _in_the_old_form(each):
    return {name: value for name, value in each.items() if name != "sessionId"} | OLD_FIELDS


def _numbered(items, query):
    page, limit = int(query.get("page", 1)), int(query.get("limit", 50))
    meta = {"page": page, "limit": limit, "totalItems": len(items), "totalPages": ceil(len(items) / limit)}
    return {"data": items[(page - 1) * limit : page * limit], "meta": meta}
