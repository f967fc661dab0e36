"""What the names of tools, arguments and columns hint at. Values decide; these break ties and fill gaps."""

import re
from functools import lru_cache

from consequa_x.auditing.tool_names import only_reads


def _vocabulary(text: str) -> frozenset[str]:
    return frozenset(text.split())


CREATING = _vocabulary(
    "create add insert new make issue book send post place submit register schedule open file log record charge "
    "pay grant reserve enroll invite raise upload generate order request"
)
UPDATING = _vocabulary(
    "update set change edit modify patch put mark assign reassign move rename reschedule close reopen resolve "
    "approve reject cancel complete confirm enable disable suspend activate deactivate escalate extend renew"
)
DELETING = _vocabulary("delete remove release revoke void purge drop destroy erase discard archive unlink")
UNDOING = DELETING | _vocabulary("cancel reverse withdraw")

IDENTIFYING = _vocabulary("id uuid guid key number no num nr code ref reference sku email")
REQUEST_KEY = _vocabulary("idempotency idem dedupe dedup nonce correlation request token")
FAILED = UNDOING | _vocabulary("fail error decline reject")
SUCCEEDED = _vocabulary("ok okay success successful successfully succeeded done queued accepted completed confirmed")
NEGATION = _vocabulary(
    "no not never cannot t unable invalid already unknown without but only nicht kein keine pas non não nie niet geen "
    "inte ikke не"
)
STATE = _vocabulary("status state stage phase")
MONEY = _vocabulary("amount price total cost fee sum cent")
ACTOR = _vocabulary("by actor author creator operator writer")
TIME = _vocabulary("at on time timestamp ts date")
TIME_ROLES = {
    "removed_at": UNDOING,
    "updated_at": _vocabulary("update modify change edit"),
    "created_at": _vocabulary("create creation insert add"),
}

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+|\d+")
_PLURAL = re.compile(r"(?<=.[^su])s$|(?<=[su]s)es$")
_ENDING = re.compile(r"(?<=...)(?:ied?|ing|ed|e|y)$")


@lru_cache(maxsize=65_536)
def words_of(name: str) -> tuple[str, ...]:
    """`orderID` and `order_id` are both `("order", "id")`."""
    return tuple(word.lower() for word in _WORD.findall(name))


@lru_cache(maxsize=65_536)
def stem(word: str) -> str:
    """Enough to make `cancel`, `cancels` and `cancelled` one word."""
    return re.sub(r"(.)\1$", r"\1", _ENDING.sub("", _PLURAL.sub("", word)))


@lru_cache(maxsize=65_536)
def stems_of(name: str) -> frozenset[str]:
    return frozenset(map(stem, words_of(name)))


@lru_cache(maxsize=65_536)
def mentions(name: str, vocabulary: frozenset[str]) -> bool:
    return not stems_of(name).isdisjoint(map(stem, vocabulary))


_GENERIC_STEMS = frozenset(map(stem, IDENTIFYING | TIME))


def may_identify(name: str) -> bool:
    return mentions(name, IDENTIFYING | REQUEST_KEY)


def verb_of(tool: str) -> str | None:
    """What a tool's name says that it does: `reads`, `creates`, `updates` or `deletes`."""
    if only_reads(tool):
        return "reads"
    verbs = {"deletes": DELETING, "updates": UPDATING, "creates": CREATING}
    words = words_of(tool.rpartition("__")[2])
    # These are as often the object, as in order_status and ticket_file_list.
    nouns = {"order", "request", "record", "log", "file", "issue", "post", "schedule", "book", "charge", "invite"}
    ranked = sorted(words, key=lambda word: word in nouns)
    found = next(((word, verb) for word in ranked for verb, vocabulary in verbs.items() if word in vocabulary), None)
    if found is None or (found[0] in nouns and words[-1] in ("status", "details", "info", "history", "summary")):
        return None
    return found[1]


def affinity(field: str, column: str, table: str) -> int:
    """2 if a field and a column have one name, as `ticket_id` and the `id` of tickets do; 1 if they share a word."""
    asked, found, of_table = stems_of(field), stems_of(column), stems_of(table)
    if asked == found or (asked - of_table or {"id"}) == (found - of_table or {"id"}):
        return 2
    return int(bool((asked & found) - _GENERIC_STEMS))
