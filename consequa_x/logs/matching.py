"""Matching the calls that a model asked for with the spans of the tools that ran."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable
from typing import Any

import msgspec

from consequa_x.answers.envelopes import unwrap_result
from consequa_x.answers.remnants import is_cut
from consequa_x.logs.envelopes import arguments_of, unwrap_arguments
from consequa_x.logs.run import Call
from consequa_x.logs.span import fill_call
from consequa_x.logs.values import is_redacted
from consequa_x.support.lenient import as_text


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
        ran = _pair(others, left, _by_name)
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


def _complete(call: Call, request: Call) -> None:
    """What the tool was given stands, if the span has it whole. Middleware may have changed what was asked."""
    call.call_id = call.call_id or request.call_id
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
    """Tracers and models spell a name differently: `Web Search`, `web_search`, `mcp__shop__web_search`."""
    last_part = call.tool.rpartition("__")[2].rpartition(".")[2]
    return "".join(filter(str.isalnum, last_part.lower())).replace("handoffto", "transferto") or call.tool


def _values(arguments: Any) -> str | bytes:
    """Equal for arguments that agree, also where a tracer logged a lone argument without its name."""
    if isinstance(arguments, dict) and len(arguments) != 1:
        return msgspec.json.encode(arguments, order="sorted")
    return as_text(next(iter(arguments.values())) if isinstance(arguments, dict) else arguments)
