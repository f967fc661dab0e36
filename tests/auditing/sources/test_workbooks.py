"""Formulas, merged cells and long numbers in xlsx files, and files that would take too much to read."""

import tracemalloc
from zipfile import ZIP_DEFLATED, ZipFile

import openpyxl
import pytest
from openpyxl.styles import Font

from consequa_x.auditing.sources import workbooks
from consequa_x.auditing.sources.files import read_file
from consequa_x.errors import ValidationError
from tests.auditing.sources.reading import column, read

SHEET = "xl/worksheets/sheet1.xml"


def save(folder, rows, merged=(), styled=()):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    for cell in styled:
        book.active[cell].font = Font(bold=True)
    book.save(folder / "a.xlsx")


def rewrite(folder, old, new, part=SHEET):
    with ZipFile(folder / "a.xlsx") as archive:
        parts = {name: archive.read(name).decode().replace(" />", "/>") for name in archive.namelist()}
    assert old in parts[part]
    with ZipFile(folder / "a.xlsx", "w", ZIP_DEFLATED) as archive:
        for name, text in (parts | {part: parts[part].replace(old, new)}).items():
            archive.writestr(name, text)


def cells_of(folder, name="x"):
    return column(read(folder, [name], file="a.xlsx"), name)


@pytest.mark.parametrize(("cell", "problem"), [("=1+1", "a formula has no stored result"), ("#REF!", "error #REF!")])
def test_a_cell_with_no_result_stops_the_audit_only_in_a_named_column(tmp_path, cell, problem):
    save(tmp_path, [["id", "x", "y"], [], [1, cell, 5], ["Total", None, "=SUM(C3:C3)"]])
    with pytest.raises(ValidationError, match=f"a.xlsx, row 3, column 'x': .*{problem}"):
        cells_of(tmp_path)
    assert cells_of(tmp_path, "y") == [5]


def test_a_stored_result_is_read_unless_it_is_a_placeholder(tmp_path):
    save(tmp_path, [["id", "x"], [1, "=1-1"], [2, '=""']])
    rewrite(tmp_path, "<f>1-1</f><v/>", "<f>1-1</f><v>0</v>")
    rewrite(tmp_path, '<c r="B3">', '<c r="B3" t="str">')
    with pytest.raises(ValidationError, match="row 2, column 'x': a formula has no stored result"):
        cells_of(tmp_path)
    rewrite(tmp_path, 'fullCalcOnLoad="1"', "", "xl/workbook.xml")
    assert cells_of(tmp_path) == [0, None]


def test_sixteen_digits_are_lost_unless_the_column_shows_that_it_keeps_them(tmp_path):
    save(tmp_path, [["id", "x"], [1, 4000123412341230]])
    with pytest.raises(ValidationError, match="row 2, column 'x': 4000123412341230 is kept as a float"):
        cells_of(tmp_path)
    save(tmp_path, [["id", "x"], [1, 4000123412341230], [2, 4000123412341234]])
    assert cells_of(tmp_path) == [4000123412341230, 4000123412341234]


def test_merged_cells_are_filled_in_but_a_merged_title_is_no_header(tmp_path):
    rows = [["Refunds of January"], ["id", "x", "y"], [1, "A1", 5], [2, None, 6], [3, "B2"], [4, None, 7], ["Total"]]
    save(tmp_path, rows, merged=["A1:C1", "B3:B4", "B5:C5", "A7:C7"])
    assert (cells_of(tmp_path), cells_of(tmp_path, "y")) == (["A1", "A1", "B2", None], [5, 6, "B2", 7])
    assert read_file(tmp_path / "a.xlsx").names == ["id", "x", "y"]


def test_formatting_and_merges_that_reach_far_cost_nothing(tmp_path):
    far = [*(f"XFD{row}" for row in range(1, 502)), "A1048576"]
    save(tmp_path, [["id", "x"], *([row, "a"] for row in range(500))], merged=["B501:B502"], styled=far)
    rewrite(tmp_path, "B501:B502", "B501:XFD1048576")
    tracemalloc.start()
    try:
        assert cells_of(tmp_path) == ["a"] * 500
        assert tracemalloc.get_traced_memory()[1] < 10_000_000
    finally:
        tracemalloc.stop()


def test_a_file_that_unpacks_to_far_more_than_a_table_would_is_refused(tmp_path):
    save(tmp_path, [["id", "x"]])
    rewrite(tmp_path, "</sheetData>", f"<row>{'<c/>' * 10**6}</row></sheetData>")
    with pytest.raises(ValidationError, match=r"unpacks to more than 100 times its size\. Save the table as CSV"):
        cells_of(tmp_path)


def test_values_that_span_too_many_cells_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(workbooks, "MAX_CELLS", 99)
    save(tmp_path, [{number: "a"} for number in range(1, 11)])
    with pytest.raises(ValidationError, match="span more than 99 cells"):
        cells_of(tmp_path)
