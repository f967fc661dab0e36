"""What one stage of a long job leaves for the next: in a folder that all workers reach, or in memory if it is small."""

import os
import pickle
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from consequa_x.errors import ValidationError

if TYPE_CHECKING:
    from numpy.typing import NDArray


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

    def put_blobs(self, name: str, blobs: list[bytes]) -> None:
        """A column of bytes, of which a task may read only some."""
        if self.folder is None:
            self._kept[name] = blobs
            return
        import pyarrow as pa

        column = pa.record_batch([pa.array(blobs, pa.large_binary())], ["blob"])
        with self.writing(name) as path, path.open("wb") as file, pa.ipc.new_file(file, column.schema) as writer:
            writer.write_batch(column)

    def get_blobs(self, name: str, positions: "NDArray[Any] | None" = None) -> list[bytes]:
        if self.folder is None:
            blobs: list[bytes] = self._kept[name]
            return blobs if positions is None else [blobs[position] for position in positions.tolist()]
        import pyarrow as pa

        with self.using(name) as path, pa.memory_map(str(path)) as file:
            column = pa.ipc.open_file(file).get_batch(0).column(0)
            return list((column if positions is None else column.take(positions)).to_numpy(zero_copy_only=False))

    def put_array(self, name: str, array: "NDArray[Any]") -> None:
        """Numbers that a task can search without reading them all."""
        if self.folder is None:
            self._kept[name] = array
            return
        import numpy as np

        with self.writing(name) as path, path.open("wb") as file:
            np.save(file, array)

    def get_array(self, name: str) -> "NDArray[Any]":
        import numpy as np

        if self.folder is None:
            return np.asarray(self._kept[name])
        with self.using(name) as path:
            return np.asarray(np.load(path, mmap_mode="r"))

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
