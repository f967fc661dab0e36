"""From a finding to an approved fix, through the commands, on SQLite."""

import json
import runpy
import sys
from pathlib import Path

from consequa_x.cli.notebook import NOTEBOOKS
from tests.governance.builders import query

RULES = ("--policy", "policy.yaml", "--capabilities", "capabilities")
DECISIONS = ("--guard-decision", "finance-ok=true", "--guard-decision", "support-ok=true")


def test_the_whole_loop(cli, shop, monkeypatch):
    monkeypatch.chdir(shop)

    def govern(status, *words):
        result = cli("govern", *words, "--json")
        assert result.status == status, result
        return json.loads(result.out)

    def run_with_a_lost_answer(status, workflow, order):
        Path("lose-next-answer").touch()
        return govern(status, "run", "--workflow", workflow, *RULES, *DECISIONS, "--input", f"order_id={order}")

    found = govern(1, "verify", "--workflow", "workflow.yaml", *RULES)["counterexample"]
    assert [(move["step_id"], move["attempt"], move["fault"]) for move in found["path"]] == [
        ("check", 1, None),
        ("refund", 1, "timeout_after_commit"),
        ("refund", 2, None),
    ]
    assert (found["violated_invariant"], found["state_at_violation"]["refund.count"]) == ("one-refund", 2)

    with Path("capabilities/issue_refund.yaml").open("a") as capability:
        capability.write("faults: []\n")
    first = run_with_a_lost_answer(1, "workflow.yaml", "A-1001")
    assert "DUPLICATE_EFFECT" in first["entries"][-1]["details"]["codes"]
    assert query(shop, "SELECT order_id FROM refunds") == [("A-1001",)] * 2
    of_first = ("--workflow", "workflow.yaml", *RULES, "--trace", first["metadata"]["folder"])
    report = govern(1, "report-state", *of_first)
    assert (report["violated_rules"][0], report["blame"]["step"]) == ("one-refund", "refund")

    draft = govern(0, "patch", "draft", *of_first, "--created-by", "author")
    patch = draft["proposal_id"]
    assert (draft["status"], draft["changes"][-1]["value"]) == ("DRAFT", "verify_then_retry")
    assert json.loads(Path(draft["path"]).read_text())["evidence"]["entries"] == first["entries"][1:]
    govern(1, "patch", "apply", patch)
    checks = govern(0, "patch", "submit", patch)["checks"]
    assert (checks["before"]["status"], checks["after"]["status"]) == ("violated", "satisfied")
    govern(1, "patch", "approve", patch, "--actor", "author", "--reason", "Mine")
    govern(0, "patch", "approve", patch, "--actor", "reviewer", "--reason", "Checked")
    mended = govern(0, "patch", "apply", patch)["path"]

    second = run_with_a_lost_answer(0, mended, "A-1002")
    assert second["entries"][1]["details"]["response"] == "timeout"
    assert query(shop, "SELECT amount FROM refunds WHERE order_id = 'A-1002'") == [(120,)]
    assert query(shop, "SELECT order_id FROM tickets WHERE status = 'closed'") == [("A-1002",)]
    govern(
        1,
        "patch",
        "draft",
        "--workflow",
        mended,
        *RULES,
        "--trace",
        second["metadata"]["folder"],
        "--created-by",
        "author",
    )

    folder = second["metadata"]["folder"]
    assert cli("validate", Path(folder, "trace.json")).status == 0
    assert cli("report", folder, "--output", "report.html", "--include-details").status == 0
    assert "refund.issue" in Path("report.html").read_text(encoding="utf-8")
    monkeypatch.setattr(sys, "argv", ["overview.py", folder])
    actions = runpy.run_path(str(NOTEBOOKS / "overview.py"))["app"].run()[1]["result"].actions
    assert dict(zip(actions.tool, actions.state, strict=True)) == {
        "refund.issue": "satisfied",
        "ticket.close": "satisfied",
    }
