"""Announcing findings to a webhook, as `{"text": ...}`, which Slack takes as it is. The URL is a secret."""

import re
from collections.abc import Iterator, Sequence
from urllib.parse import urlsplit

import msgspec

from consequa_x.auditing.sources.databases.urls import expanded
from consequa_x.errors import ValidationError
from consequa_x.standing.database import Database
from consequa_x.standing.findings import Finding, decoded, in_order
from consequa_x.support.http_client import RequestError, post_json
from consequa_x.support.text import counted, printable

FINDINGS_PER_MESSAGE, MOST_MESSAGES = 50, 20
"""Past these, the last message says how many more there are."""

_LONGEST_LINE = 600
_MARKUP = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "`": "'"})


class Webhook:
    def __init__(self, url: str, *, details: bool = False) -> None:
        """`${NAME}` in the URL is read from the environment. `details` also sends the run's id and the reason."""
        self._url, self._details = expanded(url).strip(), details
        try:
            is_valid = (parts := urlsplit(self._url)).scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            is_valid = False
        if not is_valid:
            raise ValidationError("--webhook needs an http or https address, such as that of an incoming webhook.")

    def announce(self, findings: Sequence[Finding]) -> Iterator[Sequence[Finding]]:
        """Yields the findings of each message once it is delivered."""
        starts = range(0, len(findings), FINDINGS_PER_MESSAGE)[:MOST_MESSAGES]
        for start in starts:
            some = findings[start : start + FINDINGS_PER_MESSAGE]
            rest = findings[start + len(some) :] if start == starts[-1] else []
            lines = [f"consequa-x: {counted(len(findings), 'new finding')}{', continued' * bool(start)}"]
            lines += [*map(self._line, some), *[f"and {len(rest):,} more"] * bool(rest)]
            self._post("\n".join(lines))
            yield [*some, *rest]

    def announce_what_is_owed(self, database: Database, severity: str) -> None:
        """A finding is owed until a delivery of it is known to have worked, unless it is closed by then."""
        owed = [decoded(body, 0) for body in database.column("SELECT body FROM consequa_findings WHERE unsent = 1")]
        _settle(database, [each for each in owed if each.status != "open" or not each.reaches(severity)])
        for some in self.announce(in_order(each for each in owed if each.status == "open" and each.reaches(severity))):
            _settle(database, some)

    def _line(self, finding: Finding) -> str:
        subject = f"`{_inert(finding.tool or finding.source or '')}`"
        line = f"• *{finding.severity}* {subject} {finding.cause}: {finding.meaning} `{finding.uid}`"
        return line + (f" `{_inert(f'{finding.trace_id or finding.source}: {finding.why}')}`" if self._details else "")

    def _post(self, text: str) -> None:
        try:
            post_json(
                self._url, msgspec.json.encode({"text": text}), api_key=None, timeout_s=15, retries=2, pause_s=0.5
            )
        except RequestError as error:
            # Its own message quotes the URL, and so may the server's answer.
            status = re.search(r" answered (\d{3}):", str(error))
            raise RequestError(f"The webhook {f'answered {status[1]}' if status else 'gave no answer'}.") from None


def _settle(database: Database, findings: Sequence[Finding]) -> None:
    with database.transaction():
        list(database.among("UPDATE consequa_findings SET unsent = 0 WHERE uid IN ?", (each.uid for each in findings)))


def _inert(text: str) -> str:
    """For use between backticks, where Slack makes no link, and mentions nobody."""
    return printable(text)[:_LONGEST_LINE].translate(_MARKUP)
