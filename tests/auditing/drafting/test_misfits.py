"""Tools for which the likeliest entry is wrong. Each has honest calls, and one false success that must be found."""

import csv
import random
import sqlite3
import string
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

import consequa_x as cx
from consequa_x.auditing.drafting.draft import draft_contracts
from consequa_x.logs import Call, Run

CALLS, FAULTY = 60, 31


def audited(folder, tool, start=lambda n: {}, before=True, more=()):
    """`tool(n, row, rows)` changes the row or adds one, and gives its arguments and answer."""
    rows = [{"id": f"G-{n}", "owner": f"P-{n}", **start(n)} for n in range(3 * CALLS)]
    _write(folder / "old.csv", rows)
    runs = []
    for n in range(CALLS):
        arguments, result = tool(n, *((dict(rows[n]), []) if n == FAULTY else (rows[n], rows)))
        runs.append(Run(id=f"r{n}", steps=[Call(tool="xq", arguments=arguments, answered=True, result=result)]))
    _write(folder / "goods.csv", rows)
    sources = [str(folder / name) for name in ("goods.csv", *more)]
    draft = draft_contracts(runs, sources, sorted(folder.glob("old*.csv")) * before, folder)
    (folder / "contracts.yaml").write_text(draft.text, encoding="utf-8")
    actions = cx.audit(runs, folder / "contracts.yaml").actions
    return draft, {int(each[1:]) for each in actions.query("severity <= 'medium'").trace_id}


def _write(path, rows):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)


@pytest.mark.parametrize("before", [True, False])
@pytest.mark.parametrize(("joint", "as_list"), [(", ", False), (";", True), ("|", False)])
def test_an_item_that_joins_a_list_kept_as_text_is_looked_for_among_the_others(tmp_path, joint, as_list, before):
    def add(n, row, _):
        mark = ["cold", "heavy", "urgent"][n % 3]
        row["marks"] = joint.join(filter(None, [row["marks"], mark]))
        return {"g": row["id"], "m": [mark] if as_list else mark}, "ok"

    draft, flagged = audited(tmp_path, add, lambda n: {"marks": "glass" * (n % 5 == 0)}, before)
    assert ("contains:" in draft.text, flagged) == (True, {FAULTY})


def test_an_item_that_leaves_a_list_kept_as_text_must_be_gone(tmp_path):
    def remove(n, row, _):
        first, row["marks"] = row["marks"].split(", ")
        return {"g": row["id"], "m": first}, "ok"

    draft, flagged = audited(
        tmp_path, remove, lambda n: {"marks": ["cold, heavy", "heavy, glass", "glass, cold"][n % 3]}
    )
    assert ("lacks:" in draft.text, flagged) == (True, {FAULTY})


@pytest.mark.parametrize("before", [True, False])
def test_a_word_that_names_another_job_is_not_looked_up(tmp_path, before):
    def control(n, row, _):
        job = ["hold", "free", "weigh"][n % 3]
        row |= {"kg": 100 + n} if job == "weigh" else {"st": job[0].upper()}
        return {"g": row["id"], "job": job} | ({"w": 100 + n} if job == "weigh" else {}), "ok"

    def start(n):
        return {"st": "H" if (n % 3 == 1 and n < CALLS) or n % 15 == 2 else "F", "kg": 1}

    draft, flagged = audited(tmp_path, control, start, before)
    assert (flagged, draft.tallies["xq"].unchecked) == ({FAULTY}, 0)


@pytest.mark.parametrize("code", ["RC-{n:05}", "{letters}"])
def test_the_id_that_a_false_success_gives_is_no_refusal(tmp_path, code):
    def create(n, row, rows):
        new = code.format(n=n, letters="".join(random.Random(n).choices(string.ascii_uppercase, k=6)))
        rows.append({"id": new, "owner": row["owner"]})
        return {"p": row["owner"]}, {"state": "OK", "receipt": new}

    draft, flagged = audited(tmp_path, create)
    assert ("error_text" in draft.text, flagged) == (False, {FAULTY})


def test_an_account_number_is_checked_although_it_looks_like_a_request_key(tmp_path):
    def create(n, row, rows):
        number = f"DE{random.Random(n).randrange(10**20):020}"
        rows.append({"id": f"N-{n}", "owner": row["owner"], "name": f"n{n}x", "to": number[::-1] if n == 7 else number})
        return {"p": row["owner"], "name": f"n{n}x", "dest": number}, "ok"

    assert audited(tmp_path, create, lambda n: {"name": "", "to": ""})[1] == {7, FAULTY}


@pytest.mark.parametrize(
    ("is_other", "test"), [(lambda n: n % 6 == 0, "args.way == 'sea'"), (lambda n: n >= 50, "args.kg > `149`")]
)
def test_a_column_is_not_checked_for_calls_that_always_write_another_value(tmp_path, is_other, test):
    def create(n, row, rows):
        rows.append({"id": f"N-{n}", "owner": row["owner"], "mass": 100 + n + 500 * is_other(n)})
        return {"p": row["owner"], "kg": 100 + n, "way": "air" if n % 6 else "sea"}, "ok"

    draft, flagged = audited(tmp_path, create, lambda n: {"mass": 1})
    assert (flagged, draft.tallies["xq"].unchecked) == ({FAULTY}, 0)
    assert draft.unchecked == [f"xq: mass is not checked where {test}: 10 of 10 calls wrote another value"]


def test_calls_that_never_write_here_are_not_checked_and_are_named(tmp_path):
    def create(n, row, rows):
        rows += [{"id": f"N-{n}", "owner": row["owner"]}] * bool(n % 6)
        return {"p": row["owner"], "way": "mail" if n % 6 else "fax"}, "ok"

    draft, flagged = audited(tmp_path, create)
    assert flagged == {FAULTY}
    assert draft.unchecked == ["xq: calls are not checked where args.way == 'fax': 10 of 10 calls would be flagged"]
    assert draft.unchecked[0] in draft.text


def test_a_column_that_often_gets_another_value_is_only_offered(tmp_path):
    def note(n, row, _):
        row |= {"notes": f"{row['notes']} call {n}".strip(), "kg": 100 + n}
        return {"g": row["id"], "text": f"call {n}", "w": 100 + n}, "ok"

    draft, flagged = audited(tmp_path, note, lambda n: {"notes": "Seen." * (n % 3 == 0), "kg": 1})
    assert flagged == {FAULTY}
    assert draft.unchecked == ["xq: notes is not checked: 20 of 60 calls wrote another value"]


def test_a_tool_that_answers_with_the_record_of_another_table_may_write(tmp_path):
    people = [{"pid": f"P-{n}", "name": f"n{n}x", "town": f"t{n}x", "mail": f"{n}@example.org"} for n in range(CALLS)]
    _write(tmp_path / "people.csv", people)

    def stop(n, row, _):
        row["st"] = "X"
        return {"g": row["id"]}, people[n]

    assert audited(tmp_path, stop, lambda n: {"st": "A"}, more=["people.csv"])[1] == {FAULTY}


def test_a_rejection_that_was_asked_for_is_no_refusal(tmp_path):
    def decide(n, row, _):
        row["st"] = "approved" if n % 3 == 0 else "rejected"
        return {"g": row["id"], "yes": n % 3 == 0}, {"status": row["st"]}

    assert audited(tmp_path, decide, lambda n: {"st": "pending"})[1] == {FAULTY}


def test_an_update_may_remove_the_children_of_those_rows_that_have_some(tmp_path):
    keys = [{"key": f"K-{n}", "holder": f"G-{n}"} for n in range(1, 2 * CALLS, 2)]
    _write(tmp_path / "old-keys.csv", keys)
    _write(tmp_path / "keys.csv", [keys[3], keys[FAULTY // 2], *keys[CALLS // 2 :]])

    def retire(n, row, _):
        row["st"] = "X"
        return {"g": row["id"]}, "ok"

    assert audited(tmp_path, retire, lambda n: {"st": "A"}, more=["keys.csv"])[1] == {7, FAULTY}


def test_what_another_person_changes_soon_after_a_call_is_not_laid_at_its_door(tmp_path):
    runs, versions = [], []
    with closing(sqlite3.connect(tmp_path / "g.db")) as database, database:
        database.executescript(
            "CREATE TABLE goods (id TEXT PRIMARY KEY, name, kg); CREATE TABLE old (id, name, kg, op, wer, at)"
        )
        for n in range(20):
            at = datetime(2026, 3, 1, tzinfo=UTC) + timedelta(minutes=97 * n)
            versions += [
                (f"G-{n}", "new", 1, "I", "desk", at - timedelta(days=9)),
                (f"G-{n}", f"n{n}x", 1, "U", "bot", at),
            ]
            versions += [(f"G-{n}", f"n{n}x", 2, "U", "desk", at + timedelta(minutes=8))] * (n == 4)
            database.execute("INSERT INTO goods VALUES (?, ?, ?)", versions[-1][:3])
            arguments, ms = {"g": f"G-{n}", "to": f"n{n}x"}, int(at.timestamp() * 1000)
            call = Call(tool="xq", arguments=arguments, answered=True, result="ok", started_ms=ms)
            runs.append(Run(id=f"r{n}", steps=[call]))
        database.executemany(
            "INSERT INTO old VALUES (?, ?, ?, ?, ?, ?)", [(*v[:5], v[5].isoformat()) for v in versions]
        )
    draft = draft_contracts(runs, [str(tmp_path / "g.db")])
    assert all(line in draft.text for line in ("actor: wer", "own_actors: [bot]", "within: 30s"))
    assert draft.tallies["xq"].explained == 20
