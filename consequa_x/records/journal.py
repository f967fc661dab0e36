"""The journal: a trace that was written line by line while its run went on.

The first line is a `Header`. Every other line is an `Entry`: the records of one step, which a crash keeps or
loses together. So every run of whole lines from the start is a valid trace.
"""

import re
from pathlib import Path

import msgspec

from consequa_x.errors import SchemaVersionError, ValidationError
from consequa_x.records.base import Name, unchecked
from consequa_x.records.enums import TimeBase
from consequa_x.records.parts import Action, AgentAssessment, Event, Observation, ToolResponse, VerificationResult
from consequa_x.records.trace import Labels, Trace
from consequa_x.support.files import StrPath, reading
from consequa_x.support.jsontext import decode_json, parse_json
from consequa_x.support.limits import bounded_lines

JOURNAL_VERSION = 1

_OPENING = re.compile(rb'(?:\xef\xbb\xbf)?\s*\{\s*"consequa_x_journal"\s*:\s*(\d{1,9})')


class EmptyJournalError(ValidationError):
    """The journal is sound, but its run registered no action."""


class Header(msgspec.Struct, forbid_unknown_fields=True):
    """What is known before the first record."""

    consequa_x_journal: int
    """The version of this format. It comes first, and marks the file."""
    trace_id: Name
    time_base: TimeBase
    labels: Labels = {}


class Entry(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    """Records to add to the trace's fields of the same names."""

    actions: tuple[Action, ...] = ()
    """An action that is written again, as it is when its deadline moves, replaces the earlier one."""
    events: tuple[Event, ...] = ()
    responses: tuple[ToolResponse, ...] = ()
    assessments: tuple[AgentAssessment, ...] = ()
    observations: tuple[Observation, ...] = ()
    verifications: tuple[VerificationResult, ...] = ()


_HEADER, _ENTRY = msgspec.json.Decoder(Header), msgspec.json.Decoder(Entry)


def is_journal(first_line: bytes) -> bool:
    """Does a file that starts like this hold a journal?"""
    return _OPENING.match(first_line) is not None


def read_journal(path: StrPath) -> Trace:
    """The trace so far. A last line that a crash cut short is left out; any other fault is an error."""
    entries = []
    with reading(path), Path(path).open("rb") as file:
        lines = bounded_lines(file, path)
        header = _header(path, next(lines, b""))
        for number, line in enumerate(lines, 2):
            try:
                if not line.isspace():
                    entries.append(decode_json(line, _ENTRY))
            except ValidationError as error:
                if _is_json(line) or any(not later.isspace() for later in lines):
                    raise ValidationError(f"{path}, line {number}: {error}") from None
    fields = {
        name: tuple([record for entry in entries for record in getattr(entry, name)])
        for name in Entry.__struct_fields__
    }
    fields["actions"] = tuple({action.action_id: action for action in fields["actions"]}.values())
    if not fields["actions"]:
        raise EmptyJournalError(f"{path}: the run ended before it registered an action, so there is no trace in it.")
    try:
        return unchecked(Trace)(trace_id=header.trace_id, time_base=header.time_base, labels=header.labels, **fields)  # type: ignore[arg-type]
    except ValidationError as error:
        raise ValidationError(f"{path}: not a valid journal: {error}") from None


def _header(path: StrPath, line: bytes) -> Header:
    opening = _OPENING.match(line)
    if opening is None:
        raise ValidationError(f"{path}: not a journal. TraceRecorder(..., journal=path) writes one.")
    if (version := int(opening[1])) != JOURNAL_VERSION:
        raise SchemaVersionError(f"{path}: this release cannot read journal version {version}. Upgrade the package.")
    try:
        return decode_json(line, _HEADER)
    except ValidationError as error:
        raise ValidationError(f"{path}, line 1: {error}") from None


def _is_json(line: bytes) -> bool:
    try:
        parse_json(line)
    except ValidationError:
        return False
    return True
