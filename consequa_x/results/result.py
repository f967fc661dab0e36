"""What `audit` and `load` return."""

import os
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Unpack

import pandas as pd

from consequa_x.auditing.stages.running import Audited
from consequa_x.errors import ConsequaTypeError, ValidationError
from consequa_x.explanation.summary import Summary
from consequa_x.frames.audited import write_batch
from consequa_x.frames.collection import Collection
from consequa_x.frames.loading import load_with_actions
from consequa_x.frames.traces import Traces
from consequa_x.records import Trace
from consequa_x.results.complaints import complaints_about
from consequa_x.results.folder import read_folder, read_patterns, write_tables, write_the_rest
from consequa_x.results.workplace import ScratchFolder, Workplace
from consequa_x.standing import Finding, Findings, is_state
from consequa_x.support.collector import collector_paused
from consequa_x.support.files import StrPath, new_folder
from consequa_x.support.parallel import Executor, workers_for

if TYPE_CHECKING:
    from consequa_x.blames import Blame
    from consequa_x.research.logged.blaming import Options
    from consequa_x.research.logged.what_if import WhatIf
    from consequa_x.standing.loading import Contents

_ACTIONS_PER_WORKER = 100_000


class AuditResult(Collection):
    """Traces with their verdicts, as frames: `actions`, `attempts`, `unexplained` and more."""

    _files: ScratchFolder | None = None
    """Those of a large audit, which last as long as its result."""

    @classmethod
    def of(cls, audited: Audited, place: Workplace) -> "AuditResult":
        write = partial(write_batch, audited.setting, place.spill, place.kept)
        written = list(place.executor.map(write, audited.batches, "Explaining"))
        traces, summary = Traces([each[1] for each in written]), Summary.merge(each[2] for each in written)
        result = cls(traces, audited.notes, [each[0] for each in written], summary)
        result._files = place.folder
        return result

    def assert_clean(self) -> None:
        """Raise `AssertionError` unless something was checked, and nothing is flagged or unknown."""
        __tracebackhide__ = True
        if complaints := complaints_about(self):
            raise AssertionError("\n".join(complaints))

    @property
    def blames(self) -> "dict[str, Blame]":
        """By alias: what `replay` and `consequa-x blame` have found."""
        return self.notes.blames if self.notes else {}

    def replay(
        self,
        alias: str,
        policy: object,
        *,
        context: bool = False,
        method: Literal["pivot", "shapley"] = "pivot",
        **options: "Unpack[Options]",
    ) -> "Blame":
        """Which turn of the agent, and with `context` which sentence or tool result, made a finding likely?

        `policy` is a `ChatModel`, or a function `policy(messages, tools, seed)`. docs/causes.md has the options.
        """
        from consequa_x.research.logged.blaming import blame

        found = blame(self, alias, policy, context=context, method=method, **options)
        self.blames[found.alias] = found
        return found

    def what_if(
        self, alias: str, policy: object, prompt: str | Callable[[str], str], **options: "Unpack[Options]"
    ) -> "WhatIf":
        """The rate of a finding under the logged system prompt and under `prompt`, over all runs that have it."""
        from consequa_x.research.logged.what_if import what_if

        return what_if(self, alias, policy, prompt, **options)

    def save(self, folder: StrPath, *, include_details: bool = False, redact: Iterable[str] = ()) -> None:
        """Write what `consequa-x audit` writes, into a new or empty folder. The options apply to the report."""
        with Executor(workers_for(self.size, _ACTIONS_PER_WORKER)) as executor:
            self.save_with(executor, folder, include_details, [redact] if isinstance(redact, str) else redact)

    def save_with(self, executor: Executor, folder: StrPath, include_details: bool, redact: Iterable[str]) -> None:
        """`save`, on workers that are there already. It ends them when it has no more use for them."""
        with new_folder(folder) as draft, collector_paused():
            write_tables(self, draft, executor)
            executor.close()
            write_the_rest(self, draft, include_details, redact)


class StateResult(AuditResult):
    """Runs of a state as they were when it was opened, each with its latest verdicts."""

    def __init__(self, state: StrPath, contents: "Contents", new_findings: Sequence[Finding] = ()) -> None:
        super().__init__(contents.traces, contents.notes, contents.batches, contents.summary)
        self._files, self.state = contents.files, state
        self.new_findings = new_findings
        """Those that were new or worse in the audit that gave this result."""

    @property
    def findings(self) -> pd.DataFrame:
        """One row for each finding of any status and severity, as the state has them now."""
        rows = [each.to_dict() for each in Findings(self.state).list("all", "unknown")]
        return pd.DataFrame(rows, columns=[*Finding.__struct_fields__, "by", "at", "note"])


def load(path: StrPath | Trace | Iterable[StrPath | Trace]) -> AuditResult:
    """Open an audit's folder or state, or traces: files, stores, journals, folders of them, or `Trace` records."""
    given = [path] if isinstance(path, str | os.PathLike | Trace) else list(path)
    paths = [each for each in given if isinstance(each, str | os.PathLike)]
    if not paths or len(paths) < len(given):
        traces = [each for each in given if isinstance(each, Trace)]
        if len(traces) != len(given):
            raise ConsequaTypeError("load takes either paths or Trace records.")
        return AuditResult(traces)
    if len(paths) == 1 and is_state(paths[0]):
        from consequa_x.standing.loading import read_state

        return StateResult(paths[0], read_state(paths[0]))
    saved = read_folder(Path(paths[0])) if len(paths) == 1 else None
    if saved and saved.store:
        result = AuditResult(saved.store[0], saved.notes, *saved.store[1:])
        if (patterns := read_patterns(Path(paths[0]))) is not None:
            result.patterns = patterns
        return result
    loaded, batches = load_with_actions(paths)
    if not loaded and saved is None:
        raise ValidationError(f"{', '.join(map(str, paths))}: no traces here. For agent logs, run an audit first.")
    return AuditResult(loaded, saved.notes if saved else None, batches)
