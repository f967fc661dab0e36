"""The hashes by which fragments of one run find each other. Python's own differ from process to process."""

from array import array
from collections.abc import Iterable

from xxhash import xxh3_64_intdigest

from consequa_x.logs.values import UNIQUE_LENGTH

RUN, CALL, RESPONSE, ENTRY = range(1, 5)
"""What a name may be the id of. A conversation's id and a trace's are both a run's."""

OFFERED, WANTED = 1, 2
"""A key joins all that hold it, but only if one of them offers it and one wants it."""
SHARED = OFFERED | WANTED

_AS_BYTE = [bytes([role]) for role in range(SHARED + 1)]

digest = xxh3_64_intdigest


class Keys:
    """The keys of a row of fragments, as columns."""

    def __init__(self) -> None:
        self.hashes = array("Q")
        self.roles = bytearray()

    def name(self, kind: int, name: str | None, role: int = SHARED) -> None:
        """Add an id, if there is one."""
        if name:
            self.hashes.append(digest(name.encode(), kind))
            self.roles.append(role)

    def calls(self, steps: Iterable[object], role: int = SHARED) -> None:
        """Add the ids of these calls and results, where they are long enough to be random."""
        for step in steps:
            if (call_id := getattr(step, "call_id", None)) and len(call_id) >= UNIQUE_LENGTH:
                self.hashes.append(digest(call_id.encode(), CALL))
                self.roles.append(role)

    def hashed(self, hashes: Iterable[int], role: int = SHARED) -> None:
        """Add keys that are hashes already."""
        self.hashes.extend(hashes)
        self.roles += _AS_BYTE[role] * (len(self.hashes) - len(self.roles))
