"""Removing old, healthy runs from a state."""

import time
from collections.abc import Iterator
from functools import cache, partial
from itertools import groupby
from operator import itemgetter

from consequa_x.auditing.evidence import decode_judged
from consequa_x.records.plan import decode_run
from consequa_x.standing.bundles import discard, replace_keys
from consequa_x.standing.choosing import ACCOUNTED, JUDGED, Memory, decode_hashes, widen
from consequa_x.standing.database import Database, opened
from consequa_x.standing.keeping import setting_of
from consequa_x.standing.unexplained import version_hash
from consequa_x.standing.verdicts import decode_kept
from consequa_x.support.files import StrPath
from consequa_x.verification.layout import CREATIONS

_BUNDLES_AT_ONCE = 20_000


def prune(state: StrPath, older_than_ms: int) -> int:
    """Gives the number of runs removed. One that waits, has any finding, or bears on such a run stays."""
    removed = 0
    with opened(state):  # Or a slip in its name would make a new one.
        pass
    with opened(state, to_audit=True) as database:
        needed = set(database.column("SELECT bundle FROM consequa_findings UNION SELECT bundle FROM consequa_due"))
        needed |= database.note("memory", Memory, Memory()).company
        widen(database, spared := set[int](), needed.union(_reckoned_from_before(database)))
        before_ms = time.time_ns() // 1_000_000 - older_than_ms
        old = sorted(set(database.column("SELECT bundle FROM consequa_verdicts WHERE ended < ?", before_ms)) - spared)
        for start in range(0, len(old), _BUNDLES_AT_ONCE):
            with database.transaction():
                removed += _remove(database, old[start : start + _BUNDLES_AT_ONCE])
        with database.transaction():
            database.rows("DELETE FROM consequa_audits WHERE id NOT IN (SELECT DISTINCT audit FROM consequa_verdicts)")
    return removed


def _reckoned_from_before(database: Database) -> Iterator[int]:
    """A balance, or a row under `may_change`, differs from `before` by all calls since. So none of them can go."""
    listed = database.rows("SELECT audit, bundle FROM consequa_verdicts ORDER BY audit")
    for audit, rows in groupby(listed, itemgetter(0)):
        setting = setting_of(database, audit)
        sources = {
            terms.source
            for tool in setting.tools.values()
            for terms in tool.writes
            if setting.reads[terms.source].layout.has_before and (terms.relative or terms.may_change is not None)
        }
        listing = "SELECT bundle, body FROM consequa_verdicts WHERE bundle IN ?"
        for bundle, body in database.among(listing, (row[1] for row in rows if sources)):
            actions = (action for run in decode_kept(body) for action in decode_run(run.plan).actions)
            if any(terms.source in sources for action in actions for terms in setting.terms_of(action)):
                yield bundle


def _remove(database: Database, bundles: list[int]) -> int:
    """Only hashes stay, by which their records are still known to be accounted for."""
    removed, old_keys, new_keys, settings = 0, [], set(), cache(partial(setting_of, database))
    taken = "DELETE FROM consequa_verdicts WHERE bundle IN ? RETURNING bundle, audit, runs, hashes, body"
    for bundle, audit, runs, hashes, body in database.among(taken, bundles):
        removed += runs
        old_keys += [key for key in decode_hashes(hashes).keys(bundle) if key[1] == JUDGED]
        for run in decode_kept(body):
            for action, writes in zip(decode_run(run.plan).actions, decode_judged(run.judged), strict=True):
                for terms, its in zip(settings(audit).terms_of(action), writes, strict=False):
                    changed = () if terms.predicate in CREATIONS else its.records
                    new_keys |= {(version_hash(terms.source, each), ACCOUNTED, bundle) for each in changed}
    replace_keys(database, old_keys, list(new_keys))
    discard(database, bundles)
    return removed
