"""A tool's own words for a refusal or a timeout, learnt from what its calls did.

    "Booked for #."       41 of 44 calls left a row     a success, so the other 3 are false successes
    "No such patient."     0 of 6                       a refusal
    "Gateway busy."        2 of 5, and 4 were retried   an unknown outcome

A false success is worded like a true one, which is why it is never learnt as a refusal.
"""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from consequa_x.auditing.drafting.anchors import Catalog
from consequa_x.auditing.drafting.usage import Logged, Wording
from consequa_x.auditing.drafting.values import MOST, USUAL, key_of
from consequa_x.auditing.drafting.words import FAILED, NEGATION, SUCCEEDED, mentions
from consequa_x.support.lenient import as_text

_MOST_WORDS_OF_A_PATTERN = 4
_SPECIAL = re.compile(r"([\\^$.|?*+()\[\]{}])")


@dataclass
class Answers:
    """The calls whose answers read as a success, and are none."""

    refused: list[Logged] = field(default_factory=list)
    in_doubt: list[Logged] = field(default_factory=list)


def wording_of(call: Logged, catalog: Catalog) -> Wording:
    result = call.call.result
    if type(result) is str:
        return call.said
    if type(result) is dict:
        return ("{", *_fields(call, result, catalog))
    return (as_text(result),) if type(result) is bool else (f"<{type(result).__name__}>",)


def by_wording(calls: Sequence[Logged], catalog: Catalog) -> dict[Wording, list[Logged]]:
    """The most frequent first."""
    groups = defaultdict(list)
    for each in calls:
        groups[wording_of(each, catalog)].append(each)
    return dict(sorted(groups.items(), key=lambda item: -len(item[1])))


def answers_of(
    groups: dict[Wording, list[Logged]],
    worked: Mapping[Logged, bool],
    cells: Mapping[Logged, set[Any]],
    known: set[Wording],
) -> Answers:
    """`worked` says which calls left a trace, and `cells` what each trace is. `known` are other tools' successes."""
    traces: dict[Wording, list[bool]] = {}
    claimed: set[Hashable] = set()
    ranked = sorted(groups, key=lambda each: (_are_retried(groups[each]), -sum(worked.get(c, 0) for c in groups[each])))
    for wording in ranked:
        # "Already closed" finds its row closed, but by another call.
        calls = [each for each in groups[wording] if each in worked]
        traces[wording] = [worked[each] and not cells[each] <= claimed for each in calls]
        claimed.update(*(cells[each] for each in calls))
    successes = [
        wording
        for number, wording in enumerate(ranked)
        if sum(traces[wording]) > USUAL * len(traces[wording]) and not (number and _are_retried(groups[wording]))
    ]
    answers, id_keys = Answers(), _id_keys([each for wording in successes for each in groups[wording]])
    for wording in (each for each in ranked if successes and each not in successes and each not in known):
        calls, its = groups[wording], traces[wording]
        is_retried = _are_retried(calls)
        if not is_retried and _differs_by_an_id(wording, successes, id_keys):
            continue
        if all(each.informs for each in calls) and not _says_no(set(wording).difference(*successes)):
            continue
        if (not its and not is_retried) or (_is_like(wording, successes) and not (is_retried and len(calls) > 2)):
            continue
        if is_retried or sum(its) > max(1, len(its) / 4):
            answers.in_doubt += calls
        else:
            answers.refused += calls
    return answers


def patterns_for(calls: Sequence[Logged], others: Sequence[str], catalog: Catalog) -> dict[str, int]:
    """Short regular expressions that find these calls' answers and none of `others`, each with its number of calls."""
    patterns: dict[str, int] = {}
    for wording, group in by_wording(calls, catalog).items():
        texts = [as_text(each.call.result) for each in group]

        def fits(pattern: str, texts: list[str] = texts) -> bool:
            search = re.compile(pattern).search
            return all(map(search, texts)) and not any(map(search, others))

        if pattern := next(filter(fits, [*patterns, *_candidates(wording, group)]), None):
            patterns[pattern] = patterns.get(pattern, 0) + len(group)
    return patterns


def _fields(call: Logged, result: dict[str, Any], catalog: Catalog, depth: int = 0) -> Iterator[str]:
    """Each key, with its value where that is a flag, a code or words of the tool's own."""
    if catalog.is_a_record(result):
        yield "<record>"  # Its values are the row's, and say nothing of the call.
        return
    for key, value in sorted(result.items()):
        name = f"{as_text([key])[1:-1]}:"
        yield name
        if type(value) is dict and not depth:
            yield from _fields(call, value, catalog, 1)
        elif type(value) is bool:
            yield name + as_text(value)
        elif type(value) is int and (value == 0 or (400 <= value < 600 and len(result) <= 3 and mentions(key, _CODE))):
            yield f"{name}{value}"
        elif type(value) is str and key_of(value) not in call.given and key_of(value) not in catalog.places:
            yield from (f"{name} {word}" for word in call.words(value))


_CODE = frozenset({"code", "status", "rc"})


def _are_retried(calls: Sequence[Logged]) -> bool:
    """Did the agent mostly make the same call again, if under a new key?"""

    def is_retried(call: Logged) -> bool:
        if call.next is None or type(call.next.call.arguments) is not dict or call.next.call.result == call.call.result:
            return False
        first, second = call.call.arguments, call.next.call.arguments
        differing = [first.get(name) for name in first | second if first.get(name) != second.get(name)]
        is_key = len(differing) == 1 and len(first) > 2 and bool(re.fullmatch(r"(?=.*\d)[\w-]{6,}", str(differing[0])))
        return (not differing or is_key) and call.next.order <= call.order + 2

    return sum(map(is_retried, calls)) > MOST * len(calls)


def _is_like(wording: Wording, successes: list[Wording]) -> bool:
    """Does it say what the successes say, or have no word of its own to say otherwise?"""
    new = set(wording).difference(*successes, "#")
    if not new:
        return wording[:1] == ("{",) or not wording or any(set(wording) <= set(each) for each in successes)
    if _says_no(new):
        return False
    said = " ".join(each.rpartition(":")[2] for each in (new if wording[:1] == ("{",) else wording))
    if mentions(said, SUCCEEDED) or any(_fills(wording, each) for each in successes):
        return True
    # Successes that differ from each other have a place for a name or a detail, and these words may fill it.
    kin = [set(each) for each in successes if each[:1] == wording[:1]]
    frame = set.intersection(*kin) if len(kin) > 2 else set()
    if wording[:1] == ("{",):
        varying = {each.partition(": ")[0] for some in kin for each in some - frame if ": " in each}
        return bool(frame) and frame <= set(wording) and all(each.partition(": ")[0] in varying for each in new)
    return len(frame) > 1 and frame <= set(wording)


def _id_keys(calls: Sequence[Logged]) -> set[str]:
    """The keys under which these answers give one word, and nearly each answer another."""
    words = defaultdict(list)
    for call in calls:
        for path, value in call.values.items():
            if path.startswith("result.") and type(value) is str and " " not in value:
                words[as_text([path.rpartition(".")[2].strip('"')])[1:-1]].append(value)
    return {key for key, its in words.items() if len(set(its)) > max(1, USUAL * len(its))}


def _differs_by_an_id(wording: Wording, successes: list[Wording], id_keys: set[str]) -> bool:
    """A false success gives an id that no row has, which would pass for a word of the tool's own."""
    new = set(wording).difference(*successes)
    fields = [each.partition(": ") for each in new]
    return bool(new) and not _says_no(new) and all(word == "#" or (word and key in id_keys) for key, _, word in fields)


def _says_no(words: set[str]) -> bool:
    text = " ".join(each.rpartition(":")[2] or each for each in words)
    return mentions(text, NEGATION | FAILED) or any(each.endswith(":false") for each in words)


def _fills(wording: Wording, success: Wording) -> bool:
    """Has it just a word where the success has a value, as `Saved as None.` has?"""
    pairs = zip(wording, success, strict=False)
    return len(wording) == len(success) > success.count("#") and all(theirs in (own, "#") for own, theirs in pairs)


def _candidates(wording: Wording, group: list[Logged]) -> Iterator[str]:
    """The likeliest to be understood come first."""
    if wording[:1] == ("{",):
        phrases: dict[str, list[str]] = defaultdict(list)
        for each in wording[1:]:
            key, is_phrase, word = each.partition(": ")
            if is_phrase:
                phrases[f"{key}:"].append(word)
            elif not each.endswith(":"):
                yield _escaped(each) + r"\b"
        yield from (_escaped(each) for each in wording[1:] if each.endswith(":"))
        for key, words in phrases.items():
            yield from (f'{_escaped(key)}"[^"]*?{each}' for each in _phrases(words))
        yield from (_escaped(as_text(group[0].call.result)[1:-1][:80]),)
    elif type(group[0].call.result) is not str:
        yield f"^{_escaped(as_text(group[0].call.result))}$"
    else:
        opening = group[0].call.result[:200]
        for count in range(min(len(wording), _MOST_WORDS_OF_A_PATTERN), len(wording) + 1):
            if (
                count
                and "#" not in wording[:count]
                and (found := re.match(r"\W*".join(("", *wording[:count])), opening))
            ):
                yield f"^{_escaped(found[0])}"
        yield from _phrases(wording)
        yield f"^{_escaped(opening)}$"


def _phrases(words: Sequence[str]) -> Iterator[str]:
    stretches = sorted((each.split() for each in " ".join(words).split("#")), key=len, reverse=True)
    for some in (*stretches, [each for each in words if each != "#"]):
        for count in range(min(len(some), _MOST_WORDS_OF_A_PATTERN), len(some) + 1):
            if count:
                yield from (each.join(some[:count]) for each in (" ", r"\W+", ".{1,80}"))


def _escaped(text: str) -> str:
    return _SPECIAL.sub(r"\\\1", text)
