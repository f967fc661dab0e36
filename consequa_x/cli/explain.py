"""`consequa-x explain`: the verdict on each action of one trace."""

import argparse

from consequa_x.cli.options import add_output, add_trace, deliver
from consequa_x.cli.picking import picked
from consequa_x.explanation import ActionExplanation, TraceExplanation, explain
from consequa_x.support.jsontext import pretty_json
from consequa_x.support.text import counted, printable
from consequa_x.views.answers import quoted_answers
from consequa_x.views.disclosure import EVERYTHING

EXAMPLE = "consequa-x explain traces/episode_07.json --format text"


def configure(parser: argparse.ArgumentParser) -> None:
    add_trace(parser)
    parser.add_argument("--format", choices=["json", "text"], default="json", help="default: json")
    add_output(parser)


def run(args: argparse.Namespace) -> int:
    trace, action_id = picked(args.trace, args.trace_id)
    explanation = explain(trace)
    if action_id:
        explanation.actions = (explanation.for_action(action_id),)
    text = pretty_json(explanation.to_dict()) if args.format == "json" else _as_text(explanation)
    deliver(text, args.output, "the explanation")
    return 0


def _as_text(explanation: TraceExplanation) -> str:
    lines = [f"Trace {explanation.trace_id}: {counted(len(explanation.actions), 'action')}"]
    for action in explanation.actions:
        lines += ["", f"{action.action_id} ({action.records.action.name}): {action.summary}"]
        lines += [f"  {label:<10}{value}" for label, value in _facts(action).items()]
        lines += [f"  {'Answer':<10}{status}: {text}" for status, text in quoted_answers(action, EVERYTHING)]
    return "\n".join(map(printable, lines))


def _facts(action: ActionExplanation) -> dict[str, str]:
    retry = action.retry
    return {
        "Tool": ", ".join(response.status for response in action.records.responses) or "no answer",
        "Claim": action.claim or "none",
        "State": action.state,
        "Origin": action.origin,
        "Why": action.why,
        "Severity": action.severity,
        "Codes": ", ".join(action.codes),
        "Advice": f"{retry.advice}. {retry.reason}",
    }
