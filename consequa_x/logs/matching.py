"""Matching the calls that a model asked for with the spans of the tools that ran."""

import re
from collections import defaultdict, deque
from collections.abc import Callable, Hashable
from itertools import islice
from typing import Any

import msgspec

from consequa_x.answers.envelopes import unwrap_result
from consequa_x.answers.remnants import is_cut, remnant_of
from consequa_x.logs.envelopes import arguments_of, unwrap_arguments
from consequa_x.logs.run import Call
from consequa_x.logs.span import fill_call
from consequa_x.logs.values import is_random, is_redacted, tool_key
from consequa_x.support.lenient import as_text, parsed

_MOST_TRIED = 256


def match_requests(ran: list[Call], requests: list[Call]) -> list[int]:
    """Complete each call that ran from the request for it. Gives the places of the requests that have no span."""
    for request in requests:
        request.arguments = arguments_of(request.arguments)
        if request.answered:
            unwrap_result(request)
    left = dict(enumerate(requests))
    for key_of in (_by_id_and_name, _by_id, _by_values):
        ran = _pair(ran, left, key_of)
    if ran and requests:
        # A retry by the framework has a span of its own, but no request.
        asked = {_by_values(request): request for request in requests}
        others = []
        for call in ran:
            if retried := asked.get(_by_values(call)):
                call.arguments = retried.arguments
            else:
                others.append(call)
        ran = [call for call in others if not _take_fitting(call, left)]
    for call in ran:
        call.arguments = unwrap_arguments(call.arguments)
    return list(left)


def same_call(one: Call, other: Call) -> bool:
    """Could these be two accounts of one call?"""
    if _by_name(one) != _by_name(other) or (one.call_id and other.call_id and one.call_id != other.call_id):
        return False
    ours, theirs = (unwrap_arguments(arguments_of(call.arguments)) for call in (one, other))
    return not ours or not theirs or _values(ours) == _values(theirs)


def _pair(ran: list[Call], left: dict[int, Call], key_of: Callable[[Call], Hashable]) -> list[Call]:
    """Pair in order those with equal keys, taking the requests out of `left`. Gives the calls that remain."""
    if not (ran and left):
        return ran
    waiting: dict[Hashable, deque[int]] = defaultdict(deque)
    for place, request in left.items():
        waiting[key_of(request)].append(place)
    unmatched = []
    for call in ran:
        if (key := key_of(call)) and (places := waiting.get(key)):
            _complete(call, left.pop(places.popleft()))
        else:
            unmatched.append(call)
    return unmatched


def _take_fitting(call: Call, left: dict[int, Call]) -> bool:
    """Pair a span that has less or more than the model's arguments. A request for something else is another call."""
    given, tool = unwrap_arguments(call.arguments), _by_name(call)
    for place, request in islice(left.items(), _MOST_TRIED):
        has_own_id = is_random(call.call_id) and is_random(request.call_id)
        if _by_name(request) == tool and (_leaves(given) or not has_own_id) and arguments_fit(given, request.arguments):
            _complete(call, left.pop(place))
            return True
    return False


def arguments_fit(one: Any, other: Any) -> bool:
    """Could these be of one call? A tracer may leave values out, cut them, lose their names or add defaults."""
    if isinstance(one, str) != isinstance(other, str):
        text, named = (one, other) if isinstance(one, str) else (other, one)
        if is_cut(text):
            return arguments_fit(_before_the_cut(text), named)
        if isinstance(named, dict) and not isinstance(parsed(text), dict | list):  # Printed, as in `refund('A1', 5)`.
            words = (rf"(?<!\w){re.escape(leaf)}(?!\w)" for leaf in _leaves(named))
            return _leaves(text) <= _leaves(named) or all(re.search(word, text) for word in words)
    if isinstance(one, dict) and isinstance(other, dict) and (both := one.keys() & other.keys()):
        return all(arguments_fit(one[key], other[key]) for key in both)
    ours, theirs = _leaves(one), _leaves(other)
    return ours <= theirs or theirs <= ours


def _before_the_cut(text: str) -> Any:
    remnant = remnant_of(text)
    return dict(list(remnant.value.items())[:-1]) if remnant and isinstance(remnant.value, dict) else {}


def _leaves(value: Any) -> set[str]:
    """The values at any depth, spelt alike whether they are numbers or text."""
    value = parsed(value)
    if isinstance(value, dict | list):
        return set().union(*map(_leaves, value.values() if isinstance(value, dict) else value))
    if value is None or value == "" or is_redacted(value):
        return set()
    return {as_text(value).removesuffix(".0")}


def _complete(call: Call, request: Call) -> None:
    """What the tool was given stands, if the span has it whole. Middleware may have changed what was asked."""
    call.call_id, call.same_turn = call.call_id or request.call_id, request.same_turn
    if call.arguments != request.arguments:
        given = unwrap_arguments(call.arguments)
        whole = isinstance(given, dict) and given and not any(map(is_redacted, given.values()))
        changed = whole and _values(given) != _values(request.arguments)
        call.arguments = given if changed or not request.arguments else request.arguments
    if request.answered and (not call.answered or is_cut(call.result)):
        fill_call(call, request)


def _by_id_and_name(call: Call) -> Hashable:
    return call.call_id and (call.call_id, call.tool)


def _by_id(call: Call) -> Hashable:
    return call.call_id


def _by_values(call: Call) -> Hashable:
    return _by_name(call), _values(unwrap_arguments(call.arguments))


def _by_name(call: Call) -> Hashable:
    return tool_key(call.tool)


def _values(arguments: Any) -> str | bytes:
    """Equal for arguments that agree, also where a tracer logged a lone argument without its name."""
    if isinstance(arguments, dict) and len(arguments) != 1:
        return msgspec.json.encode(arguments, order="sorted")
    return as_text(next(iter(arguments.values())) if isinstance(arguments, dict) else arguments)
