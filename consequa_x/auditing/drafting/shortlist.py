"""The tables that are worth pairing with a tool, so that not every tool is tried on every table.

`anchors.pair` leads from a tool to a table in two ways: most values of a path are in one of its columns, or the tool
is named after it. One index of all cells and one of all names give the tables for which either can hold.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable

from consequa_x.auditing.drafting.anchors import MOST
from consequa_x.auditing.drafting.survey import Survey
from consequa_x.auditing.drafting.tools import Tool
from consequa_x.auditing.drafting.words import stems_of
from consequa_x.verification.values import Equality

# The most lenient rule that any table has, so that the index misses no match.
_key_of = Equality(None, text_booleans=True).key_function("")


class Shortlist:
    """Tables go by their place in the list that was given."""

    def __init__(self, tables: list[Survey]) -> None:
        self._by_cell: dict[Hashable, set[int]] = defaultdict(set)
        self._by_id: dict[Hashable, set[int]] = defaultdict(set)
        self._by_stem: dict[str, set[int]] = defaultdict(set)
        self._with_before = {place for place, table in enumerate(tables) if table.has_before}
        self._with_times = {place for place, table in enumerate(tables) if table.stamps}
        for place, table in enumerate(tables):
            for stem in stems_of(table.name):
                self._by_stem[stem].add(place)
            for column in (name for name in table.columns if name not in table.stamps):
                for key in {_key_of(row[column]) for row in table.rows if row[column] is not None}:
                    self._by_cell[key].add(place)
                    if column in table.id:
                        self._by_id[key].add(place)

    def for_tool(self, tool: Tool) -> tuple[set[int], set[int]]:
        """The tables that may hold rows of its calls, and those that it is named after."""
        named = {place for stem in stems_of(tool.name) for place in self._by_stem.get(stem, ())}
        holding: set[int] = set()
        for path in (path for path, presence in tool.paths.items() if presence >= MOST):
            index = self._by_id if path.startswith("result") else self._by_cell  # A result leads only to an id.
            found: Counter[int] = Counter()
            for sample in tool.samples:
                found.update(index.get(_key_of(sample.values.get(path)), ()))
            enough = MOST * len(tool.values_at(path))
            holding.update(place for place, count in found.items() if count >= enough or place in named)
        return holding, named

    def able_to_show(self, tool: Tool) -> set[int]:
        """The tables in which an earlier export, or times on both sides, could show that a call wrote."""
        is_clocked = any(sample.call.started_ms is not None for sample in tool.samples)
        return self._with_before | self._with_times if is_clocked else self._with_before
