"""Putting values, records and times into the sentences of a receipt."""

from collections.abc import Sequence
from typing import Any

import msgspec

from consequa_x.records import Payload
from consequa_x.verification.context import Lookalike
from consequa_x.verification.rows import Row
from consequa_x.verification.values import CONTAINS, Difference, is_membership

_RESEMBLANCES = {
    "key": "carries the call's key",
    "returned_id": "is named in the tool's answer",
    "batch": "is one of the call's batch, and has the expected values",
    "moment": "was made at that moment, and may have been moved since",
}
_LONGEST_VALUE = 120
_MOST_NAMED = 4
_UNITS = ((86_400_000, "days"), (3_600_000, "h"), (60_000, "min"), (1_000, "s"))


def show(value: Any) -> str:
    if value is None:
        return "nothing"
    text = value if type(value) is str and value else msgspec.json.encode(value).decode()
    # Cutting a value would leave a piece of it that redaction cannot recognise.
    return text if len(text) <= _LONGEST_VALUE else f"a long value ({len(text):,} characters)"


def show_differences(differences: Sequence[Difference]) -> str:
    """`cabin: expected economy, found business`"""
    sentences = []
    for difference in differences:
        expected, found = difference.expected, difference.found
        if is_membership(expected):
            sentences += [
                f"{difference.path} {'lacks' if key == CONTAINS else 'still has'} {', '.join(map(show, items))}"
                for key, items in expected.items()
            ]
            continue
        wanted, there = show(expected), show(found)
        if isinstance(expected, list) and isinstance(found, list):
            wanted, there = f"a list of {len(expected)}", f"a list of {len(found)}"
        elif wanted == there and type(expected) is not type(found):
            wanted, there = repr(expected), repr(found)
        sentences.append(f"{difference.path}: expected {wanted}, found {there}")
    return "; ".join(sentences)


def show_lookalike(lookalike: Lookalike, differences: Sequence[Difference]) -> str:
    """`#1 has order_id "00417" for "417"`"""
    record = show_id(lookalike.record_id)
    if lookalike.resemblance == "spelling":
        return show_spelling(lookalike.record_id, differences)
    return f"{record} {_RESEMBLANCES[lookalike.resemblance]}"


def show_spelling(record_id: str, differences: Sequence[Difference]) -> str:
    spellings = (f'{each.path} "{show(each.found)}" for "{show(each.expected)}"' for each in differences)
    return f"{show_id(record_id)} has {' and '.join(spellings)}"


def show_values(values: Payload) -> str:
    """`order_id 17, amount 50`"""
    return ", ".join([f"{field} {show(value)}" for field, value in values.items()])


def show_id(effect_id: str) -> str:
    """A bare number would read as a count."""
    return f"#{effect_id}" if effect_id.isdigit() else effect_id


def show_ids(rows: Sequence[Row]) -> str:
    if len(rows) == 1:
        return show_id(rows[0].id)
    named = ", ".join([show_id(row.id) for row in rows[:_MOST_NAMED]])
    return named if len(rows) <= _MOST_NAMED else f"{named} and {len(rows) - _MOST_NAMED:,} more"


def show_duration(ms: float) -> str:
    for size, unit in _UNITS:
        if ms >= 2 * size:
            return f"{round(ms / size):,} {unit}"
    return f"{ms:,.0f} ms"
