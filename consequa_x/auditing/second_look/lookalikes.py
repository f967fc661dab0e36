"""One pass over a whole source, for rows that may be the write of an action that found none.

A call for order 417 with the key k-81f3 timed out at 09:00:00. Each of these rows may be its work:

    order 00417                                    spelling
    order 9, with k-81f3 in any column             key
    order 9, the same amount, made at 09:00:01
    by the agent, or edited since                  moment
"""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Hashable, Iterator
from itertools import accumulate, compress, product
from typing import Any, NamedTuple

from consequa_x.auditing.leads import Leads
from consequa_x.auditing.second_look.suspects import Suspect
from consequa_x.auditing.sources import Table
from consequa_x.auditing.sources.columns import Columns
from consequa_x.auditing.sources.grid import Cells, text_of
from consequa_x.records import Payload
from consequa_x.support.lenient import as_text
from consequa_x.verification.context import Lookalike
from consequa_x.verification.layout import ACTOR, CREATED, ID, IS_GONE, IS_NEW, UPDATED
from consequa_x.verification.values import Pattern, Shape, dig, plainly

_KEY_NAME = re.compile(r"idempoten|dedup|request.?id|client.?token|nonce|^key$", re.IGNORECASE)
_ID_NAME = re.compile(r"(?:^|_)id$|[a-z]Id$")
_TOKEN = re.compile(r"[\w-]{6,}")
_MIXED = re.compile(r"^(?=.*[0-9]).*[A-Za-z]")
_SHORTEST_KEY = 6
"""A shorter key is looked for only in columns that are named like one."""
_MOST_SHOWN = 5


class Extent(NamedTuple):
    """What the pass learnt of the source as a whole."""

    rows: int
    newest_ms: int
    """The latest stamp of an export."""
    newest_row_ms: int
    """When its newest row was made. Old rows that changed later do not show that its end is not cut off."""


def note_lookalikes(suspects: list[Suspect], table: Table, leads: Leads) -> Extent:
    search = _Search(suspects, table, leads)
    search.look_among_the_gone()
    rows = newest_ms = newest_row_ms = 0
    for columns in table.scan():
        search.look_in(columns)
        rows += columns.grid.size
        if (spec := table.maker.spec).is_snapshot:
            made, *changed = (
                table.newest_stamp(columns, n) for n in (spec.created_at, spec.updated_at, spec.removed_at)
            )
            newest_ms, newest_row_ms = max(newest_ms, made, *changed), max(newest_row_ms, made)
    return Extent(rows, newest_ms, newest_row_ms if table.maker.spec.created_at else newest_ms)


def keys_in(arguments: Any) -> set[str]:
    """The arguments that are named like an idempotency key, whether or not the contract links by them."""
    keys = set()
    for name, value in arguments.items() if isinstance(arguments, dict) else ():
        if isinstance(value, dict):
            keys |= keys_in(value)
        elif type(value) in (str, int) and value != "" and _KEY_NAME.search(name):
            keys.add(str(value))
    return keys


class _Search:
    def __init__(self, suspects: list[Suspect], table: Table, leads: Leads) -> None:
        self.table, self.accounted = table, leads.made
        self.edited = {each.values.get(ID) for each in leads.edited}
        self.by_spelling: dict[tuple[Any, ...], dict[Hashable, list[Suspect]]] = defaultdict(lambda: defaultdict(list))
        self.by_key: dict[str, list[Suspect]] = defaultdict(list)
        self.sure_keys: set[str] = set()
        """Any other code among the arguments may as well be a customer's, which older rows carry too."""
        self.by_id: dict[str, list[Suspect]] = defaultdict(list)
        self.by_values: dict[Shape, dict[Hashable, list[Suspect]]] = defaultdict(lambda: defaultdict(list))
        self.first_read = {record.get(ID): record for record in table.records}
        spec, windows = table.maker.spec, []
        for suspect in suspects:
            self._index(suspect)
            if suspect.creates and suspect.run.clocked and spec.created_at and (spec.updated_at or spec.own_actors):
                pattern = self._written(suspect)
                self.by_values[pattern.shape][pattern.key].append(suspect)
                windows.append(suspect.window)
        self.windows = list(accumulate(sorted(windows), lambda last, each: (each[0], max(last[1], each[1]))))
        """The start of each window, with the latest end of any up to it."""

    def _index(self, suspect: Suspect) -> None:
        goal = suspect.goal
        for where in filter(None, (goal.where, goal.former, goal.by_id)):
            leaves = dict(_leaves(where))
            items = (each if isinstance(each, list) else [each] for each in leaves.values())
            for values in product(*items) if sum(isinstance(each, list) for each in leaves.values()) < 2 else ():
                self.by_spelling[tuple(leaves)][tuple(map(plainly, values))].append(suspect)
        named = {str(value) for _, value in _leaves(goal.expected)}
        for attempt in suspect.planned.attempts if suspect.inquiry.may_retry else ():
            linked = {str(link[column]) for link in goal.links for column in goal.write.key_columns}
            keys = keys_in(attempt.call.arguments) | linked
            for key in (keys | _codes_in(attempt.call.arguments)) - named:
                self.by_key[key].append(suspect)
                self.sure_keys.update(keys)
            for name in _ids_in(attempt.call.result) - named:
                self.by_id[name].append(suspect)

    def _written(self, suspect: Suspect) -> Pattern:
        """The values from the call's arguments that do not say which record it is."""
        goal = suspect.goal
        fields = goal.write.expect.places.keys() - set(goal.write.literals) - goal.where.keys()
        return Pattern({field: goal.expected[field] for field in sorted(fields)}, suspect.layout.equality)

    def look_in(self, columns: Columns) -> None:
        hits = sorted([*self._by_spelling(columns), *self._by_key(columns), *self._by_id(columns)], key=lambda h: h[0])
        for record, (_, resemblance, suspects) in zip(self._records(columns, [h[0] for h in hits]), hits, strict=True):
            for suspect in suspects:
                self._weigh(suspect, record, resemblance)
        for record in self._records(columns, self._in_some_window(columns)):
            for shape, by_key in self.by_values.items():
                for suspect in by_key.get(shape.key(record), ()):
                    self._weigh_moment(suspect, record)

    def look_among_the_gone(self) -> None:
        """A scan does not meet the rows that only `before` has."""
        gone = [record for record in self.table.records if IS_GONE in record]
        for record, (paths, index) in product(gone, self.by_spelling.items()):
            for suspect in index.get(tuple(plainly(dig(record, path)) for path in paths), ()):
                if not (suspect.creates or suspect.inquiry.holds):
                    self._weigh(suspect, record, "spelling")

    def _records(self, columns: Columns, rows: list[int]) -> list[Payload]:
        """As the first look had them. It had every new row, so any other is known to be old."""
        old = {IS_NEW: False} if self.table.maker.spec.before else {}
        records = self.table.maker.records(columns, rows) if rows else []
        return [self.first_read.get(record.get(ID)) or record | old for record in records]

    def _by_spelling(self, columns: Columns) -> Iterator[tuple[int, str, list[Suspect]]]:
        for paths, index in self.by_spelling.items():
            keys = zip(*(map(plainly, _cells_at(columns, path)) for path in paths), strict=True)
            for row, suspects in enumerate(map(index.get, keys)):
                if suspects:
                    yield row, "spelling", suspects

    def _by_key(self, columns: Columns) -> Iterator[tuple[int, str, list[Suspect]]]:
        grid = columns.grid
        long_keys = {key for key in self.by_key if len(key) >= _SHORTEST_KEY}
        for position, name in enumerate(grid.names) if self.by_key else ():
            keys = self.by_key.keys() if _KEY_NAME.search(name) else long_keys
            for row, cell in enumerate(grid.column(position)) if keys else ():
                if isinstance(cell, dict | list) or (type(cell) is str and cell[0] in "{["):
                    found = long_keys.intersection(_TOKEN.findall(as_text(cell)))
                    yield from (self._key_hit(row, key) for key in sorted(found))
                elif (key := cell if type(cell) is str else str(cell)) in keys:
                    yield self._key_hit(row, key)

    def _key_hit(self, row: int, key: str) -> tuple[int, str, list[Suspect]]:
        return row, "key" if key in self.sure_keys else "code", self.by_key[key]

    def _by_id(self, columns: Columns) -> Iterator[tuple[int, str, list[Suspect]]]:
        for name in self.table.maker.spec.id[-1:] if self.by_id else ():
            for row, suspects in enumerate(map(self.by_id.get, map(text_of, columns[name]))):  # type: ignore[arg-type]
                if suspects:
                    yield row, "returned_id", suspects

    def _in_some_window(self, columns: Columns) -> list[int]:
        maker, windows = self.table.maker, self.windows
        if not (windows and maker.spec.created_at):
            return []

        def is_inside(stamp: Any) -> bool:
            begun = type(stamp) is int and bisect_right(windows, (stamp + 1,))
            return bool(begun) and stamp <= windows[begun - 1][1]

        stamps = maker.clock.stamps(columns[maker.spec.created_at], columns, maker.spec.created_at)
        return list(compress(range(len(stamps)), map(is_inside, stamps)))

    def _weigh(self, suspect: Suspect, record: Payload, resemblance: Any) -> None:
        goal, equality = suspect.goal, suspect.layout.equality
        is_new = suspect.may_have_made(record)
        is_free = is_new is not False and record.get(ID) not in self.accounted
        if resemblance != "spelling":
            if resemblance != "code" or (is_free and suspect.creates):
                self._note(suspect, record, "key" if resemblance == "code" else resemblance)
            return
        places = (Pattern(where, equality) for where in filter(None, (goal.where, goal.former)))
        if any(where.matches(record) for where in places):
            return
        has_values = self._written(suspect).matches(record)
        if any(isinstance(value, list) for value in goal.where.values()):
            if suspect.inquiry.may_retry:
                self._note(suspect, record, "batch")
        elif not suspect.creates:
            self._note(suspect, record, "spelling", probable=True)
        elif has_values or is_new is not False:
            fits = has_values or self._may_have_changed(suspect, record)
            self._note(
                suspect, record, "spelling", probable=fits and is_free and (is_new or not suspect.planned.refused)
            )

    def _may_have_changed(self, suspect: Suspect, record: Payload) -> bool:
        touched = suspect.run.clocked and type(record.get(UPDATED)) is int and record[UPDATED] > suspect.window[1]
        return record.get(ID) in self.edited or (touched and record[UPDATED] != record.get(CREATED))

    def _weigh_moment(self, suspect: Suspect, record: Payload) -> None:
        (earliest, latest), layout = suspect.window, suspect.layout
        is_ours = record.get(ACTOR) in layout.own_actors
        if record.get(ID) in self.accounted or record.get(IS_NEW) is False or not earliest <= record[CREATED] <= latest:
            return
        if Pattern(suspect.goal.where, layout.equality).matches(record):
            return
        updated = record[UPDATED] if type(record.get(UPDATED)) is int else 0
        if is_ours or (updated > record[CREATED] and not (layout.own_actors and record.get(ACTOR))):
            self._note(suspect, record, "moment", probable=is_ours and updated > latest)

    def _note(self, suspect: Suspect, record: Payload, resemblance: Any, probable: bool = False) -> None:
        if ID not in record or not (probable or resemblance == "spelling" or suspect.inquiry.may_retry):
            return
        found: tuple[Lookalike, ...] = suspect.facts.get("lookalikes", ())
        lookalike = Lookalike(record[ID], resemblance, probable)
        is_news = probable and not any(each.probable for each in found)
        if is_news or (len(found) < _MOST_SHOWN and all(each.record_id != record[ID] for each in found)):
            suspect.facts["lookalikes"] = (*found, lookalike)
            suspect.records += [record] * (record not in suspect.records)


def _leaves(values: Payload, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    for name, value in values.items():
        yield from _leaves(value, (*path, name)) if isinstance(value, dict) else [((*path, name), value)]


def _cells_at(columns: Columns, path: tuple[str, ...]) -> Cells:
    cells = columns[path[0]]
    return [dig(cell, path[1:]) for cell in cells] if len(path) > 1 else cells


def _codes_in(arguments: Any) -> set[str]:
    """The arguments that look made up for one call: a word of letters and digits."""
    texts = (value for _, value in _leaves(arguments) if type(value) is str) if isinstance(arguments, dict) else ()
    return {text for text in texts if _TOKEN.fullmatch(text) and _MIXED.search(text)}


def _ids_in(result: Any) -> set[str]:
    """What an answer may call a record: a field that is named like an id, or a word with a digit in its text."""
    if isinstance(result, str):
        return set(filter(_MIXED.search, _TOKEN.findall(result)))
    ids = set()
    for name, value in result.items() if isinstance(result, dict) else ():
        ids |= {str(value)} if type(value) in (str, int) and _ID_NAME.search(name) else _ids_in(value)
    return ids
