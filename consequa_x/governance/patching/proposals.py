"""A proposed patch, and what it would make of its target."""

import re
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any

import jsonpatch

from consequa_x.errors import ContractError, ValidationError
from consequa_x.governance.artifacts import Artifact, digest
from consequa_x.governance.capabilities import Capability, load_catalog
from consequa_x.governance.checker import verify_workflow
from consequa_x.governance.intents import Intent
from consequa_x.governance.outcomes import MissingDeadlineError
from consequa_x.governance.patching.history import PatchRefusedError
from consequa_x.governance.policies import Policy
from consequa_x.governance.workflows import Workflow
from consequa_x.records import Payload
from consequa_x.support.documents import Document

TARGETS: dict[str, type[Artifact]] = {each.kind: each for each in (Policy, Intent, Workflow, Capability)}

_MOST_COPIES = 12  # Each can double the document.


class Proposal(Artifact):
    """RFC 6902 changes to one artifact, with the case for them."""

    kind = "patch"

    @property
    def id(self) -> str:
        """The id that the store gave it."""
        return str(self.value.get("id"))

    @property
    def status(self) -> str:
        """DRAFT, SUBMITTED, APPROVED, APPLIED, REJECTED or ROLLED_BACK."""
        return str(self.value.get("status"))

    @property
    def content_hash(self) -> str:
        """A hash of all that a reviewer decides on."""
        return digest({key: value for key, value in self.value.items() if key not in ("status", "approvals")})

    def applied_to(self, target: Document, path: Path) -> Artifact:
        """The target with the changes made, if that is a valid artifact. The target itself need not be one."""
        kind = self.value["target_artifact_type"]
        value: Any = deepcopy(target.value)
        for number, change in enumerate(deepcopy(self.value["changes"]), 1):
            try:
                value = jsonpatch.apply_patch(value, [change], in_place=True)
            except (jsonpatch.JsonPatchException, jsonpatch.JsonPointerException, TypeError, ValueError, LookupError):
                what = f"change {number} ({change['op']} {change['path']})"
                raise PatchRefusedError(f"The patch does not fit {target.name}: {what} fails.") from None
        try:
            return TARGETS[kind](Document(f"the patched {kind}", value), path)
        except (ValidationError, ContractError, RecursionError) as error:
            raise PatchRefusedError(f"The patch gives an invalid result: {error}") from None

    def _check(self) -> None:
        changes = self.value["changes"]
        for index, change in enumerate(changes):
            needed = {"remove": "path", "move": "from", "copy": "from"}.get(change["op"], "value")
            if needed not in change:
                raise self.fault(("changes", index), f"`{change['op']}` needs `{needed}`.")
        if sum(change["op"] == "copy" for change in changes) > _MOST_COPIES:
            raise self.fault(("changes",), f"more than {_MOST_COPIES} changes are `copy`. Use `add`.")


def checks_of(target: Document, patched: Artifact, files: Payload, observed_faults: Payload) -> Payload | None:
    """The checker's result before and after, if `files` has the rest of what it needs.

    Faults that a run has shown are explored even where the capability denies them.
    """
    if not {"workflow", "policy", "capabilities"} <= {*files, patched.kind}:
        return None

    def verified(document: Document) -> Payload:
        artifact = replace(patched, document=document)
        catalog = load_catalog(files["capabilities"])
        parts: Payload = {kind: files.get(kind) for kind in ("workflow", "policy", "intent")}
        if isinstance(artifact, Capability):
            catalog[artifact.id] = artifact
        else:
            parts[artifact.kind] = artifact
        catalog |= {name: catalog[name].with_faults(seen) for name, seen in observed_faults.items() if name in catalog}
        return verify_workflow(capabilities=catalog, **parts).to_dict()

    def verdict(document: Document) -> Payload:
        try:
            return verified(document)
        except (ValidationError, ContractError) as error:  # A patch may be what mends this.
            if isinstance(error, MissingDeadlineError) and document is patched.document:
                raise
            return {"success": False, "status": "invalid", "reason": str(error)}

    return {"before": verdict(target), "after": verdict(patched.document)}


def next_version(version: object, steps: int) -> str:
    """`1.0.0` becomes `1.0.1`. A version that does not end in a number gets one."""
    text = str(version)
    last = re.search(r"\d{1,18}$", text)
    return text[: last.start()] + str(int(last[0]) + steps) if last else f"{text}.{steps}"
