"""From a diagnosis to a draft patch."""

from collections.abc import Sequence

from consequa_x.governance.artifacts import Source
from consequa_x.governance.capabilities import Fault, load_catalog
from consequa_x.governance.patching.history import PatchRefusedError
from consequa_x.governance.patching.proposals import Proposal
from consequa_x.governance.patching.store import PatchStore
from consequa_x.governance.running.monitor import RETRIED
from consequa_x.governance.running.reports import ExecutionTrace, report_state
from consequa_x.governance.workflows import RETRY, VERIFY_THEN_RETRY, Workflow
from consequa_x.records import Payload
from consequa_x.support.files import StrPath

_DOUBLED = {"DUPLICATE_EFFECT", "EXCESS_EFFECTS"}


def draft_patch(
    workflow: StrPath,
    policy: StrPath,
    capabilities: StrPath | Sequence[StrPath],
    trace: Source | ExecutionTrace,
    *,
    created_by: str,
    store: PatchStore | None = None,
) -> Proposal:
    """Draft the change to `verify_then_retry` for each step of a run that a blind retry made take effect twice.

    It is only ever a draft. Raises `PatchRefusedError` if the run shows nothing of the kind.
    """
    trace = ExecutionTrace.load(trace)
    report = report_state(workflow, policy, capabilities, trace)
    entries = trace.value["entries"]
    changes: list[Payload] = []
    findings: list[Payload] = []
    faults, catalog = {}, load_catalog(capabilities)
    for index, step in enumerate(Workflow.load(workflow).value["steps"]):
        its = [entry for entry in entries if entry["unit"] == step["step_id"]]
        doubled = any(_DOUBLED.intersection(entry.get("details", {}).get("codes", ())) for entry in its)
        if doubled and step.get("on_failure") == RETRY and any(entry["status"] == RETRIED for entry in its):
            if outcome := catalog[step["capability_id"]].outcome:
                outcome.require_deadline(f"The repair of the step '{step['step_id']}'")
            changes += [
                {"op": "test", "path": f"/steps/{index}/step_id", "value": step["step_id"]},
                {"op": "replace", "path": f"/steps/{index}/on_failure", "value": VERIFY_THEN_RETRY},
            ]
            findings += its
            faults[step["capability_id"]] = [Fault.TIMEOUT_AFTER_COMMIT.value]
    if not changes:
        raise PatchRefusedError(f"{trace.id} shows no duplicate after a blind retry, so there is nothing to draft.")
    steps = ", ".join(dict.fromkeys(f"'{entry['unit']}'" for entry in findings))
    evidence = {"run_id": trace.id, "entries": findings, "violated_rules": report.value["violated_rules"]}
    return (store or PatchStore()).propose(
        changes,
        created_by=created_by,
        target="workflow",
        target_ref=workflow,
        kind="verify_before_retry",
        rationale=f"In {trace.id}, {steps} was retried with no readback, and took effect twice.",
        expected_effect="A failed call is repeated only once the system of record shows that it did not happen.",
        risk_level="low",
        review_notes=f"Also add timeout_after_commit to the `faults` of {', '.join(faults)}: it has happened.",
        evidence=evidence | {"observed_faults": faults},
        policy=policy,
        capabilities=capabilities,
    )
