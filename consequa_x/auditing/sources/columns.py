"""A grid's columns under the names that contracts use, and spelled so that the engine can compare them."""

import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import filterfalse
from typing import Any
from unicodedata import normalize

from consequa_x.auditing.sources.grid import NULL_WORDS, Cells, Grid, path_into, position_of, positions_of
from consequa_x.auditing.sources.losses import long_numbers, refuse_lost_cells, refuse_mangled, refuse_rounded
from consequa_x.auditing.sources.notation import DATES, NUMBERS, Notation, Readings
from consequa_x.auditing.sources.stored import Bits, Lost, bytes_as_logged, plain_bits
from consequa_x.auditing.sources.table import Selection
from consequa_x.auditing.specs import SourceSpec
from consequa_x.errors import ContractError, ValidationError
from consequa_x.support.text import suggestion
from consequa_x.verification.values import WHOLE, dig

_HAS_DIGIT = re.compile(r"[^0-9]{0,24}[0-9]").match
_EVIDENCE_ROWS = 10_000
_YES_OR_NO = {"yes": "true", "y": "true", "t": "true", "no": "false", "n": "false", "f": "false"}


class AmbiguityError(ContractError):
    """A cell reads two ways, and nothing in its file says which."""


def named_columns(spec: SourceSpec, selection: Selection) -> dict[str, str]:
    """Every column that is read, with its place in the contracts file."""
    keys = ("created_at", "updated_at", "removed_at", "actor")
    return (
        {name: spec.at() for names in selection.lookups for name in names if name not in selection.call_named}
        | {name: spec.at("ignore_case") for name in spec.ignore_case}
        | {name: place for name, place in selection.columns.items() if name not in selection.call_named}
        | {getattr(spec, key): spec.at(key) for key in keys if getattr(spec, key)}
        | {name: spec.at("id") for name in spec.id}
    )


def logged_in(name: str, selection: Selection) -> list[Any]:
    """The values that actions look for, or expect, in a column."""
    values = list(selection.expected.get(name, ()))
    for names, lookups in selection.lookups.items():
        if name in names:
            position = names.index(name)
            values += [lookup[position] for lookup in lookups]
    return values


def expected_in(name: str, selection: Selection) -> set[str]:
    """The texts among those."""
    if name not in selection.texts:
        selection.texts[name] = {value for value in logged_in(name, selection) if type(value) is str}
    return selection.texts[name]


@dataclass
class Columns:
    """One export or one batch of a source. `columns[name]` gives the cells, or Nones where rows lack them."""

    grid: Grid
    spec: SourceSpec
    selection: Selection
    _cells: dict[str, Cells] = field(default_factory=dict)

    def __post_init__(self) -> None:
        there = (name for name in sorted(self.selection.call_named) if name in self and not name.startswith("@"))
        self.selection.columns |= dict.fromkeys(there, self.spec.at())

    def __contains__(self, name: str) -> bool:
        return bool(positions_of(path_into(name, self.grid.names)[0], self.grid.names))

    def __getitem__(self, name: str) -> Cells:
        if name not in self._cells:
            column, path = path_into(name, self.grid.names)
            if not (positions := positions_of(column, self.grid.names)):
                self._cells[name] = [None] * self.grid.size
            elif path:
                self._cells[name] = [dig(cell, path) for cell in self.grid.column(positions[0])]
            else:
                self._cells[name] = self._read(name, positions[0])
        return self._cells[name]

    def at_best(self, name: str) -> Cells:
        """A column that no contract names. An ambiguity there is no reason to stop."""
        with suppress(ContractError, ValidationError):
            return self[name]
        return self.grid.column(positions_of(name, self.grid.names)[0])

    def require(self, name: str, place: str) -> None:
        """Raise unless exactly one column has this name."""
        column, path = path_into(name, self.grid.names)
        position = position_of(column, place, self.grid.names, self.grid.origin)
        if not path or any(cell is not None for cell in self[name]):
            return
        cells = [cell for cell in self.grid.column(position)[:_EVIDENCE_ROWS] if cell is not None]
        if cells and not any(isinstance(cell, dict) or str(cell).lstrip()[:1] == "{" for cell in cells):
            raise ContractError(f"{place}: {self.grid.origin} has no column '{name}', and {column} holds no JSON.")
        parents = (dig(cell, (*path[:-1], WHOLE)) for cell in cells)
        others = {f"{name.rpartition('.')[0]}.{key}" for each in parents if isinstance(each, dict) for key in each}
        if name not in others and (mend := suggestion(name, others - self.selection.columns.keys(), only_slips=True)):
            raise ContractError(f"{place}: no row of {self.grid.origin} has '{name}'.{mend}")

    def place_of(self, cell: Any, name: str) -> str:
        return self.grid.place_of(cell, positions_of(path_into(name, self.grid.names)[0], self.grid.names)[0])

    def _read(self, name: str, position: int) -> Cells:
        cells, spec = self._from_storage(name, position), self.spec
        is_time = name in (spec.created_at, spec.updated_at, spec.removed_at)
        kinds = set(map(type, cells))
        may_be_rounded = float in kinds or (int in kinds and self.grid.is_sheet)
        if may_be_rounded and not is_time and (long := long_numbers(self.grid, cells)):
            refuse_rounded(self.grid, position, long, logged_in(name, self.selection))
        if dict in kinds:
            cells = self._unexpanded(cells, name)
        if not (self.grid.is_sheet or is_time) or name in self.selection.lists:
            return cells
        texts = _texts(cells)
        plain = self._respell(DATES, texts, name)
        if self.grid.is_sheet and not plain:
            refuse_mangled(self.grid, position, texts, expected_in(name, self.selection))
            plain = self._unwrapped(texts, name) | self._as_logged(texts, name)
            if name not in spec.id:
                plain |= self._respell(NUMBERS, texts, name)
        return [plain.get(cell, cell) if type(cell) is str else cell for cell in cells] if plain else cells

    def _from_storage(self, name: str, position: int) -> Cells:
        """The cells, with those that have several readings read as the calls spell them."""
        cells = self.grid.column(position)
        if self.grid.stored is None:
            return cells
        stored = self.grid.stored(position)
        kinds = set(map(type, stored))
        if Lost in kinds:
            refuse_lost_cells(self.grid, position, stored)
        if Bits in kinds:
            return plain_bits(stored, logged_in(name, self.selection))
        spellings: dict[Any, str] = {}
        if bytes in kinds:
            spellings |= bytes_as_logged(expected_in(name, self.selection))
        elif self.grid.is_sheet and not NULL_WORDS.isdisjoint(stored):
            spellings = {word: word for word in NULL_WORDS.intersection(stored) & expected_in(name, self.selection)}
            if spellings and None not in stored and None in self.selection.expected.get(name, ()):
                word = min(spellings)
                raise ValidationError(
                    f"{self.grid.place_at(stored.index(word), position)}: {word} may be that text or no value, and "
                    "the calls have both. Export the table with empty cells where there is no value."
                )
        return list(map(spellings.get, stored, cells)) if spellings else cells

    def _unexpanded(self, cells: Cells, name: str) -> Cells:
        """Where the calls give ids, an object that an API has put in place of its id is that id."""
        logged = [value for value in logged_in(name, self.selection) if value is not None]
        if not logged or not all(type(value) in (str, int) and str(value)[:1] != "{" for value in logged):
            return cells
        return [cell.get("id", cell) if type(cell) is dict else cell for cell in cells]

    def _respell(self, notation: Notation, texts: Collection[str], name: str) -> dict[str, str]:
        """The plain spelling of each text that has another, if the column is of this notation at all."""
        unusual = list(filterfalse(notation.is_plain, texts))
        numerals = list(filter(_HAS_DIGIT, unusual))
        if not any(map(notation.readings, numerals[:100])):
            return {}
        readable = {text: readings for text in numerals if (readings := notation.readings(text))}
        if 2 * (len(numerals) - len(readable)) > len(texts):
            return {}
        as_logged = expected_in(name, self.selection).intersection(readable)
        if any(text not in readable[text].values() for text in as_logged):
            return {}  # The logs spell it the same way, so it is a text such as the seats "1,2".
        open_texts = [text for text, readings in readable.items() if len(set(readings.values())) > 1]
        convention = getattr(self.spec, notation.setting)
        if open_texts and not convention:
            convention = self._convention(notation, texts, open_texts[0], readable[open_texts[0]], name)
        elif open_texts and (odd := next((text for text in readable if convention not in readable[text]), None)):
            raise ContractError(
                f'{self.place_of(odd, name)}: {odd} does not fit `{notation.setting}: "{convention}"`. '
                f"Correct the cell, or {self.spec.at(notation.setting)}."
            )
        return {text: readings.get(convention) or min(readings.values()) for text, readings in readable.items()}

    def _convention(self, notation: Notation, texts: Collection[str], text: str, readings: Readings, name: str) -> str:
        """The convention that the column proves, or else the rest of the file."""
        proven = notation.conventions_in(texts)
        if not proven and notation is NUMBERS and self.grid.separator != ";" and "," not in text:
            return "."
        if not proven and self.grid.is_sheet:
            for position in range(len(self.grid.names)):
                others = _texts(self.grid.column(position)[:_EVIDENCE_ROWS])
                proven |= notation.conventions_in(others) if all(map(notation.readings, others)) else set()
        if len(proven) == 1:
            return proven.pop()
        choices = " or ".join(f'`{notation.setting}: "{each}"` for {plain}' for each, plain in readings.items())
        raise AmbiguityError(f"{self.place_of(text, name)}: {text} is ambiguous. At {self.spec.at()}, add {choices}.")

    def _unwrapped(self, texts: Collection[str], name: str) -> dict[str, str]:
        """Texts without no-break spaces, and without the ="007" that keeps a spreadsheet from dropping zeros."""
        plain = {text: text[2:-1] for text in texts if text[0] == "=" and text[1:2] == text[-1] == '"'}
        if spaced := {text for text in texts if "\xa0" in text}:
            plain |= {text: text.replace("\xa0", " ") for text in spaced - expected_in(name, self.selection)}
        return plain

    def _as_logged(self, texts: Collection[str], name: str) -> dict[str, str]:
        """The calls' spelling of a text that differs by trimmed space or composed accents, or is a yes or no."""
        logged = expected_in(name, self.selection)
        plain = {text.strip(): text for text in sorted(text for text in logged if text.strip() not in logged)}
        for text in filterfalse(str.isascii, texts):
            if text not in logged and (composed := normalize("NFC", text)) in logged:
                plain[text] = composed
        if bool in set(map(type, self.selection.expected.get(name, ()))):
            plain |= {text: _YES_OR_NO[text.lower()] for text in texts if text.lower() in _YES_OR_NO.keys() - logged}
        return plain


def _texts(cells: Cells) -> Collection[str]:
    return dict.fromkeys([cell for cell in cells if type(cell) is str])
