"""Inspect's `.eval` files, which are zip archives with a JSON file for each sample."""

import copy
import zlib
from collections.abc import Iterator
from pathlib import Path

from consequa_x.errors import ValidationError
from consequa_x.support.limits import ALWAYS_UNPACKED_BYTES, largest_unpacked, too_large

_HEADERS = ("header.json", "_journal/start.json")  # The first is written when the evaluation ends.
_ZSTANDARD = 93
_MOST_IN_ALL = 500
"""How many times its own size a large archive may unpack to."""


def eval_members(location: Path, path: Path) -> Iterator[tuple[str, bytes]]:
    """The header and then each sample, with their names. Nothing for any other archive, such as an xlsx.

    `path` is what messages call the file.
    """
    import zipfile  # Slow to import, and rarely needed.

    size = location.stat().st_size

    def read(member: zipfile.ZipInfo) -> bytes:
        if member.file_size > largest_unpacked(size):
            raise too_large(f"{path}, {member.filename}", largest_unpacked(size))
        if member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            with archive.open(member) as file:
                return file.read(member.file_size + 1)  # With no size, it unpacks all that a false header hides.
        if member.compress_type != _ZSTANDARD:  # zipfile unpacks the other methods without any bound.
            raise ValidationError(f"{path}: not compressed as Inspect does it. Zip it again with Deflate.")
        import pyarrow  # zipfile reads Zstandard only from Python 3.14.

        packed = copy.copy(member)
        packed.compress_type, packed.file_size = zipfile.ZIP_STORED, member.compress_size
        del packed.CRC
        data: bytes = pyarrow.decompress(archive.read(packed), member.file_size, "zstd", asbytes=True)
        if zlib.crc32(data) != member.CRC:
            raise zipfile.BadZipFile
        return data

    try:
        with zipfile.ZipFile(location) as archive:
            members = {member.filename: member for member in archive.infolist()}  # A rewritten sample comes last.
            if header := [name for name in _HEADERS if name in members][:1]:
                names = header + [name for name in members if name.startswith("samples/") and name.endswith(".json")]
                if sum(members[name].file_size for name in names) > max(_MOST_IN_ALL * size, 8 * ALWAYS_UNPACKED_BYTES):
                    raise ValidationError(
                        f"{path}: it unpacks to over {_MOST_IN_ALL} times its size. Convert the log to JSON."
                    )
                for name in names:
                    yield name, read(members[name])
    except ValidationError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError, OverflowError):
        raise ValidationError(f"{path}: the archive is cut short, damaged or encrypted. Export it again.") from None
