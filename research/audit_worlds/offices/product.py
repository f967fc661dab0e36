"""Ask the product about an office."""

import json
from pathlib import Path
from typing import Any

import consequa_x as cx
from consequa_x.logs import Call, Run
from research.audit_worlds.offices.office import CALL_MS, Job, Office
from research.audit_worlds.offices.tools import TOOLS
from research.audit_worlds.oracle import Verdict

_ANSWERS = {"success": {"ok": True}, "error": "Error: not allowed", "timeout": "Error: the request timed out"}


def audited(office: Office, folder: Path) -> tuple[list[Verdict], list[tuple[str, bool]]]:
    """A verdict for each job; and each unexplained row, with whether it is a finding."""
    runs = [Run(id=f"run-{n}", steps=[*_calls(office, job)]) for n, job in enumerate(office.jobs)]
    contracts = {
        "version": 1,
        "defaults": {"within": "30s", "claims": "off"},
        "sources": {name: _source(office, name, folder) for name in office.tables},
        "tools": {name: tool.entry for name, tool in TOOLS.items()},
    }
    result = cx.audit(
        runs, contracts, sources={name: list(rows.values()) for name, rows in office.tables.items()}, workers=1
    )
    verdicts = [
        Verdict(action.state, action.severity, action.advice, f"{action.cause}: {action.why}")
        for trace in result.traces
        for action in cx.explain(trace).actions
    ]
    return verdicts, [(record["@id"], record["@finding"]) for _, record in result.notes.unexplained]


def _calls(office: Office, job: Job) -> list[Call]:
    times = [{"started_ms": at, "ended_ms": at + CALL_MS} if office.clock else {} for at, _ in job.attempts]
    return [
        Call(tool=job.tool, arguments=job.arguments, answered=True, result=_ANSWERS[answer], **its)
        for (_, answer), its in zip(job.attempts, times, strict=True)
    ]


def _source(office: Office, name: str, folder: Path) -> dict[str, Any]:
    def saved(kind: str, rows: Any) -> str:
        (folder / f"{name}-{kind}.json").write_text(json.dumps(list(rows)))
        return str(folder / f"{name}-{kind}.json")

    source: dict[str, Any] = {"id": "id", "only_writer": office.only_writer, "time_unit": "ms"}
    if "before" in office.evidence:
        source["before"] = saved("before", office.before[name].values())
    if "history" in office.evidence:
        source |= {
            "history": {"file": saved("history", office.history[name]), "at": "at", "actor": "by"},
            "own_actors": ["agent"],
        }
    return source
