import json

from tests.records.samples import HOSTILE, false_success, is_inert, save, trace
from tests.views.samples import booked_three_times, moves


def test_a_difference_fails_only_on_request(cli, tmp_path):
    good, bad = save(tmp_path / "a.json", trace()), save(tmp_path / "b.json", false_success())
    assert cli("compare", good, good, "--fail-on-difference").status == 0
    assert cli("compare", good, bad).status == 0
    result = cli("compare", good, bad, "--fail-on-difference")
    assert result.status == 1
    assert "a: state satisfied -> violated" in result.out


def test_a_hostile_id_stays_text(cli, tmp_path):
    paths = save(tmp_path / "a.json", trace(HOSTILE, HOSTILE)), save(tmp_path / "b.json", trace())
    as_json = cli("compare", *paths, "--format", "json").out
    assert json.loads(as_json)["only_left"] == [HOSTILE]
    assert is_inert(as_json + cli("compare", *paths).out)


def test_two_audits_are_compared_by_their_findings(cli, tmp_path):
    before, after = tmp_path / "before", tmp_path / "after"
    moves(range(9)).save(before)
    moves({7, 8, 10, 11}).save(after)
    done = cli("compare", before, after, "--fail-on-difference")
    assert (done.status, done.out.splitlines()[0]) == (1, "7 findings are gone, 2 are new and 2 are still there.")
    found = json.loads(cli("compare", before, after, "--format", "json").out)
    assert [(each["right"]["alias"], each["left"]["severity"]) for each in found["new"]] == [
        ("A11", "none"),
        ("A12", "none"),
    ]
    assert cli("compare", before, before, "--fail-on-difference").status == 0


def test_id_takes_an_alias(cli, tmp_path):
    booked_three_times().save(tmp_path / "audit")
    explained = json.loads(cli("explain", tmp_path / "audit", "--id", "A3").out)
    assert [each["action_id"] for each in explained["actions"]] == ["cancel:6"]
    assert "from A1 to A3" in cli("explain", tmp_path / "audit", "--id", "A4").err
