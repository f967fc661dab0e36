"""The changes to a source that no action accounts for, across audits.

The stages list them for the runs and the stretch of time that they were given. A run that was left in the state may
have made the record, and a run in a later log may turn out to have.
"""

import time
from collections.abc import Iterator
from typing import Any

import msgspec
from xxhash import xxh3_128_hexdigest

from consequa_x.auditing.evidence import decode_judged
from consequa_x.auditing.reads import Setting
from consequa_x.auditing.unexplained import CHANGE, IS_FINDING
from consequa_x.records import Payload
from consequa_x.records.base import encode
from consequa_x.standing.choosing import ACCOUNTED, holders
from consequa_x.standing.database import Database
from consequa_x.standing.findings import Finding, now
from consequa_x.standing.verdicts import JudgedRun, row_hash
from consequa_x.verification.layout import BEFORE, CHANGED, CREATED, ID, IS_GONE, IS_NEW, REMOVED, RUN, UPDATED

Change = tuple[str, Payload]
"""A source, and the record."""

LOG_DELAY_MS = 900_000
"""A record is in its source at once, and its call may take this long to reach the logs."""

_decode = msgspec.json.Decoder(Change).decode


def finding_about(source: str, record: Payload) -> Finding:
    """Where nobody but the agent writes. A further change of one record is another finding."""
    name, kind = str(record.get(ID)), record[CHANGE]
    version = _version(record) if kind == "changed" else kind
    columns = f" in {', '.join(record[CHANGED])}" if kind == "changed" and record.get(CHANGED) else ""
    return Finding(
        uid=xxh3_128_hexdigest(f"{source}\n{name}\n{version}".encode())[:20],
        trace_id=record.get(RUN),
        cause="UNASKED_CHANGE",
        severity="high",
        first_seen=now(),
        why=f"{name} in {source} was {kind}{columns}, and nobody but the agent writes there",
        source=source,
        records=name,
    )


def version_hash(source: str, record: Payload) -> int:
    """Stands for a record with just these values."""
    return row_hash(source, f"{record.get(ID)}\n{_version(record)}")


def _version(record: Payload) -> str:
    values: Any = {name: value for name, value in record.items() if name[:1] != "@" or name in (UPDATED, IS_GONE)}
    return msgspec.json.encode(values, order="sorted").decode()


def _is_same(one: Payload, other: Payload) -> bool:
    """A history shows a record in the version that an action left, so that cannot be compared."""
    return one.get(ID) == other.get(ID) and (
        _version(one) == _version(other) or (BEFORE in one and IS_NEW not in other)
    )


def stamp_of(record: Payload) -> int | None:
    """When its change was made, unless an earlier export shows it whenever it was."""
    return None if IS_NEW in record else _made_at(record)


def _made_at(record: Payload) -> int | None:
    stamp = record.get({"created": CREATED, "changed": UPDATED, "deleted": REMOVED}[record[CHANGE]])
    return stamp if type(stamp) is int else None


def _is_watched(record: Payload, span_ms: tuple[int, int] | None) -> bool:
    return (stamp := stamp_of(record)) is None or (span_ms is not None and span_ms[0] <= stamp <= span_ms[1])


def stored_changes(database: Database) -> dict[int, Change]:
    return {key: _decode(body) for key, body in database.rows("SELECT hash, body FROM consequa_unexplained")}


def without_a_maker(database: Database, changes: list[Change], judged: set[int]) -> dict[int, Change]:
    """By the hash of its row, each change that no bundle accounts for, of those that were not `judged`."""
    keys = [
        row_hash(source, record.get(ID)) if record[CHANGE] == "created" else version_hash(source, record)
        for source, record in changes
    ]
    known = {key for key, bundle in holders(database, keys, ACCOUNTED) if bundle not in judged}
    return {
        row_hash(each[0], each[1].get(ID)): each for key, each in zip(keys, changes, strict=True) if key not in known
    }


class Unexplained:
    """Those in a state, as one audit revises them."""

    def __init__(self, database: Database, listed: dict[int, Change], setting: Setting) -> None:
        self._setting = setting
        self._database, self._listed, self._stored = database, listed, stored_changes(database)
        self._explained = {
            key: (source, record)
            for key, (source, record) in self._stored.items()
            if record.get(IS_FINDING) and source in setting.reads and not setting.reads[source].only_writer
        }

    def hold_against(self, run: JudgedRun) -> None:
        """A change is explained if this audit would have listed it, had it still been unexplained."""
        for key in (self._stored.keys() & run.rows) - self._listed.keys() if self._stored else ():
            source, record = self._stored[key]
            seen = (each for writes in decode_judged(run.judged) for its in writes for each in its.records)
            # Writing to a record does not explain an earlier change of it.
            is_same = record[CHANGE] == "created" or any(_is_same(each, record) for each in seen)
            if is_same and _is_watched(record, self._setting.reads[source].span_ms):
                self._explained[key] = source, record

    def keep(self) -> int:
        """Gives the number that are new."""
        changed = {key: each for key, each in self._listed.items() if self._stored.get(key) != each}
        self._database.remove("consequa_unexplained", "hash", self._explained.keys() | changed.keys())
        self._database.insert("consequa_unexplained", [(key, encode(each)) for key, each in changed.items()], 2)
        return len(changed.keys() - self._stored.keys())

    def findings(self) -> Iterator[Finding]:
        """An earlier audit may have left one to wait for its log."""
        now_ms, listed = time.time_ns() // 1_000_000, self._listed
        earlier = [
            (key, each)
            for key, each in self._stored.items()
            if key not in self._explained and not (key in listed and _version(listed[key][1]) == _version(each[1]))
        ]
        for key, (source, record) in (*listed.items(), *earlier):
            if record.get(IS_FINDING) and not self._awaits_its_log(key, source, record, now_ms):
                yield finding_about(source, record)

    def _awaits_its_log(self, key: int, source: str, record: Payload, now_ms: int) -> bool:
        """A change with no stamp waits for one audit, if the agent was at work just now."""
        if (at_ms := _made_at(record)) is None and key not in self._stored:
            at_ms = min(span_ms[1], now_ms) if (span_ms := self._setting.reads[source].span_ms) else None
        return at_ms is not None and abs(now_ms - at_ms) < LOG_DELAY_MS

    def explained(self) -> Iterator[str]:
        """The uids of findings that a run now accounts for, or whose source has other writers after all."""
        return (finding_about(*each).uid for each in self._explained.values())
