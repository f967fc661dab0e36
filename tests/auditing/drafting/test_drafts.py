import json
import os

import pandas as pd
import pytest
from hypothesis import HealthCheck, Phase, given, settings, strategies as st

import consequa_x as cx
from consequa_x.auditing.drafting import sketch
from consequa_x.auditing.drafting.draft import draft_contracts
from consequa_x.auditing.drafting.sampling import sample_of
from consequa_x.auditing.drafting.words import verb_of
from consequa_x.errors import ValidationError
from consequa_x.logs import Call, Message, Run
from consequa_x.support.documents import parse_document
from tests.auditing.drafting.library import write_library
from tests.auditing.sources.reading import DAY, NINE_O_CLOCK, make_sqlite


def run(tool, arguments, result="ok", reply=None):
    call = Call(tool=tool, arguments=arguments, answered=True, result=result)
    return Run(id="run", steps=[call, *([Message(role="agent", text=reply)] if reply else [])])


def drafted(folder, runs, *sources, before=()):
    """The draft as data, and the audit that it gives unchanged."""
    text = draft_contracts(
        runs, [str(folder / each) for each in sources], [folder / each for each in before], folder
    ).text
    (folder / "contracts.yaml").write_text(text, encoding="utf-8")
    return parse_document(text, "draft").value, cx.audit(runs, folder / "contracts.yaml").actions


def test_a_library_is_drafted_from_its_values_and_its_faults_are_found(tmp_path):
    runs, faulty = write_library(tmp_path / "library.db")
    draft, actions = drafted(tmp_path, runs, "library.db")
    assert set(actions.query("severity <= 'medium'").trace_id) == faulty
    assert set(draft["tools"]) == {run.calls[1].tool for run in runs}
    assert draft["tools"]["levyFine"] == {
        "creates": "Fines",
        "where": {"memberId": "$args.member"},
        "expect": {"pence": "$cents(args.amount)", "reason": "$args.reason"},
        "within": "30s",
        "value": "$args.amount",
    }
    assert draft["sources"]["Fines"] == {
        "sql": f"sqlite:///{tmp_path}/library.db",
        "table": "Fines",
        "id": "ref",
        "created_at": "ts",
        "time_unit": "ms",
        "actor": "enteredBy",
        "own_actors": ["assistant"],
        "ignore_case": ["reason"],
    }
    assert draft["tools"]["lendItem"]["link"] == {"loanId": "$result.loan.id"}
    assert draft["sources"]["Loans"]["timezone"] == "+05:30"
    assert draft["sources"][draft["tools"]["checkIn"]["deletes"]]["removed_at"] == "returnedOn"


def test_one_call_of_each_tool_is_enough(tmp_path):
    runs, _ = write_library(tmp_path / "library.db", visits=1)
    draft, actions = drafted(tmp_path, runs, "library.db")
    assert len(draft["tools"]) >= 5
    assert "violated" not in set(actions.state)


def test_names_in_another_language_are_drafted_from_what_changed(tmp_path):
    (tmp_path / "alt.csv").write_text(
        "Nr;Kunde;Gramm;Termin\nP-1;K-1;10;01/02/2026\nP-2;K-2;10;01/02/2026\nP-3;K-3;10;\n"
    )
    (tmp_path / "pakete.csv").write_text(
        "Nr;Kunde;Gramm;Termin\nP-1;K-1;10;03/04/2026\nP-3;K-3;10;\nP-4;K-4;1500;\nP-5;K-5;2250;\n"
    )
    runs = [
        run("verschieben", {"paket": "P-1", "tag": "2026-03-04"}),
        run("stornieren", {"paket": "P-2"}),
        run("auskunft", {"paket": "P-3", "kunde": "K-3"}),
        run("aufgeben", {"kunde": "K-4", "kg": 1.5}),
        run("aufgeben", {"kunde": "K-5", "kg": 2.25}),
    ]
    draft, actions = drafted(tmp_path, runs, "pakete.csv", before=["alt.csv"])
    assert draft["tools"] == {
        "verschieben": {
            "updates": "pakete",
            "where": {"Nr": "$args.paket"},
            "expect": {"Termin": "$args.tag"},
            "may_change": [],
        },
        "stornieren": {"deletes": "pakete", "where": {"Nr": "$args.paket"}},
        "aufgeben": {
            "creates": "pakete",
            "where": {"Kunde": "$args.kunde"},
            "expect": {"Gramm": "$scale(args.kg, `1000`)"},
        },
    }
    assert (draft["sources"]["pakete"]["date_order"], set(actions.state)) == ("mdy", {"satisfied"})


def test_a_field_that_the_tool_always_drops_is_still_expected(tmp_path):
    (tmp_path / "pets.json").write_text(json.dumps([{"id": f"p{n}", "weight": n, "diet": None} for n in range(3)]))
    runs = [run("update_pet", {"pet_id": f"p{n}", "weight": n, "diet": "fish"}) for n in range(3)]
    _, actions = drafted(tmp_path, runs, "pets.json")
    assert set(actions.why) == {"diet: expected fish, found nothing"}


def test_an_optional_argument_is_checked_where_it_is_given(tmp_path):
    (tmp_path / "pets.csv").write_text("id,weight,diet\np1,4,fish\np2,5,\n")
    runs = [run("update_pet", {"id": "p1", "weight": 4, "diet": "fish"}), run("update_pet", {"id": "p2", "weight": 5})]
    draft, actions = drafted(tmp_path, runs, "pets.csv")
    assert draft["tools"]["update_pet"]["expect"] == {"weight": "$args.weight", "diet": "$args.diet"}
    assert set(actions.state) == {"satisfied"}


def test_the_rows_of_the_logs_are_found_at_the_end_of_a_large_table(tmp_path):
    rows = [(number, f"p{number}", number * 10) for number in range(21_000)]
    make_sqlite(tmp_path / "a.db", "CREATE TABLE items (id INTEGER PRIMARY KEY, pet_id, grams)", rows)
    runs = [run("add_weighing", {"pet_id": pet, "kg": grams / 1000}) for _, pet, grams in rows[-3:]]
    draft, _ = drafted(tmp_path, runs, "a.db")
    assert draft["tools"]["add_weighing"]["expect"] == {"grams": "$scale(args.kg, `1000`)"}


def test_what_later_life_does_to_a_row_raises_no_alarm(tmp_path):
    rows = [f"f{n},Film {n},{'shot' if n else 'cut'},1/{n + 11}/2026,2026-02-0{n + 1}T09:00Z" for n in range(5)]
    (tmp_path / "films.csv").write_text("\n".join(["id,title,status,release_date,released_at", *rows]))
    runs = [run("add_film", {"title": f"Film {n}"}, {"id": f"f{n}"}) for n in range(5)]
    _, actions = drafted(tmp_path, runs, "films.csv")
    assert set(zip(actions.state, actions.severity, strict=True)) == {("satisfied", "none")}


def test_an_update_of_several_rows_has_no_exact_count(tmp_path):
    (tmp_path / "old.csv").write_text("id,owner_id,state\n1,o1,open\n2,o1,open\n")
    (tmp_path / "cases.csv").write_text("id,owner_id,state\n1,o1,closed\n2,o1,closed\n")
    _, actions = drafted(tmp_path, [run("close_cases", {"owner_id": "o1"})], "cases.csv", before=["old.csv"])
    assert list(actions.state) == ["satisfied"]


def test_each_sheet_of_a_workbook_is_a_table(tmp_path):
    with pd.ExcelWriter(tmp_path / "clinic.xlsx") as book:
        pd.DataFrame({"Owner ID": ["o1"]}).to_excel(book, sheet_name="Owners", index=False)
        pd.DataFrame({"Pet ID": ["p1"], "Diet": ["fish"]}).to_excel(book, sheet_name="Pets", index=False)
    draft, actions = drafted(tmp_path, [run("set_diet", {"pet_id": "p1", "diet": "fish"})], "clinic.xlsx")
    assert (draft["sources"]["pets"]["sheet"], list(actions.state)) == ("Pets", ["satisfied"])


def test_the_zone_is_found_in_times_without_seconds(tmp_path):
    rows = "".join(f"t{n},Printer {n},2026-01-05 03:0{n}\n" for n in range(6))
    (tmp_path / "tickets.csv").write_text(f"id,subject,created\n{rows}")
    runs = [run("open_ticket", {"subject": f"Printer {n}"}) for n in range(6)]
    for n, each in enumerate(runs):
        each.steps[0].started_ms = 1_767_600_045_000 + n * 60_000  # From 08:00:45 UTC.
    draft, actions = drafted(tmp_path, runs, "tickets.csv")
    assert draft["sources"]["tickets"]["timezone"] == "-05:00"
    assert set(actions.state) == {"satisfied"}


@pytest.mark.parametrize(
    ("tool", "verb"),
    [
        ("mcp__crm__getContact", "reads"),
        ("orders.list", "reads"),
        ("order_status", None),
        ("order_cancel", "updates"),
        ("check_in_guest", None),
        ("get_or_create_order", "creates"),
        ("add_to_list", "creates"),
        ("DeleteURL", "deletes"),
    ],
)
def test_what_a_name_says(tool, verb):
    assert verb_of(tool) == verb


NAMES = st.sampled_from(["a b", "no", "007", "x: #y", '"', "$x", "é\n", "<<", "a.b", "result", "{,}", "status", "1e"])
VALUES = st.recursive(
    NAMES | st.text(max_size=5) | st.integers() | st.booleans() | st.floats(-9, 9) | st.none(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(NAMES, inner, max_size=2),
    max_leaves=4,
)


@settings(max_examples=40, phases=[Phase.generate], suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.sampled_from(["add", "update", "delete", "frob"]),
    NAMES | st.text(max_size=4),
    st.lists(st.dictionaries(NAMES, VALUES, max_size=3), min_size=1, max_size=3),
)
def test_whatever_the_names_and_values_a_draft_loads_and_audits(tmp_path, verb, name, fields):
    rows = [{"id": f"k{number}"} | each for number, each in enumerate(fields)]
    (tmp_path / "things.json").write_text(json.dumps(rows))
    try:
        _, actions = drafted(tmp_path, [run(f"{verb} thing {name}", row, row) for row in rows], "things.json")
    except ValidationError as error:
        assert "seems to write to things" in str(error)
    else:
        assert 0 < len(actions) <= len(rows)


@pytest.mark.parametrize(
    ("started_ms", "as_of"), [(None, "after_runs"), (NINE_O_CLOCK, "2026-01-06T09:00:00.500+00:00")]
)
def test_a_file_is_as_of_when_it_was_saved_if_the_logs_have_a_clock(tmp_path, started_ms, as_of):
    (tmp_path / "refunds.csv").write_text("id,order_id\n1,A1\n")
    os.utime(tmp_path / "refunds.csv", ns=(0, (NINE_O_CLOCK + DAY + 500) * 10**6))
    times = {"started_ms": started_ms, "ended_ms": started_ms}
    call = Call(tool="create_refund", arguments={"order_id": "A1"}, answered=True, result="ok", **times)
    draft, _ = drafted(tmp_path, [Run(id="run", steps=[call])], "refunds.csv")
    assert draft["sources"]["refunds"]["as_of"] == as_of


def test_a_database_that_shows_no_tables_is_told_so(tmp_path):
    make_sqlite(tmp_path / "a.db", "PRAGMA user_version = 1")
    with pytest.raises(ValidationError, match="This account can see no tables"):
        drafted(tmp_path, [run("create_refund", {"order_id": "A1"})], "a.db")


def visits(folder, answers):
    """A call for each answer. Those with a true beside them leave a row."""
    runs = [run("zq", {"p": f"P-{n}", "r": f"room {n}"}, answer) for n, (answer, _) in enumerate(answers)]
    rows = [f"{n},P-{n},room {n}\n" for n, (_, works) in enumerate(answers) if works]
    (folder / "old.csv").write_text("a,b,c\n")
    (folder / "visits.csv").write_text("a,b,c\n" + "".join(rows))
    for number, each in enumerate(runs):
        each.id = f"run-{number}"
    return runs


@pytest.mark.parametrize(
    ("success", "refusal", "false_success"),
    [
        ("Termin gebucht.", "Termin nicht gebucht.", "Termin gebucht."),
        ("Booked.", "The diary is full.", "Queued successfully."),
        ({"tila": "varattu"}, {"tila": "hylätty"}, {"tila": "varattu"}),
        ({"n": 1}, {"n": 0}, {"n": 1}),
    ],
)
def test_a_refusal_is_learnt_and_a_false_success_is_not(tmp_path, success, refusal, false_success):
    runs = visits(tmp_path, [(refusal, False)] * 9 + [(false_success, False)] + [(success, True)] * 6)
    _, actions = drafted(tmp_path, runs, "visits.csv", before=["old.csv"])
    assert list(actions.response) == ["error"] * 9 + ["success"] * 7
    assert list(actions.trace_id[actions.severity != "none"]) == ["run-9"]


def test_tools_with_no_entry_are_told_apart(tmp_path):
    runs = visits(tmp_path, [("ok", True)] * 3)
    runs += [
        run("zq2", runs[0].calls[0].arguments, "zq2 is not a valid tool."),
        run("get_p", {}),
        run("ping", {"x": 1}),
    ]
    draft = draft_contracts(runs, [str(tmp_path / "visits.csv")], [tmp_path / "old.csv"], tmp_path)
    assert (draft.writes.keys(), draft.unmatched.keys()) == ({"zq"}, {"ping"})
    assert "zq2 (1 call), guess: it never worked" in draft.text
    assert (draft.tallies["zq"].explained, draft.tallies["zq"].flagged) == (3, 0)


def test_an_entry_that_would_stop_the_audit_is_commented_out(tmp_path, monkeypatch):
    (tmp_path / "pets.csv").write_text("id,diet\np1,fish\n")
    runs = [*visits(tmp_path, [("ok", True)] * 3), run("set_diet", {"id": "p1", "diet": "fish"})]
    settings_of = sketch.settings_of
    monkeypatch.setattr(
        sketch,
        "settings_of",
        lambda table, *rest: settings_of(table, *rest) | ({"id": "nr"} if table.name == "pets" else {}),
    )
    draft, _ = drafted(tmp_path, runs, "visits.csv", "pets.csv")
    assert draft["tools"].keys() == {"zq"}
    assert "# Commented out, since it stops the audit: " in (tmp_path / "contracts.yaml").read_text()


def test_large_logs_are_sampled_with_their_rare_answers(tmp_path):
    runs = visits(tmp_path, [("Ei vapaata aikaa.", False)] + [("Varattu.", True)] * 400)
    sample = sample_of(runs, most_calls=100)
    draft = draft_contracts(sample, [str(tmp_path / "visits.csv")], [tmp_path / "old.csv"], tmp_path)
    assert len(sample.runs) == 51
    assert "from 51 of 401 runs" in draft.text
    assert "^Ei vapaata aikaa" in draft.text
    assert "# only_writer" in draft.text


def test_ids_between_commas_are_a_list(tmp_path):
    (tmp_path / "old.csv").write_text("a,b\n" + "".join(f"T{n},1\n" for n in range(12)))
    (tmp_path / "new.csv").write_text("a,b\n" + "".join(f"T{n},{2 if 0 < n < 9 else 1}\n" for n in range(12)))
    runs = [run("zq", {"x": f"T{n}, T{n + 1}, T{n + 2}"}) for n in (0, 3, 6)]
    _, actions = drafted(tmp_path, runs, "new.csv", before=["old.csv"])
    assert list(actions.cause[actions.severity != "none"]) == ["PARTIAL_EFFECT"]


def test_runs_with_worlds_of_their_own_are_kept_apart(tmp_path):
    runs = [run("zq", {"x": "T1", "y": f"title {n}"}) for n in range(4)]
    for number, each in enumerate(runs):
        each.id = f"trial-{number}"
    (tmp_path / "old.csv").write_text("w,a,b\n" + "".join(f"trial-{n},T{k},old\n" for n in range(4) for k in (1, 2)))
    rows = [f"trial-{n},T1,{f'title {n}' if n else 'old'}\ntrial-{n},T2,old\n" for n in range(4)]
    (tmp_path / "new.csv").write_text("w,a,b\n" + "".join(rows))
    draft, actions = drafted(tmp_path, runs, "new.csv", before=["old.csv"])
    assert (draft["sources"]["new"]["per_run"], draft["sources"]["new"]["id"]) == ("w", "a")
    assert list(actions.trace_id[actions.severity != "none"]) == ["trial-0"]
