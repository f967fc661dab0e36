"""The options of `consequa-x audit` that say what is remembered, and who is told."""

import argparse
import sys
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from consequa_x.cli.exits import BAD_INPUT
from consequa_x.errors import ConsequaError, ValidationError
from consequa_x.means import Means
from consequa_x.support.text import counted

if TYPE_CHECKING:
    from consequa_x.backends import GivenLogs
    from consequa_x.frames.collection import Collection
    from consequa_x.standing.findings import Finding
    from consequa_x.standing.webhook import Webhook


def add_telling(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--state", metavar="FILE_OR_URL", help="remember in this SQLite file or PostgreSQL database")
    parser.add_argument("--only-new", action="store_true", help="fail only on findings that are new or worse")
    parser.add_argument(
        "--format", choices=("text", "json", "junit", "github"), default="text", help="of what is printed"
    )
    parser.add_argument("--webhook", metavar="URL", help="post new findings here; '${NAME}' reads the environment")


class Teller:
    """Make it before the audit, so that a slip in an option wastes no work."""

    def __init__(self, args: argparse.Namespace) -> None:
        if args.only_new and args.state is None:
            raise ValidationError("--only-new needs --state, which remembers what is not new.")
        self._args = args
        self._floor = "unknown" if args.fail_on == "unknown" else "medium"
        self._webhook: Webhook | None = None
        if args.webhook is not None:
            from consequa_x.standing import webhook

            self._webhook = webhook.Webhook(args.webhook, details=args.include_details)

    def tell(self, result: "Collection", text: str, failure: str | None) -> int:
        """Of an audit with no state. Gives the exit status."""
        from consequa_x.standing.telling import findings_of

        webhook, notes = self._webhook, result.notes
        findings = findings_of(result, self._floor) if webhook or self._args.format != "text" else []
        counts = {key: value for key, value in result.summary.to_dict().items() if key not in ("traces", "flagged")}
        counts = {"runs": notes.runs if notes else len(result.traces)} | counts
        self._print(text, counts, findings, notes.cautions if notes else [], failure)
        is_sent = not webhook or _delivers(lambda: list(webhook.announce(findings)), "With --state it is tried again.")
        return 1 if failure else 0 if is_sent else BAD_INPUT

    def audit_with_state(self, given: "GivenLogs", means: Means) -> int:
        from consequa_x.standing.auditing import standing_audit
        from consequa_x.standing.digest import digest

        args, webhook = self._args, self._webhook
        with standing_audit(args.state, given, args.contracts, means, announces=bool(webhook)) as standing:
            if webhook:
                owed = standing.database, self._floor
                _delivers(lambda: webhook.announce_what_is_owed(*owed), "The next audit tries again.")
            tally, listed = standing.tally, [each for each in standing.findings if each.reaches(self._floor)]
            text, shown = digest(standing, listed), [each for each in listed if each.is_new or not args.only_new]
            if args.output:
                from consequa_x.results.digest import whereabouts
                from consequa_x.results.result import StateResult

                StateResult(args.state, standing.contents()).save_with(
                    standing.place.executor, args.output, args.include_details, args.redact
                )
                text += f"\n\n{whereabouts(args.output)}"
            failure = self._failure(shown, standing.is_empty)
            counts = {
                "runs": tally.runs,
                "actions": tally.actions,
                "judged_again": tally.again,
                "waiting": tally.waiting,
            }
            counts |= {"open": len(listed), "new": sum(each.is_new for each in listed)}
            self._print(text, counts, shown, standing.cautions, failure)
        return 1 if failure else 0

    def _failure(self, findings: "list[Finding]", is_empty: bool) -> str | None:
        gate = self._args.fail_on
        if gate == "unknown" and is_empty:
            return "there has been nothing to check."
        failing = sum(each.reaches(gate) for each in findings) if gate else 0
        kind = "new finding" if self._args.only_new else "open finding"
        return f"{counted(failing, kind)} of severity {gate} or worse." if failing else None

    def _print(
        self,
        text: str,
        counts: Mapping[str, object],
        findings: "list[Finding]",
        cautions: list[str],
        failure: str | None,
    ) -> None:
        from consequa_x.standing.telling import Told

        args = self._args
        told = Told(text, counts, findings, cautions, failure, args.fail_on or "medium", args.include_details)
        print(getattr(told, f"to_{args.format}")(), flush=True)


def _delivers(deliver: Callable[[], object], what_next: str) -> bool:
    try:
        deliver()
    except ConsequaError as error:
        print(f"consequa-x: {error} {what_next}", file=sys.stderr)
        return False
    return True
