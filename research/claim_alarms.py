"""The alarms that rest on a claim alone in whole logs, with the conversation around it, to be read and labelled.

python research/claim_alarms.py LOGS CONTRACTS [--sample 60]

The contracts' own `claims` keys are left out, so that the built-in reader reads every tool.
"""

import argparse
import random
from pathlib import Path

import yaml

import consequa_x as cx
from consequa_x.logs import Message, read_runs

CODES = {"UNBACKED_CLAIM", "ASSESSMENT_DIVERGENCE", "CLAIM_STATE_MISMATCH"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", type=Path)
    parser.add_argument("contracts", type=Path)
    parser.add_argument("--sample", type=int, default=60)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    contracts = yaml.safe_load(args.contracts.read_text())
    for tool in contracts["tools"].values():
        tool.pop("claims", None)
    result = cx.audit(args.logs, cx.load_contracts(contracts, args.contracts.parent), workers=1)
    alarms = [
        row for row in result.actions.itertuples() if CODES.intersection(row.codes.split()) and row.severity != "none"
    ]
    print(f"{len(alarms)} alarms about a claim.")
    alarms = [row for row in alarms if row.state == "satisfied" or not row.successful_calls]
    print(f"{len(alarms)} rest on the claim alone, {sum(row.attempts == 0 for row in alarms)} of them with no call.")
    runs = {run.id: run for run in read_runs([args.logs])}
    traces = {trace.trace_id: trace for trace in result.traces}
    for row in random.Random(args.seed).sample(alarms, min(args.sample, len(alarms))):
        sentence = traces[row.trace_id].assessments_for(row.action_id)[0].rationale
        print(
            f"\n{row.trace_id} {row.action_id}: said {row.claim}, answered {row.response}, {row.state}\n  > {sentence}"
        )
        steps = runs[row.trace_id].steps
        said = [n for n, step in enumerate(steps) if isinstance(step, Message) and sentence in step.text]
        for step in steps[max(said[-1] - 4, 0) : said[-1] + 1]:
            shown = (
                repr(step.text[:300]) if isinstance(step, Message) else f"{step.arguments!s:.70} -> {step.result!s:.50}"
            )
            print(f"    {step.role if isinstance(step, Message) else step.tool}: {shown}")


if __name__ == "__main__":
    main()
