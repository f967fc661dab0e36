"""A capability's `outcome`: one tool entry of a contracts file, with its sources beside it."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from consequa_x.errors import ValidationError
from consequa_x.support.documents import Document, Place

if TYPE_CHECKING:
    from consequa_x.auditing.contracts import Contracts

_WRITES = ("creates", "updates", "deletes")


class MissingDeadlineError(ValidationError):
    """A step would retry on an outcome that has no `within`."""


@dataclass(frozen=True)
class Outcome:
    """What a call of one capability must leave in the system of record."""

    capability_id: str
    document: Document
    folder: Path

    @property
    def sources(self) -> Any:
        return self.document.value.get("sources")

    @property
    def creates(self) -> bool:
        """Would a second call that took effect leave a second record, or move a balance again?"""
        return _creates(self.document.value)

    @cached_property
    def has_deadline(self) -> bool:
        """Does every part say, with `within`, how long a call may take to show?"""
        return all(write.within_ms is not None for write in self.contracts().tools[self.capability_id].writes)

    def require_deadline(self, place: str) -> None:
        """Refuse to let the step at `place` retry on a readback, unless that can prove that a call came to nothing."""
        if not self.has_deadline:
            raise MissingDeadlineError(
                f"{place}: `verify_then_retry` needs `within` on every part of the outcome of '{self.capability_id}' "
                f"({self.document.name}), or a slow call could land after its retry. Set `within` to the longest "
                "that the service can take, or use `on_failure: stop`."
            )

    def contracts(self, renamed: dict[str, str] | None = None) -> "Contracts":
        """The outcome as a contracts file with one tool. `renamed` gives some of its sources other names."""
        from consequa_x.auditing.contracts import load_contracts  # Most workflows are checked without the engine.

        if not isinstance(self.sources, dict):
            place = self.document.name + (f", line {line}" if (line := self.document.lines.get(())) else "")
            raise ValidationError(f"{place}: an `outcome` needs `sources`, as in a contracts file. Add it there.")
        names = renamed or {}
        entry = {key: value for key, value in self.document.value.items() if key != "sources"}
        tool: Place = ("tools", self.capability_id)
        value = {
            "version": 1,
            "sources": {names.get(name, name): source for name, source in self.sources.items()},
            "tools": {self.capability_id: _with_sources_renamed(entry, names) if names else entry},
        }
        lines = {at if at[:1] == ("sources",) else (*tool, *at): line for at, line in self.document.lines.items()}
        return load_contracts(Document(self.document.name, value, lines), self.folder)


def joint_contracts(outcomes: Iterable[Outcome]) -> "Contracts":
    """One contracts file for several outcomes, so that no record is credited to two steps."""
    from consequa_x.auditing.contracts import Contracts

    joint = Contracts({}, {})
    seen: list[tuple[str, Any]] = []
    for outcome in outcomes:
        renamed = {}
        for name, source in outcome.sources.items():
            shared = next((other for other, its in seen if its == (source, outcome.folder)), None)
            renamed[name] = shared or (f"{outcome.capability_id}/{name}" if name in dict(seen) else name)
            seen.append((renamed[name], (source, outcome.folder)))
        contracts = outcome.contracts(renamed)
        joint.sources.update(contracts.sources)
        joint.tools.update(contracts.tools)
    return joint


def _creates(entry: dict[str, Any]) -> bool:
    return not entry.keys().isdisjoint(("creates", "adds", "subtracts")) or any(
        map(_creates, entry.get("all_of", entry.get("any_of", [])))
    )


def _with_sources_renamed(entry: dict[str, Any], names: dict[str, str]) -> dict[str, Any]:
    writes = {key: names.get(entry[key], entry[key]) for key in _WRITES if key in entry}
    composites = (key for key in ("all_of", "any_of") if key in entry)
    return entry | writes | {key: [_with_sources_renamed(part, names) for part in entry[key]] for key in composites}
