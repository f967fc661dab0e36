"""What the real libraries save, and their own result objects.

The recorded forms are always read. The live ones run wherever a library is installed, as LangGraph always is:

    pip install -e '.[dev]' -r tests/logs/frameworks/live/requirements.txt
    pytest tests/logs/frameworks/test_libraries.py
"""

import json
from functools import cache

import pytest

from consequa_x import audit
from consequa_x.errors import ValidationError
from consequa_x.logs import read_runs, runs_in
from tests.logs.frameworks.live import DONE, FIRST, LIBRARIES, SECOND, UNSURE, play_offline
from tests.logs.frameworks.reading import brief, recorded, told


def refund(order, outcome="done"):
    return "refund", {"order": order}, {"id": f"rf_{order}"} if outcome == "done" else outcome


ASKED, A1, A2 = f"user: {FIRST}", refund("A1"), refund("A2")
BOUNCED = ("email", {"to": "full@example.com"}, "error")
TURN = [ASKED, A1, A2, BOUNCED, ("email", {"to": "pat@example.com"}, {"sent": True}), f"agent: {DONE}"]
STORY = [*TURN, f"user: {SECOND}", refund("A3", "timeout"), f"agent: {UNSURE}"]
ONE_REFUND = [ASKED, A1, "agent: Done."]
PAUSED = [ASKED, refund("A1", None), refund("A2", None)]
DECIDED = [ASKED, A1, refund("A2", "error"), "agent: Done."]
ADK_HANDOFF = [("transfer_to_agent", {"agent_name": "clerk"}, {"result": None}), A1, "agent: Done."]
SWARM = [
    ASKED,
    ("transfer_to_clerk", {}, "Transferred to clerk, adopting the role of clerk immediately."),
    *ONE_REFUND[1:],
]

EXPECTED = {
    "pydantic_ai": {
        **dict.fromkeys(("result", "each_turn", "new_messages"), STORY),
        "paused": PAUSED,
        "approval": DECIDED,
        "skipped": [ASKED, ("final_result", {"response": 1}, "Final result processed."), refund("A1", "error")],
    },
    "langgraph": {
        **dict.fromkeys(("result", "state", "state_dumpd", "history", "checkpoint"), STORY),
        "updates": ONE_REFUND[1:],
        "replayed": [*ONE_REFUND, A1, "agent: Done again."],
        "edited": [ASKED, A2, "agent: Done."],
        "subgraph": [ASKED, A1],
    },
    "adk": {
        **dict.fromkeys(("session", "session_from_api"), STORY),
        "handoff": [ASKED, *ADK_HANDOFF],
        "handoff_events": ADK_HANDOFF,
        "paused": PAUSED,
        "approval": DECIDED,
    },
    "agent_framework": {
        "session": STORY,
        "first_response": TURN[1:],
        "cause_hidden": [ASKED, refund("A3", "error"), "agent: Done."],
        "paused": PAUSED[1:],
        "approval": DECIDED,
    },
    "autogen": {
        "state": STORY,
        "first_result": TURN,
        **dict.fromkeys(("handoff", "handoff_state"), SWARM),
        "summary": [ASKED, A1],
        "stream": ONE_REFUND,
    },
    "smolagents": {
        "memory": [ASKED, A2, A1, *STORY[3:]],  # It sorts parallel calls by their ids.
        "result": ONE_REFUND,
        "one_of_two_fails": [ASKED, refund("A1", None), BOUNCED, "agent: Done."],
        "code": STORY,
        "code_with_loop": [ASKED, "agent: Done."],
    },
}
CAUTIONS = {"code_with_loop": "called tools in a loop", "cause_hidden": "hid why tools failed"}
FORMS = [(library, form) for library, forms in EXPECTED.items() for form in forms]


def own(steps):
    """Less the calls by which smolagents runs code and speaks."""
    return [step for step in steps if step[0] not in ("python_interpreter", "final_answer")]


@cache
def played(library):
    pytest.importorskip(LIBRARIES[library])
    return play_offline(library)


@pytest.mark.parametrize(("library", "form"), FORMS)
def test_what_a_library_saved_is_read_from_a_file(library, form, tmp_path):
    (path := tmp_path / "log.json").write_text(json.dumps(recorded(library)[form], indent=1))
    warnings = []
    [run] = read_runs(path, warn=warnings.append)
    assert own(map(brief, run.steps)) == EXPECTED[library][form]
    assert [CAUTIONS[form] in warning for warning in warnings] == ([True] if form in CAUTIONS else [])


@pytest.mark.parametrize(("library", "form"), FORMS)
def test_a_record_that_was_saved_twice_counts_once(library, form):
    assert own(told([recorded(library)[form]] * 2)) == EXPECTED[library][form]


@pytest.mark.filterwarnings("ignore")  # The libraries' own.
@pytest.mark.parametrize(("library", "form"), FORMS)
def test_a_live_result_is_read_as_it_is_and_as_it_is_saved(library, form):
    kept = played(library)[form]
    assert own(told(kept.saved)) == own(told(kept.live)) == EXPECTED[library][form]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("library", EXPECTED)
def test_an_audit_takes_a_result_object_alone_or_in_a_list(library):
    form = {"langgraph": "state", "autogen": "first_result"}.get(library) or next(iter(EXPECTED[library]))
    result = played(library)[form].live
    contracts = {
        "version": 1,
        "sources": {"refunds": {"id": "id", "as_of": "after_runs"}},
        "tools": {"refund": {"creates": "refunds", "where": {"order": "$args.order"}, "link": {"id": "$result.id"}}},
    }
    for logs in (result, [result]):
        actions = audit(logs, contracts, sources={"refunds": [{"id": "rf_A1", "order": "A1"}]}).actions
        assert sorted(actions.loc[actions.response == "success", "state"]) == ["satisfied", "violated"]


@pytest.mark.parametrize(
    ("library", "forms"),
    [
        ("pydantic_ai", ("paused", "approval")),
        ("langgraph", ("state", "history", "checkpoint")),
        ("adk", ("handoff_events", "handoff")),
        ("agent_framework", ("first_response", "session")),
        ("autogen", ("handoff", "handoff_state")),
    ],
)
@pytest.mark.parametrize("order", [1, -1])
def test_two_forms_of_one_conversation_are_one_run(library, forms, order):
    assert told([recorded(library)[form] for form in forms][::order]) == max(
        (EXPECTED[library][form] for form in forms), key=len
    )


@pytest.mark.parametrize(
    ("library", "form", "inner"),
    [
        ("pydantic_ai", "result", None),
        ("adk", "session", "events"),
        ("autogen", "stream", None),
        ("smolagents", "memory", None),
    ],
)
def test_messages_may_be_saved_one_to_a_line(library, form, inner, tmp_path):
    document = recorded(library)[form]
    (path := tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, document[inner] if inner else document)))
    assert own(brief(step) for run in read_runs(path) for step in run.steps) == EXPECTED[library][form]


@pytest.mark.parametrize(("library", "form"), [("pydantic_ai", "result"), ("langgraph", "history"), ("adk", "session")])
def test_calls_have_their_times(library, form):
    [run] = runs_in(recorded(library)[form])
    assert all(call.started_ms <= call.ended_ms for call in run.calls)
    assert run.calls[0].ended_ms <= run.calls[-1].started_ms


@pytest.mark.parametrize("form", ["agent2", "agent3"])
def test_what_a_real_n8n_saved_in_its_database(form, caplog):
    assert told(recorded("n8n")[form]) == [*TURN[:-1], refund("A3", "timeout"), TURN[-1]]
    assert not caplog.text


def test_one_langgraph_state_gives_its_calls_no_time():
    [run] = runs_in(recorded("langgraph")["state"])
    assert (run.id, {(call.started_ms, call.ended_ms) for call in run.calls}) == ("thread-1", {(None, None)})


def test_langgraph_messages_that_were_saved_as_text_are_refused():
    state = json.loads(json.dumps(played("langgraph")["state"].live, default=str))
    with pytest.raises(ValidationError, match="default=dumpd"):
        runs_in(state)


def test_an_old_pydantic_ai_history_is_known_by_its_times_and_call_ids():
    def old(messages):
        kept = [{"kind": each["kind"], "timestamp": each["timestamp"], "parts": each["parts"]} for each in messages]
        for message in kept:
            message["parts"] = [
                {name: value for name, value in part.items() if name != "outcome"}
                | ({"part_kind": "retry-prompt"} if part.get("outcome") == "retried" else {})
                for part in message["parts"]
            ]
        return kept

    first, both = map(old, recorded("pydantic_ai")["each_turn"])
    assert told([both, first]) == STORY
    much_later = json.loads(json.dumps(first).replace('"timestamp": "2', '"timestamp": "3'))
    assert [len(run.calls) for run in runs_in([first, much_later])] == [4, 4]


def test_an_audit_takes_an_exception_that_agent_framework_hid_as_unknown(tmp_path):
    (tmp_path / "refunds.csv").write_text("id,order\n1,B7\n")
    (contracts := tmp_path / "contracts.yaml").write_text(
        "version: 1\n"
        "sources: {refunds: {file: refunds.csv, id: id, as_of: after_runs}}\n"
        "tools: {refund: {creates: refunds, where: {order: $args.order}}}\n"
    )
    (log := tmp_path / "session.json").write_text(json.dumps(recorded("agent_framework")["cause_hidden"]))
    assert list(audit(log, contracts).actions.response) == ["timeout"]
