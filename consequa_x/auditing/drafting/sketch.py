"""A draft while it can still change: the plans of the tools, and the contracts file that they make."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from consequa_x.auditing.drafting.anchors import Catalog
from consequa_x.auditing.drafting.answers import patterns_for, wording_of
from consequa_x.auditing.drafting.effects import Effect
from consequa_x.auditing.drafting.entries import EntryWriter
from consequa_x.auditing.drafting.guesses import Entry, Guess
from consequa_x.auditing.drafting.plans import Branch
from consequa_x.auditing.drafting.settings import has_history, settings_of
from consequa_x.auditing.drafting.side_effects import side_effects
from consequa_x.auditing.drafting.tables import Table
from consequa_x.auditing.drafting.usage import Logged, Tool, Usage
from consequa_x.support.lenient import as_text
from consequa_x.support.text import counted


@dataclass
class Sketch:
    usage: Usage
    catalog: Catalog
    plans: dict[Tool, list[Branch]]
    withdrawn: dict[Tool, set[str]] = field(default_factory=lambda: defaultdict(set))
    """The keys that a tool's entry only offers."""
    only_writer: dict[str, Guess] = field(default_factory=dict)
    """By source."""

    def effects_of(self, tool: Tool) -> list[Effect]:
        return [effect for branch in self.plans[tool] for effect in branch.effects]

    def unplanned(self) -> list[Tool]:
        """The tools that may write, and have no plan."""
        tools = (tool for tool in self.usage.tools.values() if tool not in self.plans)
        return [tool for tool in tools if not tool.seems_to_read and not self.never_worked(tool)]

    def never_worked(self, tool: Tool) -> bool:
        refused = (call for branches in self.plans.values() for each in branches for call in each.answers.refused)
        refusals = {wording_of(call, self.catalog) for call in refused}
        successes = (each for each in tool.studied if each.response == "success")
        return self.usage.is_no_tool(tool) or all(wording_of(each, self.catalog) in refusals for each in successes)

    def sources(self) -> dict[str, list[Effect]]:
        """By name. A time such as `returned_at` ends a row for one tool and undoes nothing for others, so it gets a
        source of its own."""
        effects = [effect for tool in self.plans for effect in self.effects_of(tool)]
        users = Counter(effect.table for effect in effects)
        groups: dict[tuple[Table, str | None], list[Effect]] = defaultdict(list)
        for effect in effects:
            table, ending = effect.table, effect.removed_at
            is_apart = ending and users[table] > 1 and not (table.role_of(ending) or _is_final(effect, effects))
            groups[table, ending if is_apart else None].append(effect)
        sources: dict[str, list[Effect]] = {}
        for (table, ending), its in groups.items():
            name = f"{table.name}_{ending}" if ending else table.name
            while name in sources:
                name += "_"
            sources[name] = its
        return sources

    def contracts(self) -> Entry:
        sources, unplanned = self.sources(), self.unplanned()
        everywhere = [effect for its in sources.values() for effect in its]
        settings = {name: settings_of(its[0].table, its, self.usage, everywhere) for name, its in sources.items()}
        for name in self.only_writer.keys() & settings.keys():
            settings[name]["only_writer"] = self.only_writer[name]
        may_change = {}
        for its in sources.values():
            table = its[0].table
            if table.has_before or has_history(table, its):
                on_table = [effect for effect in everywhere if effect.table is table]
                for effect, columns in side_effects(table, on_table, unplanned).items():
                    why = "these often change too, and any other is flagged" if columns else "nothing else changes"
                    may_change[effect] = Guess(columns, why, offered_only=not self.usage.sample.is_whole)
        names = {effect: name for name, its in sources.items() for effect in its}
        tools = {
            tool.name: EntryWriter(names, settings, may_change, self.withdrawn[tool]).entry(branches)
            for tool, branches in self.plans.items()
        }
        return {"defaults": self._defaults(), "sources": settings, "tools": tools}

    def _defaults(self) -> Entry:
        """The tools' own words. As defaults they add to the built-in reading, where a tool's key would replace it."""
        answers = [branch.answers for branches in self.plans.values() for branch in branches]
        kinds: dict[str, tuple[list[Logged], str]] = {
            "error_text": ([call for each in answers for call in each.refused], "changed nothing"),
            "timeout_text": ([call for each in answers for call in each.in_doubt], "worked at times, or were retried"),
        }
        failed = {wording_of(call, self.catalog) for calls, _ in kinds.values() for call in calls}
        successes = {
            as_text(call.call.result)
            for tool in self.plans
            for call in tool.studied
            if call.response == "success" and wording_of(call, self.catalog) not in failed
        }
        defaults = {}
        for key, (calls, what) in kinds.items():
            rivals = [as_text(call.call.result) for call in kinds["error_text"][0]] if key == "timeout_text" else []
            if patterns := patterns_for(calls, [*successes, *rivals], self.catalog):
                why = f"{counted(sum(patterns.values()), 'call')} with such an answer {what}"
                defaults[key] = Guess("|".join(patterns), why)
        return defaults


def _is_final(ending: Effect, effects: list[Effect]) -> bool:
    """Is it the table's one such time, and is it never set on a row that another tool wrote?"""
    rows = {row for row, _ in ending.cells}
    others = [each for each in effects if each.table is ending.table and each.removed_at != ending.removed_at]
    stamped = (row for each in others for its in each.outcomes.rows.values() for row in its)
    return not any(each.removed_at for each in others) and not any(
        row.id in rows or ending.removed_at in row.stamps for row in stamped
    )
