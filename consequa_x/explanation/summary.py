"""`summarize`: outcomes and findings, counted across traces."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import msgspec

from consequa_x.errors import ConsequaTypeError
from consequa_x.explanation.action import ActionExplanation
from consequa_x.explanation.explanations import TraceExplanation, explain
from consequa_x.records import Trace
from consequa_x.support.display import Displayed
from consequa_x.support.jsontext import pretty_json
from consequa_x.support.text import counted, markdown_text, printable

_MEASURES = {
    "state": "Verified state",
    "origin": "Effect origin",
    "alignment": "Claim against state",
    "severity": "Severity",
    "advice": "Advice",
    "responses": "Tool responses",
    "diagnoses": "Diagnoses",
}


class Flagged(NamedTuple):
    """An action of high or medium severity."""

    trace_id: str
    action_id: str
    codes: tuple[str, ...]


class Summary(msgspec.Struct, Displayed, frozen=True, kw_only=True):
    """Counts over actions, the most frequent value first. Summaries add up with `+` or `Summary.merge`."""

    traces: int = 0
    actions: int = 0
    state: dict[str, int] = {}
    """An action with no receipt is `unverified`, here and under `origin`."""
    origin: dict[str, int] = {}
    alignment: dict[str, int] = {}
    severity: dict[str, int] = {}
    advice: dict[str, int] = {}
    """Empty unless it was asked for."""
    responses: dict[str, int] = {}
    """Over the tool's answers, of which an action may have several."""
    diagnoses: dict[str, int] = {}
    """The number of actions that have each code."""
    flagged: tuple[Flagged, ...] = ()

    def __repr__(self) -> str:
        return f"<Summary: {self._size}, {len(self.flagged):,} flagged>"

    def __add__(self, other: "Summary") -> "Summary":
        return Summary.merge([self, other]) if isinstance(other, Summary) else NotImplemented

    @classmethod
    def merge(cls, summaries: Iterable["Summary"]) -> "Summary":
        """The summary of all the traces behind `summaries`."""
        traces = actions = 0
        counts: dict[str, Counter[str]] = {measure: Counter() for measure in _MEASURES}
        flagged: list[Flagged] = []
        for summary in summaries:
            traces += summary.traces
            actions += summary.actions
            flagged += summary.flagged
            for measure, counter in counts.items():
                counter.update(getattr(summary, measure))
        return cls(traces=traces, actions=actions, flagged=tuple(flagged), **_ranked(counts))

    def to_dict(self) -> dict[str, Any]:
        """The summary as JSON values."""
        flagged = [{"trace_id": t, "action_id": a, "codes": list(codes)} for t, a, codes in self.flagged]
        counts = {name: dict(getattr(self, name)) for name in _MEASURES if name != "advice" or self.advice}
        return {"traces": self.traces, "actions": self.actions, **counts, "flagged": flagged}

    def to_json(self) -> str:
        """The summary as indented JSON."""
        return pretty_json(self.to_dict())

    def to_text(self) -> str:
        """The summary for a terminal."""
        lines = [f"{self._size}."]
        for title, counts, whole in self._measures():
            values = ", ".join(f"{value} {count:,}" for value, count in counts.items())
            lines.append(f"{title} (of {whole}): {values}")
        lines.append(f"Needs attention ({counted(len(self.flagged), 'action')}){':' if self.flagged else '.'}")
        lines += [printable(f"  {trace} / {action}: {', '.join(codes)}") for trace, action, codes in self.flagged]
        return "\n".join(lines)

    def to_markdown(self) -> str:
        """The summary for a pull request or a ticket."""
        lines = [f"**{self._size}.** Unknown and unverified actions are not counted as failures.", ""]
        lines += ["| Measure | Value | Count | Of |", "| --- | --- | ---: | --- |"]
        for title, counts, whole in self._measures():
            lines += [f"| {title} | `{value}` | {count:,} | {whole} |" for value, count in counts.items()]
        lines += ["", f"**Needs attention ({counted(len(self.flagged), 'action')})**"]
        if self.flagged:
            lines += ["", "| Trace | Action | Diagnoses |", "| --- | --- | --- |"]
        for trace, action, codes in self.flagged:
            lines.append(f"| {markdown_text(trace)} | {markdown_text(action)} | `{'` `'.join(codes)}` |")
        return "\n".join(lines)

    @property
    def _size(self) -> str:
        return f"{counted(self.traces, 'trace')}, {counted(self.actions, 'action')}"

    def _measures(self) -> Iterable[tuple[str, dict[str, int], str]]:
        for measure, title in _MEASURES.items():
            if counts := getattr(self, measure):
                whole = (sum(counts.values()), "response") if measure == "responses" else (self.actions, "action")
                yield title, counts, counted(*whole)


def summarize(traces: Iterable[Trace | TraceExplanation] | Trace, *, advice: bool = False) -> Summary:
    """Count outcomes and findings, holding one trace at a time. Explanations stand in for their traces.

    `advice=True` also counts the retry advice, which reads the readbacks of violated actions again.
    """
    # Actions come in few kinds, so each costs one count, and the kinds are spread over the measures at the end.
    kinds: dict[tuple[Any, ...], int] = {}
    flagged: list[Flagged] = []
    shared_codes: dict[tuple[str, ...], tuple[str, ...]] = {}
    total = 0
    for item in [traces] if isinstance(traces, Trace | TraceExplanation) else traces:
        if not isinstance(item, (Trace, TraceExplanation)):
            raise ConsequaTypeError(f"summarize takes Trace records, not {type(item).__name__}. For files, see load().")
        explanation = item if isinstance(item, TraceExplanation) else explain(item)
        total += 1
        for action in explanation.actions:
            kind = kind_of(action, advice)
            kinds[kind] = kinds.get(kind, 0) + 1
            if action.severity == "high" or action.severity == "medium":
                codes = shared_codes.setdefault(action.codes, action.codes)
                flagged.append(Flagged(explanation.trace_id, action.action_id, codes))
    return summary_of(kinds, flagged, total)


def kind_of(action: ActionExplanation, advice: bool = False) -> tuple[Any, ...]:
    """All that a summary counts of an action."""
    receipt = action.consequence
    return (
        receipt.status if receipt else "unverified",
        receipt.origin if receipt else "unverified",
        action.assessment_alignment,
        action.severity,
        action.advice if advice else (),
        tuple([response.status for response in action.records.responses]),
        action.codes,
    )


def summary_of(kinds: dict[tuple[Any, ...], int], flagged: list[Flagged], traces: int) -> Summary:
    """From the number of actions of each kind."""
    return Summary(traces=traces, actions=sum(kinds.values()), flagged=tuple(flagged), **_ranked(_spread(kinds)))


def _spread(kinds: dict[tuple[Any, ...], int]) -> dict[str, Counter[str]]:
    counts: dict[str, Counter[str]] = {measure: Counter() for measure in _MEASURES}
    for kind, count in kinds.items():
        for counter, values in zip(counts.values(), kind, strict=True):
            for value in values if isinstance(values, tuple) else [values]:
                counter[str(value)] += count
    return counts


def _ranked(counts: Mapping[str, Counter[str]]) -> dict[str, Any]:
    return {
        measure: dict(sorted(counter.items(), key=lambda item: (-item[1], item[0])))
        for measure, counter in counts.items()
    }
