"""Accepting and resolving the findings of a state."""

from collections.abc import Callable
from functools import partial
from typing import Any

import marimo as mo
from markupsafe import Markup

from consequa_x.errors import ConsequaError
from consequa_x.standing import Finding, Findings
from consequa_x.standing.findings import Status
from consequa_x.support.text import printable
from consequa_x.views.controls import row
from consequa_x.views.page import badge, join
from consequa_x.views.widgets import embedded
from consequa_x.workbench.opening import Opened

_STEPS: dict[Status, str] = {"resolved": "Resolve", "accepted": "Accept", "open": "Reopen"}


class Triage:
    """A state's findings as they are now. Anything else has none. `done` is told of each change, or of its error."""

    def __init__(self, opened: Opened, done: Callable[[str], Any] = lambda _: None) -> None:
        self._store = Findings(opened.source.paths[0]) if opened.source.kind == "state" else None
        self.findings = {each.uid: each for each in self._store.list("all", "unknown")} if self._store else {}
        self.statuses = {uid: str(each.status) for uid, each in self.findings.items()} if self._store else None
        self._done = done
        self._elements: list[Any] = []

    def is_dealt_with(self, uid: str) -> bool:
        """Its repair is then no longer shown, or it could be done twice."""
        return uid in self.findings and self.findings[uid].status != "open"

    def controls(self, uid: str) -> Markup:
        """The finding's status with who gave it, and the buttons that change it."""
        if (finding := self.findings.get(uid)) is None:
            return Markup()
        note = mo.ui.text(placeholder="Note")
        steps: list[Status] = ["resolved", "accepted"] if finding.status == "open" else ["open"]
        buttons = [mo.ui.button(on_click=partial(self._set, uid, each, note), label=_STEPS[each]) for each in steps]
        self._elements += [note, *buttons]
        status = badge("medium" if finding.status == "open" else "none", finding.status.capitalize(), mark=False)
        return row(status, Markup("<small>{}</small>").format(_last_change(finding)), row(embedded(note, *buttons)))

    def _set(self, uid: str, status: Status, note: mo.ui.text, _: object) -> None:
        try:
            if self._store:
                self._store.set_status(uid, status, note.value.strip() or None)
            self._done("")
        except ConsequaError as error:
            self._done(printable(str(error)))


def _last_change(finding: Finding) -> Markup:
    if not finding.history or finding.history[-1].by == "audit":
        return join(f"since {finding.first_seen[:10]}")
    change = finding.history[-1]
    return join(
        printable(f"by {change.by or 'someone'} on {change.at[:10]}{f': {change.note}' if change.note else ''}")
    )
