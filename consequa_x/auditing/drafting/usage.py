"""What the logs show of each tool."""

import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

from consequa_x.answers.responses import holds_text
from consequa_x.auditing.drafting.sampling import Sample
from consequa_x.auditing.drafting.values import MOST, NEARLY_ALL, SOME, compiled, is_given, key_of, paths_in
from consequa_x.auditing.drafting.words import NEGATION, mentions, verb_of
from consequa_x.logs import Call, Run, response_of
from consequa_x.records import Payload, ResponseStatus
from consequa_x.support.lenient import as_text

_STUDIED_CALLS = 300
"""Of each tool. More would cost time and change no guess."""
_STUDIED_OF_A_KIND = 6
_MOST_KINDS = 60
_MOST_PATHS = 80
_MOST_ITEMS = 50
_MOST_LATER = 20
_MOST_CHOICES = 12
_WORD = re.compile(r"[^\W\d_]+|#")
_NUMBERED = re.compile(r"[\w@./#-]*[\d@][\w@./#-]*")
_JOINED = re.compile(r"[\w@.#-]{2,80}([,;]) ?[\w@.#-]{2,80}(?:\1 ?[\w@.#-]{2,80})*")
_MOST_WORDS = 14
_LONGEST_ANSWER = 400

Wording = tuple[str, ...]
"""What is left of an answer without the values of its call: the words of a text, or the keys and flags of an object."""


class Logged:
    """One call, in its place in the logs."""

    def __init__(self, call: Call, run: Run, number: int, order: int) -> None:
        self.call, self.run = call, run
        self.number, self.order = number, order
        """Among the calls of its run, and among all."""
        self.response = response_of(call, expects=partial(holds_text, call.arguments))
        self.next: Logged | None = None
        """The run's next call of the same tool."""

    @cached_property
    def scope(self) -> Payload:
        call, run = self.call, {"id": self.run.id, "labels": dict(self.run.labels)}
        return {"args": call.arguments, "result": call.result, "call": {"id": call.call_id}, "run": run}

    @cached_property
    def values(self) -> dict[str, Any]:
        """By path."""
        values = dict(pair for root, value in self.scope.items() for pair in paths_in(root, value))
        return {path: value for path, value in values.items() if path not in ("call", "run", "run.labels")}

    @cached_property
    def given(self) -> set[Hashable]:
        """The keys of the values in its arguments, at any depth."""
        return set(map(key_of, _leaves(self.call.arguments)))

    @cached_property
    def whole(self) -> "Case":
        return Case(self, self.values, self.scope)

    @property
    def informs(self) -> bool:
        """Does it answer with a record or a list, and so with more than it was given?"""
        result = self.call.result
        news = [leaf for leaf in _leaves(result) if type(leaf) is not bool and key_of(leaf) not in self.given]
        return type(result) is list or len(news) > max(2, len(self.given))

    def items(self, path: str) -> list["Case"]:
        """A case for each item of the list at `path`."""
        items = self.values.get(path) or (compiled(path).evaluate(self.scope) if path.startswith("split(") else None)
        return [
            Case(self, self.values | dict(paths_in("item", item)), self.scope | {"item": item})
            for item in (items[:_MOST_ITEMS] if type(items) is list else ())
        ]

    @cached_property
    def said(self) -> Wording:
        """The words of an answer that is a text."""
        return self.words(self.call.result) if type(self.call.result) is str else ()

    def words(self, text: str) -> Wording:
        """Those of a text in its answer, with `#` for each number and each value that it was given."""
        text = text[:_LONGEST_ANSWER]
        echoes = [each for each in _leaves(self.call.arguments) if type(each) is str and len(each) > 2 and each in text]
        for echo in sorted(echoes, key=len, reverse=True):
            text = re.sub(rf"(?<!\w){re.escape(echo)}(?!\w)", " 0 ", text)
        return tuple(_WORD.findall(_NUMBERED.sub(" # ", text))[:_MOST_WORDS])


@dataclass(eq=False, slots=True)
class Case:
    """A call, or one item of a list in it."""

    of: Logged
    values: dict[str, Any]
    scope: Payload


@dataclass(eq=False)
class Tool:
    name: str
    calls: list[Logged] = field(default_factory=list)
    """Those in the sample."""

    @cached_property
    def verb(self) -> str | None:
        return verb_of(self.name)

    @cached_property
    def answered(self) -> list[Logged]:
        """The calls that may have worked. If the usual signs say that all were refused, they may be misread."""
        calls = [each for each in self.calls if type(each.call.arguments) is dict]
        return [each for each in calls if each.response == "success"] or [
            each for each in calls if response_of(each.call) == "success"
        ]

    @cached_property
    def studied(self) -> list[Logged]:
        """The last of those, and a few more with each set of arguments and each answer."""
        kinds: Counter[tuple[Any, ...]] = Counter()
        kept = []
        for number, each in enumerate(reversed(self.answered)):
            kind = tuple(each.call.arguments), each.said, type(each.call.result)
            is_rare = kinds[kind] < _STUDIED_OF_A_KIND and (kind in kinds or len(kinds) < _MOST_KINDS)
            if is_rare:
                kinds[kind] += 1
            if is_rare or number < _STUDIED_CALLS:
                kept.append(each)
        return kept[::-1]

    @cached_property
    def seems_to_read(self) -> bool:
        """By its name or, where that says nothing, since it answers with more than it was given."""
        if self.verb:
            return self.verb == "reads"
        informative = sum(each.informs for each in self.studied)
        return informative > MOST * len(self.studied)


class Usage:
    """The tools of some logs."""

    def __init__(self, sample: Sample) -> None:
        self.sample = sample
        self.tools: dict[str, Tool] = {}
        self.run_ids = {key_of(run.id) for run in sample.runs}
        starts = []
        order = 0
        # Logs that are put together from several files need not be in the order of time.
        for run in sorted(sample.runs, key=_start_of) if all(map(_start_of, sample.runs)) else sample.runs:
            previous: dict[str, Logged] = {}
            for number, call in enumerate(run.calls, 1):
                order += 1
                logged = Logged(call, run, number, order)
                self.tools.setdefault(call.tool, Tool(call.tool)).calls.append(logged)
                if call.tool in previous:
                    previous[call.tool].next = logged
                previous[call.tool] = logged
                starts += [call.started_ms] if call.started_ms is not None else []
        for tool in self.tools.values():
            for each in _asked_to_refuse(tool.calls):
                each.response = ResponseStatus.SUCCESS
        self.span_ms = (min(starts), max(starts)) if starts else None
        """When the first and the last call began, if the logs have a clock."""

    @cached_property
    def values(self) -> list[Any]:
        """The texts and whole numbers by which the rows of the studied calls may be found."""
        calls = (each for tool in self.tools.values() if tool.verb != "reads" for each in tool.studied)
        found = (leaf for each in calls for leaf in _leaves([each.call.arguments, each.call.result, each.run.id]))
        return list(dict.fromkeys(leaf for leaf in found if type(leaf) in (str, int)))

    def is_no_tool(self, tool: Tool) -> bool:
        """Did each call get the answer that a framework gives to a name which it does not know?"""
        named = re.compile(rf"(?<![\w.]){re.escape(tool.name)}(?![\w])")
        answers = (as_text(each.call.result)[:_LONGEST_ANSWER] for each in tool.calls)
        return all(named.search(text[:120]) and mentions(named.sub("", text[:120]), NEGATION) for text in answers)

    def mentions(self, key: Hashable, call: Logged, same_run: bool, later: bool) -> list[Logged]:
        """The nearest calls after or before this one that hold a value, and that may have written."""
        calls = self._mentions.get((call.run.id, key) if same_run else key, [])
        at = bisect_right(calls, call.order - (not later), key=lambda each: each.order)
        return calls[at : at + _MOST_LATER] if later else calls[max(0, at - _MOST_LATER) : at]

    @cached_property
    def _mentions(self) -> dict[Hashable, list[Logged]]:
        mentions: dict[Hashable, list[Logged]] = defaultdict(list)
        calls = [each for tool in self.tools.values() if not tool.seems_to_read for each in tool.calls]
        for each in sorted(calls, key=lambda each: each.order):
            if each.response != "error":
                for key in each.given | set(map(key_of, _leaves(each.call.result))):
                    mentions[key].append(each)
                    mentions[each.run.id, key].append(each)
        return mentions


def presence(cases: Sequence[Case]) -> dict[str, float]:
    """Each path, with the share of cases that have it."""
    counts = Counter(path for case in cases for path in case.values)
    ranked = sorted(counts, key=lambda path: (not is_given(path), -counts[path]))
    return {path: counts[path] / len(cases) for path in ranked[:_MOST_PATHS]}


def lists_in(calls: Sequence[Logged]) -> list[str]:
    """The paths of the arguments that most calls give as a list, or as ids with commas between them."""
    found = Counter(
        path for each in calls for path, value in each.values.items() if type(value) is list and is_given(path)
    )
    joined = Counter(
        f"split({path}, '{listed[1]}')"
        for each in calls
        for path, value in each.values.items()
        if type(value) is str and is_given(path) and (listed := _JOINED.fullmatch(value[:_LONGEST_ANSWER]))
    )
    lists = [path for path, count in found.items() if count >= MOST * len(calls)]
    return lists + [path for path, count in joined.items() if count >= SOME * len(calls)]


def cases_of(calls: Iterable[Logged], for_each: str | None) -> list[Case]:
    return [case for each in calls for case in (each.items(for_each) if for_each else [each.whole])]


def choices_in(calls: Sequence[Logged]) -> dict[str, dict[Any, list[Logged]]]:
    """The arguments that take a few words or are flags, and for each value its calls. Those with fewest come first."""
    choices = {}
    for path, share in presence([each.whole for each in calls]).items():
        values = [each.values.get(path) for each in calls]
        if is_given(path) and all(type(value) in (str, bool) or value is None for value in values):
            groups: dict[Any, list[Logged]] = defaultdict(list)
            for value, each in zip(values, calls, strict=True):
                groups[value].append(each)
            is_flag = any(type(value) is bool for value in groups)
            are_words = not any(_NUMBERED.search(value) for value in groups if type(value) is str)
            if 2 <= len(groups) <= _MOST_CHOICES and are_words and (share >= NEARLY_ALL or is_flag or len(groups) <= 4):
                choices[path] = dict(groups)
    return dict(sorted(choices.items(), key=lambda item: len(item[1])))


def _asked_to_refuse(calls: Sequence[Logged]) -> list[Logged]:
    """Those that answer with a word such as `rejected` since an argument asks for that, as `approve: false` does."""
    worded = {each for each in calls if each.response == "error" and response_of(each.call) == "success"}
    if len(worded) < 2:
        return []
    answered = [each for each in calls if each in worded or each.response == "success"]
    groups = (group for its in choices_in(answered).values() for group in its.values())
    return [each for group in groups if len(group) > 1 and worded.issuperset(group) for each in group]


def _start_of(run: Run) -> int:
    return next((call.started_ms or 0 for call in run.calls), 1)


def _leaves(value: Any) -> list[Any]:
    if type(value) is dict:
        value = list(value.values())
    return [leaf for item in value[:_MOST_ITEMS] for leaf in _leaves(item)] if type(value) is list else [value]
