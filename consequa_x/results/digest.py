"""An audit in a few lines of text."""

import shlex
import shutil
import sys
from collections import Counter
from pathlib import Path

from consequa_x.auditing.notes import AuditNotes
from consequa_x.auditing.unexplained import CHANGE
from consequa_x.explanation import CORE_DIAGNOSES
from consequa_x.frames.collection import Collection
from consequa_x.frames.patterns import pattern_sentences
from consequa_x.frames.rates import WEIGHT
from consequa_x.results.folder import REPORT
from consequa_x.support.text import counted, printable
from consequa_x.verification.layout import ID

_MOST_FINDINGS = 8
_MOST_TOOLS = 12
_ENOUGH_ALIKE, _NEARLY_ALL = 5, 0.8
_MAY_BE_SLIPS = ("RESPONSE_EFFECT_DIVERGENCE", "PARAMETER_MISMATCH", "PARTIAL_EFFECT", "UNASKED_CHANGE", "WRONG_TARGET")
_CHECK_THE_CONTRACT = (
    "That is nearly every successful call, so check the contract first: a unit, a spelling, `removed_at`, "
    "`adds` for a balance, `error_text` for a refusal, or `file` and `before` swapped."
)


def digest(result: Collection) -> str:
    """The counts, then the worst findings in sentences, one for each cause and tool."""
    actions, notes = result.counts(["tool", "attempts", "response", "state", "severity"]), result.notes
    runs = counted(notes.runs if notes else len(result.traces), "run")
    calls = (actions["attempts"] * actions[WEIGHT]).sum()
    lines = [f"Checked {counted(result.size, 'action')} ({counted(calls, 'call')}) in {runs}."]
    lines += _coverage(notes, calls) if notes else []
    if actions.empty:
        lines.append("No call was to a tool that has a contract, so nothing is known to be right.")
    for column in ("state", "severity") if len(actions) else ():
        counts = actions.groupby(column, observed=True)[WEIGHT].sum()
        lines.append(f"  {column + ':':<10}{', '.join(f'{n:,} {value}' for value, n in counts.items() if n)}")

    findings = result.open_actions[result.open_actions["severity"] != "none"].groupby(
        ["severity", "cause", "tool"], observed=True
    )
    worst = sorted((group for _, group in findings), key=lambda each: (each["severity"].cat.codes.iat[0], -len(each)))
    for group in worst[:_MOST_FINDINGS]:
        example = group.sort_values("value", ascending=False, kind="stable").iloc[0]
        meaning = CORE_DIAGNOSES.get(example["cause"], example["cause"])
        calls = group["successful_calls"].sum()
        size = counted(len(group), "action") + (
            f", {calls:,} calls that answered success" if calls > len(group) else ""
        )
        lines += [
            "",
            f"{example['severity'].upper()}  {example['tool']} ({size}): {meaning}",
            f"  {example['alias']} in {example['trace_id']}: {example['why']}",
        ]
        related = pattern_sentences(result.patterns, example["tool"], example["cause"], details=True)
        lines += [f"  {each}" for each in related]
        answered = actions[(actions["tool"] == example["tool"]) & (actions["response"] == "success")][WEIGHT].sum()
        if example["cause"] in _MAY_BE_SLIPS and len(group) >= max(_ENOUGH_ALIKE, _NEARLY_ALL * answered):
            lines.append(f"  {_CHECK_THE_CONTRACT}")
    if notes and (unasked := notes.unasked):
        source, record = unasked[0]
        lines += ["", f"HIGH  {counted(len(unasked), 'record')}: {CORE_DIAGNOSES['UNASKED_CHANGE']}"]
        lines.append(f"  {record.get(ID)} in {source} was {record[CHANGE]}, and nobody but the agent writes there")
    lines += ["", *_gaps(result, len(worst) - _MOST_FINDINGS)]
    return "\n".join(map(printable, lines)).rstrip()


def _coverage(notes: AuditNotes, checked: int) -> list[str]:
    """How much of the logs the audit saw."""
    total, writers = checked + sum(notes.tools_without_contract.values()), notes.may_write
    readers = {name: calls for name, calls in notes.tools_without_contract.items() if name not in writers}
    lines = [f"  contracts cover {checked * 100 // total}% of {counted(total, 'call')}"] if total else []
    lines += [f"  not checked, and may write: {_listed(writers)}"] if writers else []
    return lines + ([f"  not checked, and named as reads: {_listed(readers)}"] if readers else [])


def _listed(tools: dict[str, int]) -> str:
    named = ", ".join(f"{name} ({calls:,})" for name, calls in list(tools.items())[:_MOST_TOOLS])
    return named + (f" and {len(tools) - _MOST_TOOLS:,} more" if len(tools) > _MOST_TOOLS else "")


def _gaps(result: Collection, findings_left_out: int) -> list[str]:
    lines = []
    if findings_left_out > 0:
        lines.append(f"The report has {counted(findings_left_out, 'more kind')} of finding.")
    if result.notes and result.notes.unexplained:
        kinds = Counter(record.get(CHANGE, "created") for _, record in result.notes.unexplained)
        each_kind = ", ".join(f"{kinds[kind]:,} {kind}" for kind in ("created", "changed", "deleted") if kinds[kind])
        lines.append(f"No action accounts for {counted(kinds.total(), 'record')}: {each_kind}.")
    return lines + (result.notes.cautions if result.notes else [])


def whereabouts(folder: Path) -> str:
    """Where an audit's files are, and how to look at them."""
    lines = [
        f"Report:   {folder / REPORT}",
        f"Tables:   {folder / 'actions.csv'} and its neighbours",
        f"Explore:  {_command()} notebook {shlex.quote(str(folder))}",
    ]
    return "\n".join(map(printable, lines))


def _command() -> str:
    """How to call this program again, also from an environment that is not activated."""
    return "consequa-x" if shutil.which("consequa-x") else f"{shlex.quote(sys.executable)} -m consequa_x"
