"""Findings, and what people do about them."""

import getpass
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, Literal

import msgspec

from consequa_x.errors import ValidationError
from consequa_x.standing.database import Database, opened
from consequa_x.support.files import StrPath
from consequa_x.support.lenient import storable

Status = Literal["open", "accepted", "resolved", "fixed"]

STATUSES: tuple[Status, ...] = ("open", "accepted", "resolved", "fixed")
SEVERITIES = ("high", "medium", "unknown")
RANK = {severity: rank for rank, severity in enumerate((*SEVERITIES, "none"))}
FINDING_COLUMNS = ("uid", "trace_id", "action_id", "tool", "cause", "severity", "why", "advice", "value", "records")
"""Those of `actions` that a finding takes over."""
AUDIT = "audit"
"""Stands for the author of a change that no person made."""
NO_BUNDLE = 0
"""That of a finding about a record, which no run made."""


class Change(msgspec.Struct, frozen=True):
    """One entry in the history of a finding."""

    status: Status
    by: str | None
    """A person, `audit`, or the writer that the source names for a fix. None if it names nobody."""
    at: str
    note: str | None = None


class Finding(msgspec.Struct, kw_only=True, gc=False):
    """An action that needs a person, or a change that no action asked for. Times are UTC, in ISO 8601."""

    uid: str
    """That of its row in `actions`."""
    trace_id: str | None = None
    action_id: str | None = None
    tool: str | None = None
    cause: str
    severity: str
    status: Status = "open"
    first_seen: str
    why: str
    advice: str | None = None
    value: float | None = None
    source: str | None = None
    records: str | None = None
    in_doubt: bool = False
    """The call answered success, and its source may be cut or stale, so that it may be lost."""
    is_new: bool = True
    """It is new or worse, and no audit has said so yet."""
    history: tuple[Change, ...] = ()

    @property
    def meaning(self) -> str:
        """Its cause in a sentence, with no captured value."""
        from consequa_x.explanation import CORE_DIAGNOSES

        doubt = "The call answered success and has no record, in a source that may be cut or stale."
        return doubt if self.in_doubt else CORE_DIAGNOSES.get(self.cause, self.cause)

    def reaches(self, severity: str) -> bool:
        """Is it this bad or worse? One that may be lost always is."""
        return self.in_doubt or RANK[self.severity] <= RANK[severity]

    def become(self, status: Status, by: str | None, note: str | None) -> None:
        self.status = status
        self.history += (Change(status, by, now(), note),)

    def to_dict(self) -> dict[str, Any]:
        """As JSON values. `by`, `at` and `note` are those of the last change."""
        fields: dict[str, Any] = msgspec.to_builtins(self)
        last = fields["history"][-1] if self.history else {}
        return fields | {"history": list(fields["history"])} | {key: last.get(key) for key in ("by", "at", "note")}


_decode = msgspec.json.Decoder(Finding).decode


class Findings:
    """The findings in a state. It holds nothing open, so audits can go on meanwhile.

    findings = Findings("state.db")
    findings.resolve(findings.list()[0].uid, note="Refunded by hand.")
    """

    def __init__(self, state: StrPath) -> None:
        self._state = state

    def accept(self, uids: str | Iterable[str], note: str | None = None, by: str | None = None) -> list[Finding]:
        """Say that these need nothing done. `by` is the user of this process, unless it is given."""
        return self.set_status(uids, "accepted", note, by)

    def resolve(self, uids: str | Iterable[str], note: str | None = None, by: str | None = None) -> list[Finding]:
        """Say that these have been dealt with."""
        return self.set_status(uids, "resolved", note, by)

    def reopen(self, uids: str | Iterable[str], note: str | None = None, by: str | None = None) -> list[Finding]:
        """Say that these need a person after all."""
        return self.set_status(uids, "open", note, by)

    def set_status(
        self, uids: str | Iterable[str], status: Status, note: str | None = None, by: str | None = None
    ) -> list[Finding]:
        """Change all of these findings or, if one is not there, none."""
        if status not in STATUSES[:-1]:
            raise ValidationError(f"A person can make a finding open, accepted or resolved, and not '{status}'.")
        given = [uids] if isinstance(uids, str) else uids
        wanted = dict.fromkeys(storable(str(uid)).strip().lower().replace("\0", "") for uid in given)
        with opened(self._state) as database, database.transaction():
            found = dict(database.among("SELECT uid, body FROM consequa_findings WHERE uid IN ?", wanted))
            if (stranger := next((uid for uid in wanted if uid not in found), None)) is not None:
                raise ValidationError(
                    f"{database.name}: there is no finding '{stranger}', so none was changed. "
                    "`findings list --status all` shows their uids."
                )
            findings = [_decode(found[uid]) for uid in wanted]
            for finding in findings:
                finding.become(status, storable(by or _user()), storable(note))
            database.each(
                "UPDATE consequa_findings SET status = ?, body = ? WHERE uid = ?",
                [(status, msgspec.json.encode(each), each.uid) for each in findings],
            )
        return findings

    def list(self, status: str = "open", severity: str = "medium") -> Sequence[Finding]:
        """Those of this severity or a worse one, the worst and then the oldest first. `status` may be `all`."""
        if status not in (*STATUSES, "all") or severity not in SEVERITIES:
            raise ValidationError(f"A status is all, {', '.join(STATUSES)}. A severity is {', '.join(SEVERITIES)}.")
        with opened(self._state) as database:
            return [each for each in findings_in(database, status) if each.reaches(severity)]


def finding_of(row: Mapping[Any, Any], in_doubt: bool = False) -> Finding:
    """From a row of `actions`."""
    return Finding(**{name: row[name] for name in FINDING_COLUMNS}, first_seen=now(), in_doubt=in_doubt)


def findings_in(database: Database, status: str) -> list[Finding]:
    rows = database.rows("SELECT body, untold FROM consequa_findings WHERE ? IN (status, 'all')", status)
    return in_order(decoded(*row) for row in rows)


def decoded(body: bytes, untold: int) -> Finding:
    finding = _decode(body)
    finding.is_new = bool(untold)
    return finding


def in_order(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda each: (RANK[each.severity], each.first_seen, each.trace_id or "", each.uid))


def now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container may run as a user that has no name.
        return "unknown"
