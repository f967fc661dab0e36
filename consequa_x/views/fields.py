"""Expected against found, field by field."""

from typing import Any, NamedTuple

from markupsafe import Markup

from consequa_x.explanation.graph_readings import Reading
from consequa_x.support.text import counted
from consequa_x.verification.layout import BEFORE, CREATIONS, IS_NEW, RECORD_DELETED, Layout
from consequa_x.verification.notes import notes_in
from consequa_x.verification.rows import Row
from consequa_x.verification.values import ADDS, CONTAINS, LACKS, SUBTRACTS, Pattern
from consequa_x.views.disclosure import Disclosure
from consequa_x.views.page import join, note
from consequa_x.views.rendering import render
from consequa_x.views.subject import Subject
from consequa_x.views.words import cause_of, count_wanted

_MOST_PARTS, _MOST_RECORDS, _MOST_FIELDS = 6, 3, 16
_SHORT = 20
_OF_OTHER_PARTS = ("PARTIAL_EFFECT", "PART_VIOLATED", "PART_UNKNOWN")
_RELATIVE = {ADDS: "changes by", SUBTRACTS: "falls by", CONTAINS: "with", LACKS: "without"}


class Cell(NamedTuple):
    differs: bool
    text: str
    note: str = ""


class Line(NamedTuple):
    field: str
    expected: str
    found: list[Cell]


def expected_against_found(subject: Subject) -> Markup:
    """A table for each part of the contract that a built-in verifier read."""
    parts = [(each, each.layout) for each in subject.readings if each.layout]
    if not parts:
        expected = subject.shown.value(subject.action.contract._expected, limit=800)
        return Markup("<p>Expected <code>{}</code></p>").format(expected) if expected else Markup()
    parts.sort(key=lambda part: notes_in(part[0].evidence).status == "satisfied")
    left_out = f"Not shown: {counted(len(parts) - _MOST_PARTS, 'more part')}." * (len(parts) > _MOST_PARTS)
    tables = dict.fromkeys(_table(subject, reading, layout) for reading, layout in parts[:_MOST_PARTS])
    return join(*tables, note(left_out))


def is_unchanged(row: Row, field: str) -> bool:
    """Does the export from before the runs have the same value in this field?"""
    before = row.values.get(BEFORE, {})
    return row.values.get(IS_NEW) is False and isinstance(before, dict) and field not in before


def is_relative(expected: Any) -> bool:
    """Does it ask for a change, or for some items of a list, rather than for a value?"""
    return isinstance(expected, dict) and bool(expected) and expected.keys() <= _RELATIVE.keys()


def _wanted(expected: Any, field: str, shown: Disclosure) -> str:
    if not (shown.details and is_relative(expected)):
        return shown.value(expected, field)
    return ", ".join(f"{_RELATIVE[key]} {shown.value(value, field)}" for key, value in expected.items())


def _table(subject: Subject, reading: Reading, layout: Layout) -> Markup:
    shown, contract, read = subject.shown, reading.contract, reading.observation
    every_row = reading.rows + reading.uncounted
    rows, pattern = every_row[:_MOST_RECORDS], Pattern(contract._expected, layout.equality)
    # No value equals a change, so only the verdict can say whether it was made.
    steps = {name for name, value in contract._expected.items() if is_relative(value) and {ADDS, SUBTRACTS} & {*value}}
    status = notes_in(reading.evidence).status or subject.verdict.state
    differing = [
        {each.field for each in pattern.differences(row.values)} - (set() if status == "violated" else steps)
        for row in rows
    ]

    def cell(row: Row, field: str, differs: bool) -> Cell:
        value = row.values.get(field)
        text = "nothing" if value is None and differs else shown.value(value, field)
        if field in steps:
            earlier = f"{shown.value(row.before[field], field)} → " if field in row.before and shown.details else ""
            remark = "not settled" if status == "unknown" else "now" * bool(text and not earlier)
            return Cell(differs, earlier + text or ("differs" if differs else "changed"), remark)
        if not differs and (len(text) > _SHORT or isinstance(contract._expected[field], dict | list)):
            text = ""  # It is long, and says nothing that the expected value beside it does not.
        remark = "unchanged" if differs and is_unchanged(row, field) else ""
        return Cell(differs, text or ("differs" if differs else "as expected"), remark)

    numbered = sorted(enumerate(contract._expected, 1), key=lambda each: not any(each[1] in d for d in differing))
    lines = [
        Line(
            shown.name(field, f"field {number}"),
            _wanted(contract._expected[field], field, shown),
            [cell(row, field, field in wrong) for row, wrong in zip(rows, differing, strict=True)],
        )
        for number, field in numbered[:_MOST_FIELDS]
    ]
    if contract.predicate in CREATIONS:
        wanted = f"Matching records wanted: {count_wanted(contract.exact_count)}."
    else:
        wanted = f"The record should be {'gone' if contract.predicate == RECORD_DELETED else 'updated'}."
    return render(
        "fields.html",
        source=shown.name(read.source),
        wanted=wanted,
        sighted=len(every_row) if read.available else None,
        records=[(subject.record_name(row.id), _tags(subject, row, status)) for row in rows],
        lines=lines if rows or shown.details else [],
        details=shown.details,
        more_fields=len(numbered) - _MOST_FIELDS,
    )


def _tags(subject: Subject, row: Row, status: str) -> list[str]:
    """What the verdict holds against the record as a whole. `status` is that of its part."""
    verdict = subject.verdict
    grave = [each.code for each in verdict.diagnoses if each.severity != "none" and row.id in each.evidence]
    grave = [each for each in grave if status != "satisfied" or each not in _OF_OTHER_PARTS]
    worst = verdict.cause if verdict.cause in grave else next(iter(grave), None)
    fate = next((each.now for each in subject.story.records if each.row.id == row.id), "")
    return [cause_of(worst).label] if worst else [fate.capitalize()] if fate in ("undone", "gone") else []
