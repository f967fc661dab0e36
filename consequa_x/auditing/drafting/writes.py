"""What each tool writes: the table that fits it best, and its entry in the draft."""

from collections.abc import Iterable
from dataclasses import dataclass

from consequa_x.auditing.drafting.anchors import MOST, Anchor, Pairing, pair
from consequa_x.auditing.drafting.expectations import Expectations, undone_when
from consequa_x.auditing.drafting.guesses import Entry, Guess, applied
from consequa_x.auditing.drafting.shortlist import Shortlist
from consequa_x.auditing.drafting.survey import Survey
from consequa_x.auditing.drafting.tools import Tool, field_in
from consequa_x.auditing.drafting.words import MONEY, mentions

_DEADLINES = {"30s": 30_000, "2m": 120_000, "5m": 300_000}
_WEIGHT_OF_NAMES = 3
"""The most that `GuessedWrite.rank` gives to a table which holds none of the calls' values."""
_WEIGHT_OF_ANCHORS = 3
"""The most, besides 1 for each argument, for a table that the tool does not name and that shows no write."""


@dataclass
class GuessedWrite:
    """A guess that a tool creates, updates or deletes rows of one table."""

    pairing: Pairing
    kind: str
    why: str
    expectations: Expectations | None
    removed_at: str | None = None
    """A column of times that this tool fills, and that is the only trace of its work."""

    @property
    def expect(self) -> Entry:
        return self.expectations.entry if self.expectations else {}

    @property
    def support(self) -> int:
        """How many of the call's own values, beyond the one that finds the row, are in the table."""
        agreements = self.expectations.agreements if self.expectations else []
        return sum(each.agreed > 0 for each in agreements) + any(anchor.found for anchor in self.pairing.link)

    @property
    def is_shown(self) -> bool:
        """Do the rows show this kind of write at the moment of the calls?"""
        return self.kind in self.pairing.signs or self.removed_at in self.pairing.timings

    @property
    def is_named(self) -> bool:
        """Does the tool's name say so, by its verb or as `close_ticket` does for the status `closed`?"""
        if self.removed_at and self.pairing.echoes(self.removed_at):
            return True
        return self.pairing.tool.verb is not None or bool(self.expectations and self.expectations.is_named)

    @property
    def rank(self) -> tuple[float, int]:
        """The weight of the evidence and then, since a look-up comes before its write, how soon the rows follow."""
        pairing, lags = self.pairing, self.pairing.lags_ms or [0]
        found = max(anchor.found for anchor in pairing.where + pairing.link) / len(pairing.targets)
        weight = 2 * self.is_shown + 2 * pairing.names_the_table + (self.kind == pairing.tool.verb) + self.support
        return weight + round(found, 1), -lags[len(lags) // 2]

    def entry(self, source: str, settings: Entry) -> Entry:
        """`settings` are those of the source."""
        pairing, creates = self.pairing, self.kind == "creates"
        entry: Entry = {self.kind: Guess(source, self.why), "where": self._paths(pairing.where), "expect": self.expect}
        if creates:
            entry["link"] = self._paths(pairing.link)
            entry["undone_when"] = {} if "removed_at" in settings else undone_when(pairing.table)
        elif self.kind == "updates" and any(len(rows) > 1 for _, rows in pairing.targets):
            entry["count"] = Guess("any", "some calls are about several rows")
        if lags := pairing.lags_ms:
            usual = lags[int(0.95 * (len(lags) - 1))]
            within = next((text for text, limit in _DEADLINES.items() if 2 * usual <= limit), "5m")
            entry["within"] = Guess(within, f"most rows follow their call within {usual / 1000:.1f} s")
            if creates and ("removed_at" in settings or entry["undone_when"]):
                entry["stays"] = Guess("5m", "a row that is taken back sooner than this never counted")
        for path in pairing.tool.paths:
            is_number = all(
                type(pairing.table.key_of(amount)) in (int, float) for amount in pairing.tool.values_at(path)
            )
            if path.startswith("args.") and mentions(field_in(path).replace("total_", ""), MONEY) and is_number:
                entry.setdefault("value", Guess(f"${path}", "by its name, the amount at stake"))
        return entry

    def _paths(self, anchors: list[Anchor]) -> Entry:
        return {
            anchor.column: Guess(
                f"${anchor.path}", f"found in {self.pairing.of_calls(anchor.found)}" if anchor.found else "by its name"
            )
            for anchor in anchors
        }


def writes_of(tools: Iterable[Tool], tables: list[Survey]) -> list[GuessedWrite]:
    """The best guess for each tool that seems to write."""
    writes, shortlist = [], Shortlist(tables)
    for tool in tools:
        if tool.verb != "reads" and tool.samples and (candidates := _candidates(tool, tables, shortlist)):
            best = max(candidates, key=lambda write: write.rank)
            for other in candidates:
                if other is not best and other.is_shown and other.support:
                    best.why += f"; it also {other.kind} {other.pairing.table.name}, which all_of can add"
            writes.append(best)
    return [write for write in writes if not _is_a_bystander(write, writes)]


def _candidates(tool: Tool, tables: list[Survey], shortlist: Shortlist) -> list[GuessedWrite]:
    """In the tables' order. Left out are those that could be neither the best nor a second write."""

    def tried(places: set[int], only_if_shown: bool = False) -> dict[int, GuessedWrite]:
        pairings = {place: pairing for place in places if (pairing := pair(tool, tables[place]))}
        worth_it = {place: pairing for place, pairing in pairings.items() if not only_if_shown or pairing.signs}
        return {place: write for place, pairing in worth_it.items() if (write := _write(pairing))}

    def is_beaten(weight: int) -> bool:
        return any(write.rank[0] > weight for write in writes.values())

    holding, named = shortlist.for_tool(tool)
    writes = tried(holding & named)
    # Where ids count up from 1, every table holds those of every tool.
    if is_beaten(_WEIGHT_OF_ANCHORS + sum(path.startswith("args.") for path in tool.paths)):
        writes |= tried((holding - named) & shortlist.able_to_show(tool), only_if_shown=True)
    else:
        writes |= tried(holding - named)
    if not is_beaten(_WEIGHT_OF_NAMES):
        writes |= tried(named - holding)
    return [writes[place] for place in sorted(writes)]


def _write(pairing: Pairing) -> GuessedWrite | None:
    kind = _kind(pairing)
    if kind != "creates" and not any(anchor.path.startswith("args.") for anchor in pairing.where):
        return None
    why = pairing.signs.get(kind, "by its name and arguments; an export in `before` would show what changed")
    write = GuessedWrite(pairing, kind, why, None if kind == "deletes" else Expectations(pairing, kind))
    if kind == "updates":
        return write if applied(write.expect) else _stamping(pairing)
    return write if write.is_shown or write.support or (pairing.tool.verb and pairing.names_the_table) else None


def _stamping(pairing: Pairing) -> GuessedWrite | None:
    """A call whose only trace is a time, as in `returned_at`, ends its row."""
    table = pairing.table
    for column in table.stamps:
        if table.role_of(column) in (None, "removed_at") and (column in pairing.timings or pairing.echoes(column)):
            return GuessedWrite(pairing, "deletes", f"it fills {column}", None, column)
    return None


def _kind(pairing: Pairing) -> str:
    verb, signs = pairing.tool.verb, pairing.signs
    if verb in signs:
        return str(verb)
    # A row that one call makes and the next one changes is new for both.
    changes_a_named_row = pairing.names_the_row and verb in ("updates", "deletes")
    for kind in signs:
        if not (kind == "creates" and changes_a_named_row):
            return kind
    if verb == "deletes" and undone_when(pairing.table):
        return "updates"
    if pairing.names_the_row and verb == "creates" and not pairing.names_the_table:
        return "updates"
    return verb or ("updates" if pairing.names_the_row else "creates")


def _is_a_bystander(write: GuessedWrite, writes: list[GuessedWrite]) -> bool:
    """A tool that only looks a thing up has its values in the rows too, and is often called just before a write."""
    if write.is_named:
        return False
    if not write.is_shown:
        return write.pairing.would_show_a_write or not write.support
    rivals = (other for other in writes if other.pairing.table is write.pairing.table and other.kind == write.kind)
    return not write.support and any(other.rank > write.rank and _shares_rows(write, other) for other in rivals)


def _shares_rows(write: GuessedWrite, other: GuessedWrite) -> bool:
    own, others = ({id(row) for _, rows in each.pairing.targets for row in rows} for each in (write, other))
    return len(own & others) >= MOST * len(own)
