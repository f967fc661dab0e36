"""Entries that expand for each call are judged alike in a recorder."""

import pytest

import consequa_x as cx
from consequa_x.integrations import ToolCallCapture

T0 = 1_767_600_000_250
BY_ID = {"updates": "tasks", "where": {"id": "$args.id"}}
TOOLS = {
    "edit": BY_ID | {"expect": {"$args.field": "$args.value"}, "may_change": []},
    "log_hours": BY_ID | {"adds": {"hours": "$args.hours"}},
    "manage": [
        {
            "when": "$args.ids",
            "for_each": "$args.ids",
            "updates": "tasks",
            "where": {"id": "$item"},
            "lacks": {"tags": "new"},
        }
    ],
}
T1, T2 = ({"id": name, "title": "Draft", "hours": 1, "tags": ["new"]} for name in ("T1", "T2"))


@pytest.mark.parametrize(
    ("tool", "arguments", "now", "verdicts"),
    [
        ("edit", {"id": "T1", "field": "title", "value": "A"}, {"title": "A"}, ["satisfied none"]),
        ("edit", {"id": "T1", "field": "title", "value": "A"}, {"title": "A", "hours": 0}, ["satisfied high"]),
        ("log_hours", {"id": "T1", "hours": 2}, {"hours": 3}, ["satisfied none"]),
        ("log_hours", {"id": "T1", "hours": 2}, {"hours": 5}, ["violated high"]),
        ("manage", {"ids": ["T1", "T2"]}, {"tags": []}, ["violated high"]),
        ("manage", {"ids": []}, {}, []),
    ],
)
def test_a_recorder_judges_them_as_an_audit_does(tmp_path, tool, arguments, now, verdicts):
    (tmp_path / "before.csv").write_text('id,title,hours,tags\nT1,Draft,1,"[""new""]"\nT2,Draft,1,"[""new""]"\n')
    source = {"id": "id", "before": str(tmp_path / "before.csv"), "only_writer": True}
    contracts = cx.load_contracts({"version": 1, "sources": {"tasks": source}, "tools": TOOLS})
    recorder = cx.TraceRecorder("run", "agent", clock=lambda: T0, time_base="unix_ms")
    calls = ToolCallCapture(recorder, contracts)
    calls.returned(calls.start(tool, arguments, framework="own", call_id="c1"), {"ok": True})
    scope, rows = ({"id": "T1"}, [T1 | now]) if "id" in arguments else ({}, [T1 | now, T2])
    read = cx.Observation(observation_id="o", source="tasks", records=rows, scope=scope, observed_at_ms=T0, as_of_ms=T0)
    for capture in calls.captures:
        capture.verify(read)
    assert not calls.faults
    judged = cx.explain(recorder.trace()).actions if calls.captures else []
    assert [f"{each.state} {each.severity}" for each in judged] == verdicts
