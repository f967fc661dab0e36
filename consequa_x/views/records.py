"""The records of an action's story, as a table: which call made each, and what has become of it."""

from collections import Counter

from markupsafe import Markup

from consequa_x.support.text import counted
from consequa_x.views.page import badge, code, join, table
from consequa_x.views.story import Fate, Sent
from consequa_x.views.subject import Subject
from consequa_x.views.words import listed

_MOST_RECORDS, _MOST_OTHERS = 6, 3
_NOW = {"stands": "Stands", "undone": "Undone", "gone": "Gone", "older": "Was there before", "": "Is there"}
_TALLY = {
    "stands": ("stands", "stand"),
    "undone": ("was undone", "were undone"),
    "gone": ("is gone", "are gone"),
    "older": ("was there before", "were there before"),
}


def records_table(subject: Subject) -> Markup:
    """Nothing where it would add nothing to the reason."""
    fates = subject.story.records
    has_makers = len(fates) > 1 and any(each.made_by for each in fates)
    if not (
        has_makers
        or len({each.now for each in fates if each.now}) > 1
        or any(each.others or each.now == "undone" for each in fates)
    ):
        return Markup()
    has_sources = len({each.reading.observation.source for each in fates}) > 1
    telling = sorted(range(len(fates)), key=lambda n: not fates[n].others and fates[n].now != "undone")
    rows = [
        {
            "Record": Markup("<b>{}</b>").format(subject.record_name(fate.row.id)),
            "In": subject.shown.name(fate.reading.observation.source) * has_sources,
            "Made by": f"call\N{NO-BREAK SPACE}{fate.made_by.number:,}"
            if fate.made_by
            else "this action" * (fate.is_own and bool(fate.now)),
            "Now": _now(subject, fate),
            "Also written by": _calls(subject, [each for each in fate.others if each != fate.undone_by]),
        }
        for fate in (fates[n] for n in sorted(telling[:_MOST_RECORDS]))
    ]
    counts = Counter(each.now for each in fates if each.now)
    tally = listed([f"{count:,} {_TALLY[now][count > 1]}" for now, count in counts.most_common()])
    title = counted(len(fates), "record") + (f": {tally}" if len(counts) > 1 else "")
    left_out = f"{_MOST_RECORDS} are shown" * (len(fates) > _MOST_RECORDS)
    return Markup('<div class="records"><p class="label">{} <small>{}</small></p>{}</div>').format(
        title, left_out, table(rows, sparse=True)
    )


def _now(subject: Subject, fate: Fate) -> Markup:
    if fate.now not in ("undone", "gone"):
        return join(_NOW[fate.now])
    shown = subject.shown
    marks = [f"{shown.name(field)}: {shown.value(value, field, 40)}" for field, value in fate.undoing.items()]
    by = join(" by ", _calls(subject, [fate.undone_by])) if fate.undone_by else ""
    return join(
        badge("unknown", _NOW[fate.now], mark=False), by, f" ({', '.join(marks)})" * bool(marks and shown.details)
    )


def _calls(subject: Subject, calls: list[Sent]) -> Markup:
    """`call 11, cancel_reservation A5`"""
    named = []
    for call in calls[:_MOST_OTHERS]:
        tool = subject.shown.name(subject.trace.get_action(call.action_id).name)
        named.append(join(f"call {call.number:,}, ", code(tool) + " " if tool else "", subject.mention(call.action_id)))
    return Markup("; ").join(named + [join(f"{len(calls) - _MOST_OTHERS:,} more")] * (len(calls) > _MOST_OTHERS))
