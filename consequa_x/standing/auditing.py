"""An audit with a state, from new logs to what is to be told."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from xxhash import xxh3_64_hexdigest

from consequa_x.auditing.contracts import Contracts, ContractsInput, load_contracts
from consequa_x.backends.given import GivenLogs, is_server
from consequa_x.errors import ValidationError
from consequa_x.logs.remarks import Remarks, Tally as Assembled
from consequa_x.logs.window import Window
from consequa_x.means import Means
from consequa_x.results.workplace import Workplace, workplace
from consequa_x.standing.baselines import baselines
from consequa_x.standing.bundles import BYTES_PER_BUNDLE
from consequa_x.standing.choosing import Memory, note_contracts, with_findings
from consequa_x.standing.database import Database, opened
from consequa_x.standing.findings import Finding, findings_in
from consequa_x.standing.intake import Intake
from consequa_x.support.files import StrPath
from consequa_x.support.text import counted

if TYPE_CHECKING:
    from consequa_x.standing.keeping import Tally
    from consequa_x.standing.loading import Contents


@dataclass
class Standing:
    """An audit that is kept, and not yet told."""

    database: Database
    place: Workplace
    tally: "Tally"
    findings: list[Finding]
    """All that are open."""
    cautions: list[str]
    uncovered: list[str]
    """The tools that were called, may write, and have no contract."""
    is_empty: bool
    """No audit has had anything to check."""

    @property
    def new_findings(self) -> list[Finding]:
        return [each for each in self.findings if each.is_new and each.reaches("medium")]

    def contents(self) -> "Contents":
        """The runs that were new, waiting or open, and any other whose verdict has changed."""
        from consequa_x.standing.loading import contents_of

        return contents_of(self.database, self.place, self.tally.bundles, self.cautions)


@contextmanager
def standing_audit(
    state: StrPath,
    given: GivenLogs,
    contracts: ContractsInput,
    means: Means,
    in_memory: Sequence[object] = (),
    *,
    announces: bool = False,
) -> Iterator[Standing]:
    """Findings stay new until the block has ended well, so one that a killed audit never told is told by the next.

    `announces` owes each new finding to a webhook.
    """
    # A source may have to be read twice.
    sources = {name: list(rows) if isinstance(rows, Iterator) else rows for name, rows in means.sources.items()}
    means = replace(means, sources=sources)
    contracts = load_contracts(contracts)
    if given.window.until_ms is not None or (given.window and not (given.places and all(map(is_server, given.places)))):
        raise ValidationError(
            "A state takes in all that is new in the logs, so leave out `since` and `until`. "
            "Only for a server does `since` say where to begin."
        )
    with opened(state, to_audit=True) as database:
        cautions, remarks = _take_in(database, given, in_memory, contracts, means.scratch)
        with database.transaction():
            changed, runs = note_contracts(database, contracts)
            asked = {*database.column("SELECT bundle FROM consequa_due"), *with_findings(database)}
            memory = database.note("memory", Memory, Memory())
        if changed:
            cautions.insert(0, f"The contracts of {', '.join(changed)} changed: {counted(runs, 'run')} judged again.")
        with (
            baselines(database, contracts, means.scratch) as first,
            workplace(len(asked) * BYTES_PER_BUNDLE, *means.where) as place,
        ):
            # These load numpy and pandas, whose threads would have kept the workers from being forked.
            from consequa_x.standing.keeping import Keeper
            from consequa_x.standing.rounds import judge

            found = judge(database, memory, asked, first.contracts, means, place)
            with database.transaction():
                tally = Keeper(database, memory, found, place.spill, announces=announces).keep(asked)
                if memory.has_checked:
                    first.keep(database)
            cautions += first.cautions + found.audited.notes.cautions
            cautions += remarks.cautions(found.tally if tally.runs else Assembled())
            uncovered = list(found.audited.notes.may_write) if tally.runs else []
            findings, is_empty = findings_in(database, "open"), not memory.has_checked
            yield Standing(database, place, tally, findings, cautions, uncovered, is_empty)
        with database.transaction():
            database.rows("UPDATE consequa_findings SET untold = 0 WHERE untold = 1")


def _take_in(
    database: Database, given: GivenLogs, in_memory: Sequence[object], contracts: Contracts, scratch: StrPath | None
) -> tuple[list[str], Remarks]:
    """Gives what is to be said. A server is asked for what has happened since it was last asked."""
    asked_ms, now_ms = database.note("servers", dict[str, int], {}), time.time_ns() // 1_000_000
    # With a window, even one that holds everything, it is no error that there are no logs yet.
    parts = [replace(given, places=[each for each in given.places if not is_server(each)], window=Window(0))]
    for url in filter(is_server, dict.fromkeys(given.places)):
        name = xxh3_64_hexdigest(os.fsencode(url))
        parts.append(replace(given, places=[url], window=Window(asked_ms.get(name, given.window.since_ms or 0))))
        asked_ms[name] = now_ms
    with ExitStack() as stack:
        fetched = [stack.enter_context(part.opened(contracts, scratch)) for part in parts]
        with database.transaction():
            intake = Intake(database, given.log_format)
            for logs in fetched:
                intake.read_files(logs.paths, logs.spooled)
            if in_memory:
                intake.read_given(in_memory)
            database.keep_note("servers", asked_ms)
            remarks = intake.finish()
    return [each for logs in fetched for each in logs.cautions], remarks
