"""What a contracts file says of how one tool's claims are read."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from consequa_x.auditing.claims.lexicon import Kind
from consequa_x.auditing.claims.patterns import UserPattern
from consequa_x.errors import ContractError
from consequa_x.records import Payload
from consequa_x.support.documents import Document, Place

_KINDS = {"creates": Kind.MAKE, "updates": Kind.CHANGE, "deletes": Kind.END}
_STATE_COLUMN = re.compile(r"(?i)status|state|stage")
_LAST_NAME = re.compile(r"(\w+)\W*$")


@dataclass(frozen=True, kw_only=True)
class ClaimRules:
    off: bool = False
    success: UserPattern | None = None
    failure: UserPattern | None = None
    words: tuple[str, ...] = ()
    """The contract's own words for the tool, and the states that it puts a record in."""
    sources: tuple[str, ...] = ()
    kinds: frozenset[Kind] = frozenset()
    amount: str | None = None
    """The argument that holds the amount at stake."""
    units: tuple[int, ...] = (1, 100)
    """How many of the arguments' units may make one that people speak of."""

    @property
    def has_patterns(self) -> bool:
        return bool(self.success or self.failure)


def read_claim_rules(entries: Mapping[Place, Payload], document: Document) -> ClaimRules:
    """From a tool's entries, each under its place in the file."""
    place, given = next(((place, each["claims"]) for place, each in entries.items() if "claims" in each), ((), True))
    if given in (False, "off"):
        return ClaimRules(off=True)
    given = given if isinstance(given, dict) else {}
    if "words" in given and given.keys() & {"success", "failure"}:
        raise ContractError(
            f"{document.at((*place, 'claims'))}: `words` are for the built-in reader, and patterns take its place. "
            "Keep one of the two."
        )
    success, failure = (
        UserPattern(given[key], document.at((*place, "claims", key))) if key in given else None
        for key in ("success", "failure")
    )
    writes = [write for entry in entries.values() for write in _writes_in(entry)]
    values = (_LAST_NAME.search(str(entry.get("value", ""))) for entry in entries.values())
    return ClaimRules(
        success=success,
        failure=failure,
        words=(*given.get("words", ()), *(state for write in writes for state in _states_set_by(write))),
        sources=tuple(write[key] for write in writes for key in _KINDS if key in write),
        kinds=frozenset(kind for write in writes for key, kind in _KINDS.items() if key in write),
        amount=next((value[1] for value in values if value), None),
        units=(1,) if "$cents(" in str(writes) else (100,) if "$dollars(" in str(writes) else (1, 100),
    )


def _writes_in(entry: Payload) -> Iterator[Payload]:
    yield entry
    for part in (*entry.get("all_of", ()), *entry.get("any_of", ())):
        yield from _writes_in(part)


def _states_set_by(write: Payload) -> list[str]:
    expected = write.get("expect") if "updates" in write else None
    pairs = expected.items() if isinstance(expected, dict) else ()
    return [value for name, value in pairs if _STATE_COLUMN.search(name) and isinstance(value, str) and value.isalpha()]
