"""What an audit asks of a source, and what it learns of it besides its rows."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeAlias

from consequa_x.auditing.keys import KeyIndex

if TYPE_CHECKING:
    import pandas as pd

InMemorySource: TypeAlias = "pd.DataFrame | Iterable[Mapping[str, Any]] | Callable[[], Any]"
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
    expected: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    """For each column, the values that actions expect in it. A cell that reads two ways is spelled as they are."""
    index: KeyIndex | None = None
    """Chooses among the rows in place of `lookups`, which may then ask a database for all of them."""
    texts: dict[str, set[str]] = field(default_factory=dict)
    """By column: the texts in `lookups` and `expected`, once they have been gathered."""
    call_named: Collection[str] = ()
    """Those that only calls name. Each joins `columns` once the source is seen to have it."""
    lists: Collection[str] = ()
    """Those whose cells are lists, perhaps as text."""
    ids: Collection[str] = ()
    """Records that are wanted whatever they hold now."""
    is_whole: bool = False
    """A database gives all its columns."""
    began_ms: int | None = None
    """When the first run began, which `span_ms` may leave out."""


@dataclass(kw_only=True)
class Traits:
    """What one read showed of a source as a whole."""

    as_of_ms: int | None
    """None means that the read covers every run."""
    text_booleans: bool = False
    """The source has no boolean type."""
    typed_text: bool = True
    """The source tells text from numbers."""
    ignore_case: tuple[str, ...] = ()
    """The columns that the contracts, or the source itself, compare without case."""
    precision_ms: int | None = None
    """The grain of `created_at`, where it is coarser than a second."""
    spellings: dict[str, str | None] = field(default_factory=dict)
    """The columns that calls name otherwise than the audit does. None for one that the source lacks."""
    versioned: frozenset[str] | None = None
    """The fields that its history has."""
