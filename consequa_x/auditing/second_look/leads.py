"""What judging one batch passes on to the second look, which sees all batches."""

import re
from typing import Any, NamedTuple

import msgspec

from consequa_x.auditing.case import Address, Case
from consequa_x.auditing.evidence import Plain
from consequa_x.auditing.expecting import keys_in
from consequa_x.auditing.keys import leaves
from consequa_x.auditing.later_writes import Askers, Moment
from consequa_x.auditing.second_look.retries import export_must_show, may_retry
from consequa_x.auditing.specs import Terms
from consequa_x.records import Payload
from consequa_x.records.plan import ExpectedWrite, PlannedAction, PlannedRun
from consequa_x.verification.layout import CREATED, CREATIONS, IS_NEW, RECORD_DELETED, Layout
from consequa_x.verification.verdict import Verdict

Place = tuple[int, int, int]
"""Orders calls: by their time, then by their run's position in the logs, then by their step."""

TOKEN = re.compile(r"[\w-]{6,}")

_MIXED = re.compile(r"^(?=.*[0-9]).*[A-Za-z]")
_ID_NAME = re.compile(r"(?:^|_)id$|[a-z]Id$")


class Clues(NamedTuple):
    """What a row may carry if it is the write of a call that could be retried."""

    keys: tuple[str, ...] = ()
    codes: tuple[str, ...] = ()
    """Other arguments that look made up for one call. They may as well be a customer's, which older rows carry too."""
    ids: tuple[str, ...] = ()
    """What its answers may call a record."""


class Suspect(msgspec.Struct, eq=False, gc=False):
    """A write whose verdict rests on what the read did not show."""

    address: Address
    tool: str
    terms: Terms
    layout: Layout
    write: ExpectedWrite
    moment: Moment
    deadline_ms: int
    succeeded: bool
    refused: bool
    not_found: bool
    """No record is its own, right or wrong."""
    taken_as_deleted: bool
    """By itself or by a later call, since it is not there. Any other suspect is violated."""
    clues: Clues | None
    """None if something speaks against a retry already."""
    needs_ms: int | None
    """For a retry, an export must show something later than this."""
    facts: dict[str, Any] = {}
    """Fields for its context."""
    records: list[Payload] = []
    """The rows that those name."""

    @property
    def creates(self) -> bool:
        return self.terms.predicate in CREATIONS

    @property
    def place(self) -> Place:
        return self.moment.start_ms or 0, self.address.run, self.moment.step

    @property
    def window(self) -> tuple[int, int] | None:
        """When a record that it made may be stamped. None in a run with no clock."""
        start, layout = self.moment.start_ms, self.layout
        if start is None:
            return None
        return start - layout.skew_ms - (layout.precision_ms or 1000), self.deadline_ms + layout.skew_ms

    def may_have_made(self, record: Payload) -> bool | None:
        """Is the record new since the action began? None if nothing says."""
        if record.get(IS_NEW) is not False and (window := self.window) and type(record.get(CREATED)) is int:
            return bool(record[CREATED] >= window[0])
        return record.get(IS_NEW)


class Edited(NamedTuple):
    """A record that no action is known to have made, with those who asked for each of its values."""

    values: Payload
    askers: dict[str, Askers]


class Leads(msgspec.Struct):
    """For one source."""

    suspects: list[Suspect] = []
    edited: list[Edited] = []
    unexplained: list[Payload] = []
    unseen_deletions: list[tuple[Payload, Moment]] = []
    """Successful deletions of a record that neither export has, so that it was made while the logs ran."""
    made: list[str] = []
    """The records that some action is credited with making."""
    changed: list[str] = []
    """Others, that an action which is not plain has written to."""
    last_found: dict[str, Place] = {}
    """By tool: the last successful call whose record is there."""
    landed_ms: int = 0
    """When the last call began whose write is surely in the source."""
    made_ms: int = 0
    """The same, among calls that make a record."""
    first_asked: dict[Any, int] = {}

    def note(self, case: Case, verdict: Verdict) -> None:
        """Cases come in order of time."""
        if case.write.lacking:
            return
        if case.planned.succeeded and verdict.details.get("cause") == "never_there":
            self.unseen_deletions.append((case.write.where, Moment.of(case.run, case.planned, case.terms)))
        # A record that an earlier, equal call may have written shows no more than that call's time.
        since_ms = self.first_asked.setdefault(case.demand.expected.identity, case.demand.since_ms)
        has_a_record = (
            verdict.effects or verdict.own or "differences" in verdict.details or verdict.status == "violated"
        )
        if case.planned.succeeded and has_a_record and not verdict.not_found:
            shows = bool(verdict.effects) and (case.creates or verdict.changed_as_asked)
            self._note_found(case.address.run, case.run, case.planned, case.terms, since_ms if shows else 0)

    def note_plain(self, position: int, run: PlannedRun, action: PlannedAction, terms: Terms, plain: Plain) -> None:
        self._note_found(position, run, action, terms, action.attempts[0].start if plain.shows_the_write else 0)
        if terms.predicate in CREATIONS:
            self.made.append(plain.record_id)

    def _note_found(self, position: int, run: PlannedRun, action: PlannedAction, terms: Terms, landed_ms: int) -> None:
        """A successful call has its record. `landed_ms` is its time, if the record shows the write."""
        first = action.attempts[0]
        place = first.start if run.clocked else 0, position, first.step
        if terms.predicate != RECORD_DELETED and place > self.last_found.get(action.tool, ()):
            self.last_found[action.tool] = place
        if run.clocked and landed_ms > self.landed_ms:
            self.landed_ms = landed_ms
        if run.clocked and landed_ms > self.made_ms and terms.predicate in CREATIONS:
            self.made_ms = landed_ms

    def suspect(self, case: Case, verdict: Verdict) -> None:
        """Take a write if a second look could change its verdict."""
        planned, is_open = case.planned, may_retry(case, verdict)
        if is_open or verdict.not_found:
            self.suspects.append(
                Suspect(
                    case.address,
                    planned.tool,
                    case.terms,
                    case.demand.layout,
                    case.write,
                    Moment.of(case.run, planned, case.terms, first=True),
                    case.demand.contract.deadline_ms,
                    planned.succeeded,
                    planned.refused,
                    verdict.not_found and verdict.status == "violated",
                    verdict.not_found and verdict.status != "violated",
                    _clues(case) if is_open else None,
                    export_must_show(case) if is_open else None,
                )
            )

    def absorb(self, other: "Leads") -> None:
        self.suspects += other.suspects
        self.edited += other.edited
        self.unseen_deletions += other.unseen_deletions
        self.unexplained += other.unexplained
        self.landed_ms, self.made_ms = max(self.landed_ms, other.landed_ms), max(self.made_ms, other.made_ms)
        for tool, place in other.last_found.items():
            self.last_found[tool] = max(place, self.last_found.get(tool, place))


def _clues(case: Case) -> Clues:
    write, attempts = case.write, case.planned.attempts
    named = {str(value) for _, value in leaves(write.expected)}
    keys = {str(link[column]) for link in write.links for column in case.terms.key_columns}
    keys.update(key for attempt in attempts for key in keys_in(attempt.arguments))
    given = (value for each in attempts if isinstance(each.arguments, dict) for _, value in leaves(each.arguments))
    codes = {value for value in given if type(value) is str and TOKEN.fullmatch(value) and _MIXED.search(value)}
    ids = set().union(*(_ids_in(attempt.result) for attempt in attempts))
    return Clues(*(tuple(sorted(each - named)) for each in (keys, codes - keys, ids)))


def _ids_in(result: Any) -> set[str]:
    """A field that is named like an id, or a word of letters and digits in a text."""
    if isinstance(result, str):
        return set(filter(_MIXED.search, TOKEN.findall(result)))
    ids = set()
    for name, value in result.items() if isinstance(result, dict) else ():
        ids |= {str(value)} if type(value) in (str, int) and _ID_NAME.search(name) else _ids_in(value)
    return ids
