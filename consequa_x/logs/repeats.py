"""How much of a history repeats an earlier one."""

import re
from collections.abc import Hashable

import msgspec

from consequa_x.logs.envelopes import arguments_of
from consequa_x.logs.keys import CALL, digest
from consequa_x.logs.matching import arguments_fit
from consequa_x.logs.run import Call, Message
from consequa_x.logs.values import is_random, is_unique
from consequa_x.support.lenient import as_text, parsed

Steps = list[Call | Message]

_encode = msgspec.msgpack.Encoder().encode
_sorted_json = msgspec.json.Encoder(order="sorted").encode
_WHOLE_NUMBER = re.compile(rb"\.0(?=[,}\]])")
_CUT_OUT = re.compile(r"(?:cleared|omitted|truncated|elided|pruned|compacted|removed)[^\n]{0,40}[\])>]", re.IGNORECASE)
"""Frameworks put such a note in place of an old result, to save room."""


class Endings(msgspec.Struct, array_like=True, gc=False):
    """What an earlier record may have ended on, as hashes."""

    stretches: list[int]
    """Of the first step, of the first two, and so on."""
    calls: dict[int, int]
    """Of each call that has a random id, by its place among the steps."""


def endings_of(steps: Steps) -> Endings:
    """The endings in these steps."""
    stretches: list[int] = []
    calls, stretch = {}, 0
    for step in steps:
        key = _encode(key_of(step))
        if type(step) is Call and is_unique(step.call_id):
            calls[len(stretches)] = digest(key, CALL)
        stretch = digest(key, stretch)
        stretches.append(stretch)
    return Endings(stretches, calls)


def overlap(earlier: Steps, steps: Steps) -> Steps:
    """The earlier steps that these open by repeating: from the start, or as a window that slid along."""
    best = shared(earlier, steps, 0)
    for start in range(1, len(earlier)):
        if len(earlier) - start <= len(best):
            break
        window = shared(earlier, steps, start)
        # One line of text in common, such as "yes", is chance.
        if start + len(window) == len(earlier) and (len(window) > 1 or isinstance(window[0], Call)):
            return window
    return best


def ending_in(earlier: Steps, steps: Steps) -> Steps:
    """The earlier steps from their last call on, if these repeat them anywhere and go on.

    To fit a model's window, a history may keep its opening and lose its middle, or open with a summary. A random call
    id alone is no proof of that, since a model may give one in many conversations.
    """
    start = next((place for place in reversed(range(len(earlier))) if type(earlier[place]) is Call), None)
    if start is None or type(call := earlier[start]) is not Call or not is_random(call.call_id):
        return []
    for place, step in enumerate(steps):
        if type(step) is Call and step.call_id == call.call_id:
            ending = shared(earlier, steps[place:], start)
            goes_on = place + len(ending) < len(steps) or (step.answered and not call.answered)
            if goes_on and start + len(ending) == len(earlier):
                return ending
    return []


def shared(earlier: Steps, steps: Steps, start: int) -> Steps:
    """The earlier steps from `start` on, as far as these repeat them."""
    end = start
    for step in steps:
        if end == len(earlier) or not _same(earlier[end], step):
            break
        end += 1
    return earlier[start:end]


def _same(known: Call | Message, step: Call | Message) -> bool:
    if isinstance(known, Call) and isinstance(step, Call):
        if known.call_id != step.call_id or known.tool != step.tool:
            return False
        if known.arguments != step.arguments and key_of(known) != key_of(step):
            return False
        at_other_times = known.started_ms and step.started_ms and known.started_ms != step.started_ms
        return (is_unique(step.call_id) or not at_other_times) and results_agree(known, step)
    return type(known) is type(step) and key_of(known) == key_of(step)


def results_agree(one: Call, other: Call) -> bool:
    """Calls that are otherwise alike are two if they had different results."""
    if not (one.answered and other.answered) or one.result == other.result:
        return True
    return parsed(one.result) == parsed(other.result) or any(
        _CUT_OUT.search(as_text(call.result)) for call in (one, other)
    )


def key_of(step: Call | Message) -> Hashable:
    """Equal for two tellings of a step, however each spaces its text or its JSON, or writes a whole number."""
    if isinstance(step, Message):
        return step.role, step.text.strip()
    arguments = _sorted_json(arguments_of(step.arguments))
    return step.call_id, step.tool, _WHOLE_NUMBER.sub(b"", arguments) if b".0" in arguments else arguments


def is_told_again(known: Call, call: Call) -> bool:
    """Of two calls with one id and tool. A client may send a call back with other spelling, or with defaults."""
    is_alike = key_of(known) == key_of(call) or (
        is_random(call.call_id) and arguments_fit(arguments_of(known.arguments), arguments_of(call.arguments))
    )
    return is_alike and results_agree(known, call)
