"""The content of the governance notebook: the worked example, or the files that the reader names."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from markupsafe import Markup

from consequa_x.errors import ConsequaError, MissingExtraError, ValidationError
from consequa_x.governance.checker import verify_workflow
from consequa_x.governance.composing import WEIGHTS, compose
from consequa_x.governance.display.blocks import history_block, patch_block, plans_block, run_block, verification_block
from consequa_x.governance.example.walkthrough import stored_walk, walk_through
from consequa_x.governance.patching import PatchStore
from consequa_x.governance.running import ExecutionTrace
from consequa_x.views.page import callout, join, section

_MOST_PATCHES = 5
_COST = "Lower is better. The cost is the sum of the weighted terms to its right."


def notebook_blocks(paths: Mapping[str, str]) -> Iterator[Markup]:
    """The sections for these paths or, with none, for the worked example. The reader's bindings are never called."""
    return _own_files(paths) if paths else _worked_example()


def _worked_example() -> Iterator[Markup]:
    try:
        story = walk_through()
    except MissingExtraError as error:
        story = stored_walk()
        yield callout("These are stored results.", str(error), tone="unknown")
    yield section("1. Compose", plans_block(story["composition"]), note=f"Plans that settle a complaint. {_COST}")
    yield section(
        "2. Verify",
        verification_block(story["workflow"], story["verification"]),
        note="The workflow as it was first written, which tries the refund again whenever the call fails.",
    )
    yield section(
        "3. Run",
        run_block(story["first_run"]),
        note="With faults: [] declared, wrongly, it verifies. It runs on SQLite, and the gateway loses one answer.",
    )
    yield section(
        "4. Patch",
        patch_block(story["patch"]),
        verification_block(story["mended"], story["mended_verification"]),
        history_block(story["history"]),
        note="The finding drafts the change to verify_then_retry. A second person approves it.",
    )
    yield section("5. Run again", run_block(story["second_run"]), note="The same fault, and one refund.")


def _own_files(paths: Mapping[str, str]) -> Iterator[Markup]:
    def plans() -> Markup:
        composition = compose(paths["intent"], paths["policy"], paths["capabilities"], modes=list(WEIGHTS), k=3)
        return plans_block(composition.to_dict())

    def verdict() -> Markup:
        return verified(paths["workflow"])

    def verified(workflow: str) -> Markup:
        verification = verify_workflow(workflow, paths["policy"], paths["capabilities"], intent=paths.get("intent"))
        return verification_block(verification.workflow.value, verification.to_dict())

    def patches() -> Markup:
        store = PatchStore(paths["store_root"])
        if not (store.root / "index.json").is_file():
            raise ValidationError(f"{store.root}: there is no patch store here. Check the path.")
        history, blocks = store.history(), []
        for proposal in store.proposals()[-_MOST_PATCHES:]:
            blocks.append(patch_block(proposal.value))
            last = next(each for each in reversed(history) if each["proposal_id"] == proposal.id)
            mends = last["status"] == "APPLIED" and proposal.value["target_artifact_type"] == "workflow"
            if mends and {"policy", "capabilities"} <= paths.keys():
                kept = store.root / "applied" / Path(last["path"]).name  # The path is from where it was applied.
                blocks.append(verified(str(kept) if kept.exists() else last["path"]))
        return join(*blocks, history_block(history))

    sections: dict[str, tuple[str, Callable[[], Markup]]] = {
        "intent": ("Compose", plans),
        "workflow": ("Verify", verdict),
        "trace": ("Run", lambda: run_block(ExecutionTrace.load(paths["trace"]).value)),
        "store_root": ("Patches", patches),
    }
    goal = "Against the policy, and the intent's goal." if "intent" in paths else "Against the policy alone: no intent."
    if not paths.keys() & sections.keys():
        yield callout("Name an intent to compose, or a workflow to verify.", tone="unknown")
    for name, (title, block) in sections.items():
        if name not in paths:
            continue
        if name in ("intent", "workflow") and not {"policy", "capabilities"} <= paths.keys():
            yield section(title, callout("Name the policy and the capabilities too.", tone="unknown"))
            continue
        try:
            yield section(title, block(), note={"intent": _COST, "workflow": goal}.get(name, ""))
        except ConsequaError as error:
            yield section(title, callout("This cannot be shown.", str(error), tone="high"))
