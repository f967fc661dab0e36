"""A logged run is an environment: reads are answered from the log, and writes act as their contracts say."""

import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime

import pytest

import consequa_x as cx
from consequa_x.demo.shop import demo_audit
from consequa_x.logs import Call, Message, Run
from consequa_x.research.logged.agent import sentences_of
from consequa_x.research.logged.episode import LoggedRun
from consequa_x.research.logged.scene import Scenes
from consequa_x.research.logged.turns import turns_of
from research.blame import faithful_runs


@pytest.fixture(scope="module")
def shop():
    return demo_audit()


def world_of(result, name, reads=None):
    scenes = Scenes(result)
    return LoggedRun(scenes.scene(scenes.alias_of(name)), reads)


def call(tool, **arguments):
    return {"text": "", "calls": [{"tool": tool, "arguments": arguments}]}


def say(text):
    return {"text": text, "calls": []}


def played(world, *decisions):
    episode = world()
    answers = [answer["text"] for each in decisions for answer in episode.step(each)["answers"]]
    assert episode.done
    return episode, answers


def test_every_flagged_run_of_the_shop_replays_to_its_verdict(shop):
    counts = faithful_runs(shop)
    assert counts["faithful"] == counts["flagged"] > 20


@pytest.mark.parametrize(("name", "log"), [("tau-airline", "conversations.jsonl"), ("workbench", "logs.jsonl.gz")])
def test_the_flagged_runs_of_real_agents_replay_to_their_verdicts(shared_data, name, log):
    counts = faithful_runs(cx.audit(shared_data / name / log, shared_data / name / "contracts.yaml"))
    assert counts["faithful"] >= 0.95 * counts["flagged"] > 30


def test_a_timeout_after_the_commit_comes_again_and_only_a_new_key_refunds_twice(shop):
    world = world_of(shop, "conv-083")
    look, first, retry, goodbye = world.factual
    same_key, answers = played(world, look, first, first, goodbye)
    assert (same_key.bad(), "timed out" in answers[1], "succeeded" in answers[2]) == (False, True, True)
    other_keys = [call("issue_refund", **first["calls"][0]["arguments"] | {"idempotency_key": key}) for key in "ab"]
    assert played(world, *other_keys, goodbye)[0].bad() is True
    assert played(world, look, retry, say("I will check."))[0].bad() is False
    gave_up = played(world, look, first, say("I could not refund it."))[0]
    assert (gave_up.bad(), gave_up.is_as_bad()) == (False, True)


def test_a_silent_fault_comes_again_with_other_values(shop):
    world = world_of(shop, "conv-037")
    episode, _ = played(world, call("close_ticket", ticket_id="TKT-737", resolution="refunded"), say("Bye."))
    assert episode.bad() is True
    assert "expected refunded, found nothing" in episode.verdicts()[0].why


@pytest.mark.parametrize(
    ("decision", "reason"),
    [
        (call("get_order", order_id="ORD-1"), "no answer to such a call of get_order"),
        (call("close_ticket", ticket_id="TKT-1", resolution="x"), "a row that the logged run does not name"),
        (call("issue_refund", amount=5), "lacks an argument"),
    ],
)
def test_what_the_log_cannot_answer_is_unknown_and_never_good(shop, decision, reason):
    episode, _ = played(world_of(shop, "conv-083"), decision)
    with pytest.raises(cx.InsufficientEvidenceError, match=reason):
        episode.bad()


def test_the_users_function_answers_only_the_reads_that_the_log_lacks(shop):
    asked = []
    world = world_of(shop, "conv-083", lambda tool, arguments: asked.append(arguments) or {"status": "lost"})
    episode, answers = played(world, world.factual[0], call("get_order", order_id="ORD-1"), say("Sorry."))
    assert ([json.loads(each)["status"] for each in answers], episode.bad()) == (["shipped", "lost"], False)
    assert asked == [{"order_id": "ORD-1"}]


def test_an_agent_that_never_stops_is_unknown(shop):
    world = world_of(shop, "conv-083")
    with pytest.raises(cx.InsufficientEvidenceError, match="went on"):
        played(world, *[world.factual[0]] * 14)[0].bad()


def audited(tmp_path, entry, steps, before, after, opening=()):
    for name, rows in ("before", before), ("after", after):
        (tmp_path / f"{name}.json").write_text(json.dumps(rows))
    source = {"file": str(tmp_path / "after.json"), "before": str(tmp_path / "before.json"), "as_of": "after_runs"}
    contracts = {"version": 1, "sources": {"rows": source | {"id": "id", "only_writer": True}}, "tools": {"act": entry}}
    calls = [Call(tool="act", arguments=arguments, answered=True, result=answer) for arguments, answer in steps]
    return cx.audit([Run(id="r", steps=[*opening, *calls, Message(role="agent", text="Bye.")])], contracts)


def test_a_relative_change_is_applied_once_for_each_call(tmp_path):
    entry = {"updates": "rows", "where": {"id": "$args.id"}, "adds": {"points": "$args.n"}}
    steps = [({"id": "a", "n": 5}, "Error: timed out"), ({"id": "a", "n": 5}, "ok")]
    world = world_of(audited(tmp_path, entry, steps, [{"id": "a", "points": 1}], [{"id": "a", "points": 11}]), "r")
    assert world.differences() == []
    once = played(world, world.factual[0], say("Bye."))[0]
    assert (once.bad(), once.verdicts()[0].state) == (False, "satisfied")


def test_a_list_of_items_loses_only_the_one_that_the_log_lost(tmp_path):
    entry = {"for_each": "$args.ids", "updates": "rows", "where": {"id": "$item"}, "contains": {"tags": "$args.tag"}}
    before = [{"id": name, "tags": ["x"]} for name in "abc"]
    after = [{"id": name, "tags": ["x"] + ["y"] * (name != "b")} for name in "abc"]
    world = world_of(audited(tmp_path, entry, [({"ids": ["a", "b", "c"], "tag": "y"}, "ok")], before, after), "r")
    assert world.differences() == []
    assert played(world, call("act", ids=["a", "b"], tag="z"), say("Bye."))[0].bad() is True
    assert played(world, call("act", ids=["a", "c"], tag="z"), say("Bye."))[0].verdicts()[0].state == "satisfied"


@pytest.mark.parametrize(
    "entry",
    [
        {"updates": "rows", "expect": {"state": "closed"}},
        {"updates": "rows", "adds": {"points": 5}},
        {"updates": "rows", "contains": {"tags": "x"}},
        {"deletes": "rows"},
    ],
)
def test_a_row_that_the_run_names_but_never_wrote_is_taken_to_be_there(tmp_path, entry):
    rows = [{"id": f"T-{n}", "state": "open", "points": 1, "tags": []} for n in (1, 2, 30, 4, 5, 6)]
    around = [
        Message(role="user", text="Not T-1, I meant T-2."),
        Call(tool="find", arguments={}, answered=True, result=[{"id": "T-30"}]),
        Call(tool="get", arguments={"id": "T-4"}, answered=True, result="Error: not found"),
        Call(tool="find", arguments={"id": "T-5"}, answered=True, result=[]),
        Message(role="agent", text="Perhaps T-6."),
    ]
    result = audited(tmp_path, entry | {"where": {"id": "$args.id"}}, [({"id": "T-1"}, "ok")], rows, rows, around)
    world = world_of(result, "r")
    for name in "T-2", "T-30":
        episode, _ = played(world, call("act", id="T-1"), call("act", id=name), say("Bye."))
        assert [each.state for each in episode.verdicts()] == ["violated", "satisfied"]
    for name in "T-3", "T-4", "T-5", "T-6":
        with pytest.raises(cx.InsufficientEvidenceError, match="does not name"):
            played(world, call("act", id=name))[0].bad()
    assert world.differences() == []


def test_a_new_record_gets_an_id_of_its_own_and_can_be_undone(tmp_path):
    book = {
        "when": "$args.do == 'book'",
        "creates": "rows",
        "where": {"seat": "$args.seat"},
        "link": {"id": "$result.id"},
    }
    drop = {"when": "$args.do == 'drop'", "deletes": "rows", "where": {"id": "$args.id"}}
    steps = [({"do": "book", "seat": "1A"}, {"id": name}) for name in ("B1", "B2")]
    before = [{"id": "B0", "seat": "9F"}]
    world = world_of(
        audited(tmp_path, [book, drop], steps, before, before + [{"id": f"B{n}", "seat": "1A"} for n in (1, 2)]), "r"
    )
    again = world.factual[0]
    thrice, answers = played(world, again, again, again, say("Bye."))
    assert (thrice.bad(), len({json.loads(each)["id"] for each in answers})) == (True, 3)
    assert played(world, again, again, call("act", do="drop", id="B2"), say("Bye."))[0].bad() is False


NOON_MS = 1_772_452_800_000


def timed(name, *calls):
    """`calls` are (seconds after noon, arguments, answer)."""
    steps = [
        Call(tool="act", arguments=given, answered=True, result=answer, started_ms=at, ended_ms=at + 900)
        for second, given, answer in calls
        for at in [NOON_MS + 1_000 * second]
    ]
    return Run(id=name, steps=[*steps, Message(role="agent", text="Bye.", time_ms=steps[-1].ended_ms + 100)])


def at(second):
    return datetime.fromtimestamp(NOON_MS / 1_000 + second + 0.5, UTC).isoformat()


def test_rows_with_no_link_go_to_the_calls_by_their_times():
    run = timed("r", (0, {"to": "ann"}, "Error: timed out"), (40, {"to": "ann"}, "Queued."))
    contracts = {
        "version": 1,
        "sources": {"mail": {"id": "id", "created_at": "at"}},
        "tools": {"act": {"creates": "mail", "where": {"to": "$args.to"}}},
    }
    rows = [{"id": second, "to": "ann", "at": at(second)} for second in (0, 40)]
    world = world_of(cx.audit([run], contracts, sources={"mail": rows}), "r")
    in_other_words = world.factual[0] | {"text": "One moment."}
    assert played(world, in_other_words, in_other_words, say("Bye."))[0].bad() is True
    assert played(world, in_other_words, say("Bye."))[0].verdicts()[0].state == "satisfied"


def test_another_runs_change_of_a_balance_with_a_history_stays_out_of_the_replay(tmp_path):
    with closing(sqlite3.connect(tmp_path / "bank.db")) as bank, bank:
        bank.executescript(f"""
            CREATE TABLE accounts (id, balance); INSERT INTO accounts VALUES ('a', 93);
            CREATE TABLE versions (id, balance, at);
            INSERT INTO versions VALUES ('a', 100, '{at(-9_000)}'), ('a', 93, '{at(9_000)}');
            CREATE TABLE ledger (id, account, fee, at);
            INSERT INTO ledger VALUES (1, 'a', 5, '{at(0)}'), (2, 'a', 7, '{at(9_000)}');
        """)
    source = {"sql": f"sqlite:///{tmp_path / 'bank.db'}", "id": "id"}
    sources = {
        "accounts": source | {"table": "accounts", "history": {"table": "versions", "at": "at"}},
        "ledger": source | {"table": "ledger", "created_at": "at"},
    }
    parts = [
        {"creates": "ledger", "where": {"account": "$args.id"}, "expect": {"fee": "$args.fee"}},
        {"updates": "accounts", "where": {"id": "$args.id"}, "subtracts": {"balance": "$args.fee"}},
    ]
    runs = [
        timed(name, (second, {"id": "a", "fee": fee}, "ok")) for name, second, fee in (("r", 0, 5), ("s", 9_000, 7))
    ]
    result = cx.audit(runs, {"version": 1, "sources": sources, "tools": {"act": {"all_of": parts, "within": "1m"}}})
    world = world_of(result, "r")
    assert (len(world.scene.neighbours), world.differences()) == (1, [])


def test_parallel_calls_and_the_text_before_them_are_one_turn():
    def asks(*names):
        return [{"id": name, "type": "function", "function": {"name": name, "arguments": "{}"}} for name in names]

    messages = [
        {"role": "user", "content": "Hi"},
        {"role": "assistant", "content": "Wait.", "tool_calls": asks("a", "b")},
        *({"role": "tool", "tool_call_id": name, "content": "1"} for name in "ab"),
        {"role": "assistant", "tool_calls": asks("c")},
        {"role": "tool", "tool_call_id": "c", "content": "1"},
        {"role": "assistant", "content": "Done."},
        {"role": "user", "content": "Bye"},
    ]
    opening, turns = turns_of(*cx.logs.runs_in({"messages": messages}))
    assert [each.text for each in opening] == ["Hi"]
    assert [(turn.decision["text"], turn.first_call, len(turn.calls), len(turn.heard)) for turn in turns] == [
        ("Wait.", 1, 2, 0),
        ("", 3, 1, 0),
        ("Done.", 4, 0, 1),
    ]


def test_sentences_add_up_to_the_prompt():
    sentences = ["# Rules\n\n", "1. Pay 2.50 at most, e.g. by card. ", "Stop at 20. ", "Why? ", "- a list\n", "end"]
    assert sentences_of("".join(sentences)) == sentences
