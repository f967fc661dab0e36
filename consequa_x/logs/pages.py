"""Telling whether the pages of an API's listing that the logs hold are all of it."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from consequa_x.logs.values import first
from consequa_x.support.lenient import Json

_FLAGS = ("has_more", "hasMore", "has_next", "hasNext", "hasNextPage")
_TOKENS = (
    *("next_cursor", "nextCursor", "next_page_token", "nextPageToken", "nextToken", "next_token", "next_page"),
    *("nextPage", "pagination_key"),
)
_HOLDERS = ("meta", "cursors", "pagination", "page_info", "pageInfo")
PAGING_KEYS = frozenset(_FLAGS + _TOKENS + _HOLDERS)
_MAY_BE_LEFT_OUT = frozenset((*_TOKENS, "meta.cursor"))
"""A last page may say so by lacking one of these."""


class Page(NamedTuple):
    """What one answer says of its listing."""

    items: str
    """The key of its list."""
    sign: str | None
    """The field that says whether more follows."""
    more: bool
    number: int | None = None


def page_of(record: Json) -> Page | None:
    """None if the record has no list."""
    lists = [key for key, value in record.items() if isinstance(value, list)]
    if not lists:
        return None
    items = max(lists, key=lambda key: (key == "data", len(record[key])))
    for holder in (None, *_HOLDERS):
        fields = record if holder is None else record.get(holder)
        if isinstance(fields, dict) and (found := _sign_in(fields, is_inner=holder is not None)):
            sign, more, number = found
            return Page(items, f"{holder}.{sign}" if holder else sign, more, number)
    return Page(items, None, False)


def _sign_in(fields: Json, *, is_inner: bool) -> tuple[str, bool, int | None] | None:
    number, pages = fields.get("page"), first(fields, "totalPages", "total_pages")
    if type(number) is int and type(pages) is int:
        return "page", number < pages, number
    for key in (*_FLAGS, *_TOKENS, *(("cursor", "next") if is_inner else ())):
        if key in fields:
            value: Any = fields[key]
            return key, value is True if key in _FLAGS else bool(value), None
    return None


class Listings:
    """The pages that were read. Listings cannot be told apart but by their fields, so one end serves all alike."""

    def __init__(self) -> None:
        self._pages: dict[Page, str] = {}

    def add(self, page: Page, file: str) -> None:
        self._pages.setdefault(page, file)

    def unfinished(self) -> Iterator[tuple[str, str]]:
        """For each kind of listing that lacks its last page or a numbered one, a file and what it says."""
        kinds: dict[tuple[str, str | None], list[Page]] = {}
        for page in sorted(self._pages, key=lambda page: (page.items, page.sign or "", page.more, page.number or 0)):
            kinds.setdefault((page.items, page.sign), []).append(page)
        for (items, sign), pages in kinds.items():
            ends_bare = sign in _MAY_BE_LEFT_OUT and ((items, None) in kinds or ("", None) in kinds)
            numbers = {page.number for page in pages if page.number}
            if pages[0].more and not ends_bare:
                yield self._pages[pages[0]], f"`{sign}` says that more follows"
            elif len(numbers) < max(numbers, default=0):
                yield self._pages[pages[0]], f"`{sign}` is {pages[0].number}"
