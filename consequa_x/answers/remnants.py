"""What is left of a result that a logger cut short or stored aside.

JSON that was cut is closed where it breaks off, so that the fields before the cut can be read:

    {"error": {"code": "card_declined", "detail": "The iss
    {"error": {"code": "card_declined", "detail": "The iss"}}
"""

import re
from typing import Any, NamedTuple

from consequa_x.support.lenient import parsed, storable

_NOTICE = re.compile(
    r"""\s*+(?:
        <persisted-output>(?:.*?Preview[^\n]*\n(?P<preview>.*?)(?:\n\.\.\.)?\s*(?:</persisted-output>|$))?
      | The\ output\ of\ your\ call\ to\ \S+\ was\ too\ long
        (?:.*?<START_TOOL_OUTPUT>\n?(?P<ends>.*?)\n?(?:<END_TOOL_OUTPUT>|$))?
      | (?P<stand_in>
            (?:Error:\ )?(?:result|MCP\ tool\ \S+\ response)\ \([^)]*\)\ exceeds\ maximum\ allowed\ tokens
          | Tool\ result\ too\ large
          | (?i:[<\[(.\u2026 ]*+(?:old\ )?(?:(?:tool|output|result|content|value)\ )*
              (?:(?:truncated|cleared|omitted|too\ (?:large|long))\b[^\n\]>)]{0,80}[\]>)][.\u2026\s]*$)))
    )""",
    re.VERBOSE | re.DOTALL,
)
_STRUCTURED = re.compile(r"""\s*+(?:\[\s*+)*+(?:\{\s*+(?:["']|$)|(?<=\[)["'])""")
_TOKEN = re.compile(
    r"""(?P<text>"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+') | (?P<open_text>["'])
      | (?P<object>\b[\w.]++\((?:[^()]|\([^()]*+\))*+\)|<[^<>]*+>) | [{}\[\],]""",
    re.VERBOSE | re.DOTALL,
)
_CLOSERS = {"{": "}", "[": "]"}
_MOST_READ = 2**18


class Remnant(NamedTuple):
    """As much of a result as can be read."""

    value: Any
    """None if nothing is left."""
    is_cut: bool


def is_notice(result: Any) -> bool:
    """Is this a logger's word that the result is elsewhere, or was too long?"""
    return type(result) is str and _NOTICE.match(result) is not None


def is_logger_error(result: Any) -> bool:
    """Is this a notice that may be marked as a failure, though only the logger failed?"""
    return type(result) is str and (notice := _NOTICE.match(result)) is not None and notice["stand_in"] is not None


def is_cut(result: Any) -> bool:
    """Is some of this result missing?"""
    return type(result) is str and (remnant := remnant_of(result)) is not None and remnant.is_cut


def remnant_of(text: str) -> Remnant | None:
    """What can be read of a notice, or of JSON or a repr that does not parse. None for ordinary text."""
    if notice := _NOTICE.match(text):
        shown = notice["preview"] or notice["ends"] or ""
        return Remnant(_closed(shown).value if _STRUCTURED.match(shown) else shown or None, True)
    return _closed(text) if _STRUCTURED.match(text) else None


def _closed(text: str) -> Remnant:
    """The first value in the text. An object in a repr, such as `Decimal('5')`, becomes None."""
    text = text[:_MOST_READ]
    kept: list[str] = []
    closers = ""
    stops: list[tuple[int, str]] = []  # Where each member ends, with what closes the value there.
    position, tail = 0, None
    for token in _TOKEN.finditer(text):
        kept.append(text[position : token.start()])
        position, mark = token.end(), token[0]
        if token.lastgroup == "open_text":
            tail = re.sub(r"\\(?:u\w{0,3})?$", "", text[token.start() :]) + mark
            break
        if mark == ",":
            stops.append((len(kept), closers))
        kept.append("None" if token.lastgroup == "object" else mark)
        if mark in _CLOSERS:
            closers = _CLOSERS[mark] + closers[:200]
        elif mark in ("}", "]") and not (closers := closers[1:]):
            if not isinstance(whole := parsed("".join(kept).lstrip()), str):
                return Remnant(storable(whole), False)
            break
    at_the_cut = len(kept), (text[position:] if tail is None else tail) + closers
    # Where the middle was cut out, the damage lies further back, so each try keeps half as much.
    earlier = [stops[(len(stops) - 1) >> halvings] for halvings in range(len(stops).bit_length() + 1) if stops]
    for length, ending in (at_the_cut, *earlier):
        if not isinstance(value := parsed("".join(kept[:length]).lstrip() + ending), str):
            return Remnant(storable(value), True)
    return Remnant(None, True)
