"""A page is a function of its address, so most of what it does is tested with no browser."""

import re
from html import unescape

import pytest
from hypothesis import HealthCheck, given, settings, strategies as st

from consequa_x import TraceStore, ValidationError, audit, load
from consequa_x.demo.shop import write_shop
from consequa_x.frames.export import to_csv
from consequa_x.standing import Findings
from consequa_x.views.address import Address
from consequa_x.workbench import downloads
from consequa_x.workbench.comparing import Comparisons
from consequa_x.workbench.editing import Desks
from consequa_x.workbench.one_run import OneRun
from consequa_x.workbench.opening import Shelf
from consequa_x.workbench.overview import Overview
from consequa_x.workbench.searching import search
from consequa_x.workbench.selecting import Selection
from consequa_x.workbench.triage import Triage
from tests.views.samples import MOVES, audit_of_people, booked_three_times, every_scenario, moves, order, shop, words_in


@pytest.fixture(scope="module")
def audits(tmp_path_factory):
    folder = tmp_path_factory.mktemp("audits")
    saved = {"shop": shop(), "trip": booked_three_times(), "before": moves(range(9)), "after": moves({7, 8, 10, 11})}
    for name, result in (saved | {"fewer": moves((), size=3)}).items():
        result.save(folder / name)
    return folder


@pytest.fixture(autouse=True)
def _among_the_audits(audits, monkeypatch):
    monkeypatch.chdir(audits)


def overview(query, shelf=None):
    address = Address.parse("overview", query)
    opened = (shelf or Shelf()).open(address)
    triage = Triage(opened)
    return Overview(Selection(opened.ranking, address, triage.statuses), triage)


def text_of(page):
    return words_in(page.top() + page.body())


def links(html, kind):
    return [unescape(each) for each in re.findall(f'<a class="[^"]*{kind}[^"]*" href="([^"]*)"', html)]


def compared(query):
    return words_in(Comparisons().page(Address.parse("compare", query)).view())


def test_next_leads_through_every_listed_action_once_worst_first():
    shelf, seen, following = Shelf(), [], ["path=shop&is.severity=high&is.severity=medium"]
    while following:
        page = overview(following[0], shelf)
        seen.append(page.selection.chosen)
        following = links(page.body(), "to-next")
    assert sorted(seen) == list(shop().actions.query("severity <= 'medium'").index)
    assert shop().actions["severity"][seen].is_monotonic_increasing


@pytest.mark.parametrize("source", ["shop", "in memory", "traces"])
@pytest.mark.parametrize(
    ("text", "aliases"),
    [("ord-4083", ["A83"]), ("rk-83-2", ["A83"]), ("ORD-9042", ["A42"]), ("a17", ["A17"]), (".*", []), ("Ünal", [])],
)
def test_a_search_finds_ids_arguments_and_records(source, text, aliases):
    result = {"shop": lambda: load("shop"), "in memory": shop, "traces": lambda: load(list(shop().traces))}[source]()
    assert list(result.actions["alias"][search(result, text)]) == aliases


def test_a_search_tells_the_actions_of_one_run_apart():
    result = load("trip")
    assert [list(search(result, text)) for text in ("declined", "not that card")] == [[0, 1, 0], [0, 1, 1]]


def test_a_search_that_finds_nothing_gives_no_comfort_and_no_other_run():
    assert text_of(overview("path=shop&q=nothing-like-it")).startswith("No action matches")
    ranking = Shelf().open(Address.parse("trace", "path=shop")).ranking
    assert OneRun(ranking, Address.parse("trace", "q=A17")).subject.alias == "A17"
    assert OneRun(ranking, Address.parse("trace", "q=conv-083")).subject.alias == "A83"
    for query in ("q=nothing-like-it", "action=A9999"):
        assert words_in(OneRun(ranking, Address.parse("trace", query)).view()).startswith("Nothing matches")


def test_every_link_of_a_menu_and_of_the_patterns_lists_the_actions_that_it_counts():
    shelf = Shelf()
    pages = [overview(f"path=shop&menu=is.{name}", shelf).top() for name in ("cause", "prompt_version")]
    pages.append(overview("path=shop&view=patterns", shelf).body())
    found = re.findall(r'<a href="([^"]*)"[^>]*>(?:[^<]*\((\d+)\)|[✕!?✓] (\d+))</a>', "".join(pages))
    assert len(found) > 20
    for address, *count in found:
        assert len(overview(unescape(address), shelf).selection.positions) == int("".join(count))


def test_the_repairs_are_those_of_the_listed_actions():
    repairs = downloads.repairs(overview("path=shop&is.cause=DUPLICATE_EFFECT").selection)
    assert set(repairs["alias"]) == set(shop().actions.query("cause == 'DUPLICATE_EFFECT'")["alias"])
    assert repairs[["step", "source", "record", "keep"]].values.tolist()[0] == ["reverse", "refunds", "1", "2"]


def test_a_record_that_changed_unasked_is_listed_searched_filtered_and_repaired_like_an_action(tmp_path):
    before = [{"id": f"p{n}", "address": "Dale"} for n in range(4)]
    after = [before[0], before[1] | {"address": "Hill"}, before[2] | {"address": "Moor"}]
    calls = [("move", {"id": name, "address": "Hill"}, "ok") for name in ("p0", "p1")]
    audit_of_people(tmp_path, MOVES["tools"], calls, before, after).save(tmp_path / "audit")
    start = f"path={tmp_path / 'audit'}"
    reasons, following = [], [start]
    while following:
        body = overview(following[0]).body()
        reasons.append(re.search(r'class="why">([^<,]*)', body)[1])
        assert f"{len(reasons)} of 4" in words_in(body)
        following = links(body, "to-next")
    assert reasons[1:3] == ["p2 in people was changed in address", "p3 in people was deleted"]
    assert "High (3)" in text_of(overview(f"{start}&menu=is.severity"))
    found = text_of(overview(f"{start}&q=moor"))
    assert found.startswith("No action matches, but 1 record changed unasked")
    assert "address Moor Dale" in found
    for narrowed, records in ("is.severity=high", ["p0", "p2", "p3"]), ("is.tool=move", ["p0"]), ("q=moor", ["p2"]):
        assert list(downloads.repairs(overview(f"{start}&{narrowed}").selection)["record"]) == records


def test_a_resolved_finding_no_longer_orders_its_repair(tmp_path):
    write_shop(tmp_path)
    audit(tmp_path / "logs", tmp_path / "contracts.yaml", state=tmp_path / "state.db")
    page = overview(f"path={tmp_path / 'state.db'}&is.cause=DUPLICATE_EFFECT")
    assert 'class="repair"' in page.body()
    uid = page.selection.name_of(page.selection.chosen)
    Findings(tmp_path / "state.db").resolve(uid)
    assert 'class="repair"' not in overview(f"path={tmp_path / 'state.db'}&action={uid}").body()


def test_a_negative_amount_is_downloaded_as_a_number(tmp_path):
    moving = [("move", {"id": "p1", "address": -5.5}, "ok")]
    rows = [{"id": "p1", "address": "-1+1"}]
    audit_of_people(tmp_path, MOVES["tools"], moving, rows, rows).save(tmp_path / "audit")
    assert ",address,'-1+1,-5.5," in to_csv(downloads.repairs(overview(f"path={tmp_path / 'audit'}").selection))


def test_a_tool_that_only_one_side_has_is_not_said_to_show_no_difference():
    assert re.search(r"move no action \d+% \(9 of 12\) on one side only", compared("path=shop&path=before&view=rates"))


def test_the_whole_conversation_has_the_calls_with_no_contract():
    assert "A gold member" not in text_of(overview("path=trip&action=A2"))
    assert "Call 1: look_up · no contract" in text_of(overview("path=trip&action=A2&talk=whole"))


@pytest.mark.parametrize("label", ["run", "rate", "flagged", "number", "group", "q", "said"])
def test_a_label_may_have_any_name(label, tmp_path):
    runs = [trace for value in "ab" for trace in moves({1}, size=2, **{label: value}).traces]
    (tmp_path / "runs.jsonl").write_text("".join(each.to_json() + "\n" for each in runs))
    [name] = load(runs).labels
    assert f"By {name} " in text_of(overview(f"path={tmp_path}&view=patterns"))
    assert text_of(overview(f"path={tmp_path}&is.{name}=a")).startswith("1 of 2 actions needs attention")
    assert f"{name} a" in compared(f"path={tmp_path}")


def test_audits_are_never_pooled_and_the_open_one_is_named(audits):
    shelf, address = Shelf(), Address.parse("overview", f"path={audits}&open=trip")
    assert shelf.open(address).title == "trip: audit of 2 runs"
    assert words_in(shelf.switch(address)) == "Open one of after before fewer shop trip"
    with pytest.raises(ValidationError, match="'other' is not open here"):
        shelf.open(address.changed(open="other"))


def test_a_file_that_was_cut_is_mentioned(tmp_path):
    for trace in every_scenario()[:3]:
        TraceStore(tmp_path / "store.jsonl").append(trace)
    (tmp_path / "store.jsonl").write_bytes((tmp_path / "store.jsonl").read_bytes()[:-50])
    assert "the last line is unfinished" in Shelf().switch(Address.parse("overview", f"path={tmp_path}"))


def test_an_address_cannot_name_a_url():
    with pytest.raises(ValidationError, match="no such file"):
        overview("path=postgresql://127.0.0.1:1/state")


def test_compare_tells_what_is_gone_and_new_whichever_way_round():
    paths = "path=before&path=after&path=fewer"
    assert compared(paths).startswith("7 findings are gone, 2 are new and 2 are still there")
    swapped = compared(f"{paths}&left=after&right=before&pair=right-A11")
    assert swapped.startswith("2 findings are gone, 7 are new")
    assert re.search("after A11 ✕ High .* before A11 ✓ No fault", swapped)
    runs = compared(f"{paths}&left=after&right=before&view=runs&left_run=run-0&right_run=A1")
    assert "state satisfied violated" in runs


def test_a_finding_whose_action_is_missing_is_not_called_gone():
    told = "3 findings are gone, 0 are new, 0 are still there and 6 are only on the left"
    assert compared("path=before&path=fewer").startswith(told)


def test_contracts_open_broken_and_an_edit_is_kept_and_saved_beside_them(tmp_path):
    write_shop(tmp_path)
    file = tmp_path / "contracts.yaml"
    sound, address = file.read_text(), Address.parse("contracts", f"logs={tmp_path / 'logs'}&contracts={file}")
    file.write_text(broken := sound.replace("within:", "withn:", 1))
    desk = Desks().at(address)
    assert "Did you mean 'within'?" in words_in(desk.view(desk.text, address))
    desk.keep(sound)
    desk = Desks().at(address)
    assert words_in(desk.view(desk.text, address)).startswith("These contracts work.")
    assert [desk.save() for _ in "12"] == [f"Saved as {tmp_path}/contracts.edited{n}.yaml" for n in ("", "-2")]
    assert (file.read_text(), (tmp_path / "contracts.edited.yaml").read_text()) == (broken, sound)


_TEXTS = st.text("qQzZ@`É", min_size=1, max_size=5)


@settings(max_examples=30, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(_TEXTS, min_size=1, max_size=4), _TEXTS)
def test_a_search_agrees_with_plain_python(values, text):
    result = load([order({"item": f"~{value}"}, {"item": f"~{value}"}) for value in values])
    assert list(search(result, f"~{text}")) == [f"~{text}".lower() in f"~{value}".lower() for value in values]
