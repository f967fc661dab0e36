"""What a view may show. Every captured string reaches a template through here, or not at all."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any

import msgspec

from consequa_x.explanation import CORE_DIAGNOSES
from consequa_x.records.base import encode
from consequa_x.support.text import printable
from consequa_x.views.redaction import BLANK, Redaction


@dataclass(frozen=True)
class Disclosure:
    """By default nothing captured: only times, counts, statuses and relations."""

    details: bool = False
    """Show captured values and text."""
    audited: bool = False
    """The names of tools, sources and fields come from a contracts file, so they may be shown."""
    redaction: Redaction | None = None
    quotes: bool = True
    """Show messages and the tools' answers, along with the other details."""

    @property
    def names(self) -> bool:
        return self.details or self.audited

    @property
    def amounts(self) -> bool:
        """An amount at stake may be a redacted number in another unit, or a part of a total."""
        return self.details and not (self.redaction and self.redaction.numbers)

    def text(self, text: str, limit: int = 400) -> str:
        """Captured text on one line, or nothing."""
        return printable(self._cut(text, limit)) if self.details else ""

    def message(self, text: str, limit: int = 1_200) -> str:
        """Captured text with its line breaks, or nothing."""
        return (
            "\n".join(map(printable, self._cut(text, limit).strip().splitlines()))
            if self.details and self.quotes
            else ""
        )

    def name(self, name: str, alias: str = "") -> str:
        """The name of a tool, a source or a field; or else its alias."""
        return printable(self._cut(name, 80)) if self.names else alias

    def value(self, value: Any, key: str = "", limit: int = 240) -> str:
        """A captured JSON value, which stood under `key`; or nothing."""
        if not self.details:
            return ""
        if self.redaction:
            value = BLANK if self.redaction.covers(key) else self.redaction.without_keys(value)
        text = value if isinstance(value, str) and value else msgspec.json.format(encode(value), indent=0).decode()
        return self.text(text, limit)

    def fields(self, values: Mapping[str, Any], most: int = 6) -> str:
        """`code BAR, amount 16.27`; or nothing."""
        named = [f"{self.name(key)} {self.value(value, key, 60)}" for key, value in islice(values.items(), most)]
        return ", ".join(named + ["…"] * (len(values) > most)) if self.details else ""

    def code(self, code: str) -> str:
        """A diagnosis code. A custom verifier's is captured text."""
        return code if code in CORE_DIAGNOSES else self.text(code, 80)

    def _cut(self, text: str, limit: int) -> str:
        kept = self.redaction.blanked(text, limit) if self.redaction else text[:limit]
        return kept + "…" * (len(text) > limit)


EVERYTHING = Disclosure(details=True)
"""For a notebook, whose reader has the traces anyway."""
