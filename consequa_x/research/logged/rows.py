"""A copy of the rows from before a run. A write acts on it as its contract says, with the faults of a logged one."""

from collections.abc import Iterator
from typing import Any

from consequa_x.records import Payload
from consequa_x.research.logged.effects import DROPPED, Effect, Tables, added, listed
from consequa_x.verification.layout import ACTOR, CREATED, CREATIONS, ID, IS_GONE, RECORD_DELETED, REMOVED, UPDATED
from consequa_x.verification.values import ADDS, CONTAINS, LACKS


class Rows:
    def __init__(self, start: Tables) -> None:
        self.tables = {source: dict(rows) for source, rows in start.items()}
        self.assumed: Tables = {source: {} for source in start}
        """Rows that the audit did not keep, as they are taken to have been before the run."""
        self._used = {(source, name) for source, rows in start.items() for name in rows}

    def standing(self, source: str) -> list[Payload]:
        return [row for row in self.tables[source].values() if not row.get(IS_GONE)]

    def knows(self, effect: Effect) -> bool:
        """Is there a row for this update or deletion to be about? A creation needs none."""
        rows = self.tables[effect.terms.source].values()
        return effect.terms.predicate in CREATIONS or any(map(effect.is_about, rows))

    def assume(self, effect: Effect) -> None:
        """Take it that the row which this update or deletion is about was there all along."""
        source, asked = effect.terms.source, effect.asked
        name = self._free_id(source, None)
        balances = {column: 0 for column, value in asked.items() if isinstance(value, dict) and ADDS in value}
        row = balances | (effect.write.former or effect.write.where) | {ID: name}
        self.tables[source][name] = self.assumed[source][name] = row

    def made_with_key(self, effect: Effect) -> Payload | None:
        """The row that an earlier call made under this one's idempotency key."""
        link, columns = effect.write.links[0] if effect.write.links else {}, effect.terms.key_columns
        if effect.terms.predicate not in CREATIONS or not columns or not link.keys() >= set(columns):
            return None
        key = {column: link[column] for column in columns}
        return next((row for row in self.standing(effect.terms.source) if effect.matches(key, row)), None)

    def write(self, effect: Effect, like: Effect | None, now_ms: int, shift_ms: int) -> None:
        """`like` is the logged write whose fate this one meets, `shift_ms` later."""
        rows = self.tables[effect.terms.source]
        if effect.terms.predicate in CREATIONS:
            if (like and like.ignores_keys) or not self.made_with_key(effect):
                for row in _new_rows(effect, like, now_ms, shift_ms):
                    name = self._free_id(effect.terms.source, row.get(ID))
                    rows[name] = row | {ID: name}
            return
        for row in filter(effect.is_about, self.standing(effect.terms.source)):
            deletes = effect.terms.predicate == RECORD_DELETED
            rows[row[ID]] = row | (
                _marks(effect, like, row, now_ms, shift_ms) if deletes else _changes(effect, like, row)
            )

    def _free_id(self, source: str, logged: str | None) -> str:
        name = logged if logged and (source, logged) not in self._used else f"replayed-{len(self._used)}"
        self._used.add((source, name))
        return name


def _new_rows(effect: Effect, like: Effect | None, now_ms: int, shift_ms: int) -> Iterator[Payload]:
    write = effect.write
    link = write.links[0] if write.links else {}
    if like is None or like.made is None:
        stamps = {CREATED: now_ms, UPDATED: now_ms, ACTOR: next(iter(effect.layout.own_actors), None)}
        count = effect.terms.count
        yield from [stamps | write.expected | link] * (count or 1)
        return
    for row in like.made:
        logged = like.write.expected | (like.write.links[0] if like.write.links else {})
        as_asked = {
            column: value
            for column, value in (write.expected | link).items()
            if column not in logged or (value != logged[column] and like.matches({column: logged[column]}, row))
        }
        yield row | as_asked | _shifted(row, shift_ms)


def _changes(effect: Effect, like: Effect | None, row: Payload) -> Payload:
    faults = like.faults.get(row[ID], next(iter(like.faults.values()), {})) if like else {}
    given = effect.asked | faults
    return {column: _written(row.get(column), value) for column, value in given.items() if value is not DROPPED}


def _written(value: Any, asked: Any) -> Any:
    if not isinstance(asked, dict):
        return asked
    if ADDS in asked:
        return added(value, asked[ADDS])
    if asked.keys() & {CONTAINS, LACKS}:
        return listed(value, asked)
    return (
        value | {key: _written(value.get(key), each) for key, each in asked.items()} if type(value) is dict else asked
    )


def _marks(effect: Effect, like: Effect | None, row: Payload, now_ms: int, shift_ms: int) -> Payload:
    if effect.is_removed(row) or (like and like.spared and (row[ID] in like.spared or not like.marks)):
        return {}
    if like and (marks := like.marks.get(row[ID])):
        return marks | _shifted(marks, shift_ms)
    if effect.layout.undoings:
        return effect.layout.undoings[0].values
    return {REMOVED: now_ms} if effect.layout.soft_deletes else {IS_GONE: True}


def _shifted(row: Payload, shift_ms: int) -> Payload:
    return {name: row[name] + shift_ms for name in (CREATED, UPDATED, REMOVED) if type(row.get(name)) is int}
