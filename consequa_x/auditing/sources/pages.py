"""An API's answer around a list of rows: finding the rows, and telling one page from a whole table.

A row that is on another page would count as a write that did not happen. Fields are known by their letters
alone, so `has_more`, `hasMore` and `HasMore` are one.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from consequa_x.errors import ValidationError

_POINTER = r"(page|records|results)?(cursor|token|url|uri|link|href|path|offset|marker|key|id|num|number|start\w*)?"
_THINGS = r"(count|size|results?|items?|elements|records?|entries|rows?|hits|objects|docs|matches)"

_HOLDS_PAGING = re.compile(r"meta|pag|link|cursor|info").search
_SAYS_MORE = re.compile(
    r"(has|is)?(more\w*|truncated|partial|incomplete\w*|exceededtransferlimit)|hasnext\w*"
).fullmatch
_SAYS_END = re.compile(r"(is)?(done|complete|finished|last|lastpage|endofstream)").fullmatch
_SAYS_EARLIER = re.compile(r"hasprev\w*").fullmatch
_SAYS_START = re.compile(r"(is)?first(page)?").fullmatch
_POINTS_ON = re.compile(
    rf"(odata)?next{_POINTER}|(next)?continu(e|ation)\w*|after(cursor|url)?|cursor|marker|offset"
    r"|(pagination|page)token|lastevaluatedkey|querylocator"
).fullmatch
_POINTS_BACK = re.compile(rf"prev(ious)?{_POINTER}").fullmatch
_COUNTS_ROWS = re.compile(
    rf"(odata)?count|total(numberof)?{_THINGS}?(count)?|{_THINGS}(count|total)|n(um|b)(found|{_THINGS})"
).fullmatch
_COUNTS_PAGES = re.compile(
    r"(total|num|nb|numberof)?pages|(total)?pages?count|(total|last|current)?page(no|num\w*)?"
).fullmatch
_COUNTS_OTHERS = re.compile(r"offset|skip|start|startat|remaining\w*").fullmatch
_FIRST_POSITION = re.compile(r"start(index|position)").fullmatch

_FIELDS = (
    *(_HOLDS_PAGING, _SAYS_MORE, _SAYS_END, _SAYS_EARLIER, _SAYS_START, _POINTS_ON, _POINTS_BACK),
    *(_COUNTS_ROWS, _COUNTS_PAGES, _COUNTS_OTHERS, _FIRST_POSITION),
)
_BOOLEANS = {"true": True, "false": False}


def is_rows(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(row, Mapping) for row in value)


def rows_in(origin: str, answer: Mapping[str, Any]) -> list[Any] | None:
    """The one list of rows in an answer, if it has such. Raises if they are only a page."""
    lists = [value for key, value in answer.items() if is_rows(value) and _letters(key) != "links"]
    filled = [each for each in lists if each] or lists[:1]
    if len(filled) != 1:
        return None
    require_whole(origin, answer, len(filled[0]))
    return list(filled[0])


def paging_attributes(page: object) -> dict[str, Any]:
    """What an SDK's page says of itself, as an answer's fields would."""
    names = [name for name in dir(page) if name[0] != "_" and any(fits(_letters(name)) for fits in _FIELDS)]
    fields = {name: getattr(page, name, None) for name in names}
    asked = {name: value() for name, value in fields.items() if callable(value) and name.startswith("has_")}
    return {name: value for name, value in fields.items() if not callable(value)} | asked


def require_whole(origin: str, answer: Mapping[str, Any], rows: int) -> None:
    """Raise if `answer` says that the listing has more than these rows."""
    if sign := next(_signs_of_a_page(list(_fields(answer)), rows), None):
        raise ValidationError(f"{origin}: {sign}, so this is only one page. Give the rows of every page as one list.")


def _signs_of_a_page(fields: list[tuple[str, str, Any]], rows: int) -> Iterator[str]:
    at_end = at_start = False
    for path, name, value in fields:
        if type(value) is bool:
            more = value if _SAYS_MORE(name) or name == "next" else not value if _SAYS_END(name) else None
            earlier = value if _SAYS_EARLIER(name) else not value if _SAYS_START(name) else None
            if more or earlier:
                yield f"`{path}` is {str(value).lower()}"
            at_end, at_start = at_end or more is False, at_start or earlier is False
        elif type(value) is int:
            if _COUNTS_ROWS(name) and value > rows:
                yield f"`{path}` is {value:,} and the list holds {rows:,}"
            if value > 1 and (_COUNTS_PAGES(name) or _FIRST_POSITION(name)):
                yield f"`{path}` is {value:,}"
            if value > 0 and (_COUNTS_OTHERS(name) or _SAYS_MORE(name)):
                yield f"`{path}` is {value:,}"
    # Some APIs give a cursor on the last page too, from which to ask for later changes.
    for path, name, value in fields:
        if not _points_somewhere(value) or (name == "offset" and type(value) is int):
            continue
        if not at_end and _POINTS_ON(name) and not path.endswith("cursors.after"):
            yield f"`{path}` leads to more rows"
        if not at_start and _POINTS_BACK(name):
            yield f"`{path}` leads to earlier rows"


def _fields(answer: Mapping[str, Any], within: str = "") -> Iterator[tuple[str, str, Any]]:
    """The path, the letters and the value of each field that may be about paging."""
    for key, value in answer.items():
        name, path = _letters(key), f"{within}{key}"
        if name == "links" and is_rows(value):
            value = {str(link.get("rel", link.get("relation"))): link.get("href", link.get("url")) for link in value}
        if isinstance(value, Mapping) and _HOLDS_PAGING(name) and not name.startswith(("next", "prev")):
            yield from _fields(value, f"{path}.")
        elif type(value) is str and value.isdecimal() and len(value) < 19:
            yield path, name, int(value)
        else:
            yield path, name, _BOOLEANS.get(value.lower(), value) if type(value) is str else value


def _points_somewhere(value: Any) -> bool:
    if isinstance(value, Mapping):
        return any(map(_points_somewhere, value.values()))
    return value > 0 if isinstance(value, int) else bool(value)


def _letters(key: Any) -> str:
    return re.sub(r"[^a-z]", "", str(key).lower())
