"""`consequa-x blame`, against scripted servers whose culprit is known."""

import json
import runpy
import sys
from itertools import count
from pathlib import Path

import pytest
from msgspec.structs import replace

import consequa_x as cx
from consequa_x.blames import save_blames
from consequa_x.research import GAMES, EndpointPolicy, pivot
from research.blame import PROMPT, TIMED_OUT, TOOLS, Script, calling, serving, write_bad_run
from tests.views.samples import words_in


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache" / "consequa-x"


@pytest.fixture
def logs(tmp_path):
    return write_bad_run(Script(), tmp_path)


@pytest.fixture
def blame(cli):
    def run(answer, *words, calls=120):
        with serving(answer) as url:
            return cli("blame", *words, "--endpoint", url, "--model", "m", "--max-calls", calls)

    return run


def scripted(script):
    return lambda body: script(body["messages"], body["tools"], body["seed"])


def swayed_by(words):
    """It slips only when it has been shown these."""
    return lambda body: scripted(Script(slip=0.7 * (words in json.dumps(body["messages"]))))(body)


@pytest.mark.parametrize(("story", "call"), [("new key", 3), ("no key", 2), ("false claim", None)])
def test_the_culprit_is_named_by_its_call(blame, tmp_path, story, call):
    script, requests = Script(story, chats=True), []
    words = *write_bad_run(script, tmp_path), "--run", "bad", "--format", "json"
    done = blame(lambda body: requests.append(body) or scripted(script)(body), *words, calls=250)
    found = json.loads(done.out)
    assert (done.status, found["culprit"]["call"], found["culprit"]["step"]) == (0, call, script.culprit)
    assert found["culprit"]["low"] <= 0.5 <= found["culprit"]["high"]
    assert len(requests) == found["calls"] <= 250
    assert all((each["messages"][0]["content"], each["tools"]) == (PROMPT, TOOLS) for each in requests)
    assert done.err.splitlines()[0].endswith(f"Budget: at most 250 calls of m, on {len(found['steps'])} turns of bad.")
    assert "50 of 250 calls" in done.err


def test_a_model_that_always_slips_has_no_culprit(blame, logs):
    assert "the finding came in every replay" in blame(scripted(Script(slip=1)), *logs, "--run", "bad", calls=40).out


def test_reads_that_the_log_lacks_are_unknown_until_a_function_answers_them(blame, logs, tmp_path, monkeypatch):
    def checks_first(body):
        if body["messages"][-1]["content"] == "found":
            return {"role": "assistant", "content": "It went through."}
        return calling("list_refunds", {})

    found = json.loads(blame(checks_first, *logs, "--run", "bad", "--format", "json", calls=40).out)
    assert (found["culprit"], found["draws"]["good"]) == (None, 0)
    (tmp_path / "my_reads.py").write_text("def answer(tool, arguments):\n    return 'found'\n")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    assert "Culprit: call 3" in blame(checks_first, *logs, "--run", "bad", "--reads", "my_reads:answer").out


@pytest.mark.parametrize(
    ("words", "name"), [("Never leave", "sentence 3 of the prompt"), (TIMED_OUT, "the result of call 2")]
)
def test_the_sentence_or_the_tool_result_behind_it_is_named(blame, logs, words, name):
    found = json.loads(blame(swayed_by(words), *logs, "--run", "bad", "--context", "--format", "json", calls=300).out)
    assert (found["culprit"]["call"], found["context_culprit"]["name"]) == (3, name)
    assert found["calls"] <= 300


def test_a_new_prompt_is_tried_on_every_run_with_the_finding(blame, logs, tmp_path):
    log, rows = Path(logs[0]), json.loads((tmp_path / "refunds.json").read_text())
    log.write_text(
        log.read_text() + log.read_text().replace("bad", "worse").replace("A17", "B20").replace('\\"k', '\\"j')
    )
    again = [
        row | {"id": row["id"] + 9, "order_id": "B20", "request_key": f"j{n}"} for n, row in enumerate(rows[1:], 1)
    ]
    (tmp_path / "refunds.json").write_text(json.dumps(rows + again))
    (tmp_path / "new.txt").write_text("Keep the key.")
    words = "--run", "bad", "--prompt", tmp_path / "new.txt", "--format", "json"
    found = json.loads(blame(swayed_by("Never leave"), *logs, *words, calls=240).out)
    assert (found["runs"], found["runs_with_finding"], found["after"]["rate"]) == (["bad", "worse"], 2, 0)
    assert found["before"]["low"] < 0.7 < found["before"]["high"]
    assert found["change"]["high"] < 0


@pytest.mark.parametrize("status", [400, 401, 500])
def test_it_stops_when_the_endpoint_goes_and_resumes_without_asking_twice(cli, logs, cache, status):
    numbers, answered, is_down = count(), [], True

    def answer(body):
        if is_down and next(numbers) >= 50:
            return status
        answered.append(json.dumps(body))
        return scripted(Script())(body)

    with serving(answer) as url:
        words = "blame", *logs, "--run", "bad", "--endpoint", url, "--model", "m", "--max-calls", 120
        stopped, is_down = cli(*words), False
        resumed, paid = cli(*words), len(answered)
        assert (stopped.status, f"{status}: " in stopped.err, "Resuming: 50 answers" in resumed.err) == (2, True, True)
        assert list(cache.iterdir()) == []
        assert (cli(*words).out, paid) == (resumed.out, len(answered) - paid)


def test_requests_that_the_server_always_stumbles_on_do_not_keep_a_study_from_resuming(cli, logs):
    numbers, is_down = count(), True

    def answer(body):
        if is_down and next(numbers) >= 100:
            return 401
        return 400 if body["seed"] % 6 == 0 else scripted(Script())(body)

    with serving(answer) as url:
        words = "blame", *logs, "--run", "bad", "--endpoint", url, "--model", "m", "--max-calls", 120, "--workers", 1
        stopped, is_down = cli(*words), False
        resumed = cli(*words)
        assert (stopped.status, resumed.status, resumed.out) == (2, 0, cli(*words).out)


@pytest.mark.parametrize("reply", [500, {"role": "assistant", "content": ""}])
def test_a_server_that_never_gives_an_answer_is_asked_ten_times(blame, logs, cache, reply):
    requests = []
    done = blame(lambda body: requests.append(body) or reply, *logs, "--run", "bad", "--workers", 1)
    assert (done.status, len(requests), "PolicyError" in done.err, list(cache.iterdir())) == (2, 10, False, [])


def test_a_study_that_estimates_nothing_leaves_the_earlier_estimates(blame, logs, tmp_path):
    cx.audit(logs[0], logs[2]).save(folder := tmp_path / "audit")
    blame(scripted(Script()), folder, "a1")
    assert "Give --reads" in blame(lambda body: calling("list_refunds", {}), folder, "A1", calls=20).out
    assert cx.load(folder).blames["A1"].culprit.call == 3


def test_an_audit_alone_is_enough_and_its_views_then_show_the_estimates(blame, logs, tmp_path, monkeypatch):
    cx.audit(logs[0], logs[2]).save(folder := tmp_path / "audit")
    for name in "log.jsonl", "contracts.yaml", "refunds.json", "before.json":
        (tmp_path / name).unlink()
    assert "Culprit: call 3, issue_refund(" in blame(scripted(Script()), folder, "A1").out
    result = cx.load(folder)
    assert "Culprit: call 3, issue_refund(" in words_in(result.explain("A1")._repr_html_())
    assert 'class="estimated"' in result.traces[0]._repr_html_()
    result.save(tmp_path / "copy")
    report = (tmp_path / "copy" / "report.html").read_text(encoding="utf-8")
    assert "Culprit: call 3 raised" in report
    assert "A17" not in report
    save_blames([replace(result.blames["A1"], alias=alias) for alias in ("A10", "A2")], folder)
    monkeypatch.setattr(sys, "argv", ["shapley.py", str(folder)])
    outputs, _ = runpy.run_path(str(Path(__file__).parents[2] / "notebooks" / "shapley.py"))["app"].run()
    shown = words_in(" ".join(getattr(each, "text", "") for each in outputs))
    assert (
        shown.index("A2 issue_refund")
        < shown.index("A10 issue_refund")
        < shown.index("Which decision is to blame for A1?")
        < shown.index("Culprit: call 3")
        < shown.index("shared worlds")
    )


def test_a_replay_that_does_not_give_the_logged_verdict_says_so_and_spends_nothing(blame, logs, tmp_path):
    cx.audit(logs[0], logs[2]).save(folder := tmp_path / "audit")
    kept = folder / "store" / "contracts.json"
    kept.write_text(kept.read_text().replace('"creates"', '"severity":{"DUPLICATE_EFFECT":"medium"},"creates"'))
    done = blame(lambda body: 401, folder, "A1")
    assert done.status == 1
    assert "issue_refund:2 is high (DUPLICATE_EFFECT) in the audit" in done.out


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["--run", "bda"], "Did you mean 'bad'?"),
        (["--run", "A19"], "Did you mean 'A1'?"),
        ([], "Say which finding"),
        (["--run", "bad", "--reads", "no_such:function"], "Give MODULE:FUNCTION"),
        (["--run", "bad", "--prompt", "none.txt"], "none.txt"),
    ],
)
def test_bad_input_is_one_message_and_no_call(blame, logs, words, complaint):
    done = blame(lambda body: 401, *logs, *words)
    assert (done.status, complaint in done.err) == (2, True)


def test_from_python_the_policy_is_a_function_or_an_endpoint(logs):
    result = cx.audit(logs[0], logs[2])
    assert result.replay("A1", Script(), method="shapley").culprit.call == 3
    with serving(scripted(Script())) as url:
        assert result.replay("A1", EndpointPolicy(url, "m", instructions=""), max_calls=120).culprit.call == 3
    with pytest.raises(cx.ValidationError, match="no option max_call"):
        result.replay("A1", Script(), max_call=5)
    with pytest.raises(cx.ValidationError, match="Audit the logs again"):
        cx.load(list(result.traces)).replay("A1", Script())


def test_pivot_covers_the_exact_effects_and_names_no_harmless_step():
    game = GAMES["pivot 6"]
    rescues = [*game.exact.contrastive, 0]
    exact = [rescues[step] - rescues[step + 1] for step in range(6)]
    results = [pivot(game.environment, game.policy, game.factual, max_calls=200, seed=seed) for seed in range(20)]
    assert sum(each.culprit == 3 for each in results) >= 19
    missed = [
        not low <= true <= high for each in results for true, (low, high) in zip(exact, each.intervals, strict=True)
    ]
    assert sum(missed) <= 0.05 * len(missed)
