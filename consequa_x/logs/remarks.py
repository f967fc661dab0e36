"""What the user must be told about the files, besides their runs."""

from collections import Counter
from collections.abc import Collection, Iterator
from itertools import islice

from consequa_x.support.text import counted

_SHOWN_FILES = 5


class Remarks:
    """Cautions and skipped files, in the order in which they came up."""

    def __init__(self) -> None:
        self.skipped: list[str] = []
        """The names of the files that are no logs."""
        self._times: Counter[str] = Counter()
        self._files: dict[str, dict[str, None]] = {}

    def add(self, caution: str, file: str, times: int = 1) -> None:
        self._times[caution] += times
        files = self._files.setdefault(caution, {})
        if len(files) <= _SHOWN_FILES:
            files[file] = None

    def __iter__(self) -> Iterator[str]:
        for caution, times in self._times.items():
            yield f"{_some(self._files[caution])}: {caution}" + (f" ({times:,} times)" if times > 1 else "")
        if self.skipped:
            yield f"Skipped {counted(len(self.skipped), 'file')} with no agent log: {_some(self.skipped)}"


def _some(files: Collection[str]) -> str:
    return ", ".join(islice(files, _SHOWN_FILES)) + (", ..." if len(files) > _SHOWN_FILES else "")
