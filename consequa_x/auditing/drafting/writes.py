"""The effects that some calls may have: for each anchor, whether its rows are new, changed or gone as they predict."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from consequa_x.auditing.drafting.absences import unseen_deletions
from consequa_x.auditing.drafting.anchors import Catalog, names_the_table
from consequa_x.auditing.drafting.balances import Balances
from consequa_x.auditing.drafting.columns import note_spelling
from consequa_x.auditing.drafting.creations import creation
from consequa_x.auditing.drafting.effects import Effect
from consequa_x.auditing.drafting.tables import Table
from consequa_x.auditing.drafting.updates import change
from consequa_x.auditing.drafting.usage import Logged, Tool, Usage, cases_of, lists_in
from consequa_x.auditing.drafting.values import MOST, MOSTLY, NEARLY_ALL, USUAL, key_of, number_in, path_step


@dataclass
class Search:
    """One tool's calls, against every table that holds their values."""

    usage: Usage
    catalog: Catalog
    balances: Balances
    tool: Tool
    calls: Sequence[Logged]

    def effects(self) -> list[Effect]:
        """Ids in another spelling, and rows that are merely absent, are looked for only if nothing better is found."""
        found = list(self._effects(respelt=False))
        if not any(map(self._is_convincing, found)) and self.tool.verb != "reads":
            respelt = self._effects(respelt=True)
            found += [each for each in respelt if each.shown or each.holds_arguments or not (found or each.link)]
        is_settled = any(map(self._is_convincing, found))
        return found if is_settled else found + list(unseen_deletions(self.tool, self.calls, self.catalog))

    def _is_convincing(self, effect: Effect) -> bool:
        return effect.rate >= USUAL and bool(effect.shown or effect.support or names_the_table(self.tool, effect.table))

    def _effects(self, respelt: bool) -> Iterator[Effect]:
        for for_each in (None, *lists_in(self.calls)):
            cases = cases_of(self.calls, for_each)
            anchors = self.catalog.anchors(self.tool, cases, respelt) if cases else []
            placed: dict[str | None, Table] = {}
            for anchor in anchors:
                # A number is some row's id in every table. Once it has its own, others must be able to show more.
                table, value = anchor.table, cases[0].values.get(anchor.path or "")
                could_show = table.shows_changes or (table.units and self.usage.span_ms)
                if placed.get(anchor.path, table) is not table and number_in(value) is not None and not could_show:
                    continue
                siblings = [each for each in anchors if each.table is anchor.table and each is not anchor]
                created = creation(self.usage, self.catalog, self.tool, anchor, cases)
                changed = change(self.usage, self.catalog, self.balances, self.tool, [anchor, *siblings], cases)
                for effect in filter(None, (created, changed)):
                    effect.for_each = for_each
                    goes_by_item = any(rule.is_of_item for rule in effect.where)
                    if (goes_by_item or not for_each) and self._holds_up(effect, len(cases)):
                        yield effect
                        if self._is_convincing(effect) and all(
                            rule.column in table.id for rule in effect.link or effect.where
                        ):
                            placed |= dict.fromkeys((rule.path for rule in effect.link or effect.where), table)

    def _holds_up(self, effect: Effect, cases: int) -> bool:
        outcomes = effect.outcomes = effect.judge(self.calls)
        worked = sum(outcomes.worked.values())
        if effect.kind == "creates":
            effect.rate = worked / len(self.calls)
        if not worked or effect.rate < (MOST if effect.support else USUAL) or self._is_only_read(effect):
            return False
        for rule in effect.where + effect.link:
            pairs = outcomes.rows.items()
            found = sum(any(rule.holds(case, row) or row.changed(rule.column) for row in rows) for case, rows in pairs)
            rule.why = f"found for {found} of {cases} {'items' if effect.for_each else 'calls'}"
            for case, rows in pairs:
                note_spelling(rule, case, rows)
        return True

    def _is_only_read(self, effect: Effect) -> bool:
        """A look-up comes just before a write, so a tool that seems to be one needs more than its rows' changes."""
        tool = self.tool
        if not tool.seems_to_read:
            return False
        results = [each.call.result for each in self.calls]
        # The terms of a search are in the row that is then made, but it answers with a list and goes by no item.
        is_a_search = not effect.for_each and sum(type(each) is list for each in results) > MOST * len(results)
        if effect.holds_arguments or _is_answered_with(effect) or (effect.link and effect.shown):
            return bool(tool.verb) or (is_a_search and not effect.link and effect.rate < NEARLY_ALL)
        # A tool that cancels an order may answer with its customer. A look-up seldom has a write after each call.
        table = effect.table if effect.kind == "updates" and effect.rate >= MOSTLY and not tool.verb else None
        records = sum(
            type(each) is list or (type(each) is dict and self.catalog.is_a_record(each, table)) for each in results
        )
        if effect.kind == "deletes" and not effect.removed_at:
            return bool(tool.verb)
        return records > MOST * len(results) or not (effect.shown and (effect.table.shows_changes or not tool.verb))


def _is_answered_with(effect: Effect) -> bool:
    """Do the answers already show the update? A look-up before it would not."""
    columns = {rule.column for rule in effect.applied} if effect.kind == "updates" else {effect.removed_at}
    endings = {f".{path_step(column)}": column for column in columns if column}
    shown = sum(
        any(
            path.startswith("result") and path.endswith(ending) and key_of(value) == key_of(row.now.get(column))
            for path, value in case.values.items()
            for ending, column in endings.items()
            for row in rows
        )
        for case, rows in effect.outcomes.rows.items()
    )
    return shown >= MOSTLY * len(effect.outcomes.rows)
