"""The rules for an action that should add to a column.

A balance does not show one call's work, so an audit reckons all calls on a record together (auditing.balances), and
gives each its `Step`. These rules only say what that step means.
"""

from consequa_x.records import Observation
from consequa_x.verification.context import Step
from consequa_x.verification.coverage import gap_in
from consequa_x.verification.demand import Demand
from consequa_x.verification.layout import IS_GONE
from consequa_x.verification.rows import Row
from consequa_x.verification.values import ADDS
from consequa_x.verification.verdict import SATISFIED, VIOLATED, Verdict
from consequa_x.verification.wording import show_id, show_ids, show_values


def judge_step(demand: Demand, observation: Observation, rows: list[Row]) -> Verdict:
    verdict, source = Verdict(writer_is_known=False), observation.source
    if demand.acknowledged():
        verdict.details["acknowledged"] = True
    rows = [row for row in rows if demand.where.matches(row.values)]
    steps = {row: demand.context.steps.get(row.id, Step(None)) for row in rows if IS_GONE not in row.values}
    verdict.blocks_retry = [row for row, step in steps.items() if step.times != 0]
    holds = bool(steps) and all(step.times == 1 for step in steps.values())
    is_repeated = any((step.times or 0) > 1 for step in steps.values())
    if (gap := gap_in(observation, demand, holds)) and not (is_repeated and gap.cause == "stale"):
        verdict.leave_open(*gap)
    elif faulty := next((row for row in steps if row.fault), None):
        verdict.leave_open("malformed", f"record {faulty.id} of {source} {faulty.fault}")
    elif steps:
        _conclude(verdict, demand, steps, source)
    elif demand.context.erased:
        verdict.supersede([], "a later action deleted or renamed the record")
    elif rows:
        verdict.leave_open("absent_anyway", f"{show_ids(rows)} has been removed from {source}")
    elif demand.context.maybe_erased:
        verdict.doubt(demand.context.maybe_erased, f"{source} has no record with {show_values(demand.where.values)}")
    else:
        verdict.not_found = True
        verdict.conclude(VIOLATED, f"{source} has no record with {show_values(demand.where.values)}")
    verdict.changed_as_asked = verdict.left_a_trace = any(step.times for step in steps.values()) or bool(verdict.own)
    return verdict


def _conclude(verdict: Verdict, demand: Demand, steps: dict[Row, Step], source: str) -> None:
    [(column, amount)] = [(name, its[ADDS]) for name, its in demand.values.items() if name not in demand.where.values]
    row, step = min(steps.items(), key=lambda each: _urgency(each[1]))
    subject, own = f"{column} of {show_id(row.id)} in {source}", _signed(amount)
    moved = f"{subject} changed by {_signed(step.change)}" if step.change else f"{subject} did not change"
    in_all = "" if step.is_alone else f", where successful calls asked for {_signed(step.asked)} in all"
    if step.times == 1:
        verdict.effects = list(steps)
        verdict.own = verdict.targets = [row for row, each in steps.items() if not each.others_write]
        verdict.conclude(SATISFIED, f"{subject} has the change of {own}")
    elif step.times == 0:
        verdict.conclude(VIOLATED, f"{moved}{in_all}, so this call's {own} is missing")
    elif step.times:
        verdict.effects = verdict.own = [row]
        verdict.conclude(VIOLATED, f"{moved}{in_all}, so this action's {own} was applied {step.times} times")
        verdict.find("DUPLICATE_EFFECT", [row], verdict.reason)
    elif step.change is None:
        verdict.leave_open("no_baseline", f"nothing says what {subject} was before the call")
    elif _is_another_amount(step):
        verdict.effects = verdict.own = [row]
        verdict.conclude(VIOLATED, f"{moved}, and not by {own}")
        verdict.find("PARAMETER_MISMATCH", [row], verdict.reason)
    else:
        apart = f", a difference of {_signed(step.change - step.asked)}" if step.change != step.asked else ""
        reason = f"{moved}, where successful calls asked for {_signed(step.asked)}{apart}"
        verdict.leave_open("others_write" if step.others_write else "not_singled_out", reason)


def _is_another_amount(step: Step) -> bool:
    return step.times is None and step.is_alone and not step.others_write and bool(step.change)


def _urgency(step: Step) -> int:
    """Of several records, a fault decides before a doubt."""
    return 2 if step.times == 1 else 1 if step.times is None and not _is_another_amount(step) else 0


def _signed(number: float) -> str:
    return f"{number:+.6f}".rstrip("0").removesuffix(".")
