"""What each tool does: the effects that together explain its calls, and that no other tool explains better.

A look-up that comes before each refund has its order in the new row too. So where two tools claim the same cells,
the one with less evidence loses them, and is planned again without that effect.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from consequa_x.auditing.drafting.anchors import Catalog, likeness, names_the_row
from consequa_x.auditing.drafting.answers import Answers, answers_of, by_wording, wording_of
from consequa_x.auditing.drafting.balances import Balances
from consequa_x.auditing.drafting.effects import Cell, Effect
from consequa_x.auditing.drafting.usage import Logged, Tool, Usage, Wording, choices_in, presence
from consequa_x.auditing.drafting.values import (
    MOST,
    MOSTLY,
    NEARLY_ALL,
    USUAL,
    compiled,
    is_given,
    json_literal,
    number_in,
)
from consequa_x.auditing.drafting.writes import Search

_MOST_SPLITS = 4
_MOST_ROUNDS = 3
_MANY_CALLS = 10
_AS_WELL = 0.75
"""A further effect of a tool must explain this share of the calls that its first explains."""
_TAKEN = 0.7
"""An effect is another tool's if that explains this share of its cells."""


@dataclass(eq=False)
class Branch:
    """One entry of a tool: some of its calls, and all that they do."""

    calls: Sequence[Logged]
    effects: list[Effect] = field(default_factory=list)
    answers: Answers = field(default_factory=Answers)
    when: str | None = None

    @property
    def explained(self) -> set[Logged]:
        return {call for effect in self.effects for call, worked in effect.outcomes.worked.items() if worked}

    @property
    def score(self) -> float:
        """How many facts it predicts rightly."""
        total = 0.0
        for effect in self.effects:
            # An argument that `when` goes by is not counted, so neither is one that is looked up.
            paths = effect.paths - {rule.path for rule in effect.rules if rule.is_looked_up}
            if effect.kind == "updates":
                total -= 2 * sum(not rows for rows in effect.outcomes.rows.values())
            is_meant = any(rule.is_by_name for rule in effect.applied)
            for call in (call for call, worked in effect.outcomes.worked.items() if worked):
                given = sum(path in call.values or path.startswith("item") for path in paths)
                total += (1 + given) * (MOST if call in effect.outcomes.flawed and not is_meant else 1)
        return total

    @property
    def form(self) -> Hashable:
        return frozenset(effect.form for effect in self.effects)


class Planner:
    def __init__(self, usage: Usage, catalog: Catalog) -> None:
        self._usage, self._catalog, self._balances = usage, catalog, Balances(usage, catalog)
        self._searched: dict[tuple[int, ...], list[Effect]] = {}
        self._lost: set[Hashable] = set()
        self._failures: dict[Wording, str] = {}
        self._successes: set[Wording] = set()

    def plans(self) -> dict[Tool, list[Branch]]:
        """For each tool that seems to write."""
        tools = [tool for tool in self._usage.tools.values() if tool.studied and not self._usage.is_no_tool(tool)]
        plans = {tool: self._plan(tool) for tool in tools}
        self._share_answers(plans)
        plans = {tool: list(map(self._on_all_calls, branches)) for tool, branches in plans.items()}
        for number in range(_MOST_ROUNDS):
            losers = list(_losers(plans))
            self._lost.update(map(_claim, losers))
            for tool in {effect.tool: None for effect in losers}:
                if number + 1 < _MOST_ROUNDS:
                    plans[tool] = list(map(self._on_all_calls, self._plan(tool)))
                for branch in plans[tool]:
                    branch.effects = [effect for effect in branch.effects if _claim(effect) not in self._lost]
        return {tool: kept for tool, branches in plans.items() if (kept := [each for each in branches if each.effects])}

    def _share_answers(self, plans: dict[Tool, list[Branch]]) -> None:
        """Tools often refuse in the same words, and one with few calls cannot show it by itself."""
        votes: dict[Wording, Counter[str]] = defaultdict(Counter)
        for branch in (each for tool, its in plans.items() if not tool.seems_to_read for each in its if each.effects):
            kinds = dict.fromkeys(branch.explained, "success") | dict.fromkeys(branch.answers.refused, "refused")
            for call, kind in (kinds | dict.fromkeys(branch.answers.in_doubt, "in_doubt")).items():
                votes[wording_of(call, self._catalog)][kind] += 1
        for wording, its in votes.items():
            if its["success"] <= its["refused"] + its["in_doubt"]:
                self._failures[wording] = "in_doubt" if its["in_doubt"] >= its["refused"] else "refused"
            elif its["success"] > 2 * (its["refused"] + its["in_doubt"]):
                self._successes.add(wording)
        for tool, branches in plans.items():
            found = {each for branch in branches for each in branch.answers.refused + branch.answers.in_doubt}
            refused = {each for branch in branches for each in branch.answers.refused}
            wordings = {each: wording_of(each, self._catalog) for each in tool.studied}
            if tool.verb != "reads" and any(
                (each in found, each in refused) != (True, self._failures[its] == "refused")
                if its in self._failures
                else each in found and its in self._successes
                for each, its in wordings.items()
            ):
                plans[tool] = self._plan(tool)

    def _on_all_calls(self, branch: Branch) -> Branch:
        """The same, with outcomes also for the calls that were not studied, and for those with no clear answer."""
        if not branch.effects:
            return branch
        tool, when = branch.effects[0].tool, branch.when and compiled(branch.when)
        refusals = {wording_of(each, self._catalog) for each in branch.answers.refused}
        answered = set(tool.answered)
        calls = [
            each
            for each in tool.calls
            if type(each.call.arguments) is dict and (each.response != "error" or each in answered)
            if (not when or when.evaluate(each.scope)) and wording_of(each, self._catalog) not in refusals
        ]
        return replace(branch, effects=[replace(each, outcomes=each.judge(calls)) for each in branch.effects])

    def _plan(self, tool: Tool) -> list[Branch]:
        """One entry for all calls, unless an argument sorts them into kinds that do different things."""
        whole = self._explain(tool, tool.studied)
        best, score = [whole], 1.1 * max(0, whole.score) + 1
        if tool.verb == "reads":
            return best
        for groups in _jobs(whole):
            writing = [each for each in self._split(tool, groups) if each.effects]
            if (its_score := sum(each.score for each in writing)) >= _AS_WELL * whole.score and len(writing) > 1:
                best, score = writing, max(score, its_score)
        if _leaves_nothing_open(whole) and not any(_idle_choices(whole)):
            return best
        # To sort the calls by an argument that is dropped would be to describe the fault.
        dropped = {rule.path for effect in whole.effects for rule in effect.applied if rule.is_by_name}
        for groups in [groups for path, groups in splits(tool.studied) if path not in dropped][:_MOST_SPLITS]:
            branches = self._split(tool, groups)
            writing = [each for each in branches if each.effects]
            # Calls that only read, or only try, are then not checked. They must not be faults of one kind.
            idle = [each for each in branches if not each.effects]
            spares = bool(idle) and all(_is_apart(each, writing, self._catalog) for each in idle if each.calls)
            its_score = sum(each.score for each in branches)
            is_better = its_score > score and (len(writing) > 1 or (spares and len(writing) == 1))
            if is_better or (spares and best == [whole] and writing and its_score >= _AS_WELL * whole.score):
                best, score = writing, max(score, its_score)
                if len(writing) == 1 and (idle[0].when or "").endswith("`true`") and "||" not in (idle[0].when or ""):
                    writing[0].when = (idle[0].when or "").replace(" == `true`", " != `true`")
        return best

    def _split(self, tool: Tool, groups: dict[str, list[Logged]]) -> list[Branch]:
        alike: dict[Hashable, list[str]] = {}
        for test, calls in groups.items():
            alike.setdefault(self._explain(tool, calls).form, []).append(test)
        branches = []
        for tests in alike.values():
            calls = sorted((each for test in tests for each in groups[test]), key=lambda each: each.order)
            branches.append(self._explain(tool, calls))
            branches[-1].when = " || ".join(sorted(tests))
        return branches

    def _explain(self, tool: Tool, calls: Sequence[Logged]) -> Branch:
        """Refusals may be most of the calls, so the calls with each usual answer are tried alone too."""
        groups, known = by_wording(calls, self._catalog), Answers()
        for wording in groups.keys() & self._failures.keys():
            getattr(known, self._failures[wording]).extend(groups.pop(wording))
        calls = sorted((each for group in groups.values() for each in group), key=lambda each: each.order)
        seeds = [Branch(calls, self._chosen(tool, calls))]
        if len(groups) > 1 and len(seeds[0].explained) < _AS_WELL * len(calls) and tool.verb != "reads":
            usual = list(groups.values())[:3]
            rest = sorted((each for group in list(groups.values())[2:] for each in group), key=lambda each: each.order)
            subsets = [some for some in (*usual, rest) if len(some) >= max(2, len(calls) / 20)]
            seeds += [Branch(some, self._chosen(tool, some)) for some in subsets]
        seed = max(seeds, key=lambda each: (bool(each.effects), each.score))
        if not seed.effects:
            return Branch(calls)
        worked: dict[Logged, bool] = {}
        cells: dict[Logged, set[Cell]] = {}
        for outcomes in (effect.judge(calls) for effect in seed.effects):
            for call, did in outcomes.worked.items():
                worked[call] = worked.get(call, False) or did
                cells.setdefault(call, set()).update(outcomes.cells[call])
        answers = answers_of(groups, worked, cells, self._successes)
        failed = {*answers.refused, *answers.in_doubt}
        answers = Answers(known.refused + answers.refused, known.in_doubt + answers.in_doubt)
        return Branch(calls, self._chosen(tool, [each for each in calls if each not in failed]), answers)

    def _chosen(self, tool: Tool, calls: Sequence[Logged]) -> list[Effect]:
        """The best effect, and those that explain other rows of the same calls."""
        name = tuple(each.order for each in calls)
        if calls and name not in self._searched:
            self._searched[name] = Search(self._usage, self._catalog, self._balances, tool, calls).effects()
        chosen: list[Effect] = []
        for effect in sorted(self._searched.get(name, ()), key=lambda each: each.weight, reverse=True):
            if _claim(effect) not in self._lost and (not chosen or _adds_to(effect, chosen)):
                chosen.append(effect)
        return chosen


def _claim(effect: Effect) -> Hashable:
    return effect.tool, effect.kind, effect.table, effect.removed_at


def _adds_to(effect: Effect, chosen: list[Effect]) -> bool:
    own = {(call, row) for call, cells in effect.outcomes.cells.items() for row, _ in cells}
    for other in chosen:
        theirs = {(call, row) for call, cells in other.outcomes.cells.items() for row, _ in cells}
        if len(own & theirs) > 0.3 * min(len(own), len(theirs)):
            return False
        # In one table, only another argument can name other rows of the call, as `to` does beside `from`.
        is_same_place = other.table is effect.table and other.kind == effect.kind
        if is_same_place and effect.kind != "creates" and effect.where[0].column != other.where[0].column:
            return False
        if (
            is_same_place
            and len({row for _, row in own} & {row for _, row in theirs}) > MOST * len(own)
            and effect.kind == "creates"
        ):
            return False
    if effect.rate < _AS_WELL * chosen[0].rate:
        return False
    # Not every row has children, so these are found for only some calls. Closing an account may remove them too.
    are_children = bool(effect.shown) and not (names_the_row(effect.table, effect.where) or _may_be_chance(effect))
    is_cascade = effect.kind == "deletes" and (chosen[0].kind == "deletes" or are_children)
    found = sum(map(bool, effect.outcomes.rows.values())) / len(effect.outcomes.rows)
    if not is_cascade and (found < _AS_WELL or len(effect.outcomes.worked) < MOST * len(chosen[0].outcomes.worked)):
        return False
    if _may_be_chance(effect) and not is_cascade:
        return False
    if effect.shown:
        return True
    is_new = bool(effect.paths - set().union(*(other.paths for other in chosen)))
    is_constant = effect.kind == "updates" and not effect.support and names_the_row(effect.table, effect.where)
    return effect.rate >= NEARLY_ALL - 0.1 and not chosen[0].shown and ((is_new and effect.support > 0) or is_constant)


def _may_be_chance(effect: Effect) -> bool:
    """Any small number is some row's id, so a few calls that find busy rows by one prove little."""
    anchor, cases = effect.where[0] if effect.where else None, effect.outcomes.rows
    if not anchor or effect.support or effect.timings or any(rule.steps for rule in effect.rules):
        return False
    is_a_number = all(number_in(case.values.get(anchor.path or "")) is not None for case in cases)
    is_named = likeness(anchor.path or "", effect.table, anchor.column) == 2
    return is_a_number and not is_named and not (len(cases) >= _MANY_CALLS and effect.rate >= _AS_WELL)


def _leaves_nothing_open(branch: Branch) -> bool:
    """Are nearly all calls explained exactly, and with them each amount and each flag?"""
    flawed = set().union(*(effect.outcomes.flawed for effect in branch.effects))
    worked = [each for each in branch.explained if each not in flawed]
    if not worked or len(worked) < NEARLY_ALL * len(branch.calls):
        return False
    used = set().union(*(effect.paths for effect in branch.effects))
    return not any(
        is_given(path) and path not in used and (type(value) is bool or number_in(value) is not None)
        for each in worked
        for path, value in each.values.items()
    )


def _idle_choices(branch: Branch) -> Iterator[bool]:
    explained = branch.explained
    return (explained.isdisjoint(calls) for groups in choices_in(branch.calls).values() for calls in groups.values())


def _jobs(branch: Branch) -> Iterator[dict[str, list[Logged]]]:
    """A word that is looked up may name another job, which leaves the column as it mostly is.

    So `limit` beside `freeze` and `unfreeze` is set apart: it has an argument of its own, or fits the column badly.
    """
    for effect in (each for each in branch.effects if each.kind == "updates"):
        for rule in (each for each in effect.applied if each.is_looked_up):
            groups = choices_in(branch.calls).get(rule.path or "", {})
            shares = {word: presence([each.whole for each in calls]) for word, calls in groups.items()}
            own = [path for path in effect.paths if any(path not in its for its in shares.values())]
            jobs: dict[Hashable, list[Any]] = defaultdict(list)
            for word, calls in groups.items():
                pairs = [(each.whole, row) for each in calls for row in effect.outcomes.rows.get(each.whole, ())]
                fitting = [row for case, row in pairs if rule.holds(case, row)]
                is_idle = all(row.changed(rule.column) is False for row in fitting)
                has_own = any(shares[word].get(path, 0) >= NEARLY_ALL for path in own)
                is_apart = has_own or (bool(pairs) and (is_idle or len(fitting) < MOSTLY * len(pairs)))
                jobs[(word,) if is_apart else None].append(word)
            if len(jobs) > 1:
                tests = {word: f"{rule.path} == {json_literal(word)}" for word in groups}
                yield {
                    " || ".join(sorted(map(tests.__getitem__, words))): [each for w in words for each in groups[w]]
                    for words in jobs.values()
                }


def splits(calls: Sequence[Logged]) -> Iterator[tuple[str, dict[str, list[Logged]]]]:
    """Ways to sort calls, each a JMESPath test for each group: by an argument's value, or by whether it is given."""
    for path, groups in choices_in(calls).items():
        yield path, {f"{path} == {json_literal(value)}": its for value, its in groups.items()}
    for path, share in presence([each.whole for each in calls]).items():
        if is_given(path) and 0.1 <= share <= NEARLY_ALL:
            given, others = ([each for each in calls if (path in each.values) == has] for has in (True, False))
            yield path, {f"{path} != `null`": given, f"{path} == `null`": others}


def _is_apart(branch: Branch, writing: list[Branch], catalog: Catalog) -> bool:
    """Do these calls, which wrote nothing, look unlike those that write, and unlike refusals of a wrong value?"""
    explained = [each for other in writing for each in other.explained]
    answers_differ = by_wording(explained, catalog).keys().isdisjoint(by_wording(branch.calls, catalog))
    given = {frozenset(each.call.arguments) for each in explained}
    arguments_differ = all(frozenset(each.call.arguments) not in given for each in branch.calls)
    is_data = all(type(each.call.result) in (dict, list) for each in branch.calls)
    when = branch.when or ""
    if when.endswith(" == `null`") and "||" not in when:  # An argument that is left out is a reason to refuse.
        return answers_differ and is_data
    is_flag = "`true`" in when or "`false`" in when
    return (answers_differ and is_data) or ((is_flag or arguments_differ) and (answers_differ or len(branch.calls) > 1))


def _losers(plans: dict[Tool, list[Branch]]) -> Iterator[Effect]:
    """The weakest first, each effect whose cells other tools explain."""
    firsts = {branch.effects[0] for branches in plans.values() for branch in branches if branch.effects}
    effects = [effect for branches in plans.values() for branch in branches for effect in branch.effects]
    cells = {effect: effect.cells for effect in effects}
    offered = {effect: cells[effect] | _values_of_new_rows(effect) for effect in effects}
    everyone = Counter(cell for its in offered.values() for cell in its)
    own = Counter((effect.tool, cell) for effect, its in offered.items() for cell in its)

    def taken(effect: Effect) -> float:
        return sum(everyone[cell] > own[effect.tool, cell] for cell in cells[effect]) / (len(cells[effect]) or 1)

    def strength(effect: Effect) -> tuple[float, float]:
        calls = effect.outcomes.worked
        is_reading = effect.tool.seems_to_read * (1 + bool(effect.tool.verb))
        evidence = effect.weight - 2 * taken(effect) + 0.2 * (effect in firsts) - is_reading
        return round(evidence, 1), sum(call.order for call in calls) / len(calls)  # A look-up comes before its write.

    for effect in sorted(effects, key=strength):
        if taken(effect) >= (
            NEARLY_ALL
            if effect.support and not effect.tool.seems_to_read
            else _TAKEN
            if not effect.tool.seems_to_read
            else USUAL / 2
        ):
            everyone.subtract(offered[effect])
            own.subtract((effect.tool, cell) for cell in offered[effect])
            yield effect


def _values_of_new_rows(effect: Effect) -> set[Cell]:
    """A creation also explains the values that it gave its rows."""
    rules = effect.where + effect.rules + effect.link if effect.kind == "creates" else []
    pairs = ((case, row) for case, rows in effect.outcomes.rows.items() for row in rows)
    return {(row.id, rule.column) for case, row in pairs for rule in rules if rule.holds(case, row)}
