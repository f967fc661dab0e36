import json
from datetime import date, datetime

import openpyxl
import pyarrow as pa
import pytest
from pyarrow import parquet

from consequa_x.errors import ContractError, ValidationError
from tests.auditing.sources.reading import NINE_O_CLOCK, column, read, read_text

CLEAN = [{"order_id": "00417", "amount": "1249.50", "@id": "r1"}, {"order_id": "00418", "amount": None, "@id": "r2"}]


@pytest.mark.parametrize(
    "text",
    [
        "id,order_id,amount\nr1,00417,1249.50\nr2,00418,\n",
        "\ufeffID;Order ID;AMOUNT\r\nr1;00417;1.249,50\r\nr2;00418;\r\n;;\r\n",
        "id\torder_id\tamount\rr1\t00417\t1249.50\rr2\t00418\t\\N",
        "sep=|\nid|order_id|amount\nr1|00417|1249.50\nr2|00418|NULL\n(2 rows)\n",
        'Refunds, January\n\n# exported\nid , order_id , amount,\nr1, 00417 , "$1,249.50",\n\nr2,00418,NaN,\n',
        'amount,id,order_id\n1 249.50,r1,"=""00417"""\n,r2,00418\n',
        "id;order_id;amount\nr1;00417;1249,50 €\nid;order_id;amount\nr2;00418;\nTotal;;1249,50 €\n",
        "id,order_id,amount\n,,$\nr1,00417,1249.50\nr2,00418,\n",
        ",id,order_id,amount\n0,r1,00417,1.24950E+03\n1,r2,00418,\n",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, text):
    assert read_text(tmp_path, text, ["order_id", "amount"]).records == CLEAN


@pytest.mark.parametrize(
    ("cells", "plain"),
    [
        (["1,234", "12,5"], ["1.234", "12.5"]),
        (["1,234", "12.5"], ["1234", "12.5"]),
        (["1.234", "1.234,5"], ["1234", "1234.5"]),
        (["(5,00)", "\u22127,25", "3,10-", "n/a"], ["-5.00", "-7.25", "-3.10", "n/a"]),
        (["1'234.50", "12,34,567.00"], ["1234.50", "1234567.00"]),
        (["10.0.0.1", "10.1.0.2", "192.168.100.200"], ["10.0.0.1", "10.1.0.2", "192.168.100.200"]),
        (["01/02/2026", "31/01/2026 9:05 PM"], ["2026-02-01", "2026-01-31T21:05"]),
        (["1/2/26", "1/31/26"], ["2026-01-02", "2026-01-31"]),
        (["01.02.2026", "5 Jan 2026", "March 3, 2026"], ["2026-02-01", "2026-01-05", "2026-03-03"]),
        (["1.2.10", "1.2.11"], ["1.2.10", "1.2.11"]),
        (["Ann\xa0Lee"], ["Ann Lee"]),
    ],
)
def test_local_notation_is_read_by_what_its_column_proves(tmp_path, cells, plain):
    text = "id;x\n" + "".join(f"r{number};{cell}\n" for number, cell in enumerate(cells))
    assert column(read_text(tmp_path, text, ["x"]), "x") == plain


@pytest.mark.parametrize(
    ("cell", "setting", "plain"),
    [("01/02/2026", {"date_order": "mdy"}, "2026-01-02"), ("1.234", {"decimal": ","}, "1234")],
)
def test_an_ambiguous_cell_is_never_guessed(tmp_path, cell, setting, plain):
    text = f"Title\nid;x\nr1;{cell}\n"
    with pytest.raises(ContractError, match=rf"row 3, column 'x': {cell} is ambiguous.*`{next(iter(setting))}: "):
        read_text(tmp_path, text, ["x"])
    assert column(read_text(tmp_path, text, ["x"], **setting), "x") == [plain]
    assert column(read_text(tmp_path, text), "@id") == ["r1"]


def test_a_setting_that_the_column_contradicts_is_an_error(tmp_path):
    with pytest.raises(ContractError, match=r"row 3, column 'x': 01/31/2026 does not fit `date_order: .dmy.`"):
        read_text(tmp_path, "id,x\nr1,01/02/2026\nr2,01/31/2026\n", ["x"], date_order="dmy")


def test_another_column_can_settle_the_notation(tmp_path):
    table = read_text(tmp_path, "id;a;b;c;d\nr1;1.234;0,5;01/02/2026;13/02/2026\n", ["a", "c"])
    assert table.records == [{"a": "1234", "c": "2026-02-01", "@id": "r1"}]


@pytest.mark.parametrize("cell", ["1,2", "01/02/2026", "555 123 456"])
def test_a_cell_that_the_logs_spell_the_same_way_is_left_alone(tmp_path, cell):
    assert column(read_text(tmp_path, f"id;x\nr1;{cell}\n", ["x"], expected={"x": [cell]}), "x") == [cell]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "id,x\nr1,12,5\n", "row 2: 3 cells under a header of 2"),
        ("a.csv", "id,x,y\nr1,1,2\nr2,1", "row 3: 2 cells under a header of 3"),
        ("a.csv", 'id,x\nr1,"open\nr2,2\n', "row 2: unexpected end of data"),
        ("a.csv", "", "no header"),
        ("a.csv", "id,x\nr1,1.23457E+15\n", "a spreadsheet has cut the digits"),
        ("a.csv", "id,x\nr1,#DIV/0!\n", "row 2, column 'x': the cell holds the error #DIV/0!"),
        ("a.csv", "id,x\nr1,46053\n", "day number, where the calls have dates"),
        ("a.jsonl", '{"id": 1, "x": 1}\n\n{"id": \n', "line 3: not valid JSON"),
        ("a.jsonl", "[1]\n", "line 1: not a JSON object"),
        ("a.json", '{"data": [{"id": 1, "x": 1}], "has_more": true}', "only one page"),
        ("a.json", '{"a": [{"id": 1}], "b": [{"id": 2}]}', "does not hold one list of objects"),
        ("a.parquet", "id,x\n", "cannot be read as Parquet"),
        ("a.xlsx", "id,x\n", "cannot be read as xlsx"),
        ("a.xls", "", "Save it as .csv"),
        ("a.db", "", "sql: sqlite:///a.db"),
    ],
)
def test_a_bad_file_gets_a_message_with_its_place(tmp_path, name, text, message):
    with pytest.raises(ValidationError, match=f"{name}.*{message}"):
        read_text(tmp_path, text, ["x"], name, expected={"x": ["2026-01-31"]})


def test_a_missing_file_names_the_key_that_asks_for_it(tmp_path):
    with pytest.raises(ValidationError, match=r"\(sources.items.before\): .*old.csv: no such file"):
        read_text(tmp_path, "id\nr1\n", before="old.csv")


def test_text_in_another_encoding_is_refused(tmp_path):
    (tmp_path / "a.csv").write_text("id\nZoë\n", encoding="utf-16")
    with pytest.raises(ValidationError, match="Save it as UTF-8"):
        read(tmp_path, file="a.csv")


@pytest.mark.parametrize(("name", "text"), [("a.csv", "id,amount\n"), ("a.jsonl", '{"id":1}\n{"id":2,"amount":5}')])
def test_a_misspelt_column_is_an_error_with_the_nearest_name(tmp_path, name, text):
    with pytest.raises(ContractError, match=r"^line 9: .* has no column 'amont'. Did you mean 'amount'\?"):
        read_text(tmp_path, text, ["amont"], name)
    with pytest.raises(ContractError, match=r"\(sources.items.actor\): .* has no column 'who'"):
        read_text(tmp_path, text, ["AMOUNT"], name, actor="who")


def test_two_columns_of_one_name_are_refused(tmp_path):
    with pytest.raises(ContractError, match="2 columns named 'x'"):
        read_text(tmp_path, "id,x,x\nr1,1,2\n", ["x"])


def test_an_empty_json_export_has_no_columns_to_check(tmp_path):
    assert read_text(tmp_path, "[]", ["anything"], "a.json", created_at="at").records == []


ROWS = [{"id": 1, "x": {"a": [1]}}, {"id": 2, "x": float("nan")}, {"id": 3, "x": "NaN"}]


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(ROWS),
        json.dumps({"data": ROWS, "errors": [], "has_more": False}),
        json.dumps({row["id"]: row for row in ROWS}),
        "\n".join(map(json.dumps, ROWS)),
    ],
)
def test_json_rows_are_found_in_their_usual_wrappings(tmp_path, text):
    table = read_text(tmp_path, text, ["x"], "a.json")
    assert (column(table, "x"), table.text_booleans) == ([{"a": [1]}, None, "NaN"], False)


def test_a_workbook_is_read_as_its_sheet_shows_it(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet("Refunds")
    for row in (
        ["January"],
        [],
        ["ID", "Amount", "Due", "At"],
        [417, 0.1 + 0.2, date(2026, 2, 1), datetime(2026, 1, 5, 9)],
    ):
        sheet.append(row)
    sheet["A4"].number_format = "00000"
    book.save(tmp_path / "a.xlsx")
    table = read(tmp_path, ["amount", "due"], file="a.xlsx", created_at="at", timezone="UTC")
    assert table.records == [{"amount": 0.3, "due": "2026-02-01", "@id": "00417", "@created_at": NINE_O_CLOCK}]

    book.copy_worksheet(sheet)
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(ValidationError, match=r"Refunds or Refunds Copy\. Say which with `sheet`"):
        read(tmp_path, file="a.xlsx")
    with pytest.raises(ValidationError, match=r"no sheet 'refund'\. Did you mean 'Refunds'"):
        read(tmp_path, file="a.xlsx", sheet="refund")
    assert column(read(tmp_path, file="a.xlsx", sheet="refunds"), "@id") == ["00417"]


def test_parquet_types_become_json(tmp_path):
    columns = {
        "id": pa.array([17.0]),
        "small": pa.array([19.99], pa.float32()),
        "tags": pa.array([[("a", 1)]], pa.map_(pa.string(), pa.int8())),
        "legs": pa.array([[{"on": date(2026, 1, 5)}]]),
        "at": pa.array([NINE_O_CLOCK * 10**6 + 1], pa.timestamp("ns", "Asia/Kolkata")),
    }
    parquet.write_table(pa.table(columns), tmp_path / "a.parquet")
    assert read(tmp_path, ["small", "tags", "legs"], file="a.parquet", created_at="at").records == [
        {"small": 19.99, "tags": {"a": 1}, "legs": [{"on": "2026-01-05"}], "@id": "17", "@created_at": NINE_O_CLOCK}
    ]
