"""The one matching engine. The built-in verifiers, audits and governed runs all judge through it."""

from copy import copy

from msgspec.structs import replace

from consequa_x.records import Observation, VerificationResult
from consequa_x.verification.change import judge_change
from consequa_x.verification.coverage import could_hide_a_wrong_record
from consequa_x.verification.creation import Creation
from consequa_x.verification.credit import Credit
from consequa_x.verification.demand import Demand
from consequa_x.verification.layout import CREATIONS, MISSING, NO_COLUMN
from consequa_x.verification.remedies import SETTLED_BY_TIME
from consequa_x.verification.row_index import FEW, RowIndex, in_order
from consequa_x.verification.rows import Row
from consequa_x.verification.step import judge_step
from consequa_x.verification.values import Pattern, loose_key, shape_of
from consequa_x.verification.verdict import SATISFIED, VIOLATED, Verdict
from consequa_x.verification.wording import show, show_id, show_lookalike, show_values


def judge(demand: Demand, observation: Observation, rows: list[Row]) -> VerificationResult:
    """Judge a demand on the rows of `observation` that can bear on it."""
    return decide(demand, observation, rows).receipt(demand, observation)


def decide(demand: Demand, observation: Observation, rows: list[Row]) -> Verdict:
    """`judge`, before the verdict is written as a receipt."""
    context, outside = demand.context, {}
    if context.lookalikes:
        named = {each.record_id for each in context.lookalikes}
        outside = {row.id: row for row in rows if row.id in named}
        rows = [row for row in rows if row.id not in named]
        if context.erased and any(each.resemblance == "spelling" for each in context.lookalikes):
            # The later call seemed to have emptied the scope, but rows that are spelt otherwise are left.
            demand = copy(demand)
            demand.context = context = replace(context, erased=False, maybe_erased="unplaced")
    if MISSING in demand.values:
        verdict = Verdict(blocks_retry=rows[:FEW])
        verdict.leave_open("missing_argument", f"the call has no {demand.values[MISSING]}")
    elif NO_COLUMN in demand.values:
        verdict = Verdict()
        verdict.leave_open("no_column", f"{observation.source} has no column '{show(demand.values[NO_COLUMN])}'")
    elif demand.contract.predicate in CREATIONS:
        verdict = Creation(demand, observation).judge(rows)
    else:
        verdict = (judge_step if demand.layout.relative else judge_change)(demand, observation, rows)
    for row in rows if context.unasked else ():
        if columns := context.unasked.get(row.id):
            detail = f"{', '.join(columns)} of {show_id(row.id)} changed, and no call asked for that"
            verdict.find("UNASKED_CHANGE", [row], detail)
    if verdict.status is VIOLATED:
        if could_hide_a_wrong_record(observation, demand):
            verdict.details["filtered"] = True
        if outside or context.source_in_doubt:
            _weigh_second_look(verdict, demand, outside)
    elif outside and verdict.not_found and verdict.status is SATISFIED:  # A deletion that holds by absence alone.
        _weigh_second_look(verdict, demand, outside)
    elif outside and verdict.not_found and demand.refused() and any(each.probable for each in context.lookalikes):
        verdict.reason = f"{observation.source} has no record with {show_values(demand.where.values)}"
        _weigh_second_look(verdict, demand, outside)
    if demand.layout.table and demand.refused() and _changed_nothing(verdict, demand):
        verdict.details["inert"] = True
    elif demand.layout.table and verdict.left_a_trace and not demand.acknowledged():
        verdict.details["left_a_trace"] = True
    return verdict


def _weigh_second_look(verdict: Verdict, demand: Demand, rows: dict[str, Row]) -> None:
    found = [each for each in demand.context.lookalikes if each.record_id in rows]
    verdict.blocks_retry += [rows[each.record_id] for each in found]
    best = max(found, key=lambda each: each.probable, default=None)
    if best:
        verdict.reason += f", but {show_lookalike(best, demand.where.differences(rows[best.record_id].values))}"
    if verdict.not_found and demand.context.source_in_doubt and demand.acknowledged():
        verdict.leave_open("source_in_doubt", f"{verdict.reason}; five or more successful calls find no record there")
    elif verdict.not_found and best and best.probable:
        verdict.leave_open("spelling" if best.resemblance == "spelling" else "touched", verdict.reason)


def _changed_nothing(verdict: Verdict, demand: Demand) -> bool:
    """Does the read agree with a refusal? A record that only the refused call can explain says otherwise."""
    cause = verdict.details.get("cause")
    if cause in ("missing_argument", "no_column"):
        return not verdict.blocks_retry
    if cause in SETTLED_BY_TIME - {"stale"} or cause in ("malformed", "shared", "shared_despite_link"):
        return False
    if demand.contract.predicate in CREATIONS:
        return cause not in ("undated", "no_clock", "spelling") and all(map(demand.is_foreign, verdict.effects))
    return demand.context.asked_by_another or not verdict.changed_as_asked


def _is_yet_to_be_credited(demand: Demand) -> bool:
    return demand.contract.predicate in CREATIONS and not (demand.context.elsewhere or demand.context.shared)


def rows_for(demand: Demand, observation: Observation, row_index: RowIndex) -> list[Row]:
    """The rows of a readback that `judge` has to see."""
    layout, considered = demand.layout, demand.context.considered
    if considered is not None:
        by_id = shape_of((layout.effect_id_field,), layout.equality)
        # A row with no id of its own is found under None.
        keys = dict.fromkeys([*((loose_key(effect_id),) for effect_id in considered), (None,)])
        rows = [row for key in keys for row in row_index.having(by_id, key).rows]
    elif len(row_index.rows) <= FEW or layout.table:
        return row_index.rows
    elif _is_yet_to_be_credited(demand) and demand.is_crowded_in(row_index):
        Credit([demand], row_index).share_of(demand)
        return rows_for(demand, observation, row_index)
    else:
        rows = demand.rows_in_reach(row_index)
    if filtered_on := dict.fromkeys(field for field in layout.scope_fields if field in observation._scope):
        rows += row_index.where(Pattern(filtered_on, layout.equality)).rows
    return in_order(list(dict.fromkeys(rows)))
