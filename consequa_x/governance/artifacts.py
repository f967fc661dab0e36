"""What all artifacts share: reading, the JSON Schema, and saving."""

import hashlib
import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any, ClassVar, Self

import yaml

from consequa_x.errors import ValidationError
from consequa_x.records import Payload
from consequa_x.records.payload import checked_copy, thaw
from consequa_x.support.documents import Document, Place, load_document
from consequa_x.support.files import StrPath, reading, write_new, write_over
from consequa_x.support.jsontext import parse_json, pretty_json

Source = StrPath | Mapping[str, Any] | Document
"""A YAML or JSON file, or its content."""

_WRITTEN_BY_PEOPLE = ("intent", "policy", "capability", "workflow", "network", "patch")
"""Others review these. The remaining kinds record a run, and are their owner's alone."""


@dataclass(frozen=True, repr=False)
class Artifact:
    """A document that meets the schema of its kind."""

    document: Document
    path: Path | None = None

    kind: ClassVar[str]

    def __post_init__(self) -> None:
        self.document.check(schema_of(self.kind))
        self._check()

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.id!r}>"

    @classmethod
    def load(cls, source: "Source | Self") -> Self:
        """Read and check a file or a dict. Raises `ValidationError`, which names the line."""
        if isinstance(source, Artifact):
            return source if isinstance(source, cls) else cls(source.document)
        return cls(*read(source, cls.kind))

    @property
    def value(self) -> Payload:
        """The artifact as JSON values."""
        value: Payload = self.document.value
        return value

    @property
    def id(self) -> str:
        """The name that the artifact gives itself."""
        return str(self.value.get(f"{self.kind}_id", self.document.name))

    @property
    def folder(self) -> Path:
        """What the paths in the artifact are relative to."""
        return self.path.parent if self.path else Path.cwd()

    def save(self, path: StrPath) -> None:
        """Write a new file: YAML if its name says so, and otherwise JSON."""
        shared = self.kind in _WRITTEN_BY_PEOPLE
        if Path(path).suffix.lower() in (".yaml", ".yml"):
            write_new(path, yaml.safe_dump(self.value, sort_keys=False, allow_unicode=True), shared=shared)
        else:
            write_new(path, pretty_json(self.value) + "\n", shared=shared)

    def fault(self, place: Place, message: str) -> ValidationError:
        """The error for something wrong at `place`."""
        return ValidationError(f"{self.document.at(place)}: {message}")

    def _check(self) -> None:
        """Refuse what the schema cannot."""

    def _require_unique(self, names: Iterable[tuple[Place, str]]) -> None:
        seen = set()
        for place, name in names:
            if name in seen:
                raise self.fault(place, f"'{name}' is used twice. Rename one.")
            seen.add(name)


def read(source: Source, name: str) -> tuple[Document, Path | None]:
    """The content of a source, unchecked, and its file if it has one."""
    if isinstance(source, Document):
        return source, None
    if isinstance(source, Mapping):
        return Document(name, thaw(checked_copy(source, name))), None
    return load_document(source), Path(source).absolute()


def is_folder(source: object) -> bool:
    if not isinstance(source, str | os.PathLike):
        return False
    with reading(source):
        return Path(source).is_dir()


@cache
def schema_of(kind: str) -> Payload:
    """The JSON Schema of one kind of artifact."""
    schema: Payload = parse_json(files(__package__).joinpath("artifacts.schema.json").read_bytes())
    return schema | {"$ref": f"#/$defs/{kind}"}


def listed(one_or_more: Any) -> list[Any]:
    return list(one_or_more) if isinstance(one_or_more, list | tuple) else [one_or_more]


def digest(value: Any) -> str:
    """A hash of a JSON value that does not depend on the order of its keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def overwrite(path: Path, value: Any, *, shared: bool = False) -> None:
    """Save JSON of our own that changes over time."""
    write_over(path, pretty_json(value) + "\n", shared=shared)
