"""The folder that an audit writes."""

from collections.abc import Iterable
from pathlib import Path

import msgspec

from consequa_x.auditing.pipeline import AuditNotes
from consequa_x.errors import ValidationError
from consequa_x.frames.collection import Collection
from consequa_x.frames.export import to_csv
from consequa_x.support.files import private, read_document, write_new
from consequa_x.support.jsontext import parse_json, pretty_json

TRACES, SUMMARY, REPORT = "traces.jsonl", "summary.json", "report.html"

_FORMAT_KEY, _FORMAT = "audit_format", 1
_ACTION_COLUMNS = (
    "trace_id action_id alias tool attempts response claim state origin alignment codes severity advice value why"
)
_ATTEMPT_COLUMNS = "trace_id action_id call call_id response"


def write_folder(result: Collection, folder: Path, include_details: bool, redact: Iterable[str]) -> None:
    """Fill an empty folder."""
    from consequa_x.views.report import render_report

    with open(folder / TRACES, "wb", opener=private) as store:
        store.writelines(line + b"\n" for line in result.traces.lines)
    summary = result.summary.to_dict()
    if notes := result.notes:
        summary = {
            _FORMAT_KEY: _FORMAT,
            "runs": notes.runs,
            **summary,
            "tools_without_contract": notes.tools_without_contract,
            "cautions": notes.cautions,
            "unexplained": [{"source": source, "record": record} for source, record in notes.unexplained],
        }
    texts = {
        "actions.csv": to_csv(result.actions[[*_ACTION_COLUMNS.split(), *result.labels]]),
        "attempts.csv": to_csv(result.attempts[_ATTEMPT_COLUMNS.split()]),
        "unexplained.csv": to_csv(result.unexplained),
        SUMMARY: pretty_json(summary) + "\n",
        REPORT: render_report(result, include_details=include_details, redact=tuple(redact)),
    }
    for name, text in texts.items():
        write_new(folder / name, text, shared=name == REPORT and not include_details)


class _Unexplained(msgspec.Struct):
    source: str
    record: dict[str, object]


class _SavedNotes(msgspec.Struct):
    runs: int
    tools_without_contract: dict[str, int]
    unexplained: list[_Unexplained]
    cautions: list[str] = []


def read_notes(folder: Path) -> AuditNotes | None:
    """The notes of an audit's folder, or None if this is no such folder."""
    path = folder / SUMMARY
    if not (path.is_file() and (folder / TRACES).is_file()):
        return None
    content = read_document(path)
    try:
        summary = parse_json(content)
        if not isinstance(summary, dict) or _FORMAT_KEY not in summary:
            return None
        if summary[_FORMAT_KEY] != _FORMAT:
            raise ValidationError("written by a later release. Upgrade the package.")
        saved = msgspec.convert(summary, _SavedNotes)
    except (ValidationError, msgspec.ValidationError) as error:
        raise ValidationError(f"{path}: {error} To go without it, name {TRACES} instead of its folder.") from None
    unexplained = [(each.source, each.record) for each in saved.unexplained]
    return AuditNotes(saved.runs, saved.tools_without_contract, unexplained, saved.cautions)
