"""The files in which an audit's folder keeps its runs: a listing, and three Parquet files for each batch."""

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import msgspec

from consequa_x.errors import ValidationError
from consequa_x.support.files import StrPath, read_document, reading

STORE, LISTING = "store", "parts.json"
TRACES = "traces.jsonl"
"""What format 1 has in place of the store. Commands may be given either by this name."""
EVIDENCE, TABLES = "evidence", ("actions", "attempts")
EVIDENCE_SUFFIX = f".{EVIDENCE}.parquet"
PACKING = 30
"""About how many bytes of logs one byte of evidence stands for."""

_MEND = "Restore it, or audit again."


def part_name(number: int, kind: str) -> str:
    return f"{number:06}.{kind}.parquet"


def is_audit(names: Collection[str]) -> bool:
    """Of a folder that holds these."""
    return "actions.csv" in names and "summary.json" in names


def has_store(folder: Path, names: Collection[str]) -> bool:
    """Is this folder an audit in format 2, whole or not?"""
    has_lost_it = is_audit(names) and "unexplained.csv" in names and TRACES not in names
    return has_lost_it or (STORE in names and (folder / STORE / LISTING).is_file())


def evidence_files(folder: Path) -> list[Path]:
    """Those of an audit in format 2, in order. Any that is missing is an error, since its runs would not be missed."""
    paths = [folder / STORE / part_name(number, EVIDENCE) for number in range(len(listed(folder, Any)))]
    if lost := next((path for path in paths if not path.is_file()), None):
        raise ValidationError(f"{lost}: this part of the audit is missing. {_MEND}")
    return paths


def listed(folder: Path, kind: Any) -> list[Any]:
    """What the listing says of each batch."""
    path = folder / STORE / LISTING
    if not path.is_file():
        raise ValidationError(f"{path}: this part of the audit is missing. {_MEND}")
    with faults_in(path):
        return msgspec.json.decode(read_document(path), type=list[kind])


def as_given(given: StrPath) -> str:
    """The audit's folder, for the name of its traces where they have not been written out."""
    path = os.fspath(given)
    folder, name = os.path.split(path)
    is_unwritten = name == TRACES and not os.path.lexists(path) and Path(folder, STORE).is_dir()
    return folder or os.curdir if is_unwritten else path


def write_part(table: Any, file: IO[bytes], compression: str, **options: Any) -> None:
    from pyarrow import parquet

    plain = {"use_dictionary": False, "write_statistics": False}
    parquet.write_table(table, file, compression=compression, write_page_checksum=True, **plain, **options)


@contextmanager
def opened_part(path: Path) -> Iterator[Any]:
    from pyarrow import ArrowException, parquet

    with faults_in(path), reading(path), path.open("rb") as stream:
        try:
            yield parquet.ParquetFile(stream, page_checksum_verification=True)
        except (ArrowException, OSError) as error:
            raise msgspec.DecodeError(str(error).strip()) from None


@contextmanager
def faults_in(path: Path) -> Iterator[None]:
    try:
        yield
    except (msgspec.DecodeError, KeyError, UnicodeDecodeError) as error:
        raise ValidationError(f"{path}: this part of the audit is damaged ({error}). {_MEND}") from None


def check_tables(evidence: Path) -> None:
    """Raise unless the tables that go with this evidence can be read."""
    for kind in TABLES:
        with opened_part(evidence.with_name(evidence.name.replace(EVIDENCE, kind))) as file:
            file.read(use_threads=False)
