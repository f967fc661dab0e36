"""One line of an entry: a column, and what a call says that it should hold."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Literal

from consequa_x.auditing.drafting.tables import Row, Table
from consequa_x.auditing.drafting.usage import Case
from consequa_x.auditing.drafting.values import compiled, is_given, key_of
from consequa_x.auditing.specs import folded
from consequa_x.verification.values import items_in

Mode = Literal["expect", "contains", "lacks", "adds", "subtracts"]


@dataclass(eq=False)
class Rule:
    table: Table
    column: str
    """Or the path of an argument that names the column, if `is_named_by_call`."""
    path: str | None = None
    """None for a constant."""
    conversion: str | None = None
    """An expression over `path`, where the column holds the value in another form."""
    constant: Any = None
    mode: Mode = "expect"
    item_key: str | None = None
    is_named_by_call: bool = False
    why: str = ""
    rate: float = 1
    """The share of calls in which it holds."""
    is_by_name: bool = False
    """It seldom holds, but the argument has the column's name. That may be the very fault."""
    is_offered_only: bool = False
    caseless: set[str] = field(default_factory=set)
    """The columns in which it holds only if case is ignored."""
    zone: str | None = None
    """The `timezone` that the source needs for it."""
    steps: dict[int, bool | None] = field(default_factory=dict)
    """For `adds` and `subtracts`, by the order of a call: whether the balance shows it."""

    @property
    def written(self) -> Any:
        """Its value in a contracts file."""
        if self.path:
            return f"${self.conversion or self.path}"
        return f"${self.constant}" if type(self.constant) is str and self.constant[:1] == "$" else self.constant

    @property
    def is_from_arguments(self) -> bool:
        return self.path is not None and is_given(self.path)

    @property
    def is_looked_up(self) -> bool:
        return (self.conversion or "").startswith("lookup")

    @property
    def is_of_item(self) -> bool:
        return (self.path or "").startswith("item")

    def column_for(self, case: Case) -> str | None:
        if not self.is_named_by_call:
            return self.column
        return _by_folded_name(self.table).get(folded(str(case.values.get(self.column))))

    def value_for(self, case: Case) -> Any:
        if self.path is None:
            return self.constant
        value = case.values.get(self.path)
        return compiled(self.conversion).evaluate(case.scope) if self.conversion and value is not None else value

    def key_for(self, case: Case) -> Hashable:
        return key_of(self.value_for(case))

    def holds(self, case: Case, row: Row) -> bool | None:
        """None if the call leaves the argument out."""
        if self.mode in ("adds", "subtracts"):
            return self.steps.get(case.of.order)
        value, column = self.value_for(case), self.column_for(case)
        if value is None and self.path:
            return None
        if column is None:
            return False
        if self.mode == "expect":
            return covers(row.now.get(column), value)
        held, items = items_in(row.now.get(column)), value if type(value) is list else [value]
        items = [{self.item_key: item} for item in items] if self.item_key else items
        present = [any(covers(each, item) for each in held) for item in items]
        return all(present) if self.mode == "contains" else not any(present)


def covers(cell: Any, value: Any) -> bool:
    """As in an audit, an object matches on the keys given and a list item by item."""
    if type(value) is dict:
        return type(cell) is dict and all(covers(cell.get(key), item) for key, item in value.items())
    if type(value) is list:
        return type(cell) is list and len(cell) == len(value) and all(map(covers, cell, value))
    return key_of(cell) == key_of(value)


@lru_cache(maxsize=64)
def _by_folded_name(table: Table) -> dict[str, str]:
    return {folded(name): name for name in table.columns if name not in table.id}
