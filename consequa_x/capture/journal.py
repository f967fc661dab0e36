"""Writing a journal. `consequa_x.records.journal` has the format and the reader."""

from contextlib import suppress
from pathlib import Path
from threading import Lock

from consequa_x.errors import RecorderError
from consequa_x.records.base import encode
from consequa_x.records.journal import Entry, Header
from consequa_x.support.appending import append, sync, sync_folder
from consequa_x.support.files import StrPath, write_new


class JournalWriter:
    """Appends entries in order. The file is open only during a write, so there is nothing to close."""

    def __init__(self, path: StrPath, header: Header) -> None:
        self._path = Path(path).absolute()
        first_line = encode(header) + b"\n"
        write_new(self._path, first_line, tidy=False)  # One folder may hold a journal for each of very many runs.
        sync_folder(self._path.parent)
        self._size = len(first_line)
        self._unwritten = bytearray()
        self._lock = Lock()

    def add(self, entry: Entry) -> None:
        """Hand an entry to the operating system. If the disk refuses it, it is kept for the next write."""
        line = encode(entry) + b"\n"
        with self._lock, suppress(OSError):
            self._unwritten += line
            self._write()

    def flush(self) -> None:
        """Return once every entry so far would survive a power cut."""
        try:
            with self._lock:
                self._write()
            sync(self._path)  # Outside the lock, so that other threads record while this one waits for the disk.
        except OSError as error:
            raise RecorderError(f"The journal {self._path} cannot be written: {error.strerror or error}.") from None

    def _write(self) -> None:
        if self._unwritten:
            self._size = append(self._path, bytes(self._unwritten), after=self._size)
            self._unwritten.clear()
