"""A collection's actions worst first, and those that the filters of an address leave.

The order is found once, from a few small columns. A filter is then a mask over it, and text is read only for the rows
on the screen, so that a page takes about as long for a million actions as for a hundred.
"""

from collections.abc import Mapping
from functools import cached_property, lru_cache, partial
from typing import Any

import numpy as np
import pandas as pd

from consequa_x.errors import ValidationError
from consequa_x.frames.collection import Collection
from consequa_x.frames.kind import SEVERITIES, STATES
from consequa_x.support.text import printable
from consequa_x.views import tallies
from consequa_x.views.address import FILTER, STATUS, Address
from consequa_x.views.collection import SAID
from consequa_x.views.controls import Group
from consequa_x.views.words import cause_of
from consequa_x.workbench.changes import Changes
from consequa_x.workbench.searching import Mask, position_of, search

_HARMLESS = ("Happened as asked", "Failed openly", "Overwritten since", "Never checked")
"""Actions with no fault, by their state."""


class Ranking:
    """Actions in groups of one severity, cause and tool: the worst and the largest first, and in each by amount."""

    def __init__(self, collection: Collection) -> None:
        self.collection = collection
        self._frame = frame = collection.select(["severity", "state", "cause", "tool", "value"])
        severity, state, cause, tool = (frame[name].cat.codes.to_numpy(np.int64) for name in frame.columns[:4])
        harmless = severity == SEVERITIES.index("none")
        kind, tool = np.where(harmless, state, cause), np.where(harmless, 0, tool)
        keys = (severity * (kind.max(initial=0) + 1) + kind) * (tool.max(initial=0) + 1) + tool
        _, firsts, members, sizes = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
        ranked = np.lexsort((firsts, -sizes, severity[firsts]))
        self.group_of = np.argsort(ranked)[members]
        self.order = np.lexsort((-frame["value"].fillna(0).to_numpy(), self.group_of))
        self._examples = firsts[ranked]
        self.search = lru_cache(maxsize=8)(partial(search, collection))

    @cached_property
    def changes(self) -> Changes:
        return Changes(self.collection.notes)

    def group(self, number: int, size: int) -> Group:
        example = self._frame.iloc[self._examples[number]]
        if example["severity"] == "none":
            return Group(size, "none", _HARMLESS[STATES.index(example["state"])])
        return Group(size, example["severity"], cause_of(example["cause"]).label, printable(example["tool"])[:80])

    def column(self, name: str) -> "pd.Series[Any]":
        """Read when it is first needed."""
        if name not in self._frame:
            read = self.collection.select(["claim", "response"] if name == SAID else [name])
            self._frame[name] = tallies.said(read) if name == SAID else read[name]
        return self._frame[name]

    def columns(self, names: list[str]) -> pd.DataFrame:
        return pd.DataFrame({name: self.column(name) for name in names}, copy=False)


class Selection:
    """What a page lists, and so what it downloads. `statuses` are those of a state's findings, by uid."""

    def __init__(self, ranking: Ranking, address: Address, statuses: Mapping[str, str] | None = None) -> None:
        self.ranking, self.collection, self.address, self.statuses = ranking, ranking.collection, address, statuses
        self.filters = {key.removeprefix(FILTER): its for key, its in address.values.items() if key.startswith(FILTER)}
        self.mask = self.passing()
        self.positions = ranking.order[self.mask[ranking.order]]
        """In `actions`, in the order of the list."""
        wanted = address.get("action")
        self.chosen = self._position_of(wanted) if wanted else next(iter(self.positions[:1].tolist()), None)

    def name_of(self, position: int) -> str:
        """For an address. A state's aliases move with each audit, and its uids do not."""
        return f"A{position + 1}" if self.statuses is None else str(self.ranking.column("uid").iat[position])

    def _position_of(self, name: str) -> int | None:
        if (position := position_of(self.collection, name)) is not None:
            return position
        return next(iter(np.flatnonzero(self.ranking.column("uid") == name).tolist()), None)

    @cached_property
    def actions(self) -> pd.DataFrame:
        """The rows of `actions`, in the order of the list."""
        return self.collection.rows(self.positions.tolist(), self.collection.columns)

    @property
    def is_narrowed(self) -> bool:
        return bool(self.filters or self.address.get("q"))

    def column(self, name: str) -> "pd.Series[Any]":
        if name != STATUS:
            return self.ranking.column(name)
        if self.statuses is None:
            raise ValidationError("Only the findings of a state have a status. See `consequa-x audit --state`.")
        return self.ranking.column("uid").map(self.statuses)

    def passing(self, but_for: str = "") -> Mask:
        """Which actions pass the search and every filter, or every filter but one."""
        text = self.address.get("q").strip()
        mask = self.ranking.search(text).copy() if text else np.ones(self.collection.size, bool)
        for name, wanted in self.filters.items():
            if name != but_for:
                codes, values = self.column(name).factorize()
                mask &= np.isin(codes, [code for code, value in enumerate(values) if str(value) in wanted])
        return mask

    @cached_property
    def changes(self) -> list[str]:
        """The uids of the listed records that changed unasked."""
        return self.passing_changes()

    def passing_changes(self, but_for: str = "") -> list[str]:
        text = self.address.get("q").strip()
        if position_of(self.collection, text) is not None:
            return []
        filters = {name: wanted for name, wanted in self.filters.items() if name != but_for}
        return self.ranking.changes.passing(text, filters, self.statuses or {})

    def groups(self) -> list[Group]:
        sizes = np.bincount(self.ranking.group_of[self.positions])
        return [self.ranking.group(number, int(sizes[number])) for number in np.flatnonzero(sizes).tolist()]

    def place_of(self, position: int) -> int:
        """How many of the list come before this action, which need not be in it."""
        order = self.ranking.order
        return int(self.mask[order[: int(np.argmax(order == position))]].sum())
