"""Logs as they are really written: appended to, rotated, compressed, exported again, and cut in the middle of a run."""

import gzip
import json

import pytest

import consequa_x as cx
from consequa_x.logs import read_runs
from consequa_x.standing import bundles
from tests.logs.samples import SAMPLES


def calls(shop):
    return cx.load(shop.state).attempts.shape[0]


def chat(order, *, answered=True):
    """With no id of any kind, so that only its place tells it from another."""
    call = {"id": "c0", "function": {"name": "issue_refund", "arguments": json.dumps({"order_id": order, "amount": 5})}}
    answer = [{"role": "tool", "tool_call_id": "c0", "content": "ok"}, {"role": "assistant", "content": "Done."}]
    return [{"role": "user", "content": "Refund"}, {"role": "assistant", "tool_calls": [call]}, *answer * answered]


def lines(*records):
    return "".join(json.dumps(each) + "\n" for each in records)


def test_a_file_is_known_by_its_content_as_it_grows_and_is_rotated(shop):
    log, steps = shop.logs / "agent.jsonl", []

    def audit():
        assert shop.audit().status == 0
        steps.append(calls(shop))

    log.write_text(lines(chat("A1"))[:40])
    audit()
    log.write_text(lines(chat("A1")))
    audit()
    log.write_text(lines(chat("A1"), chat("A2")) + lines(chat("A3"))[:40])
    audit()
    log.write_text(lines(chat("A1"), chat("A2"), chat("A3")))
    rotated = log.rename(shop.logs / "agent.jsonl.1")
    log.write_text(lines(chat("A4")))
    audit()
    (shop.logs / "agent.jsonl.2.gz").write_bytes(gzip.compress(rotated.read_bytes() + lines(chat("A5")).encode()))
    rotated.unlink()
    audit()
    (shop.logs / "copy.jsonl").write_bytes(log.read_bytes())
    audit()
    assert steps == [0, 1, 2, 4, 5, 5]
    assert cx.load(shop.state).actions["trace_id"].is_unique


def test_what_was_read_is_not_parsed_again(shop, monkeypatch):
    shop.log("a.jsonl", *(shop.refund(name, name) for name in ("A1", "A2", "A3")))
    shop.audit()
    taken, add = [], bundles.Bundler.add
    monkeypatch.setattr(bundles.Bundler, "add", lambda self, some: (taken.extend(some), add(self, some)))
    shop.log("a.jsonl", shop.refund("A4", "A4"))
    assert shop.audit().out.startswith("Checked 1 action in 1 new or longer run")
    assert len(taken) == 1


def test_a_document_that_is_saved_again_with_more_runs_counts_each_once(shop):
    for orders in "A", "AB", "ABC":
        (shop.logs / "export.json").write_text(json.dumps([{"messages": chat(each)} for each in orders], indent=1))
        shop.audit()
    assert calls(shop) == 3


def test_messages_of_tonights_file_do_not_go_on_with_last_nights_conversation(shop):
    for order in "A1", "A2":
        (shop.logs / "chat.jsonl").write_text(lines(*chat(order)))
        shop.audit()
    assert list(cx.load(shop.state).actions["trace_id"]) == ["chat.jsonl:1", "chat.jsonl~2:1"]


def test_a_result_that_comes_in_a_later_log_answers_its_call(shop):
    for end in 2, 4:
        (shop.logs / "chat.jsonl").write_text(lines(*chat("A1")[:end]))
        shop.audit()
    assert list(cx.load(shop.state).attempts["response"]) == ["success"]


def test_a_finding_keeps_its_triage_when_a_later_span_joins_its_trace_to_a_conversation(any_shop):
    shop = any_shop
    shop.log("a.jsonl", shop.refund("talk", "A1"))
    span = shop.refund("talk", "A2", ())
    named = [span["attributes"].pop(1)]
    shop.log("a.jsonl", span)
    shop.audit()
    [finding] = shop.findings()
    assert finding["trace_id"] == span["traceId"]
    shop.run("findings", "accept", finding["uid"], "--state", shop.state)
    shop.log("b.jsonl", span | {"spanId": "f" * 16, "attributes": named})
    assert shop.audit("--fail-on", "high").status == 0
    assert [(each["trace_id"], each["status"]) for each in shop.findings("--status", "all")] == [("talk", "accepted")]
    assert list(cx.load(shop.state).actions["trace_id"]) == ["talk", "talk"]


def test_a_trace_that_was_saved_again_with_more_calls_is_one_run(shop):
    recorder = cx.TraceRecorder("job", "agent", clock=lambda: shop.now_ms, time_base="unix_ms")
    for order in "A1", "A2":
        contract = cx.OutcomeContract(contract_id=order, predicate="x", expected={"a": 1}, deadline_ms=shop.now_ms)
        recorder.register(order, "issue_refund", {"order_id": order, "amount": 5}, contract=contract).call(dict)
        (shop.logs / "job.json").write_text(recorder.trace().to_json())
        shop.audit()
    assert list(cx.load(shop.state).actions["trace_id"]) == ["job", "job"]


def test_a_broken_log_stops_the_audit_and_loses_nothing(shop):
    shop.log("a.jsonl", shop.refund("lost", "A1", ()), shop.refund("good", "A2"))
    whole = (shop.logs / "a.jsonl").read_text()
    (shop.logs / "a.jsonl").write_text(whole + "{oops\n" + whole)
    done = shop.audit()
    assert (done.status, "a.jsonl, line 3" in done.err) == (2, True)
    (shop.logs / "a.jsonl").write_text(whole)
    assert shop.audit("--fail-on", "high", "--only-new").status == 1


def test_a_state_among_the_logs_is_not_read_as_one(shop):
    shop.state = str(shop.logs / "state.db")
    shop.log("a.jsonl", shop.refund("good", "A1"))
    assert "Skipped" not in shop.audit().out


def test_a_window_on_files_is_refused(shop):
    done = shop.audit("--since", "2h")
    assert (done.status, "leave out `since`" in done.err) == (2, True)


@pytest.mark.parametrize("name", SAMPLES)
def test_every_format_gives_the_same_runs_when_its_records_come_one_by_one(shop, name):
    story = SAMPLES[name][1]()
    for record in story if isinstance(story, list) else [story]:
        with (shop.logs / "a.jsonl").open("a") as file:
            file.write(lines(record))
        assert shop.audit().status == 0
    assert list(cx.load(shop.state).notes.transcripts) == list(read_runs(shop.logs))
