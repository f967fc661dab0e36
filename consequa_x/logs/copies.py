"""Files that are equal to the byte, such as a log and its backup."""

from collections import defaultdict
from collections.abc import Callable, Hashable
from functools import partial
from stat import S_ISREG

from xxhash import xxh3_128

from consequa_x.logs.files import LogFile
from consequa_x.support.files import reading

_OPENING_BYTES, _BLOCK_BYTES = 2**16, 2**20


def without_copies(files: list[LogFile]) -> list[LogFile]:
    """The first of each content, with the names of the others. Only files that have one size and opening are read."""
    alike = _grouped([files], _size)
    alike = _grouped(alike, partial(_digest, most=_OPENING_BYTES))
    alike = _grouped(alike, lambda file: _digest(file) if _size(file) > _OPENING_BYTES else 1)
    copies = {group[0]: group[1:] for group in alike}
    dropped = {copy for others in copies.values() for copy in others}
    return [
        file._replace(copies=tuple(copy.name for copy in copies[file])) if file in copies else file
        for file in files
        if file not in dropped
    ]


def _grouped(groups: list[list[LogFile]], key: Callable[[LogFile], Hashable]) -> list[list[LogFile]]:
    """The groups split by a key, less the files that are then alone or have none."""
    found: dict[Hashable, list[LogFile]] = defaultdict(list)
    for number, group in enumerate(groups):
        for file in group if len(group) > 1 else ():
            if value := key(file):
                found[number, value].append(file)
    return [group for group in found.values() if len(group) > 1]


def _size(file: LogFile) -> int:
    with reading(file.path):
        facts = file.path.stat()
    return facts.st_size if S_ISREG(facts.st_mode) else 0  # A pipe can be read only once.


def _digest(file: LogFile, most: int | None = None) -> bytes:
    digest = xxh3_128()
    with reading(file.path), file.path.open("rb", buffering=0) as opened:
        while block := opened.read(most or _BLOCK_BYTES):
            digest.update(block)
            if most:
                break
    return digest.digest()
