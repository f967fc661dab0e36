"""One pass over a whole source, for rows that may be the write of an action that found none.

A call for order 417 with the key k-81f3 timed out at 09:00:00. Each of these rows may be its work:

    order 00417                                    spelling
    order 9, with k-81f3 in any column             key
    order 9, the same amount, made at 09:00:01
    by the agent, or edited since                  moment
    order 4**, the same amount, made at 09:00:01   spelling
"""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator
from itertools import accumulate, compress, product
from typing import Any, NamedTuple

import numpy as np

from consequa_x.auditing.expecting import is_named_like_a_key
from consequa_x.auditing.keys import Paths, TextSet, cells_at, leaves
from consequa_x.auditing.second_look.leads import TOKEN, Suspect
from consequa_x.auditing.sources.columns import Columns
from consequa_x.auditing.sources.grid import Cells, text_of
from consequa_x.auditing.sources.reader import SourceReader
from consequa_x.records import Payload
from consequa_x.support.lenient import as_text
from consequa_x.verification.context import Lookalike
from consequa_x.verification.layout import ACTOR, CREATED, ID, IS_GONE, IS_NEW, UPDATED
from consequa_x.verification.values import Pattern, Shape, all_plainly, plainly

_SHORTEST_KEY = 6
"""A shorter key is looked for only in columns that are named like one."""
_MOST_SHOWN = 5
_SHORTEST_PIECE = 4
_DIGITS, _LETTERS = re.compile(r"[0-9]+"), re.compile(r"[A-Za-z]+")
_KEY_LIFE_MS = 7 * 86_400_000
"""A row that is older than this before every call is the write of none, and no service keeps a key so long."""

_Hit = tuple[int, str, list[Suspect]]
"""A row, how it resembles a write, and whose."""


class Extent(NamedTuple):
    """What the pass learnt of the source as a whole."""

    rows: int | None
    """None if older rows were passed over."""
    newest_ms: int
    """The latest stamp of an export."""
    newest_row_ms: int
    """When its newest row was made. Old rows that changed later do not show that its end is not cut off."""


class Known(NamedTuple):
    """The ids of records that the first look found some action to have made, or changed."""

    made: TextSet
    changed: TextSet


def note_lookalikes(
    suspects: list[Suspect], reader: SourceReader, as_of_ms: int, known: Known, looked_ms: int
) -> Extent:
    spec = reader.spec
    sought = [
        each
        for each in suspects
        if each.not_found or each.taken_as_deleted or (each.clues and (each.clues.keys or each.clues.ids))
    ]
    if not (sought or spec.is_snapshot):
        return Extent(None, 0, 0)
    search, since_ms = _Search(sought, reader, known), None
    if spec.created_at and not spec.is_snapshot and all(each.creates and each.window for each in sought):
        since_ms = min(_sought_since(each, looked_ms) for each in sought)
    search.look_among_the_gone()
    rows = newest_ms = newest_row_ms = 0
    for columns in reader.scan(since_ms):
        search.look_in(columns)
        rows += columns.grid.size
        if spec.is_snapshot:
            names = spec.created_at, spec.updated_at, spec.removed_at
            made, *changed = (_newest_stamp(reader, columns, name, as_of_ms) for name in names)
            newest_ms, newest_row_ms = max(newest_ms, made, *changed), max(newest_row_ms, made)
    return Extent(None if since_ms else rows, newest_ms, newest_row_ms if spec.created_at else newest_ms)


def _sought_since(suspect: Suspect, looked_ms: int) -> int:
    """A row from before a call can bar its retry, but cannot be its write."""
    start_ms = suspect.window[0] if suspect.window else 0
    return start_ms - _KEY_LIFE_MS if suspect.clues else max(start_ms, looked_ms)


def _newest_stamp(reader: SourceReader, columns: Columns, name: str | None, as_of_ms: int) -> int:
    """A stamp from after the read is a plan or a slip, and shows nothing."""
    read_ms = as_of_ms + reader.spec.lag_ms + reader.spec.skew_ms
    stamps = reader.maker.clock.stamps(columns[name], columns, name) if name else []
    return max((stamp for stamp in stamps if type(stamp) is int and stamp <= read_ms), default=0)


class _Search:
    def __init__(self, suspects: list[Suspect], reader: SourceReader, known: Known) -> None:
        self.maker, self.known = reader.maker, known
        self.earlier_ids: set[str] | None = None
        if exports := reader.before_and_after():
            self.before, self.after = exports
            self.earlier_ids = set(self.maker.ids(self.before, None))
        self.by_spelling: dict[Paths, dict[Hashable, list[Suspect]]] = defaultdict(lambda: defaultdict(list))
        self.by_clue: dict[str, dict[str, list[Suspect]]] = {
            kind: defaultdict(list) for kind in ("key", "code", "returned_id")
        }
        self.by_values: dict[Shape, dict[Hashable, list[Suspect]]] = defaultdict(lambda: defaultdict(list))
        spec, windows = reader.spec, []
        for suspect in suspects:
            self._index(suspect)
            may_tell = spec.updated_at or spec.own_actors or suspect.clues
            if suspect.creates and suspect.window and spec.created_at and may_tell:
                pattern = _written(suspect)
                self.by_values[pattern.shape][pattern.key].append(suspect)
                windows.append(suspect.window)
        self.windows = list(accumulate(sorted(windows), lambda last, each: (each[0], max(last[1], each[1]))))
        """The start of each window, with the latest end of any up to it."""
        self.tokens = {*self.by_clue["key"], *self.by_clue["code"]}
        self.long_tokens = {token for token in self.tokens if len(token) >= _SHORTEST_KEY}

    def _index(self, suspect: Suspect) -> None:
        write = suspect.write
        for where in filter(None, (write.where, write.former, write.by_id)):
            flat = dict(leaves(where))
            items = (each if isinstance(each, list) else [each] for each in flat.values())
            for values in product(*items) if sum(isinstance(each, list) for each in flat.values()) < 2 else ():
                self.by_spelling[tuple(flat)][tuple(map(plainly, values))].append(suspect)
        for index, clues in zip(self.by_clue.values(), suspect.clues or (), strict=False):
            for clue in clues:
                index[clue].append(suspect)

    def look_in(self, columns: Columns) -> None:
        hits = [*self._by_spelling(columns), *self._by_token(columns), *self._by_id(columns)]
        timely = self._in_some_window(columns)
        rows = sorted({*timely, *(row for row, _, _ in hits)})
        records = dict(zip(rows, self.maker.records(columns, rows), strict=True)) if rows else {}
        ids = [each.get(ID, "") for each in records.values()]
        made, changed = (set(compress(rows, each.has(ids))) for each in self.known)
        for record in records.values() if self.earlier_ids is not None else ():
            record[IS_NEW] = record.get(ID) not in (self.earlier_ids or ())
        for row, resemblance, suspects in sorted(hits, key=lambda hit: hit[0]):
            for suspect in suspects:
                _weigh(suspect, records[row], resemblance, row in made, row in changed)
        for record in (records[row] for row in timely if row not in made):
            for shape, by_key in self.by_values.items():
                for suspect in by_key.get(shape.key(record), ()):
                    _weigh_moment(suspect, record)

    def look_among_the_gone(self) -> None:
        """A scan does not meet the rows that only `before` has."""
        if self.earlier_ids is None:
            return
        present, hits = set(self.maker.ids(self.after, None)), list(self._by_spelling(self.before))
        for record, (_, _, suspects) in zip(
            self.maker.records(self.before, [row for row, _, _ in hits]), hits, strict=True
        ):
            for suspect in suspects if record.get(ID) not in present else ():
                if not (suspect.creates or suspect.taken_as_deleted):
                    _weigh(suspect, record | {IS_NEW: False, IS_GONE: True}, "spelling", False, False)

    def _by_spelling(self, columns: Columns) -> Iterator[_Hit]:
        for paths, index in self.by_spelling.items():
            keys = zip(*(all_plainly(cells_at(columns.__getitem__, path)) for path in paths), strict=True)
            yield from _hits(map(index.get, keys), "spelling")

    def _by_token(self, columns: Columns) -> Iterator[_Hit]:
        grid = columns.grid
        for position, name in enumerate(grid.names) if self.tokens else ():
            tokens = self.tokens if is_named_like_a_key(name) else self.long_tokens
            for row, token in _tokens_in(grid.column(position), tokens, self.long_tokens) if tokens else ():
                for kind in "key", "code":
                    if token in self.by_clue[kind]:
                        yield row, kind, self.by_clue[kind][token]

    def _by_id(self, columns: Columns) -> Iterator[_Hit]:
        if index := self.by_clue["returned_id"]:
            ids = map(text_of, columns[self.maker.spec.id[-1]])
            yield from _hits(map(index.get, ids), "returned_id")  # type: ignore[arg-type]

    def _in_some_window(self, columns: Columns) -> list[int]:
        maker, windows = self.maker, self.windows
        if not (windows and maker.spec.created_at):
            return []
        starts, ends = np.array(windows).T
        stamps = maker.clock.stamps(columns[maker.spec.created_at], columns, maker.spec.created_at)
        times = np.array([stamp if type(stamp) is int else 0 for stamp in stamps], np.int64)
        begun = np.searchsorted(starts, times, "right")
        return list(np.flatnonzero((begun > 0) & (times <= ends[begun - 1])).tolist())


def _hits(found: Iterator[list[Suspect] | None], resemblance: str) -> Iterator[_Hit]:
    listed = list(found)
    return ((row, resemblance, listed[row] or []) for row in compress(range(len(listed)), listed))


def _tokens_in(cells: Cells, whole: set[str], inside_json: set[str]) -> Iterator[tuple[int, str]]:
    kinds = set(map(type, cells))
    if kinds.isdisjoint((str, int, dict, list)):
        return
    texts = (
        cells if kinds == {str} else [as_text(cell) if isinstance(cell, dict | list) else str(cell) for cell in cells]
    )
    yield from ((row, texts[row]) for row in compress(range(len(texts)), map(whole.__contains__, texts)))
    if any(bracket in "".join(texts) for bracket in "{["):
        for row, text in enumerate(texts):
            if text[0] in "{[":
                yield from ((row, token) for token in sorted(inside_json.intersection(TOKEN.findall(text))))


def _written(suspect: Suspect) -> Pattern:
    """The values from the call's arguments that do not say which record it is."""
    write = suspect.write
    fields = set(suspect.terms.written) - set(suspect.layout.literals) - write.where.keys()
    return Pattern({field: write.expected[field] for field in sorted(fields)}, suspect.layout.equality)


def _weigh(suspect: Suspect, record: Payload, resemblance: str, is_made: bool, is_edited: bool) -> None:
    write, equality = suspect.write, suspect.layout.equality
    is_new = suspect.may_have_made(record)
    is_free = is_new is not False and not is_made
    if resemblance != "spelling":
        if resemblance != "code" or (is_free and suspect.creates):
            _note(suspect, record, "key" if resemblance == "code" else resemblance)
        return
    if any(Pattern(where, equality).matches(record) for where in filter(None, (write.where, write.former))):
        return
    has_values = _written(suspect).matches(record)
    if any(isinstance(value, list) for value in write.where.values()):
        _note(suspect, record, "batch")
    elif not suspect.creates:
        _note(suspect, record, "spelling", probable=True)
    elif has_values or is_new is not False:
        fits = has_values or is_edited or _was_touched(suspect, record)
        _note(
            suspect, record, "spelling", probable=fits and is_free and bool(is_new or has_values or not suspect.refused)
        )


def _was_touched(suspect: Suspect, record: Payload) -> bool:
    updated, window = record.get(UPDATED), suspect.window
    return bool(window and type(updated) is int and updated > window[1] and updated != record.get(CREATED))


def _weigh_moment(suspect: Suspect, record: Payload) -> None:
    (earliest, latest), layout = suspect.window or (0, 0), suspect.layout
    if record.get(IS_NEW) is False or not earliest <= record[CREATED] <= latest:
        return
    if Pattern(suspect.write.where, layout.equality).matches(record):
        return
    is_ours = record.get(ACTOR) in layout.own_actors
    updated = record[UPDATED] if type(record.get(UPDATED)) is int else 0
    if is_ours or (updated > record[CREATED] and not (layout.own_actors and record.get(ACTOR))):
        _note(suspect, record, "moment", probable=is_ours and updated > latest)
    elif suspect.clues and _written(suspect).values and not _is_plainly_anothers(suspect, record):
        _note(suspect, record, "spelling")


def _is_plainly_anothers(suspect: Suspect, record: Payload) -> bool:
    """A source may mask, shorten or transliterate a target. It does not renumber it, or change the writer or key."""
    write, layout = suspect.write, suspect.layout
    if layout.own_actors and record.get(ACTOR):
        return True
    keys = [(record.get(column), link[column]) for link in write.links for column in suspect.terms.key_columns]
    if keys and all(found and plainly(found) != plainly(sent) for found, sent in keys):
        return True
    differences = Pattern(write.where, layout.equality).differences(record)
    return any(_is_another_number(str(each.found), str(each.expected)) for each in differences)


def _is_another_number(found: str, expected: str) -> bool:
    """B2 is to A1. The last digits of an account are not to the whole."""
    form, expected_form = (_LETTERS.sub("a", _DIGITS.sub("0", each)) for each in (found, expected))
    is_a_piece = len(found) >= _SHORTEST_PIECE and found in expected
    return form == expected_form and "0" in form and " " not in form and not is_a_piece


def _note(suspect: Suspect, record: Payload, resemblance: Any, probable: bool = False) -> None:
    if ID not in record or not (probable or resemblance == "spelling" or suspect.clues):
        return
    found: tuple[Lookalike, ...] = suspect.facts.get("lookalikes", ())
    is_news = probable and not any(each.probable for each in found)
    if is_news or (len(found) < _MOST_SHOWN and all(each.record_id != record[ID] for each in found)):
        suspect.facts["lookalikes"] = (*found, Lookalike(record[ID], resemblance, probable))
        suspect.records += [record] * (record not in suspect.records)
