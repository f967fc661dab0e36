"""The life of a patch: proposed, submitted, approved by someone else, applied."""

import hashlib
import os
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from consequa_x.errors import ValidationError
from consequa_x.governance.artifacts import Source, listed, overwrite, read
from consequa_x.governance.patching.history import (
    APPLIED,
    APPROVED,
    DRAFT,
    REJECTED,
    ROLLED_BACK,
    SUBMITTED,
    PatchHistory,
    PatchRefusedError,
)
from consequa_x.governance.patching.proposals import TARGETS, Proposal, checks_of, next_version
from consequa_x.records import Payload
from consequa_x.support.display import Displayed
from consequa_x.support.documents import Document
from consequa_x.support.files import StrPath, read_document, reading
from consequa_x.support.text import suggestion

STORE_ROOT = ".tm/patches"

_REQUIRED = {"target_artifact_type", "target_ref", "created_by"}


class _Target(NamedTuple):
    document: Document
    path: Path
    hash: str


class PatchStore(Displayed):
    """A folder of proposals and their history, which several processes may use at once.

    Names are recorded, not authenticated. Each step returns its record in the history, or raises `PatchRefusedError`.
    """

    def __init__(self, root: StrPath = STORE_ROOT) -> None:
        self.root = Path(root)

    def __repr__(self) -> str:
        return f"PatchStore({str(self.root)!r})"

    def propose(
        self,
        patch: Source | Sequence[Payload],
        *,
        created_by: str,
        target: str,
        target_ref: StrPath,
        kind: str,
        rationale: str,
        expected_effect: str,
        risk_level: str,
        review_notes: str | None = None,
        evidence: Payload | None = None,
        **files: StrPath | Sequence[StrPath] | None,
    ) -> Proposal:
        """Store a draft. `files` may name the `workflow`, `policy` and `capabilities` to check it with."""
        document, _ = read({"changes": patch} if isinstance(patch, list | tuple) else patch, "patch")  # type: ignore[arg-type]
        if isinstance(document.value, list):
            document = Document(document.name, {"changes": document.value})
        value = {
            "target_artifact_type": target,
            "target_ref": os.fspath(target_ref),
            "patch_kind": kind,
            "rationale": rationale,
            "expected_effect": expected_effect,
            "risk_level": risk_level,
            "review_notes": review_notes,
            "created_by": created_by,
            "status": DRAFT,
            "approvals": [],
            "changes": Proposal(document).value["changes"],
            "files": self._relative({"target": target_ref, **files}),
            "evidence": evidence or {},
        }
        value = Proposal.load(value).value
        read_document(target_ref)
        with self._locked(create=True) as history:
            name = f"patch-{len(history.statuses) + 1:04}-{os.urandom(2).hex()}"
            overwrite(self._path_of(name), {"id": name, "proposal_id": name} | value, shared=True)
            history.append(name, DRAFT, actor=created_by, reason=rationale)
            return self._load(name)

    def submit(self, proposal_id: str, **files: StrPath | Sequence[StrPath] | None) -> Payload:
        """Try the patch, and bind it to its target as both are now. The record's `checks` has the checker's result
        before and after, if the proposal or `files` names the workflow, policy and capabilities."""
        with self._step(proposal_id, DRAFT) as (history, proposal):
            target, path, target_hash = self._target_of(proposal)
            patched = proposal.applied_to(target, path)
            context = self._absolute(proposal.value["files"] | self._relative(files))
            checks = checks_of(target, patched, context, proposal.value.get("evidence", {}).get("observed_faults", {}))
            # A stricter policy may rightly outlaw a workflow. A workflow that cannot run is no use to anyone.
            if checks and not checks["after"]["success"] and patched.kind == "workflow":
                raise PatchRefusedError(f"The patched workflow does not verify: {checks['after']['reason']}")
            hashes = {"patch_hash": proposal.content_hash, "target_hash": target_hash}
            return self._record(history, proposal, SUBMITTED, **hashes, checks=checks)

    def approve(self, proposal_id: str, *, actor: str, reason: str) -> Payload:
        """Approve a submitted patch, as someone other than its author."""
        if not _person(actor) or not reason.strip():
            raise ValidationError("An approval needs the approver's name and a reason.")
        with self._step(proposal_id, SUBMITTED) as (history, proposal):
            if _person(actor) == _person(history.of(proposal_id)[DRAFT]["actor"]):
                raise PatchRefusedError(f"The author cannot approve their own patch. Ask someone other than {actor}.")
            self._unmoved_target(history, proposal)
            return self._record(history, proposal, APPROVED, actor=actor, reason=reason)

    def apply(self, proposal_id: str, *, out_dir: StrPath | None = None) -> Payload:
        """Write the patched artifact as a new version, at the record's `path`. The target is left as it is."""
        with self._step(proposal_id, APPROVED) as (history, proposal):
            target, path, _ = self._unmoved_target(history, proposal)
            records = history.of(proposal_id)
            lineage = {
                "parent_ref": proposal.value["target_ref"],
                "parent_version": target.value.get("version"),
                "parent_hash": records[SUBMITTED]["target_hash"],
                "patch_hash": records[SUBMITTED]["patch_hash"],
                "created_by": records[DRAFT]["actor"],
                "approved_by": records[APPROVED]["actor"],
            }
            value = proposal.applied_to(target, path).value
            return self._issue(history, proposal, APPLIED, value, lineage, out_dir, original=target.value)

    def reject(self, proposal_id: str, *, actor: str | None = None, reason: str | None = None) -> Payload:
        """Close a patch that has not been applied."""
        with self._step(proposal_id, DRAFT, SUBMITTED, APPROVED) as (history, proposal):
            return self._record(history, proposal, REJECTED, actor=actor, reason=reason)

    def rollback(
        self, proposal_id: str, *, actor: str | None = None, reason: str | None = None, out_dir: StrPath | None = None
    ) -> Payload:
        """Write one more version, with the content from before the patch. Nothing is deleted."""
        with self._step(proposal_id, APPLIED) as (history, proposal):
            applied = history.of(proposal_id)[APPLIED]
            lineage = applied["lineage"] | {"rolls_back": applied["version"]}
            facts = {"actor": actor, "reason": reason}
            return self._issue(history, proposal, ROLLED_BACK, applied["original"], lineage, out_dir, **facts)

    def proposals(self) -> list[Proposal]:
        """Every proposal, oldest first."""
        with self._locked() as history:
            return [self._checked(history, name) for name in history.statuses]

    def history(self) -> list[Payload]:
        """Every step of every patch, oldest first, once the chain of hashes has been checked."""
        with self._locked() as history:
            return history.records

    @contextmanager
    def _locked(self, *, create: bool = False) -> Iterator[PatchHistory]:
        from filelock import FileLock  # Slow to import.

        index = self.root / "index.json"
        if not create and not index.exists():
            yield PatchHistory(index)
            return
        with reading(self.root):
            self.root.mkdir(parents=True, exist_ok=True)
            with FileLock(self.root / ".lock"):
                yield PatchHistory(index)

    @contextmanager
    def _step(self, proposal_id: str, *allowed: str) -> Iterator[tuple[PatchHistory, Proposal]]:
        with self._locked() as history:
            status = history.statuses.get(proposal_id)
            if status is None:
                raise ValidationError(
                    f"{self.root} has no patch '{proposal_id}'.{suggestion(proposal_id, history.statuses)}"
                )
            if status not in allowed:
                raise PatchRefusedError(
                    f"{proposal_id} is {status}, and this needs a patch that is {' or '.join(allowed)}."
                )
            proposal = self._load(proposal_id)
            # The file is written after the history, so it may lag behind but is never ahead.
            if proposal.status not in history.of(proposal_id):
                raise PatchRefusedError(f"{proposal.path} says {proposal.status}, which the history does not show.")
            yield history, proposal

    def _checked(self, history: PatchHistory, proposal_id: str) -> Proposal:
        proposal = self._load(proposal_id)
        value = proposal.value | {"status": history.statuses[proposal_id]}
        return Proposal(Document(proposal.document.name, value), proposal.path)

    def _load(self, proposal_id: str) -> Proposal:
        try:
            proposal = Proposal.load(self._path_of(proposal_id))
        except ValidationError as error:
            raise PatchRefusedError(f"The patch was edited, and is no longer valid: {error}") from None
        value = proposal.value
        if proposal.id != proposal_id or "target" not in value.get("files", {}) or not value.keys() >= _REQUIRED:
            raise PatchRefusedError(f"{proposal.path} was edited, and has lost its id or its target. Propose it again.")
        return proposal

    def _target_of(self, proposal: Proposal) -> _Target:
        path = self._absolute(proposal.value["files"])["target"]
        content = read_document(path)
        document, _ = read(path, "target")
        if read_document(path) != content:  # The hash must be of the very content that is patched.
            raise PatchRefusedError(f"The target {path} is being edited. Try again when that is done.")
        if not isinstance(document.value, dict):
            raise ValidationError(f"{path}: a target is one artifact, and this file holds something else.")
        return _Target(document, path, hashlib.sha256(content).hexdigest())

    def _unmoved_target(self, history: PatchHistory, proposal: Proposal) -> _Target:
        submitted = history.of(proposal.id)[SUBMITTED]
        if proposal.content_hash != submitted["patch_hash"]:
            raise PatchRefusedError(f"The patch {proposal.id} has changed since it was submitted. Propose it again.")
        with suppress(ValidationError):
            if (target := self._target_of(proposal)).hash == submitted["target_hash"]:
                return target
        ref = proposal.value["target_ref"]
        raise PatchRefusedError(f"The target {ref} has changed since the patch was submitted. Propose it again.")

    def _issue(
        self,
        history: PatchHistory,
        proposal: Proposal,
        status: str,
        value: Payload,
        lineage: Payload,
        out_dir: StrPath | None,
        **facts: Any,
    ) -> Payload:
        """Write a new version. Two that come from one parent get different numbers."""
        parent_hash, parent_version = lineage["parent_hash"], lineage["parent_version"]
        siblings = sum(record.get("lineage", {}).get("parent_hash") == parent_hash for record in history.records)
        version = value.get("version")
        if version == parent_version:
            version = next_version("1.0.0" if version is None else version, siblings + 1)
        lineage = {"proposal_id": proposal.id} | lineage
        value = value | {"version": version, "metadata": value.get("metadata", {}) | {"lineage": lineage}}
        kind = proposal.value["target_artifact_type"]
        suffix = "-rollback" if status == ROLLED_BACK else ""
        path = Path(out_dir or self.root / "applied", f"{kind}-{proposal.id}{suffix}.json")
        TARGETS[kind](Document(str(path), value), path).save(path)
        try:
            return self._record(history, proposal, status, path=str(path), version=version, lineage=lineage, **facts)
        except ValidationError:
            path.unlink()
            raise

    def _record(self, history: PatchHistory, proposal: Proposal, status: str, **facts: Any) -> Payload:
        record = history.append(proposal.id, status, **facts)
        approval = history.of(proposal.id).get(APPROVED)
        approvals = [{key: approval[key] for key in ("actor", "reason", "time")}] if approval else []
        overwrite(self._path_of(proposal.id), proposal.value | {"status": status, "approvals": approvals}, shared=True)
        return record

    def _path_of(self, proposal_id: str) -> Path:
        return self.root / "proposals" / f"{proposal_id}.json"

    def _relative(self, files: Payload) -> Payload:
        """Paths are kept relative to the store, so that it works from any folder and moves with its project."""

        def relative(path: StrPath) -> str:
            return os.path.relpath(Path(path).resolve(), self.root.resolve())

        return {
            name: [*map(relative, listed(paths))] if name == "capabilities" else relative(paths)
            for name, paths in files.items()
            if paths
        }

    def _absolute(self, files: Payload) -> Payload:
        def absolute(path: str) -> Path:
            return Path(os.path.normpath(self.root.resolve() / path))

        return {
            name: [*map(absolute, paths)] if name == "capabilities" else absolute(paths)
            for name, paths in files.items()
        }


def _person(name: str) -> str:
    """A name without its case, spaces and invisible characters."""
    return "".join(
        each for each in unicodedata.normalize("NFKC", name).casefold() if each.isprintable() and each != " "
    )
