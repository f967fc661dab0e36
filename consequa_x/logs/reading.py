"""Reading logs of any format as runs, in this process and in memory."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import count
from typing import Any

from consequa_x.errors import ValidationError
from consequa_x.logs.assembly import Assembly
from consequa_x.logs.carry import Carry, Passage, Relay
from consequa_x.logs.formats import formats_named
from consequa_x.logs.fragments import Fragment
from consequa_x.logs.log import Log
from consequa_x.logs.objects import as_json
from consequa_x.logs.records import RecordReader, no_log
from consequa_x.logs.remarks import OTHER_WAYS, Remarks, Tally
from consequa_x.logs.run import Run
from consequa_x.logs.source import LogFiles, Piece, Split
from consequa_x.support.collector import collector_paused
from consequa_x.support.files import StrPath
from consequa_x.support.text import printable

_HELD_BYTES = 2**20


def _warn(message: str) -> None:
    logging.getLogger("consequa_x").warning("%s", printable(message))


def read_runs(
    paths: StrPath | Iterable[StrPath], log_format: str | None = None, *, warn: Callable[[str], None] = _warn
) -> Iterator[Run]:
    """The runs in these files and folders, in the order in which each first appears, chats before spans.

    The format of each record is recognised from its content, unless `log_format` names one of `LOG_FORMATS`.
    Raises `ValidationError`, with the file and line, for a broken record, a named file that is no log, or records
    with no run in them. `warn` is told of whatever was left out: by default, the `consequa_x` logger.
    """
    source = LogFiles([paths] if isinstance(paths, str | os.PathLike) else paths, log_format)
    assembly, remarks = assembled(source.whole())
    run = None
    for _, run in assembly.runs():
        yield run
    conclude(source.name, run is not None, assembly.tally, remarks, warn)


def runs_in(
    document: Any, name: str = "document", log_format: str | None = None, *, warn: Callable[[str], None] = _warn
) -> list[Run]:
    """The runs in parsed JSON or in a library's objects: one record, or a list. `name` stands for the file's name."""
    formats_named(log_format)
    assembly, relay = Assembly(), Relay(partial(no_log, log_format))
    read_document_into(_log_into(assembly), relay, document, name, log_format)
    runs = [run for _, run in assembly.runs()]
    conclude(name, bool(runs), assembly.tally, relay.remarks, warn)
    return runs


def read_document_into(log: Log, relay: Relay, document: Any, name: str, log_format: str | None) -> None:
    """Read parsed JSON or a library's objects, as one whole file."""
    try:
        copy = as_json(document)
    except RecursionError:
        raise ValidationError(f"{name}: nested too deeply, or loops. Flatten the value.") from None
    passage = log.open(name, None, Carry())
    RecordReader(log_format, log, passage).read(iter([(name, copy, 0)]))
    relay.take(passage)
    relay.end_file(name, name)
    log.flush()


def assembled(split: Split) -> tuple[Assembly, Remarks]:
    """All that a split of whole files holds, and what is to be said of them."""
    assembly, relay = Assembly(), Relay(partial(no_log, split.log_format))
    log = _log_into(assembly)
    with collector_paused():
        pass_on(relay, split.pieces, LogFiles.read(split, Carry(), log))
        log.flush()
    return assembly, relay.remarks


def pass_on(relay: Relay, pieces: list[Piece], passages: Iterable[Passage]) -> None:
    """Give the relay the passages of a split."""
    for piece, passage in zip(pieces, passages, strict=True):
        relay.take(passage)
        if piece.is_last:
            relay.end_file(piece.file.name, str(piece.file.path) if piece.file.named else None, piece.file.copies)


def conclude(name: str, any_runs: bool, tally: Tally, remarks: Remarks, warn: Callable[[str], None]) -> None:
    """Say what is to be said once all runs are out. Logs that are empty, as a quiet night's are, stop nothing."""
    cautions = list(remarks.cautions(tally))
    if not any_runs:
        if not 0 < remarks.empty == remarks.files:
            advice = "" if any(OTHER_WAYS in each for each in cautions) else OTHER_WAYS
            opening = f"{name}: no agent runs found. Give logs that hold messages, or spans of tools or models."
            raise ValidationError(" ".join([opening, *(each.rstrip(".") + "." for each in cautions), advice]).rstrip())
        warn(f"{name}: the logs are empty.")
    for caution in cautions:
        warn(caution)


def _log_into(assembly: Assembly) -> Log:
    numbers = count()

    def add(fragments: list[Fragment]) -> None:
        for fragment in fragments:
            fragment.add_to(assembly, next(numbers))

    return Log(add, _HELD_BYTES)
