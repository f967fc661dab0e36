"""What a contracts file says of how one tool's claims are read."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from consequa_x.errors import ContractError
from consequa_x.records import Payload
from consequa_x.support.documents import Document, Place


@dataclass(frozen=True, kw_only=True)
class ClaimRules:
    off: bool = False
    success: re.Pattern[str] | None = None
    failure: re.Pattern[str] | None = None
    words: tuple[str, ...] = ()


def read_claim_rules(entries: Mapping[Place, Payload], document: Document) -> ClaimRules:
    """From a tool's entries, each under its place in the file."""
    place, given = next(((place, each["claims"]) for place, each in entries.items() if "claims" in each), ((), True))
    if not isinstance(given, dict):
        return ClaimRules(off=given in (False, "off"))
    patterns = {}
    for key in given.keys() & {"success", "failure"}:
        try:
            patterns[key] = re.compile(given[key])
        except (re.error, RecursionError, OverflowError) as error:
            at = document.at((*place, "claims", key))
            raise ContractError(f"{at}: not a valid regular expression: {error}.") from None
    return ClaimRules(words=tuple(given.get("words", ())), **patterns)
