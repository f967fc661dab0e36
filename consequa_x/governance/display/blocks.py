"""Results as blocks of a page. They are drawn from JSON values, so stored results need no extra."""

from markupsafe import Markup

from consequa_x.governance.display.diagram import workflow_diagram
from consequa_x.governance.verdicts import Move
from consequa_x.records import Payload
from consequa_x.support.text import counted, printable
from consequa_x.views.disclosure import EVERYTHING
from consequa_x.views.page import badge, bullets, callout, code, figure, folded, join, paragraph, table
from consequa_x.views.palette import STATE_TONES

_ENTRY_TONES = {"success": "none", "retried": "medium", "failed": "high", "guard-denied": "high"}
_PATCH_TONES = {"APPLIED": "none", "APPROVED": "none", "REJECTED": "high", "ROLLED_BACK": "medium"}


def plans_block(composition: Payload) -> Markup:
    """The ranked plans with their weighted cost terms, and what was rejected."""
    plans = table(
        {"Mode": each["mode"], "Rank": each["rank"], "Plan": each["signature"].replace("->", "→"), "Cost": each["cost"]}
        | {term.replace("_", " ").capitalize(): value + 0.0 for term, value in each["cost_terms"].items()}
        for each in composition["candidates"]
    )
    rejections = composition["rejections"]
    reasons = table({"Code": code(each["code"]), "Why": _prose(each["message"])} for each in rejections)
    if not composition["candidates"]:
        return join(callout("No plan was accepted.", tone="high"), reasons)
    cut = (
        ""
        if composition["exhaustive"]
        else callout("The search was cut short.", "There may be better plans.", tone="unknown")
    )
    return join(cut, plans, folded(counted(len(rejections), "rejection"), reasons) if rejections else "")


def verification_block(workflow: Payload, verification: Payload) -> Markup:
    """The verdict, and the workflow as a graph with the counterexample marked on it."""
    status, found = verification["status"], verification["counterexample"] or {}
    headline = {"satisfied": "Verified.", "violated": "Refused.", "unknown": "Unknown."}[status]
    path = [Move(**move) for move in found.get("path", ())]
    caption = "The shortest counterexample is marked, and its calls are numbered." if path else ""
    return join(
        callout(headline, _prose(verification["reason"]), tone=STATE_TONES[status]),
        figure(workflow_diagram(workflow, path, found.get("loop_start")), caption),
        bullets(map(str, path), numbered=True) if path else "",
        *(paragraph(_prose(note)) for note in verification["notes"]),
    )


def run_block(trace: Payload) -> Markup:
    """An execution trace: its status, and each call with what the readback showed."""
    metadata = trace.get("metadata", {})
    status = metadata["status"] if metadata.get("status") in STATE_TONES else "unknown"
    broken = [join(" ", code(str(rule))) for rule in trace.get("violations", ())]
    remarks = ["Simulated: nothing was called. "] * bool(metadata.get("simulated")) + ["Rules broken:"] * bool(broken)
    rows = (
        {
            "Step": entry["unit"],
            "Status": badge(_ENTRY_TONES.get(entry["status"], "unknown"), entry["status"]),
            "Answer": details.get("response"),
            "Read back": details.get("state"),
            "Finding": code(details["cause"]) if "cause" in details else "",
            "Why": details.get("why"),
        }
        for entry in trace["entries"]
        for details in [entry.get("details", {})]
    )
    return join(callout(f"{status.capitalize()}.", *remarks, *broken, tone=STATE_TONES[status]), table(rows))


def patch_block(proposal: Payload) -> Markup:
    """What a patch changes, and why."""
    changes = (
        {"Change": each.get("op"), "At": code(str(each.get("path"))), "To": EVERYTHING.value(each.get("value", ""))}
        for each in proposal["changes"]
    )
    return join(paragraph(code(str(proposal.get("id"))), " ", _prose(printable(proposal["rationale"]))), table(changes))


def history_block(records: list[Payload]) -> Markup:
    """Each step of each patch, with its link in the chain of hashes."""
    rows = (
        {
            "Patch": record["proposal_id"],
            "Status": badge(_PATCH_TONES.get(record["status"], "unknown"), record["status"]),
            "By": record.get("actor"),
            "Note": _note_on(record),
            "Hash": code(record["hash"][:8]),
        }
        for record in records
    )
    return table(rows) or paragraph("No patch has been proposed.")


def _note_on(record: Payload) -> str:
    if checks := record.get("checks"):
        before, after = (
            badge(STATE_TONES.get(each["status"], "high"), each["status"])
            for each in map(checks.get, ("before", "after"))
        )
        return join("The checker, before: ", before, " and after: ", after)
    return f"Version {record['version']}" if "version" in record else record.get("reason") or ""


def _prose(sentence: str) -> Markup:
    """A message, with what it has in backticks set as code."""
    return join(*(code(part) if index % 2 else part for index, part in enumerate(sentence.split("`"))))
