"""The folder that an audit writes.

report.html, actions.csv, attempts.csv, unexplained.csv, summary.json
store/parts.json     format 2: the size and the labels of each batch of runs
store/*.parquet      format 2: the evidence, the actions and the attempts of each
store/runs.json      format 2: how many *.runs.parquet hold the runs of the logs, whole
store/contracts.json format 2: what the tools should do, for replay
store/patterns.json  format 2: the rows of `patterns`, which take a pass over all the evidence
blame/A17.json       what replaying that action's run showed
traces.jsonl         format 1, in place of the store
"""

import shutil
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import pandas as pd

from consequa_x.auditing.notes import AuditNotes
from consequa_x.auditing.store import Evidence, StoredEvidence
from consequa_x.blames import read_blames, save_blames
from consequa_x.errors import ValidationError
from consequa_x.explanation.summary import Flagged, Summary
from consequa_x.frames.attempts import ATTEMPTS
from consequa_x.frames.audited import part_in, stored
from consequa_x.frames.batch import Batch
from consequa_x.frames.building import Labels, actions_table, frame_of
from consequa_x.frames.collection import Collection
from consequa_x.frames.export import to_csv
from consequa_x.frames.patterns import PatternRow, pattern_frame
from consequa_x.frames.traces import Traces
from consequa_x.records.audit_store import EVIDENCE, LISTING, STORE, TABLES, TRACES, faults_in, listed, part_name
from consequa_x.records.base import encode
from consequa_x.support.collector import collector_paused
from consequa_x.support.files import private, read_document, write_new
from consequa_x.support.jsontext import parse_json, pretty_json
from consequa_x.support.parallel import Executor
from consequa_x.support.spill import Spill
from consequa_x.transcripts import Transcripts

SUMMARY, REPORT = "summary.json", "report.html"

_CONTRACTS, _PATTERNS = "contracts.json", "patterns.json"
_ATTEMPT_COLUMNS = ["trace_id", "action_id", "call", "call_id", "response"]


def write_tables(result: Collection, folder: Path, executor: Executor) -> None:
    """The two large CSV files, a batch at a time."""
    labels = Labels(batch for batch, _, _ in result.placed_batches())
    actions = executor.map(partial(_actions_csv, labels), list(enumerate(result.placed_batches())), "Writing actions")
    attempts = executor.map(_attempts_csv, list(enumerate(result.batches_of(ATTEMPTS))), "Writing attempts")
    for name, parts in ("actions.csv", actions), ("attempts.csv", attempts):
        with open(folder / name, "wb", opener=private) as file:
            file.writelines(parts)


@collector_paused()
def _actions_csv(labels: Labels, task: tuple[int, tuple[Batch, int, int]]) -> bytes:
    frame = frame_of([actions_table(*task[1], list(labels.dtypes), labels)], labels.dtypes)
    return to_csv(frame, header=task[0] == 0).encode()


@collector_paused()
def _attempts_csv(task: tuple[int, Batch]) -> bytes:
    dtypes = {name: ATTEMPTS.columns[name] for name in _ATTEMPT_COLUMNS}
    return to_csv(frame_of([task[1].table(ATTEMPTS, _ATTEMPT_COLUMNS)], dtypes), header=task[0] == 0).encode()


def write_the_rest(result: Collection, folder: Path, include_details: bool, redact: Iterable[str]) -> None:
    from consequa_x.views.report import render_report

    has_store = result.notes is not None and all(
        isinstance(each, Evidence | StoredEvidence) for each in result.traces.chunks
    )
    if has_store:
        _write_store(result, folder / STORE)
    else:
        write_traces(result.traces, folder / TRACES)
    summary = result.summary.to_dict()
    if notes := result.notes:
        summary = {
            "audit_format": 2 if has_store else 1,
            "runs": notes.runs,
            **summary,
            "tools_without_contract": notes.tools_without_contract,
            "cautions": notes.cautions,
            "in_doubt": notes.in_doubt,
            "unexplained": [{"source": source, "record": record} for source, record in notes.unexplained],
        }
        save_blames(notes.blames.values(), folder)
    write_new(folder / SUMMARY, pretty_json(summary) + "\n")
    del summary
    write_new(folder / "unexplained.csv", to_csv(result.unexplained))
    report = render_report(result, include_details=include_details, redact=tuple(redact))
    write_new(folder / REPORT, report, shared=not include_details)


def write_traces(traces: Traces, path: Path) -> None:
    with open(path, "wb", opener=private) as file:
        file.writelines(traces.map_chunks(_json_lines))


def _json_lines(traces: Any) -> bytes:
    return b"".join([encode(trace) + b"\n" for trace in traces])


def _write_store(result: Collection, store: Path) -> None:
    store.mkdir(mode=0o700)
    batches = [batch for batch, _, _ in result.placed_batches() if batch.runs]
    for number, (batch, evidence) in enumerate(zip(batches, result.traces.chunks, strict=True)):
        if isinstance(evidence, Evidence):
            stored(batch, evidence, Spill(store), number)
        elif isinstance(evidence, StoredEvidence):
            shutil.copy(evidence.path, store / part_name(number, EVIDENCE))
            for kind in TABLES:
                shutil.copy(batch.tables[kind], store / part_name(number, kind))
    if result.notes and result.notes.transcripts:
        result.notes.transcripts.save(store)
    if result.notes and result.notes.contracts:
        write_new(store / _CONTRACTS, encode(result.notes.contracts))
    write_new(store / _PATTERNS, encode(result.patterns.to_dict("split")["data"]))
    write_new(store / LISTING, encode([Batch({}, each.runs, each.actions, each.labels) for each in batches]))


class _Unexplained(msgspec.Struct):
    source: str
    record: dict[str, object]


class _Flagged(msgspec.Struct):
    trace_id: str
    action_id: str
    codes: tuple[str, ...]


class _SavedNotes(msgspec.Struct):
    runs: int
    tools_without_contract: dict[str, int]
    unexplained: list[_Unexplained]
    flagged: list[_Flagged] = []
    cautions: list[str] = []
    in_doubt: int = 0


class Saved(NamedTuple):
    """An audit's folder. In format 1 the rest follows from its traces."""

    notes: AuditNotes
    store: tuple[Traces, list[Batch], Summary] | None


def read_folder(folder: Path) -> Saved | None:
    """None if this is no audit's folder."""
    path = folder / SUMMARY
    if not (path.is_file() and ((folder / STORE).is_dir() or (folder / TRACES).is_file())):
        return None
    content = read_document(path)
    try:
        summary = parse_json(content)
        if not isinstance(summary, dict) or "audit_format" not in summary:
            return None
        if summary["audit_format"] not in (1, 2):
            raise ValidationError("written by a later release. Upgrade the package.")
        saved = msgspec.convert(summary, _SavedNotes)
        flagged = tuple(Flagged(each.trace_id, each.action_id, each.codes) for each in saved.flagged)
        counts = msgspec.convert(summary | {"flagged": flagged}, Summary)
    except (ValidationError, msgspec.ValidationError) as error:
        raise ValidationError(f"{path}: {error} To go without it, name {TRACES} instead of its folder.") from None
    unexplained = [(each.source, each.record) for each in saved.unexplained]
    kept = Transcripts.load(folder / STORE)
    notes = AuditNotes(saved.runs, saved.tools_without_contract, unexplained, saved.cautions, saved.in_doubt, kept)
    if (contracts := folder / STORE / _CONTRACTS).is_file():
        with faults_in(contracts):
            notes = replace(notes, contracts=msgspec.json.decode(read_document(contracts), type=dict[str, Any]))
    notes.blames.update(read_blames(folder))
    return Saved(notes, (*_read_store(folder), counts) if summary["audit_format"] == 2 else None)


def read_patterns(folder: Path) -> pd.DataFrame | None:
    path = folder / STORE / _PATTERNS
    if not path.is_file():
        return None
    with faults_in(path):
        return pattern_frame(msgspec.json.decode(read_document(path), type=list[PatternRow]))


def _read_store(folder: Path) -> tuple[Traces, list[Batch]]:
    store = folder.absolute() / STORE  # Its parts are read later, perhaps from another working directory.
    parts = [part_in(store, number, batch) for number, batch in enumerate(listed(folder, Batch))]
    return Traces([evidence for _, evidence in parts]), [batch for batch, _ in parts]
