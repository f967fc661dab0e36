"""A tool's entry in the draft."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from consequa_x.auditing.drafting.anchors import likeness
from consequa_x.auditing.drafting.effects import Effect
from consequa_x.auditing.drafting.guesses import Entry, Guess, Parts
from consequa_x.auditing.drafting.plans import Branch
from consequa_x.auditing.drafting.rules import Rule
from consequa_x.auditing.drafting.tables import Table
from consequa_x.auditing.drafting.usage import Logged, presence
from consequa_x.auditing.drafting.values import NEARLY_ALL, field_in, number_in, path_step
from consequa_x.auditing.drafting.words import MONEY, STATE, UNDOING, mentions

_DEADLINES = {"30s": 30_000, "2m": 120_000, "5m": 300_000}
_COUNTS = {"all": "most calls changed every row that they select", "any": "calls changed some of the rows they select"}


@dataclass
class EntryWriter:
    sources: Mapping[Effect, str]
    """The name of the source that each writes to."""
    settings: Mapping[str, Entry]
    may_change: Mapping[Effect, Guess]
    withdrawn: set[str] = field(default_factory=set)
    """Keys that are only offered, since they made the audit of the draft flag calls that worked."""

    def entry(self, branches: list[Branch]) -> "Entry | Parts":
        entries = Parts(map(self._branch, branches))
        return entries[0] if len(entries) == 1 else entries

    def _branch(self, branch: Branch) -> Entry:
        entry: Entry = {"when": Guess(f"${branch.when}", f"{len(branch.calls)} calls")} if branch.when else {}
        effects = branch.effects
        lists = {effect.for_each for effect in effects}
        parts = [self._part(effect, with_list=len(lists) > 1) for effect in effects]
        if len(lists) == 1 and (path := lists.pop()):
            entry["for_each"] = Guess(f"${path}", "each item has its row")
        entry |= parts[0] if len(parts) == 1 else {"all_of": Parts(parts)}
        if lags := sorted(max(0, lag) for each in effects for lag in _lags_ms(each, branch.calls)):
            usual = lags[int(0.95 * (len(lags) - 1))]
            within = next((text for text, limit in _DEADLINES.items() if 2 * usual <= limit), "5m")
            entry["within"] = self._guess("within", within, f"most rows follow their call within {usual // 1000 + 1} s")
            settings = self.settings[self.sources[effects[0]]]
            if effects[0].kind == "creates" and ("removed_at" in settings or parts[0].get("undone_when")):
                entry["stays"] = self._guess("within", "5m", "a row that is taken back sooner never counted")
        if "repeats" in self.withdrawn:
            entry["severity"] = Guess({"REPEATED_EFFECT": "none"}, "many calls rightly make a row like an earlier one")
        cases = [each.whole for each in branch.calls]
        for path in (path for path, share in presence(cases).items() if share >= NEARLY_ALL):
            amounts = (number_in(case.values[path]) for case in cases if path in case.values)
            if (
                path.startswith("args.")
                and mentions(field_in(path).replace("total_", ""), MONEY)
                and None not in amounts
            ):
                entry.setdefault("value", Guess(f"${path}", "by its name, the amount at stake"))
        return entry

    def _part(self, effect: Effect, with_list: bool) -> Entry:
        source, unit = self.sources[effect], "items" if effect.for_each else "calls"
        why = "by its values and names; an export in `before` would show what changed"
        part: Entry = (
            {"for_each": Guess(f"${effect.for_each}", "each item has its row")} if with_list and effect.for_each else {}
        )
        part[effect.kind] = Guess(
            source, f"{effect.shown} {unit}" if effect.shown and effect.shown[-1].isdigit() else effect.shown or why
        )
        world = effect.table.world
        in_run = (
            {world: Guess("$run.id", "each run has rows of its own")} if world and not effect.table.is_per_run else {}
        )
        part["where"] = in_run | {rule.column: _line(rule) for rule in effect.where}
        for rule in effect.rules:
            lines = part.setdefault(rule.mode, {})
            if rule.item_key:
                lines.setdefault(rule.column, {})[rule.item_key] = _line(rule)
            else:
                lines[f"${rule.column}" if rule.is_named_by_call else rule.column] = _line(rule)
        if whole := _as_one_object(effect):
            part["expect"] = Guess(f"${whole}", "its keys are columns")
        link = in_run | {rule.column: _line(rule) for rule in effect.link} if effect.link else {}
        part["link"] = {name: link[name]._replace(offered_only="link" in self.withdrawn) for name in link}
        if effect.count:
            part["count"] = Guess(
                effect.count, _COUNTS[effect.count] if effect.kind == "updates" else "unequal calls make equal rows"
            )
        if effect.kind == "creates" and "removed_at" not in self.settings[source]:
            part["undone_when"] = self._undone_when(effect.table)
        if guess := self.may_change.get(effect):
            part["may_change"] = guess._replace(offered_only=guess.offered_only or "may_change" in self.withdrawn)
        return part

    def _undone_when(self, table: Table) -> "Entry | Guess":
        """The states that say that a row was taken back."""
        for column in (name for name in table.own_columns if mentions(name, STATE)):
            states = sorted({cell for cell in table.cells(column) if type(cell) is str and mentions(cell, UNDOING)})
            if undone := [{column: Rule(table, column, constant=state).written} for state in states]:
                return self._guess(
                    "undone_when", undone[0] if len(undone) == 1 else undone, "such a row no longer counts"
                )
        return {}

    def _guess(self, key: str, value: object, why: str) -> Guess:
        return Guess(value, why, key in self.withdrawn)


def _lags_ms(effect: Effect, calls: Sequence[Logged]) -> list[int]:
    """How long after the calls their rows were stamped, or got a new version."""
    stamped = [its[0].lag_ms for timing in effect.timings.values() for its in timing.values()]
    return stamped or [lag for each in calls if (lag := effect.table.history_lags_ms.get(each)) is not None]


def _line(rule: Rule) -> Guess:
    return Guess(rule.written, rule.why, rule.is_offered_only)


def _as_one_object(effect: Effect) -> str | None:
    """The path of an object whose keys are just the columns that the effect expects."""
    rules = [rule for rule in effect.rules if rule.mode == "expect"]
    parent = (rules[0].path or "").rpartition(".")[0] if rules else ""
    if parent in ("", "args", "item") or any(
        rule.conversion or rule.is_offered_only or rule.is_named_by_call for rule in rules
    ):
        return None
    if any(
        rule.path != f"{parent}.{path_step(rule.column)}" or not likeness(rule.path, rule.table, rule.column)
        for rule in rules
    ):
        return None
    objects = [case.values[parent] for case in effect.outcomes.rows if parent in case.values]
    known = set(effect.table.own_columns)
    fitting = sum(type(each) is dict and each.keys() <= known for each in objects)
    return parent if fitting == len(objects) >= NEARLY_ALL * len(effect.outcomes.rows) else None
