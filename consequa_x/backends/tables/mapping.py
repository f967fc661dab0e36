"""`log_table`: which column of a table holds what."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

import yaml

from consequa_x.errors import ValidationError
from consequa_x.records.payload import checked_copy, thaw
from consequa_x.support.documents import Document, load_document
from consequa_x.support.files import StrPath
from consequa_x.support.jsontext import parse_json

KEY = "log_table"

_EXAMPLE = "run=session,tool=name,arguments=input,result=output,time=started_at"


@dataclass(frozen=True)
class LogTable:
    """A checked document that has the key `log_table`. docs/log-tables.md says what each of its keys means."""

    document: Document

    @property
    def entry(self) -> dict[str, Any]:
        entry: dict[str, Any] = self.document.value[KEY]
        return entry

    def at(self, *keys: str) -> str:
        return self.document.at((KEY, *keys))

    def as_yaml(self) -> str:
        """Its lines in a contracts file."""
        return yaml.safe_dump({KEY: self.entry}, sort_keys=False, allow_unicode=True)


LogTableInput = LogTable | Mapping[str, Any] | StrPath


def load_log_table(given: LogTableInput) -> LogTable:
    """From a dict, a contracts file, a file with only the mapping, or a text such as `run=session,tool=name,...`."""
    if isinstance(given, LogTable):
        return given
    if isinstance(given, Mapping):
        document = Document("the mapping", thaw(checked_copy(given, KEY)))
    elif isinstance(given, str) and "=" in given and not os.path.exists(given):  # noqa: PTH110 (it may be too long)
        document = Document("--log-table", _pairs_in(given))
    else:
        document = load_document(Path(given))
    if not (isinstance(document.value, dict) and KEY in document.value):
        if isinstance(document.value, dict) and "sources" in document.value:
            raise ValidationError(f"{document.name}: there is no `{KEY}` in it. Add one, or leave the option out.")
        lines = {(KEY, *place): line for place, line in document.lines.items()}
        document = Document(document.name, {KEY: document.value}, lines)
    schema = parse_json(files("consequa_x.auditing").joinpath("contracts.schema.json").read_bytes())
    document.check({"properties": {KEY: schema["properties"][KEY]}, "$defs": schema["$defs"]})
    return LogTable(document)


def _pairs_in(text: str) -> dict[str, str | None]:
    pairs = [pair.partition("=") for pair in text.split(",") if pair.strip()]
    if stray := next((key for key, equals, _ in pairs if not equals), None):
        raise ValidationError(f"--log-table: '{stray}' lacks its `=`. Write it as {_EXAMPLE}, or give a YAML file.")
    return {key.strip(): column.strip() or None for key, _, column in pairs}
