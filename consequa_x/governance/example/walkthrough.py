"""The whole loop on the example, as the notebook shows it."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import cast

from consequa_x.governance.checker import verify_workflow
from consequa_x.governance.composing import WEIGHTS, compose
from consequa_x.governance.example import create_example
from consequa_x.governance.patching import PatchStore, draft_patch
from consequa_x.governance.running import ExecutionTrace, GovernedRun, run_workflow
from consequa_x.records import Payload
from consequa_x.support.documents import load_document
from consequa_x.support.jsontext import parse_json, pretty_json

STORED = Path(__file__).with_name("walkthrough.json")
"""The result of `walk_through`, for a notebook that lacks the extra. `python research/governance.py` renews it."""


def walk_through() -> Payload:
    """Compose; verify; run with the faults denied; draft, approve and apply a patch; run again. Gives JSON values."""
    with TemporaryDirectory() as scratch:
        folder = create_example(Path(scratch).resolve() / "example")
        story = _story(folder)
    result: Payload = parse_json(pretty_json(story).replace(pretty_json(str(folder))[1:-1], "example"))
    return result


def stored_walk() -> Payload:
    """What `walk_through` gave when the package was made."""
    story: Payload = load_document(STORED).value
    return story


def _story(folder: Path) -> Payload:
    workflow, policy, capabilities = folder / "workflow.yaml", folder / "policy.yaml", folder / "capabilities"

    def run_with_a_lost_answer(workflow: Path, order_id: str) -> GovernedRun:
        (folder / "lose-next-answer").touch()
        decisions, inputs = {"finance-ok": True, "support-ok": True}, {"order_id": order_id}
        return run_workflow(
            workflow, policy, capabilities, guard_decisions=decisions, inputs=inputs, runs_root=folder / "runs"
        )

    composition = compose(folder / "intent.yaml", policy, capabilities, modes=list(WEIGHTS), k=2)
    verification = verify_workflow(workflow, policy, capabilities)

    with (capabilities / "issue_refund.yaml").open("a") as file:
        file.write("faults: []\n")
    first = run_with_a_lost_answer(workflow, "A-1001")

    store, trace = PatchStore(folder / "patches"), cast(ExecutionTrace, first.execution_trace)
    patch = draft_patch(workflow, policy, capabilities, trace, created_by="author", store=store)
    store.submit(patch.id)
    store.approve(patch.id, actor="reviewer", reason="The checker finds no second refund after the change.")
    mended = Path(store.apply(patch.id)["path"])
    second = run_with_a_lost_answer(mended, "A-1002")
    return {
        "composition": composition.to_dict(),
        "workflow": verification.workflow.value,
        "verification": verification.to_dict(),
        "first_run": first.to_dict(),
        "patch": {key: patch.value[key] for key in ("id", "rationale", "changes")},
        "mended": second.verification.workflow.value,
        "mended_verification": second.verification.to_dict(),
        "history": store.history(),
        "second_run": second.to_dict(),
    }
