"""Which stored bundles an audit judges.

Those that are new, grown or waiting; those with a finding that may have been fixed; and all that share a hash or a
record with any of these, at any remove, since one audit of all the logs would judge them together.

A few rules look at every run: "none of five successful calls finds its record", or "the export shows a later call".
For their sake the latest healthy calls of each tool always come along, as witnesses.
"""

from collections.abc import Iterable

import msgspec
from msgspec.structs import replace
from xxhash import xxh3_64_hexdigest

from consequa_x.auditing.contracts import Contracts
from consequa_x.auditing.portable import portable
from consequa_x.standing.database import Database
from consequa_x.standing.findings import NO_BUNDLE

JUDGED, ACCOUNTED = 4, 5
"""The role of a key that comes from an action or a record, and of one for a record that the bundle accounts for.

The logs' own keys have lower ones.
"""

MOST_FINDINGS_REREAD = {"open": 1_000, "accepted": 250}
"""In one audit, those first that have waited longest. It keeps a backlog from slowing every audit."""

_WITNESSES, _MOST_UNPLACED = 3, 200
_WHEREABOUTS = ("sql", "file", "before", "as_of")


class Hashes(msgspec.Struct, array_like=True, gc=False):
    """Those of one bundle."""

    of_actions: list[int]
    of_rows: list[int]
    made: list[int]

    def keys(self, bundle: int) -> list[tuple[int, int, int]]:
        roles = dict.fromkeys([*self.of_actions, *self.of_rows], JUDGED) | dict.fromkeys(self.made, ACCOUNTED)
        return [(each, role, bundle) for each, role in roles.items()]


decode_hashes = msgspec.json.Decoder(Hashes).decode


class Memory(msgspec.Struct):
    """What one audit leaves for the next, apart from the bundles."""

    audits: int = 0
    has_checked: bool = False
    span_ms: tuple[int, int] | None = None
    """When all the runs so far took place."""
    searched_ms: int = 0
    """Up to when the sources have been searched for records that no action accounts for."""
    witnesses: dict[str, list[tuple[int, int]]] = {}
    """By tool: times and bundles."""
    unplaced: list[int] = []
    """The latest bundles that may bear on any other."""

    def note_healthy(self, tool: str, started_ms: int, bundle: int) -> None:
        its = self.witnesses.setdefault(tool, [])
        if (len(its) < _WITNESSES or (started_ms, bundle) > its[0]) and (started_ms, bundle) not in its:
            its[:] = sorted([*its, (started_ms, bundle)])[-_WITNESSES:]

    def note_unplaced(self, bundle: int) -> None:
        self.unplaced = sorted({*self.unplaced, bundle})[-_MOST_UNPLACED:]

    @property
    def company(self) -> set[int]:
        return {*self.unplaced, *(bundle for its in self.witnesses.values() for _, bundle in its)}


def with_findings(database: Database) -> set[int]:
    listing = (
        "SELECT bundle FROM consequa_findings WHERE status = ? AND bundle <> ? ORDER BY checked, bundle DESC LIMIT ?"
    )
    limits = MOST_FINDINGS_REREAD.items()
    return {bundle for status, most in limits for bundle in database.column(listing, status, NO_BUNDLE, most)}


def without_lookalikes(database: Database, bundles: set[int]) -> set[int]:
    """Those whose last second look found no row that may be theirs."""
    bodies = database.among("SELECT bundle, body FROM consequa_verdicts WHERE bundle IN ?", bundles)
    return {bundle for bundle, body in bodies if b'"lookalikes"' not in body}


def holders(database: Database, hashes: Iterable[int], role: int = JUDGED) -> list[tuple[int, int]]:
    """Each of these hashes, with each bundle that has it."""
    return list(database.among(f"SELECT hash, bundle FROM consequa_keys WHERE hash IN ? AND role >= {role}", hashes))


def widen(database: Database, chosen: set[int], more: Iterable[int]) -> bool:
    """Add bundles to those `chosen`, with all that they are joined to. False if that adds none."""
    size, seen = len(chosen), set[int]()
    while more := set(more) - chosen:
        found = list(database.among("SELECT bundle, hashes FROM consequa_verdicts WHERE bundle IN ?", more))
        chosen.update(bundle for bundle, _ in found)  # One that was pruned has left only the hashes of its rows.
        hashes = {key for bundle, its in found for key, _, _ in decode_hashes(its).keys(bundle)} - seen
        seen |= hashes
        more = [bundle for _, bundle in holders(database, hashes)]
    return len(chosen) > size


def note_contracts(database: Database, contracts: Contracts) -> tuple[list[str], int]:
    """Mark as due what changed contracts bear on. Gives the tools whose contracts changed, and how many runs."""
    digests = _digests(contracts)
    known = database.note("digests", dict[str, str], digests)
    database.keep_note("digests", digests)
    database.keep_note("contracts", portable(contracts) or {})
    changed = {tool for tool in known.keys() | digests.keys() if known.get(tool) != digests.get(tool)}
    listing = database.rows("SELECT bundle, runs, calls FROM consequa_verdicts") if changed else []
    due = {bundle: runs for bundle, runs, calls in listing if not changed.isdisjoint(msgspec.json.decode(calls))}
    mark = "INSERT INTO consequa_due VALUES (?, 0) ON CONFLICT DO NOTHING"
    database.each(mark, zip(due))
    if changed:  # They may account for other records than before.
        database.keep_note("memory", replace(database.note("memory", Memory, Memory()), searched_ms=0))
    return sorted(changed), sum(due.values())


def _digests(contracts: Contracts) -> dict[str, str]:
    """Tonight's export in place of last night's, or a new password, is no change."""
    digests = {}
    document = next(iter(contracts.sources.values())).document.value
    for name in document["tools"]:
        sources = sorted(
            {write.source for tool in contracts.tools.values() if tool.name == name for write in tool.writes}
        )
        terms = [{k: v for k, v in document["sources"][each].items() if k not in _WHEREABOUTS} for each in sources]
        entries = document["tools"][name], document.get("defaults"), terms
        digests[name] = xxh3_64_hexdigest(msgspec.json.encode(entries, order="sorted"))
    return digests
