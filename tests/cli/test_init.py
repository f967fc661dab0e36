import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

import consequa_x as cx
from consequa_x.auditing.contracts import load_contracts
from consequa_x.demo.shop import write_shop
from tests.auditing.sources.conftest import postgres, postgres_server  # noqa: F401


def findings(logs, contracts):
    result = cx.audit(logs, contracts)
    flagged = result.actions.query("severity != 'none'")
    return sorted(zip(flagged.trace_id, flagged.action_id, flagged.cause, strict=True)), len(result.unexplained)


@pytest.fixture
def clinic(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    function = {"name": "set_diet", "arguments": '{"pet_id": "p1", "diet": "fish"}'}
    messages = [
        {"role": "assistant", "tool_calls": [{"id": "c1", "type": "function", "function": function}]},
        {"role": "tool", "tool_call_id": "c1", "content": "ok"},
    ]
    Path("log.json").write_text(json.dumps({"messages": messages}))
    Path("pets.csv").write_text("id,diet\np1,fish\n")
    Path("other.csv").write_text("code,town\nx,y\n")


def test_the_shops_draft_finds_its_faults_unchanged(tmp_path, monkeypatch, cli):
    monkeypatch.chdir(tmp_path)
    write_shop(Path("shop"))
    done = cli("init", "shop/logs", "--source", "sqlite:///shop/shop.db", "--output", "drafts/shop.yaml")
    assert done.status == 0
    assert re.search(r"issue_refund creates refunds: explains \d+ of \d+ calls, \d+ flagged", done.out)
    assert "consequa-x audit shop/logs --contracts drafts/shop.yaml" in done.out
    assert findings("shop/logs", "drafts/shop.yaml") == findings("shop/logs", "shop/contracts.yaml")

    settings = re.findall(r"^ +(\w+): \S[^#\n]*$", Path("drafts/shop.yaml").read_text(), re.MULTILINE)
    assert set(settings) == {"sql", "table", "id"}, "all else is a guess, and is marked"


def test_the_airlines_draft_finds_its_faults_unchanged(tmp_path, shared_data, cli):
    data, draft = shared_data / "tau-airline", tmp_path / "draft.yaml"
    logs = data / "conversations.jsonl"
    done = cli(
        "init", logs, "--source", *data.glob("*.after.*"), "--before", *data.glob("*.before.*"), "--output", draft
    )
    assert done.status == 0
    assert findings(logs, draft) == findings(logs, data / "contracts.yaml")
    assert not cx.audit(logs, draft).notes.unasked


def test_the_draft_for_workbench_finds_its_faults_unchanged(tmp_path, shared_data, cli):
    data, draft = shared_data / "workbench", tmp_path / "draft.yaml"
    logs = data / "logs.jsonl.gz"
    done = cli(
        "init", logs, "--source", *data.glob("*.after.*"), "--before", *data.glob("*.before.*"), "--output", draft
    )
    assert done.status == 0
    assert load_contracts(draft).tools.keys() == load_contracts(data / "contracts.yaml").tools.keys()
    cx.audit(logs, draft).save(tmp_path / "audit")
    scored = subprocess.run(
        [sys.executable, data / "score", tmp_path / "audit"], capture_output=True, text=True, check=True
    )
    figures = {
        name: float(number) for name, number in re.findall(r"([a-z][a-z ]+) ([\d.]+)", scored.stdout.splitlines()[-1])
    }
    assert min(figures["precision"], figures["recall"]) >= 0.9
    assert (figures["unsafe retries"], figures["overwritten emails listed"]) == (0, 2)
    assert figures["write calls audited"] >= 4_400


def test_a_password_is_left_out_of_the_draft(clinic, postgres, monkeypatch, cli):  # noqa: F811
    postgres.execute("CREATE TABLE pets (id text PRIMARY KEY, diet text); INSERT INTO pets VALUES ('p1', 'fish')")
    postgres.execute("CREATE VIEW broken AS SELECT 1 / (length(id) - 2) AS x FROM pets")
    done = cli("init", "log.json", "--source", postgres.url)
    draft = Path("contracts.yaml").read_text()
    assert "s3cr" not in draft + done.out + done.err
    assert "set DB_PASSWORD" in done.out
    assert "#   broken: division by zero" in draft
    monkeypatch.setenv("DB_PASSWORD", postgres.password)
    assert list(cx.audit("log.json", "contracts.yaml").actions.state) == ["satisfied"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--source", "absent.csv"], "absent.csv: no such file"),
        (["--source", "sqlite:///absent.db"], "absent.db: no such file"),
        (["--source", "user:hunter2@127.0.0.1/db"], "--source: this is not a database URL"),
        (["--source", "other.csv"], "no call of set_diet seems to write to other"),
        (["--source", "pets.csv", "--before", "other.csv"], "other.csv: no source has these columns"),
        (["--source", "pets.csv", "--output", "other.csv"], "other.csv already exists"),
        (["--source", "pets.csv", "--output", "draft.json"], "Name it .yaml"),
    ],
)
def test_bad_input_is_one_message_and_writes_nothing(clinic, cli, words, message):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    done = cli("init", "log.json", *words)
    assert (done.status, done.err.count("\n")) == (2, 1)
    assert message in done.err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
