"""What to do about a finding, beyond retrying or not: which record to reverse, correct or make.

Only a record that is known to be the action's own is named for reversal. Where it merely matches, the step is to check.
"""

from collections.abc import Iterator
from itertools import product
from typing import Any, Literal, NamedTuple

from markupsafe import Markup

from consequa_x.explanation.graph_readings import Reading, Readings
from consequa_x.verification.layout import CREATIONS, RECORD_DELETED, RECORD_UPDATED, Layout
from consequa_x.verification.notes import differences_in, notes_in
from consequa_x.verification.rows import Row
from consequa_x.verification.values import ADDS, CONTAINS, LACKS, Pattern
from consequa_x.views.fields import is_relative
from consequa_x.views.page import code, join
from consequa_x.views.story import Fate
from consequa_x.views.subject import Subject
from consequa_x.views.words import listed

Step = Literal["reverse", "correct", "make", "delete", "add", "subtract", "remove", "check", "tell"]

_MOST_SENTENCES = 4
_UNDONE = {"REVERSED_EFFECT", "REMOVED_EFFECT", "UNDONE_LATER"}
_IN_USE = "Another call of the run wrote to it too."
_MEMBERSHIPS: list[tuple[Step, str]] = [("add", CONTAINS), ("remove", LACKS)]
_PREPOSITIONS = {"add": "to", "subtract": "from", "remove": "from"}
UNASKED = "No call asked for that change. Restore it unless it was meant."
_TO_CHECK = {
    "REPEATED_EFFECT": "An equal record was made before. Reverse this one unless both were wanted.",
    "SHARED_EFFECT": "Another action rests on it too. One of the two is still to be done.",
    "PRIOR_EFFECT": "It is older than the action. If a second was wanted, that is still to be made.",
}


class Repair(NamedTuple):
    step: Step
    source: str = ""
    record: str = ""
    field: str = ""
    found: Any = None
    wanted: Any = None
    keep: tuple[str, ...] = ()
    """Of a set of duplicates, the records that stay."""
    note: str = ""
    """It holds no captured text."""


def repairs_of(subject: Subject) -> list[Repair]:
    """Nothing unless the action needs attention."""
    verdict = subject.verdict
    if verdict.severity not in ("high", "medium"):
        return []
    repairs: list[Repair] = []
    for reading in subject.readings:
        repairs += [each for each in _of_part(subject, reading) if each not in repairs]
    if "UNBACKED_CLAIM" in verdict.codes:
        repairs.append(Repair("check", note="See whether it was done some other way. If not, do it or tell the user."))
    elif verdict.state == "satisfied" and verdict.claim in ("failure", "partial"):
        repairs.append(Repair("tell", note="Tell the user that it did go through, before they ask again."))
    elif "CLAIM_STATE_MISMATCH" in verdict.codes and not repairs:
        repairs.append(Repair("tell", note="Tell the user what really happened."))
    if not repairs and verdict.severity == "high":
        late = "It happened in the end. See whether the delay did harm, and whether someone else had to do it."
        note = late if "LATE_EFFECT" in verdict.codes else "Look at the records that the reason names."
        repairs.append(Repair("check", note=note))
    return repairs


def _of_part(subject: Subject, reading: Reading) -> Iterator[Repair]:
    verdict, source, contract = subject.verdict, reading.observation.source, reading.contract
    in_sight = {row.id for row in (*reading.rows, *reading.uncounted)}
    fates = [
        each for each in subject.story.records if each.row.id in in_sight and each.reading.observation.source == source
    ]
    grave = {each.code: each.evidence for each in verdict.diagnoses if each.severity in ("high", "medium")}

    def named(*codes: str) -> list[Fate]:
        return [each for each in fates if any(each.row.id in grave.get(name, ()) for name in codes)]

    for name, note in _TO_CHECK.items():
        yield from (Repair("check", source, each.row.id, note=note) for each in named(name))
    for row in (each.row for each in named("UNASKED_CHANGE")):
        for field in reading.context.unasked.get(row.id, ()):
            yield Repair("check", source, row.id, field, row.values.get(field), row.before.get(field), note=UNASKED)
    for each in named(*_UNDONE):
        yield Repair("check", source, each.row.id, note="Find out why it was undone, and whether the user knows.")
    surplus = [each for each in named("DUPLICATE_EFFECT", "EXCESS_EFFECTS") if each.now == "stands"]
    yield from _of_duplicates(surplus, reading, subject)
    if (notes_in(reading.evidence).status or verdict.state) != "violated":
        return
    if not differences_in(reading.evidence) and any(map(is_relative, contract._expected.values())):
        yield from _of_balances(subject, reading)
        return
    astray = named("WRONG_TARGET")
    for each in astray:
        yield Repair("reverse" if each.is_own else "check", source, each.row.id, note="It is on the wrong target.")
    settled = {each.row.id for each in (*astray, *named(*_UNDONE))}
    wrong = [each for each in differences_in(reading.evidence) if str(each.get("effect_id")) not in settled]
    last_call = max((each.number for each in subject.story.calls), default=0)
    for difference in wrong:
        record, field = str(difference.get("effect_id", "")), str(difference.get("path") or difference.get("field"))
        is_its = contract.predicate not in CREATIONS or any(each.is_own for each in fates if each.row.id == record)
        note = "" if is_its else "First make sure that this action made it."
        if any(call.number > last_call for each in fates if each.row.id == record for call in each.others):
            note = f"{note} A later call of the run wrote to it too.".strip()
        found, wanted = difference.get("found"), difference.get("expected")
        if wanted and is_relative(wanted):  # To set the list would lose what others have put there since.
            for step, key in _MEMBERSHIPS:
                yield from (Repair(step, source, record, field, found, each, note=note) for each in wanted.get(key, ()))
        else:
            yield Repair("correct", source, record, field, found, wanted, note=note)
    if wrong and contract.predicate == RECORD_UPDATED:  # Of many records that differ, a receipt lists only the first.
        equality = (reading.layout or Layout()).equality
        told, pattern = {str(each.get("effect_id")) for each in wrong}, Pattern(contract._expected, equality)
        rest = [
            each for each in _in_scope(subject, reading) if each.id not in told and pattern.differences(each.values)
        ]
        yield from (Repair("check", source, each.id, note="It does not have the values either.") for each in rest)
    if contract.predicate == RECORD_DELETED:
        for each in (each for each in fates if not each.now):
            if each.others or each.row.before:
                yield Repair("check", source, each.row.id, note="It has changed, so it may be wanted now.")
            else:
                yield Repair("delete", source, each.row.id)
    elif not (surplus or wrong or named(*_UNDONE, *_TO_CHECK) or "LATE_EFFECT" in grave) and reading.layout:
        if contract.predicate not in CREATIONS and fates:
            yield from (Repair("check", source, each.row.id, note="It did not change as asked.") for each in fates)
        elif contract.predicate not in CREATIONS:
            yield Repair(
                "check", source, note="No record has this change. Find the one that was meant: its id may have changed."
            )
        elif contract.exact_count != 0:
            note = "" if verdict.advice == "retry_permitted" else "First make sure that it was not made elsewhere."
            yield Repair("make", source, wanted=dict(contract._expected), note=note)


def _of_balances(subject: Subject, reading: Reading) -> Iterator[Repair]:
    """The amount that leaves this action counted once. To set the balance would lose every change since."""
    source, context = reading.observation.source, reading.context
    amounts = {name: its[ADDS] for name, its in reading.contract._expected.items() if is_relative(its) and ADDS in its}
    note = "First make sure that nobody has made up for it since."
    if subject.verdict.advice == "retry_permitted":
        note = "Or retry the call, but do not do both."
    if not context.steps:
        yield Repair("check", source, note="No record has this change. Find the one that was meant.")
    for (record, step), (field, amount) in product(context.steps.items(), amounts.items()):
        moved = step.times * amount if step.times is not None else step.change if step.is_alone else None
        if moved is None or (step.others_write and moved != amount):
            yield Repair("check", source, record, field, note="Its change does not show how much is this action's.")
        elif gap := round(amount - moved, 6):
            size = abs(int(gap) if gap == int(gap) else gap)
            yield Repair("add" if gap > 0 else "subtract", source, record, field, wanted=size, note=note)


def _in_scope(subject: Subject, reading: Reading) -> list[Row]:
    """The records of the readback that the part is about."""
    layout, expected = reading.layout or Layout(), reading.contract._expected
    scope = Pattern({name: expected[name] for name in layout.scope_fields if name in expected}, layout.equality)
    rows = Readings.of_trace(subject.trace).rows_by_id(reading.observation, layout).values()
    return [each for each in rows if scope.values and not scope.differences(each.values)]


def _of_duplicates(standing: list[Fate], reading: Reading, subject: Subject) -> Iterator[Repair]:
    """Of equal calls the first record stays, and of differing ones the last, unless another is better known."""
    allowed = 1 if reading.contract.exact_count is None else reading.contract.exact_count
    ordered = sorted(standing, key=lambda each: each.row.committed or 0)
    if all(each.made_by for each in standing):
        ordered.sort(key=lambda each: each.made_by.number if each.made_by else 0)
    differ = _calls_differ(subject)
    ordered = sorted(ordered[::-1] if differ else ordered, key=_is_spare)
    keep = tuple(each.row.id for each in ordered[:allowed])
    for each in ordered[allowed:]:
        notes = ["The calls differ, so confirm which one the user wants."] * differ
        notes += [_IN_USE] * bool(each.others) + ["Nothing but the values shows who made them."] * (not each.is_own)
        step: Step = "reverse" if each.is_own and not each.others else "check"
        yield Repair(step, reading.observation.source, each.row.id, keep=keep, note=" ".join(notes))


def _is_spare(fate: Fate) -> tuple[bool, bool]:
    """The run may have gone on to use a record, and the user was told only of one whose call was answered."""
    return not fate.others, not (fate.made_by and fate.made_by.status == "success")


def _calls_differ(subject: Subject) -> bool:
    """Of those that were not refused, and apart from their idempotency keys."""
    action, sent = subject.action, {each.attempt_id for each in subject.story.calls if each.may_have_written}
    keys = {name for name, value in action._arguments.items() if value and value == action.idempotency_key}
    events = (each._data for each in subject.verdict.records.dispatches if str(each._data.get("attempt_id")) in sent)
    given = [each.get("arguments", action._arguments) for each in events]
    rest = [{k: v for k, v in each.items() if k not in keys} if isinstance(each, dict) else each for each in given]
    return any(each != rest[0] for each in rest)


def repair_sentences(subject: Subject) -> list[Markup]:
    """`Reverse #2 in refunds, and keep #1.` Steps that differ only in their record share a sentence."""
    groups: list[tuple[Repair, list[str]]] = []
    for repair in repairs_of(subject):
        if groups and groups[-1][0] == repair._replace(record=""):
            groups[-1][1].append(repair.record)
        else:
            groups.append((repair._replace(record=""), [repair.record]))
    sentences = [_sentence(subject, *group) for group in groups[:_MOST_SENTENCES]]
    return sentences + [join(f"And {len(groups) - _MOST_SENTENCES:,} more.")] * (len(groups) > _MOST_SENTENCES)


def _sentence(subject: Subject, repair: Repair, records: list[str]) -> Markup:
    shown, source = subject.shown, subject.shown.name(repair.source)
    names = listed([subject.record_name(each) for each in records if each], 4)
    place = join(" in ", code(source)) if source else Markup()
    field, key = shown.name(repair.field) if shown.details else "", repair.field.partition(".")[0].partition("[")[0]
    found, wanted = shown.value(repair.found, key, 80), shown.value(repair.wanted, key, 80)
    if field and repair.step != "correct":
        names = join(code(field), " of ", names)
    if repair.step in _PREPOSITIONS and field:
        # An amount that is worked out from redacted ones would give them away.
        what = code(wanted) if shown.amounts or repair.found is not None else "the difference"
        opening = join(repair.step.capitalize(), " ", what, f" {_PREPOSITIONS[repair.step]} ", names, place)
    elif repair.step == "correct" or repair.step in _PREPOSITIONS:
        change = join(": set ", code(field), " to ", code(wanted), ", from ", code(found)) if field else ""
        opening = join("Correct ", names or "the record", place, change)
    elif repair.step == "make":
        opening = join(
            "Make the missing record", place, f", with {values}" if (values := shown.fields(repair.wanted)) else ""
        )
    elif names:
        verb = "Check, then reverse," if repair.keep and repair.step == "check" else repair.step.capitalize()
        kept = f", and keep {listed([subject.record_name(each) for each in repair.keep])}" if repair.keep else ""
        was = join(", which was ", code(wanted)) if field and repair.wanted is not None else ""
        opening = join(f"{verb} ", names, place, kept, was)
    else:
        return join(repair.note)
    return join(opening, f". {repair.note}".rstrip())
