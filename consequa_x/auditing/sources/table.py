"""What an audit asks of a source, and what it gets back."""

import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeAlias

from consequa_x.records import Payload

if TYPE_CHECKING:
    import pandas as pd

    from consequa_x.auditing.sources.columns import Columns
    from consequa_x.auditing.sources.records import RecordMaker

StandIn: TypeAlias = "pd.DataFrame | Iterable[Mapping[str, Any]] | Callable[[], Any]"
"""Rows given from Python in place of a source's `sql` or `file`, or a function that returns them."""


@dataclass
class Selection:
    """The rows and columns that can matter. A source may return more rows, but never fewer."""

    columns: dict[str, str] = field(default_factory=dict)
    """The columns that contracts name, each with its place in the contracts file."""
    lookups: dict[tuple[str, ...], list[tuple[Any, ...]]] = field(default_factory=dict)
    """For each set of columns, the values that some action is about. No columns means every row."""
    span_ms: tuple[int, int] | None = None
    """When the agent ran, if the logs have a clock. Its own new rows in that time are wanted too."""
    expected: dict[str, list[Any]] = field(default_factory=dict)
    """For each column, the values that actions expect in it. A cell that reads two ways is spelled as they are."""


@dataclass(frozen=True, kw_only=True)
class Table:
    """One read of a source."""

    records: list[Payload]
    """JSON rows: the selected columns as the contracts spell them, and the @ fields of verification.layout."""
    as_of_ms: int | None
    """The watermark. None means that the read covers every run."""
    text_booleans: bool
    """The source has no boolean type."""
    precision_ms: int | None = None
    """The grain of `created_at`, where it is coarser than a second."""
    typed_text: bool
    """The source tells text from numbers."""
    ignore_case: tuple[str, ...]
    """The columns that the contracts, or the source itself, compare without case."""
    scan: "Callable[[], Iterable[Columns]]"
    """Every row and column, in batches, for a second look."""
    maker: "RecordMaker"

    def newest_stamp(self, columns: "Columns", name: str | None) -> int:
        """The latest time that these rows show. One from after the read is a plan or a slip, and shows nothing."""
        spec, clock = self.maker.spec, self.maker.clock
        read_ms = (self.as_of_ms or time.time_ns() // 1_000_000) + spec.lag_ms + spec.skew_ms
        stamps = clock.stamps(columns[name], columns, name) if name else []
        return max((stamp for stamp in stamps if type(stamp) is int and stamp <= read_ms), default=0)
