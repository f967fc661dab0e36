"""What the user must be told besides the runs, so that no count is ever wrong in silence."""

from collections import Counter
from collections.abc import Collection, Iterator
from itertools import islice

import msgspec

from consequa_x.logs.pages import Listings
from consequa_x.logs.values import tool_key
from consequa_x.support.text import counted

LOST_RESULTS = "Left out tool results whose call is not in the logs"
OTHER_WAYS = (
    "For a table of calls, name its columns with log_table in the contracts file or --log-table (docs/log-tables.md). "
    "For another format, a package can add a reader through an entry point (docs/logs.md)."
)

_SHOWN = 5


class Tally(msgspec.Struct):
    """What came up as runs were assembled. Those of several assemblies add up."""

    counts: dict[str, int] = {}
    tools: set[str] = set()
    """Of the calls that were read."""
    unread: set[str] = set()
    """Tools that a span seems to call, in a run that has no such call."""

    def count(self, what: str, number: int = 1) -> None:
        if number > 0:
            self.counts[what] = self.counts.get(what, 0) + number

    def add(self, other: "Tally") -> None:
        for what, number in other.counts.items():
            self.count(what, number)
        self.tools |= other.tools
        self.unread |= other.unread


class Remarks:
    """What came up as the files were read."""

    def __init__(self) -> None:
        self.skipped: list[str] = []
        """The names of the files that are no logs."""
        self.empty = 0
        """How many files are logs, or may be, with nothing in them."""
        self.files = 0
        self.listings = Listings()
        self._times: Counter[str] = Counter()
        self._files: dict[str, dict[str, None]] = {}
        self._suspects: dict[tuple[str, bool], str] = {}

    def add(self, caution: str, file: str, times: int = 1) -> None:
        self._times[caution] += times
        files = self._files.setdefault(caution, {})
        if len(files) <= _SHOWN:
            files[file] = None

    def suspect(self, tool: str, file: str, *, is_sure: bool) -> None:
        """Note a call that was not read. One that is not sure may only repeat another, if its tool has any."""
        self._suspects.setdefault((tool, is_sure), file)

    def cautions(self, tally: Tally) -> Iterator[str]:
        for caution, times in sorted(self._times.items()):
            yield f"{_some(self._files[caution])}: {caution}" + (f" ({times:,} times)" if times > 1 else "")
        for file, sign in self.listings.unfinished():
            yield f"{file}: {sign}, and the logs lack a page of that listing, so calls may be missing. Give every page."
        read = set(map(tool_key, tally.tools))
        found = {key: file for key, file in self._suspects.items() if key[1] or tool_key(key[0]) not in read}
        if found:
            yield f"{_some(sorted(set(found.values())))}: {_not_understood({tool for tool, _ in found})}"
        if tally.unread:
            yield f"Some spans: {_not_understood(tally.unread)}"
        for what, number in sorted(tally.counts.items()):
            yield f"{what}: {number:,}"
        if self.skipped:
            yield f"Skipped {counted(len(self.skipped), 'file')} with no agent log: {_some(self.skipped)}"


def _not_understood(tools: set[str]) -> str:
    named = f" ({_some(sorted(tools - {''}))})" if tools - {""} else ""
    return f"what looks like tool calls{named} was not understood, so calls may be missing. {OTHER_WAYS}"


def _some(names: Collection[str]) -> str:
    return ", ".join(islice(names, _SHOWN)) + (", ..." if len(names) > _SHOWN else "")
