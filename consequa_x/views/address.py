"""A notebook's address, which holds all that its page shows. Every control is a link to another address.

    ?file=overview.py&path=/audits/week-01&is.tool=issue_refund&q=ORD-4083&action=A83

So a reload, a pasted link and the browser's back button all work, and a page can be tested without a browser.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple
from urllib.parse import parse_qs, urlencode

from consequa_x.support.files import reading

Change = str | int | Sequence[str] | None
"""A key's new value or values. None removes it."""

FILTER = "is."
"""With a column's name, the key of a filter."""
STATUS = "@status"
"""That of an action's finding in a state, as if it were a column."""
STATUS_FILTER = FILTER + STATUS

STATE_VARIABLE = "CONSEQUA_X_STATE"
STATE_IN_ENVIRONMENT = f"${{{STATE_VARIABLE}}}"
"""Stands for a state's URL, which may hold a password."""


class Notebook(NamedTuple):
    title: str
    key: str
    """Under which its paths stand in an address."""


NOTEBOOKS = {
    "overview": Notebook("Findings", "path"),
    "trace": Notebook("One run", "path"),
    "compare": Notebook("Compare", "path"),
    "contracts": Notebook("Contracts", "logs"),
    "governance": Notebook("Governance", "project"),
    "replay": Notebook("Replay", "replay"),
    "shapley": Notebook("Shapley", "shapley"),
    "calibration": Notebook("Calibration", "calibration"),
}
_PLACES = {"open", "contracts", *(each.key for each in NOTEBOOKS.values())}
"""The keys that say what is open, and so go along to another notebook."""


@dataclass(frozen=True)
class Address:
    notebook: str
    values: Mapping[str, Sequence[str]]

    @classmethod
    def parse(cls, notebook: str, query: str) -> "Address":
        return cls(notebook, parse_qs(query.removeprefix("?")))

    def get(self, key: str, default: str = "") -> str:
        return next(iter(self.all(key)), default)

    def all(self, key: str) -> Sequence[str]:
        return self.values.get(key, ())

    @property
    def paths(self) -> list[Path]:
        """Those given for this notebook. Anyone can write a link, so none may be a URL for the server to call."""
        names = self.all(NOTEBOOKS[self.notebook].key)
        for name in names:
            if name != STATE_IN_ENVIRONMENT:
                with reading(name):
                    Path(name).stat()
        return [Path(name) for name in names]

    @property
    def has_neighbours(self) -> bool:
        """Does its server have the other notebooks too?"""
        return self.get("file") == f"{self.notebook}.py"

    def changed(self, changes: Mapping[str, Change] | None = None, **more: Change) -> "Address":
        given = {**self.values, **(changes or {}), **more}
        values = {key: [str(each)] if isinstance(each, str | int) else each for key, each in given.items()}
        return Address(self.notebook, {key: each for key, each in values.items() if each and each != [""]})

    def link(self, changes: Mapping[str, Change] | None = None, **more: Change) -> str:
        """This address with some keys changed."""
        return "?" + urlencode(self.changed(changes, **more).values, doseq=True, safe="/@:")

    def bare(self) -> "Address":
        """What is open, with nothing chosen in it."""
        return Address(self.notebook, {k: v for k, v in self.values.items() if k in _PLACES or k == "file"})

    def link_to(self, notebook: str, **values: Change) -> str:
        """Another notebook, on the same paths."""
        return self.bare().link(values, file=f"{notebook}.py")
