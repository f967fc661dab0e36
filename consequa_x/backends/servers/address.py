"""What a URL says of a tracing server, whether it was typed or copied from a browser.

http://localhost:6006/projects/UHJvamVjdDoy/spans       Phoenix
http://localhost:5000/#/experiments/1/traces            MLflow
https://cloud.langfuse.com/project/cm3x9/traces         Langfuse
"""

import re
from typing import NamedTuple
from urllib.parse import parse_qs, quote, unquote, urlsplit

from consequa_x.errors import ValidationError

KINDS = ("phoenix", "mlflow", "langfuse")

_URL = re.compile(r"(?:(\w+)\+)?(https?):/+(.*)", re.IGNORECASE | re.DOTALL)
_PROJECT, _TRACE, _SESSION = "(?P<project>[^/]+)", "(?P<trace>[^/]+)", "(?P<session>[^/]+)"
# What comes before a match is where the server is mounted.
_ROUTES = {
    "mlflow": rf"/(?:#/)?experiments(?:/{_PROJECT}(?:/(?:traces/{_TRACE}|chat-sessions/{_SESSION}))?)?(?=/|$)",
    "phoenix": rf"(?:/v1|/redirects)?/projects(?:/{_PROJECT}(?:/(?:(?:spans|traces)/{_TRACE}|sessions/{_SESSION}))?)?"
    r"(?=/|$)|/v1/traces$",
    "langfuse": rf"/project/{_PROJECT}(?:/(?:traces/{_TRACE}|sessions/{_SESSION}))?(?=/|$)|/api/public(?=/|$)",
}
_PAGES = {"phoenix": "/projects/", "mlflow": "/#/experiments/", "langfuse": "/project/"}


class Address(NamedTuple):
    kind: str | None
    """None where only the server can say what it is."""
    base: str
    project: str | None = None
    """An id or a name. MLflow calls it an experiment."""
    trace: str | None = None
    session: str | None = None
    workspace: str | None = None

    @property
    def name(self) -> str:
        """For messages."""
        return self.base + (_PAGES[self.kind] + quote(self.project, safe="=") if self.kind and self.project else "")


def address_of(url: str) -> Address:
    spelled = _URL.fullmatch(url.strip())
    try:
        parts = urlsplit(f"{spelled[2].lower()}://{spelled[3]}" if spelled else "")
        is_sound = bool(parts.hostname) and parts.port != 0
    except ValueError:
        is_sound = False
    if spelled and "@" in re.split("[/?#]", spelled[3])[0]:
        raise ValidationError("A server's URL may hold no login. Put its keys in the environment.")
    if not (spelled and is_sound):
        raise ValidationError(f"{url}: not the URL of a server. Write it as http://localhost:6006/projects/NAME.")
    kind = spelled[1] and spelled[1].lower()
    if kind and kind not in KINDS:
        raise ValidationError(f"'{kind}+' names no kind of server. The kinds are {', '.join(KINDS)}.")
    route, _, route_query = parts.fragment.partition("?")
    path = parts.path.rstrip("/") + (f"/#{route}".rstrip("/") if route.startswith("/") else "")
    origin, query = f"{parts.scheme}://{parts.netloc}", parse_qs(f"{parts.query}&{route_query}")
    workspace = query.get("workspace", [None])[0]
    matches = {each: found for each in ([kind] if kind else KINDS) if (found := re.search(_ROUTES[each], path))}
    if not matches:
        return Address(kind, origin + path.partition("/#")[0], workspace=workspace)
    kind = "mlflow" if "mlflow" in matches and "#" in path else min(matches, key=lambda each: matches[each].start())
    found = matches[kind]
    project, trace, session = (found[name] and unquote(found[name]) for name in ("project", "trace", "session"))
    if kind == "mlflow":
        trace = trace or next(iter(query.get("selectedEvaluationId", query.get("selectedTraceId", []))), None)
    return Address(kind, origin + path[: found.start()], project, trace, session, workspace)
