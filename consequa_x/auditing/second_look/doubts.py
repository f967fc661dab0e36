"""Telling a source that is cut, stale or spelt otherwise from a few calls that wrote nothing."""

from collections import defaultdict
from itertools import takewhile

from consequa_x.auditing.second_look.leads import Leads, Place, Suspect
from consequa_x.auditing.second_look.lookalikes import Extent
from consequa_x.auditing.sources.reader import SourceReader
from consequa_x.auditing.specs import SourceSpec
from consequa_x.support.text import counted
from consequa_x.verification.values import Pattern

ENOUGH_TO_DOUBT = 5
"""Fewer calls than this may all have gone wrong alike."""

_SPREADSHEET_LIMITS = (65_535, 1_048_575)


def note_doubts(suspects: list[Suspect], leads: Leads, spec: SourceSpec, extent: Extent) -> list[str]:
    """Doubt the source where no successful call finds its record or, in an export, none of the last ones does."""
    by_tool: dict[str, list[Suspect]] = defaultdict(list)
    for suspect in suspects:
        by_tool[suspect.tool].append(suspect)
    groups = [(suspects, max(leads.last_found.values(), default=None))]
    groups += [(its, leads.last_found.get(tool)) for tool, its in by_tool.items()]
    missing: dict[tuple[int, int], Suspect] = {}
    none_found = True
    for group, last_found in groups:
        since = _after(group, last_found, spec.is_snapshot)
        its_missing = {each.address[:2]: each for each in since if each.not_found and each.succeeded}
        if len(its_missing) >= ENOUGH_TO_DOUBT:
            none_found = none_found and (last_found is None or its_missing.keys() <= missing.keys())
            missing |= its_missing
            for suspect in since:
                suspect.facts["source_in_doubt"] = True
    return [_message(list(missing.values()), none_found, spec, extent)] if missing else []


def seems_cut(reader: SourceReader, named: set[str]) -> bool:
    """Are the rows of `before` that are gone, though no call `named` them, its end or most of it?"""
    if not (named and reader.spec.is_snapshot and (exports := reader.before_and_after())):
        return False
    earlier, present = reader.maker.ids(exports[0], None), set(reader.maker.ids(exports[1], None))
    lost = set(earlier) - present - named
    end = lost.intersection(takewhile(lambda name: name not in present, reversed(earlier)))
    return len(end) >= ENOUGH_TO_DOUBT or len(lost) >= max(ENOUGH_TO_DOUBT, len(earlier) / 2)


def _after(suspects: list[Suspect], last_found: Place | None, is_snapshot: bool) -> list[Suspect]:
    if last_found is None:
        return suspects
    return [each for each in suspects if each.place > last_found] if is_snapshot else []


def _message(missing: list[Suspect], none_found: bool, spec: SourceSpec, extent: Extent) -> str:
    tools = " and ".join(dict.fromkeys(each.tool for each in missing))
    return (
        f"None of the {'' if none_found else 'last '}{len(missing):,} successful calls of {tools} finds its record in "
        f"{spec.name}{_hint(missing, extent)}. Either the source is cut, stale, filtered or spelt "
        "otherwise, or the tool has stopped writing. These actions are unknown."
    )


def _hint(missing: list[Suspect], extent: Extent) -> str:
    spellings = [
        (str(difference.expected), str(difference.found))
        for each in missing
        for lookalike, record in zip(each.facts.get("lookalikes", ()), each.records, strict=False)
        if lookalike.resemblance == "spelling"
        for difference in Pattern(each.write.where, each.layout.equality).differences(record)
    ]
    if 2 * len(spellings) >= len(missing):
        only_case = all(expected.casefold() == found.casefold() for expected, found in spellings)
        return f", where the ids differ only in {'case' if only_case else 'spaces, signs or leading zeros'}"
    if extent.rows == 0:
        return ", which has no rows"
    if extent.rows and (extent.rows % 100 == 0 or extent.rows in _SPREADSHEET_LIMITS):
        return f", which has exactly {counted(extent.rows, 'row')}"
    if extent.newest_ms and all(each.window and each.window[1] > extent.newest_ms for each in missing):
        return ", whose newest row is from before their deadlines"
    return ""
