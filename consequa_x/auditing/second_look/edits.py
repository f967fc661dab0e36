"""Records that a later call, which named them in another way, moved out of an action's scope or deleted."""

from collections import defaultdict

from consequa_x.auditing.later_writes import ByValues
from consequa_x.auditing.second_look.leads import Edited, Leads, Suspect
from consequa_x.verification.layout import ID, Layout
from consequa_x.verification.values import Key, Pattern, Shape


def note_edits(leads: Leads, layout: Layout) -> set[str]:
    """`add_plan(payee=water)` finds no row, because `edit_plan(id=2, payee=power)` followed it. Returns such rows."""
    taken: set[str] = set()
    by_fields: dict[frozenset[str], list[Edited]] = defaultdict(list)
    for edited in sorted(leads.edited, key=lambda each: str(each.values.get(ID))):
        by_fields[frozenset(edited.askers)].append(edited)
    indexes: dict[tuple[frozenset[str], Shape], dict[Key, list[Edited]]] = {}

    def with_the_other_values(suspect: Suspect, fields: frozenset[str]) -> list[Edited]:
        rest = Pattern({k: v for k, v in suspect.write.expected.items() if k not in fields}, layout.equality)
        if (fields, rest.shape) not in indexes:
            index = indexes[fields, rest.shape] = defaultdict(list)
            for edited in by_fields[fields]:
                index[rest.shape.key(edited.values)].append(edited)
        return indexes[fields, rest.shape][rest.key]

    for suspect in leads.suspects:
        if suspect.not_found and not suspect.refused:
            for fields in by_fields:
                if not (suspect.facts or fields.isdisjoint(suspect.write.where)):
                    _take_one(suspect, with_the_other_values(suspect, fields), taken)
    return taken


def note_unseen_deletions(leads: Leads, layout: Layout) -> None:
    """`place_hold(patron=7)` answers with no id and finds no row, and `cancel(hold=2)` deleted one that nobody saw."""
    missing = [each for each in leads.suspects if each.creates and each.not_found and not (each.refused or each.facts)]
    by_known: dict[frozenset[str], ByValues] = {}
    for suspect in missing if leads.unseen_deletions else ():
        known = suspect.write.expected | next(iter(suspect.write.links), {})
        if (columns := frozenset(known)) not in by_known:
            deletions = by_known[columns] = ByValues(layout.equality)
            for where, moment in leads.unseen_deletions:
                if not where.keys() <= columns:  # Or the first look has settled whether it is this record.
                    deletions.note("", {name: where[name] for name in where if name in columns}, moment)
        if by_known[columns].order("", [known], suspect.moment):
            suspect.facts["maybe_erased"] = "unplaced"


def _take_one(suspect: Suspect, candidates: list[Edited], taken: set[str]) -> None:
    expected, moment = Pattern(suspect.write.expected, suspect.layout.equality), suspect.moment
    for index, (values, askers) in enumerate(candidates):
        differing = [each.field for each in expected.differences(values)]
        orders = {askers[field].order(moment) if field in askers else None for field in differing}
        is_new = suspect.may_have_made(values) if suspect.creates else None
        if not orders or None in orders or is_new is False or (orders != {"later"} and not is_new):
            continue
        if is_new:
            del candidates[index]  # One record serves one action.
            taken.add(str(values.get(ID)))
        if is_new and orders == {"later"}:
            suspect.facts["erased"] = True
        else:
            suspect.facts["maybe_erased"] = "unordered" if is_new else "unplaced"
        return
