"""A page is not a table."""

import json
from dataclasses import make_dataclass

import pytest

from consequa_x.errors import ValidationError
from tests.auditing.sources.reading import column, read, read_text

ROWS = [{"id": 1, "next": 2, "count": 9}, {"id": 2}]

PAGES = [
    {"has_more": True},
    {"hasMore": "true"},
    {"IsTruncated": True},
    {"next": "https://example.test/?page=2"},
    {"next_cursor": "abc"},
    {"next_page": 2},
    {"nextPageToken": "abc"},
    {"nextRecordsUrl": "/query/01g"},
    {"@odata.nextLink": "https://example.test/"},
    {"LastEvaluatedKey": {"id": {"N": "2"}}},
    {"offset": "itr7/rec7"},
    {"done": False},
    {"isLast": False},
    {"totalSize": 3},
    {"count": 3, "next": None},
    {"@odata.count": "3"},
    {"has_more": False, "total": 3},
    {"meta": {"pagination": {"total_count": 3}}},
    {"paging": {"next": {"after": "7"}}},
    {"_links": {"next": {"href": "/2"}}},
    {"links": [{"rel": "next", "href": "/2"}]},
    {"pageInfo": {"hasNextPage": True}},
    {"response_metadata": {"next_cursor": "abc"}},
    {"page": 1, "total_pages": 3},
    {"page": 3, "has_more": False},
    {"previous": "/2", "next": None},
    {"pageInfo": {"hasNextPage": False, "hasPreviousPage": True}},
    {"offset": 100},
]
TABLES = [
    {"has_more": False, "next_cursor": None, "total": 2},
    {"has_more": False, "next_cursor": "for later changes"},
    {"done": True, "totalSize": 2, "nextSyncToken": "abc"},
    {"count": 2, "next": None, "previous": ""},
    {"page": 1, "total_pages": 1, "per_page": 100, "offset": 0, "next_page": 0},
    {"total": 55.5, "total_amount": 500, "next_payout": "2026-02-01", "account": {"count": 7}},
    {"pageInfo": {"hasNextPage": False, "endCursor": "abc"}},
    {"paging": {"cursors": {"before": "a", "after": "b"}}},
    {"links": [{"rel": "self", "href": "/1"}], "_links": {"next": {"href": None}}},
    {"meta": {"has_more": False}, "links": {"next": "/after", "prev": None}},
]


@pytest.fixture(params=["file", "stand-in"])
def read_answer(request, tmp_path):
    if request.param == "file":
        return lambda answer: read_text(tmp_path, json.dumps(answer), name="a.json")
    return lambda answer: read(tmp_path, rows=lambda: answer)


@pytest.mark.parametrize("fields", PAGES, ids=str)
def test_a_page_stops_the_audit(read_answer, fields):
    with pytest.raises(ValidationError, match=r"`.+` .*, so this is only one page. Give the rows of every page"):
        read_answer({"data": ROWS, **fields})


@pytest.mark.parametrize("fields", TABLES, ids=str)
def test_the_only_page_is_a_table(read_answer, fields):
    assert column(read_answer({"data": ROWS, **fields}), "@id") == ["1", "2"]


def test_an_empty_page_may_have_more_behind_it(read_answer):
    with pytest.raises(ValidationError, match="`nextToken` leads to more rows"):
        read_answer({"items": [], "nextToken": "abc"})


def test_a_page_object_is_asked_too():
    class Page(list):
        def has_next(self):
            return True

    class Pager:
        next_page_token = "abc"

        def __iter__(self):
            yield from ROWS
            self.next_page_token = ""

    for page in Page(ROWS), make_dataclass("Listing", ["items", "total"])(ROWS, 3):
        with pytest.raises(ValidationError, match=r"the stand-in for items: .* only one page"):
            read(".", rows=page)
    assert column(read(".", rows=Pager()), "@id") == ["1", "2"]
