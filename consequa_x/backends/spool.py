"""The scratch files into which servers and tables are copied."""

import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec

from consequa_x.errors import ValidationError
from consequa_x.support.files import StrPath

_encode = msgspec.json.Encoder().encode


class Spool:
    """Its folder is private, and is made only when something is to be written."""

    def __init__(self, parent: StrPath | None) -> None:
        self._parent = parent
        self._folder: tempfile.TemporaryDirectory[str] | None = None
        self.names: dict[Path, str] = {}
        """What each file stands for."""

    def write(self, name: str, records: Iterable[Any]) -> list[Path]:
        """A file with these records, or none if there are no records."""
        try:
            self._folder = self._folder or tempfile.TemporaryDirectory(prefix="consequa-x-", dir=self._parent)
            path = Path(self._folder.name).resolve() / f"spooled-{len(self.names)}.jsonl"
            with path.open("wb") as file:
                file.writelines(_encode(record) + b"\n" for record in records)
                is_empty = not file.tell()
        except OSError as error:
            folder = self._parent or tempfile.gettempdir()
            raise ValidationError(f"{folder}: cannot hold a copy of {name}: {error.strerror}.") from None
        self.names[path] = name
        return [] if is_empty else [path]

    def renamed(self, message: str) -> str:
        """A reader's message about these files, in terms of what the user gave."""
        for path, name in self.names.items():
            message = message.replace(str(path), name).replace(path.name, name)
        return message

    def close(self) -> None:
        if self._folder:
            self._folder.cleanup()
