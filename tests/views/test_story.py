import re

import pytest

from consequa_x import audit, build_graph, load, render_report
from consequa_x.views.disclosure import EVERYTHING
from consequa_x.views.repairs import repairs_of
from consequa_x.views.subject import Subject
from tests.views.samples import (
    MOVES,
    airline,
    audit_of_people,
    booked_three_times,
    chat,
    every_scenario,
    shop,
    words_in,
)


def card_of(result, alias, details=True):
    return words_in(render_report(result.explain(alias), details))


def test_the_card_tells_which_call_made_each_record_and_which_undid_one():
    text = card_of(booked_three_times(), "A2")
    assert "3 records: 2 stand and 1 was undone" in text
    assert "AAA call 2 Stands BBB call 5 Undone by call 6, cancel A3 (status: cancelled) CCC call 9 Stands" in text
    assert "Reverse AAA in trips , and keep CCC. The calls differ" in text


def test_the_calls_that_decide_are_in_the_timeline_the_conversation_and_the_graph_under_one_number():
    html = render_report(booked_three_times().explain("A2"), True)
    for part in (r'<ol class="timeline.*?</ol>', r'<div class="talk">.*?</div>', "<svg.*</svg>"):
        assert {"2", "5", "9"} <= set(re.findall(r"Call (\d+)", re.search(part, html, re.DOTALL)[0]))
    assert list(booked_three_times().attempts.query("response == 'success' and tool == 'book'")["call"]) == [1, 2, 5, 9]


def test_without_details_the_story_stays_and_its_ids_go():
    text = card_of(booked_three_times(), "A2", details=False)
    assert "Record 2 call 5 Undone by call 6, cancel A3 Record 3" in text
    assert not re.search("AAA|BBB|CCC|cancelled|mia", text)


def test_the_airlines_double_booking(shared_data):
    result = airline(shared_data / "tau-airline")
    text = card_of(result, "A4")
    assert "HATHAT call 6 Stands HATHAU call 10 Undone by call 11, cancel_reservation A5" in text
    assert all(f"{name} {fate}" in text for name, fate in [("HATHAT", "stands"), ("HATHAU", "undone")])
    assert text.partition("What the verdict rests on")[2].count("HATHAU") == 1
    assert "Answer to call 20: success" in card_of(result, "A22")


def test_an_alias_means_one_action_wherever_its_run_is_drawn():
    for result in (shop(), load(every_scenario())):
        row = result.actions.iloc[-1]
        for trace in (
            result.traces[row["trace_position"]],
            result.explain(row["alias"]).trace,
            list(result.traces)[-1],
        ):
            assert f" {row['alias']} " in words_in(build_graph(trace)._repr_html_())
            assert f" {row['alias']} " in words_in(render_report(trace))


@pytest.mark.parametrize(
    ("alias", "repairs"),
    [
        ("A1", []),
        ("A2", [("reverse", "1", ("2",))]),
        ("A24", [("correct", "15", "amount", 64.34, 128.69)]),
        ("A42", [("reverse", "26"), ("make", {"order_id": "ORD-4042", "amount": 230.59, "status": "succeeded"})]),
        ("A59", [("delete", "HLD-259")]),
        ("A85", []),
    ],
)
def test_the_repair_names_the_record(alias, repairs):
    found = repairs_of(Subject(shop().explain(alias), EVERYTHING))
    assert [tuple(filter(None, each._replace(source="", note=""))) for each in found] == repairs


def test_every_high_finding_has_a_repair_and_a_voided_refund_is_not_said_to_hold():
    for alias in shop().actions.query("severity == 'high'")["alias"]:
        assert repairs_of(Subject(shop().explain(alias), EVERYTHING))
    assert "holds" not in card_of(shop(), "A138").partition("Timeline")[0]


def test_the_counts_on_screen_are_those_of_the_frame(shared_data):
    result = airline(shared_data / "tau-airline")
    text, counts = words_in(render_report(result)), result.summary.severity
    shown = [counts.get(name, 0) for name in ("high", "medium", "unknown", "none")]
    assert "{} high {} medium {} unknown {} no fault (4 overwritten since)".format(*shown) in text
    assert "update_reservation_flights 47 of 81 , 58%" in text


def test_a_report_says_how_much_was_seen_and_what_changed_unasked(tmp_path):
    before = [{"id": "p1", "address": "Dale"}, {"id": "p2", "address": "Dale"}]
    calls = ("get_person", {}, "ok"), ("move", {"id": "p1", "address": "Hill"}, "ok"), ("purge", {}, "ok")
    result = audit_of_people(tmp_path, MOVES["tools"], calls, before, [{"id": "p1", "address": "Hill"}])
    text, default = (words_in(render_report(result, details)) for details in (True, False))
    assert "High 1 record changed where nobody but the agent writes." in default
    assert "Source Change Records people deleted 1" in default
    assert not re.search("p2|Dale|purge", default)
    assert not re.search("Dale|Hill", words_in(render_report(result, True, redact=["address"])))
    assert text.startswith("Audit No fault found in 1 action, but 1 record changed unasked")
    assert "Contracts cover 33% of 3 calls; 1 tool with none may write." in text
    assert "people p2 deleted" in text


def test_a_refused_call_makes_no_difference_to_which_duplicate_stays_and_one_in_use_does():
    contracts = {
        "version": 1,
        "sources": {"trips": {"file": "trips.json", "as_of": "after_runs", "id": "code"}},
        "tools": {
            "book": {"creates": "trips", "where": {"user": "$args.user"}, "link": {"code": "$result.code"}},
            "seat": {"updates": "trips", "where": {"code": "$args.code"}, "expect": {"seat": "$args.seat"}},
        },
    }
    calls = [("book", {"user": "mia", "card": 0}, "Error: declined")]
    calls += [("book", {"user": "mia", "card": 1}, {"code": code}) for code in "XY"]
    rows = [{"code": "X", "user": "mia", "seat": None}, {"code": "Y", "user": "mia", "seat": "1A"}]
    for later, step in ([], "Reverse Y in trips , and keep X. Have"), ([("seat", rows[1], "ok")], "Reverse X in trips"):
        assert step in card_of(audit([chat("run", *calls, *later)], contracts, sources={"trips": rows}), "A1")


def test_the_repairs_cover_every_record_of_a_large_update():
    tool = {
        "updates": "people",
        "where": {"house": "$args.house"},
        "expect": {"address": "$args.address"},
        "count": "all",
    }
    rows = [{"id": f"p{n}", "house": int(n < 30), "address": "Dale"} for n in range(31)]
    logs = [chat("run", ("move", {"house": 1, "address": "Hill"}, "ok"))]
    result = audit(logs, MOVES | {"tools": {"move": tool}}, sources={"people": rows})
    assert {each.record for each in repairs_of(Subject(result.explain("A1"), EVERYTHING))} == {
        f"p{n}" for n in range(30)
    }
