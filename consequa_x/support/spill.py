"""What one stage of a long job leaves for the next: in a folder that all workers reach, or in memory if it is small."""

import os
import pickle
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from consequa_x.errors import ValidationError


class Slot(NamedTuple):
    """Where one of several values that were put under one name lies."""

    name: str
    start: int
    size: int


class Spill:
    """Values by name. Putting a name again replaces it, so a task may be repeated.

    The folder is private to one job, which is why its pickles can be trusted. With no folder, the values themselves
    are kept, and the work must stay in this process.
    """

    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder
        self._kept: dict[str, Any] = {}

    def put(self, name: str, value: Any) -> None:
        if self.folder is None:
            self._kept[name] = value
        else:
            self.put_each(name, [value])

    def get(self, name: str) -> Any:
        if self.folder is None:
            return self._kept[name]
        with self.using(name) as path, path.open("rb") as file:
            return pickle.load(file)

    def put_each(self, name: str, values: Iterable[Any]) -> list[Slot]:
        """Values that different tasks will read, in one file."""
        if self.folder is None:
            self._kept[name] = kept = list(values)
            return [Slot(name, index, 0) for index in range(len(kept))]
        with self.writing(name) as path, path.open("wb") as file:
            return [Slot(name, file.tell(), file.write(pickle.dumps(each, pickle.HIGHEST_PROTOCOL))) for each in values]

    def get_at(self, slot: Slot) -> Any:
        if self.folder is None:
            return self._kept[slot.name][slot.start]
        with self.using(slot.name) as path, path.open("rb") as file:
            file.seek(slot.start)
            return pickle.loads(file.read(slot.size))

    def discard(self, names: Iterable[str]) -> None:
        """Free the room of what no later task reads."""
        for name in names:
            if self.folder is None:
                self._kept.pop(name, None)
            else:
                (self.folder / name).unlink(missing_ok=True)

    @contextmanager
    def writing(self, name: str) -> Iterator[Path]:
        """A path to fill. It takes the name once it is whole."""
        with self.using(name) as path:
            draft = path.with_name(f"{name}.{os.urandom(4).hex()}")
            yield draft
            draft.replace(path)

    @contextmanager
    def using(self, name: str) -> Iterator[Path]:
        """The path of a name. A failure in the block is explained."""
        if self.folder is None:
            raise LookupError(f"{name} is kept in memory")
        try:
            yield self.folder / name
        except FileNotFoundError:
            raise ValidationError(
                f"{self.folder}: a worker cannot reach this folder. Give --scratch a folder that all workers share."
            ) from None
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno else error
            raise ValidationError(
                f"{self.folder.parent}: cannot keep the audit's working files: {cause}. "
                "Free some room there, or give --scratch another folder."
            ) from None
