import pytest

from consequa_x.support.documents import parse_document
from tests.auditing.drafting.businesses import WRITERS, Business, Setting

SETTINGS = {
    "exports, staff, records as answers": Setting(21, english=False, staff=True, echo=True, tools=WRITERS[::2]),
    "no clock, numbered ids": Setting(
        22, english=False, clock=False, storage="jsonl", ids="numbers", json_answers=True, tools=WRITERS[1::2]
    ),
    "a live database in summer time": Setting(
        23, english=False, before=False, storage="sqlite", ids="uuid", zone="Europe/Berlin", tools=WRITERS[::2]
    ),
    "values alone": Setting(24, before=False, clock=False, storage="sqlite", tools=WRITERS[1::2]),
}


def entries(folder, **setting):
    return parse_document(Business(Setting(**setting)).drafted(folder).text, "draft").value


@pytest.mark.parametrize("setting", SETTINGS.values(), ids=SETTINGS)
def test_an_unedited_draft_finds_the_planted_faults(tmp_path, setting):
    score = Business(setting).score(tmp_path)
    found = score.faults - len(score.missed)
    assert score.faults >= 15
    assert (score.uncovered, score.invented) == (set(), set())
    assert found >= 0.85 * score.faults, score.missed
    assert found >= 0.9 * (found + len(score.false)), score.false


def test_a_transfer_is_two_balances_and_two_signed_rows(tmp_path):
    draft = entries(tmp_path, tools=("transfer",), calls=15, faulty=0)
    parts = [{key: part[key] for key in part.keys() - {"may_change"}} for part in draft["tools"]["transfer"]["all_of"]]
    assert len(parts) == 4
    for part in (
        {"updates": "accounts", "where": {"id": "$args.from"}, "subtracts": {"balance": "$cents(args.amount)"}},
        {"updates": "accounts", "where": {"id": "$args.to"}, "adds": {"balance": "$cents(args.amount)"}},
        {
            "creates": "ledger",
            "where": {"account_id": "$args.from"},
            "expect": {"cents": "$scale(args.amount, `-100`)"},
        },
        {"creates": "ledger", "where": {"account_id": "$args.to"}, "expect": {"cents": "$cents(args.amount)"}},
    ):
        assert part in parts
    assert draft["sources"]["accounts"]["only_writer"] is True


def test_a_table_that_staff_edit_has_no_only_writer(tmp_path):
    draft = entries(tmp_path, tools=("edit_customer", "patch_product"), staff=True, calls=40)
    assert "only_writer" not in draft["sources"]["customers"]
    assert draft["sources"]["products"]["only_writer"] is True
    assert draft["tools"]["patch_product"]["expect"] == "$args.fields"


def test_a_history_table_stands_in_for_before(tmp_path):
    draft = entries(tmp_path, tools=("edit_customer",), before=False, history=True, storage="sqlite", calls=15)
    assert draft["sources"].keys() == {"customers"}
    assert draft["sources"]["customers"]["history"] == {"table": "versions", "id": "customer_id", "at": "changed_at"}
    assert draft["tools"]["edit_customer"]["may_change"] == []


def test_a_tool_with_several_purposes_has_an_entry_for_each(tmp_path):
    draft = entries(tmp_path, tools=("manage_note", "change_plan"), calls=24)
    assert {each["when"]: each.get("expect") for each in draft["tools"]["manage_note"]} == {
        "$args.action == 'delete'": None,
        "$args.action == 'edit'": {"text": "$args.text"},
        "$args.action == 'pin'": {"pinned": "True"},
    }
    assert draft["tools"]["change_plan"]["when"] == "$args.dry_run != `true`"


def test_calls_that_fit_no_entry_are_counted(tmp_path):
    business = Business(Setting(tools=("change_plan",), calls=24))
    dry_runs = sum("dry_run" in call.arguments for run in business.runs for call in run.calls)
    assert business.drafted(tmp_path).tallies["change_plan"].unchecked == dry_runs > 0
