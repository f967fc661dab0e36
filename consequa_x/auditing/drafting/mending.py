"""Audit the draft, and take back whatever makes it flag calls that worked."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial

from consequa_x.auditing.drafting.effects import Effect
from consequa_x.auditing.drafting.guesses import Guess
from consequa_x.auditing.drafting.misfits import mend_of
from consequa_x.auditing.drafting.sketch import Sketch
from consequa_x.auditing.drafting.trial import Tally, Trial, try_out
from consequa_x.auditing.drafting.usage import Tool
from consequa_x.auditing.drafting.values import MOST
from consequa_x.errors import ConsequaError
from consequa_x.support.text import counted

Undo = Callable[[], object]

_MOST_ROUNDS = 6
_TOLERATED = 0.12
"""The audit sees faults that the drafter does not look for, such as a late or a second row."""
_STRAYS_AMONG_BALANCES, _STRAYS_IN_WORLDS = 0.1, 0.1


@dataclass
class Mender:
    sketch: Sketch
    places: Mapping[str, str]
    rejected: dict[Tool, tuple[object, str]] = field(default_factory=dict)
    """The entries that are commented out, each with the reason."""
    notes: list[str] = field(default_factory=list)
    """What is left unchecked since its flags were too regular."""

    def mend(self) -> Trial:
        """The audit of the draft as it is in the end."""
        self._assume_only_writer()
        trial = self._trial()
        for _ in range(_MOST_ROUNDS):
            if not sum(self._mend_misfits(tool, trial.tallies[tool]) for tool in list(self.sketch.plans)):
                break
            trial = self._trial()
        mends = {tool: self._mends(tool, trial.tallies[tool]) for tool in self.sketch.plans}
        for _ in range(_MOST_ROUNDS):
            troubled = (tool for tool in self.sketch.plans if self._is_troubled(tool, trial.tallies[tool]))
            tried = {tool: undo for tool in troubled if (undo := next(mends[tool], None))}
            if not tried:
                break
            try:
                after = try_out(self.sketch, self.places)
            except ConsequaError:
                after = trial
            for tool, undo in tried.items():
                if after.tallies[tool].alarms > 0.75 * trial.tallies[tool].alarms:
                    undo()
                    after.tallies[tool] = trial.tallies[tool]
            trial = after
        for tool in list(self.sketch.plans):
            tally = trial.tallies[tool]
            if wrong := self._flags_most(tool, tally):
                self._reject(tool, f"it would flag {wrong} of the {tally.successes} actions that answered success")
        return self._settle_only_writer(trial)

    def _mend_misfits(self, tool: Tool, tally: Tally) -> bool:
        """Whether its entries changed."""
        mends = {each: mend for each in self.sketch.plans[tool] if (mend := mend_of(each, tally))}
        if not mends or self._lacks_calls(tool):
            return False
        branches = [
            new for each in self.sketch.plans[tool] for new in (mends[each].branches if each in mends else [each])
        ]
        if branches:
            self.sketch.plans[tool] = branches
            self.notes += [f"{tool.name}: {mend.note}" for mend in mends.values()]
        else:
            self._reject(tool, "; ".join(mend.note for mend in mends.values()))
        return True

    def _trial(self) -> Trial:
        """An entry that stops the audit is commented out."""
        while self.sketch.plans:
            try:
                return try_out(self.sketch, self.places)
            except ConsequaError:
                errors = {tool: error for tool in self.sketch.plans if (error := self._error_of(tool))}
                if not errors:
                    raise
            for tool, error in errors.items():
                self._reject(tool, f"it stops the audit: {error}")
        return Trial({}, Counter())

    def _error_of(self, tool: Tool) -> str | None:
        try:
            try_out(self.sketch, self.places, [tool])
        except ConsequaError as error:
            return str(error)
        return None

    def _reject(self, tool: Tool, reason: str) -> None:
        self.rejected[tool] = self.sketch.contracts()["tools"][tool.name], reason
        del self.sketch.plans[tool]

    def _lacks_calls(self, tool: Tool) -> bool:
        """A balance cannot add up on a sample of the logs."""
        return not self.sketch.usage.sample.is_whole and _have_balances(self.sketch.effects_of(tool))

    def _is_troubled(self, tool: Tool, tally: Tally) -> bool:
        is_surprised = tally.surprises.total() > max(1, _TOLERATED * tally.successes)
        return bool(self._flags_most(tool, tally)) or (is_surprised and not self._lacks_calls(tool))

    def _flags_most(self, tool: Tool, tally: Tally) -> int:
        """How many actions, if most. An argument that the tool drops is meant to be flagged, however often."""
        is_meant = any(rule.is_by_name for effect in self.sketch.effects_of(tool) for rule in effect.applied)
        wrong = max(tally.surprises.total(), 0 if is_meant else tally.faults)
        return wrong if wrong > max(1, MOST * tally.successes) and not self._lacks_calls(tool) else 0

    def _mends(self, tool: Tool, tally: Tally) -> Iterator[Undo]:
        """Make one change after another, the mildest first. Each gives the way to take it back."""
        withdrawn, effects, causes = self.sketch.withdrawn[tool], self.sketch.effects_of(tool), tally.surprises

        def withdraw(key: str) -> Undo:
            withdrawn.add(key)
            return partial(withdrawn.discard, key)

        def change(owner: object, name: str, value: object) -> Undo:
            undo = partial(setattr, owner, name, getattr(owner, name))
            setattr(owner, name, value)
            return undo

        for key, codes in {
            "may_change": ("UNASKED_CHANGE",),
            "undone_when": ("UNDONE_LATER", "REMOVED_EFFECT"),
            "within": ("LATE_EFFECT", "PRIOR_EFFECT", "REMOVED_EFFECT"),
            "link": ("WRONG_TARGET", "SHARED_EFFECT", "DUPLICATE_EFFECT"),
            "repeats": ("REPEATED_EFFECT",),
        }.items():
            if any(map(causes.get, codes)):
                yield withdraw(key)
        for effect in effects if causes["DUPLICATE_EFFECT"] or causes["EXCESS_EFFECTS"] else ():
            if effect.kind == "creates":
                yield change(effect, "count", "any")
        for effect in (each for each in effects if len(each.applied) > (each.kind == "updates")):
            for rule in sorted(effect.applied, key=lambda each: (not each.conversion, each.rate))[:2]:
                if len(effect.applied) > (effect.kind == "updates"):
                    yield change(rule, "is_offered_only", True)
        for branch in self.sketch.plans[tool]:
            if len(branch.effects) > 1:
                yield change(branch, "effects", branch.effects[:1])
        if any(effect.timings for effect in effects):
            yield withdraw("within")

    def _assume_only_writer(self) -> None:
        sources = self.sketch.sources()
        uses = Counter(effects[0].table for effects in sources.values())
        for name, effects in sources.items():
            table = effects[0].table
            # Of two sources on one table, each would take the other's writes for a stranger's.
            if table.shows_changes and not table.world and (uses[table] == 1 or _have_balances(effects)):
                is_offered = not (table.has_before and self.sketch.usage.sample.is_whole)
                why = "true if nobody else writes here" if is_offered else "the calls explain every change"
                self.sketch.only_writer[name] = Guess(True, why, is_offered)

    def _settle_only_writer(self, trial: Trial) -> Trial:
        """It stands where every change is explained. Without it a lost update of a balance is only unknown, so
        there a few rows may be left."""
        sources, is_changed = self.sketch.sources(), False
        if self.rejected:
            trial = self._trial()
        for name, effects in sources.items():
            table, strays = effects[0].table, trial.unexplained.get(name, 0)
            changed = sum(bool(row.is_new or row.is_gone or row.changes) for row in table.rows)
            if table.world and strays > max(2, _STRAYS_IN_WORLDS * changed):
                table.is_per_run = False
            elif strays and table.has_before and (guess := self.sketch.only_writer.get(name)):
                has_balances = _have_balances(effects)
                stands = has_balances and strays <= max(1, _STRAYS_AMONG_BALANCES * changed)
                why = f"no call explains {counted(strays, 'changed row')} of {changed}"
                why += ", but only this flags a lost update" if stands else "; if nobody else writes here, set it"
                self.sketch.only_writer[name] = Guess(True, why, guess.offered_only or not stands)
                is_changed |= has_balances and not stands
        return self._trial() if is_changed else trial


def _have_balances(effects: list[Effect]) -> bool:
    return any(rule.steps for effect in effects for rule in effect.rules)
