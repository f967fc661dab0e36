"""What CI, a program and a chat channel are told."""

import json
from xml.etree import ElementTree

import pytest

from consequa_x.standing import webhook

ODD_RUN = "a%0A\n::stop-commands::x <!channel> \x01`&"


@pytest.fixture
def faulty(shop):
    shop.log("a.jsonl", shop.refund("good", "A1"), shop.refund("again", "A1"), shop.refund(ODD_RUN, "SECRET-7", ()))
    shop.now_ms += 3_600_000
    return shop


@pytest.fixture(params=["with a state", "with none"])
def audit(request, faulty):
    words = faulty.audit_words()[: None if request.param == "with a state" else -2]
    return lambda *options: faulty.run(*words, *options)


def test_json_is_all_that_is_printed(audit, tmp_path):
    done = audit("--format", "json", "--fail-on", "high", "--output", tmp_path / "out")
    told = json.loads(done.out)
    assert (done.status, told["failed"], told["runs"], told["actions"]) == (1, True, 3, 3)
    assert [(each["trace_id"], each["severity"], each["cause"], each["value"]) for each in told["findings"]] == [
        (ODD_RUN, "high", "RESPONSE_EFFECT_DIVERGENCE", 50),
        ("again", "medium", "REPEATED_EFFECT", 50),
    ]
    assert told["findings"][0]["uid"] in (tmp_path / "out" / "actions.csv").read_text()


@pytest.mark.parametrize(("options", "failures", "skipped"), [((), "2", "0"), (("--fail-on", "high"), "1", "1")])
def test_junit_fails_what_the_gate_does(audit, options, failures, skipped):
    done = audit("--format", "junit", *options)
    [suite] = ElementTree.fromstring(done.out)
    assert [suite.get(each) for each in ("tests", "failures", "skipped")] == ["3", failures, skipped]
    assert (suite[0].get("classname"), suite[0][0].get("type")) == ("issue_refund", "high")
    assert "SECRET-7" not in done.out


def test_junit_fails_where_there_was_nothing_to_check(shop):
    assert ElementTree.fromstring(shop.audit("--format", "junit", "--fail-on", "unknown").out).get("failures") == "1"


def test_github_gets_one_command_for_each_finding(audit):
    error, warning, headline = audit("--format", "github", "--include-details").out.splitlines()
    assert error.startswith("::error title=issue_refund%3A RESPONSE_EFFECT_DIVERGENCE::The tool answered success")
    assert "a%250A\\n::stop" in error and "SECRET-7" in error
    assert warning.startswith("::warning title=issue_refund%3A REPEATED_EFFECT::")
    assert headline.startswith("Checked 3 actions")


def test_only_new_leaves_old_findings_out_of_what_is_printed(faulty):
    told = [json.loads(faulty.audit("--format", "json", "--only-new").out) for _ in range(2)]
    assert [(len(each["findings"]), each["open"]) for each in told] == [(2, 2), (0, 2)]
    assert "needs --state" in faulty.run(*faulty.audit_words()[:-2], "--only-new").err


def test_the_webhook_gets_slacks_form_and_no_captured_value(audit, channel, monkeypatch):
    monkeypatch.setenv("HOOK", channel.url)
    assert audit("--webhook", "${HOOK}").status == 0
    [message] = channel.messages
    assert list(message) == ["text"] and message["text"].startswith(
        "consequa-x: 2 new findings\n• *high* `issue_refund`"
    )
    assert [each for each in ("SECRET-7", "again", "channel") if each in message["text"]] == []


def test_details_stay_text_in_slack(audit, channel):
    audit("--webhook", channel.url, "--include-details")
    assert channel.times("&lt;!channel&gt; \\x01'&amp;") == channel.times("SECRET-7") == 1


def test_a_failed_delivery_is_tried_again_unless_the_finding_is_closed(faulty, channel):
    channel.status = 500
    done = faulty.audit("--webhook", channel.url)
    assert (done.status, done.err) == (0, "consequa-x: The webhook answered 500. The next audit tries again.\n")
    high, medium = (each["uid"] for each in faulty.findings())
    faulty.run("findings", "accept", medium, "--state", faulty.state)
    channel.status = 200
    for _ in range(2):
        faulty.audit("--webhook", channel.url)
    assert (channel.times(high), channel.times(medium), len(channel.messages)) == (1, 0, 1)
    assert b"hush-hush" not in (faulty.folder / "state.db").read_bytes()


def test_with_no_state_a_failed_delivery_is_an_error(faulty, channel):
    channel.status = 404
    done = faulty.run(*faulty.audit_words()[:-2], "--webhook", channel.url)
    assert (done.status, "answered 404" in done.err, "hush" in done.err) == (2, True, False)


@pytest.mark.parametrize("url", ["", "hooks.example/hush", "ftp://127.0.0.1/hush", "http://127.0.0.1:hush/"])
def test_a_webhook_that_is_no_address_is_refused_before_any_work(faulty, url):
    done = faulty.audit("--webhook", url)
    assert (done.status, "hush" in done.err, (faulty.folder / "state.db").exists()) == (2, False, False)


def test_a_flood_of_findings_is_cut_short(shop, channel, monkeypatch):
    monkeypatch.setattr(webhook, "FINDINGS_PER_MESSAGE", 2)
    monkeypatch.setattr(webhook, "MOST_MESSAGES", 2)
    shop.log("a.jsonl", *(shop.refund(f"run-{n}", f"A{n}", (50, 50)) for n in range(7)))
    for _ in range(2):
        shop.audit("--webhook", channel.url)
    assert (len(channel.messages), channel.times("•"), channel.times("and 3 more")) == (2, 4, 1)


def test_a_report_takes_a_state(any_shop):
    any_shop.log("a.jsonl", any_shop.refund("twice", "A1", (50, 50)))
    any_shop.audit()
    done = any_shop.run("report", any_shop.state, "--output", any_shop.folder / "report.html")
    assert (done.err, "DUPLICATE_EFFECT" in (any_shop.folder / "report.html").read_text()) == ("", True)
