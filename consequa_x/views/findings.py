"""A collection's findings: actions grouped by cause and tool, each group told in one sentence."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

import pandas as pd
from markupsafe import Markup

from consequa_x.explanation import explain
from consequa_x.explanation.sentences import NEXT_STEP
from consequa_x.frames.collection import Collection
from consequa_x.frames.patterns import pattern_sentences
from consequa_x.records.base import encode
from consequa_x.support.text import counted, printable
from consequa_x.verification.remedies import REMEDIES
from consequa_x.views.card import reason_of
from consequa_x.views.disclosure import Disclosure
from consequa_x.views.entries import entries
from consequa_x.views.fields import is_unchanged
from consequa_x.views.page import code, join
from consequa_x.views.rendering import render
from consequa_x.views.subject import Subject
from consequa_x.views.words import CAUSES, cause_of

_MOST_GROUPS = 40
"""In each of the two lists: what is wrong, and what is unknown."""

_MOST_CARDS, _MOST_ALIASES, _MOST_FIELDS = 50, 200, 3
_CARD_BYTES = 600_000
"""For each list. With the limits above, it keeps a report of any size under 2 MB."""
_MOST_INSPECTED = 300
"""A sharper sentence (`twice`, `unchanged`) must hold for each action of a group, so it is for small groups."""

Narrow = Callable[[dict[str, Any]], str]
"""In a notebook: the address of the actions that have these values in these columns."""


class Findings:
    """Draws groups of actions from one collection."""

    def __init__(
        self, collection: Collection, shown: Disclosure, with_patterns: bool = False, narrow: Narrow | None = None
    ) -> None:
        """With `narrow`, a group has a link to its actions in place of their cards."""
        self.shown, self._narrow, self._notes = shown, narrow, collection.notes
        self._patterns = collection.patterns if with_patterns and shown.names else None
        tools = collection.counts(["tool"])["tool"].unique()
        self.tools = {tool: shown.name(tool, f"tool {n}" if len(tools) > 1 else "") for n, tool in enumerate(tools, 1)}
        """Each tool's name, or its alias."""
        self._explained = lru_cache(maxsize=_MOST_INSPECTED)(lambda position: explain(collection.traces[position]))

    def flagged(self, actions: pd.DataFrame) -> tuple[Markup, str]:
        """What is wrong, worst first; and a sentence on what was left out."""
        wrong = actions[actions["severity"] <= "medium"]
        return self._listed(wrong, [wrong["severity"], wrong["cause"], wrong["tool"]])

    def unknown(self, unsettled: pd.DataFrame) -> tuple[Markup, str]:
        """Actions that are not settled, by what would settle them."""
        remedy = pd.Series("", unsettled.index)
        for cause, text in REMEDIES.items():
            remedy = remedy.mask(unsettled["why"].str.contains(text, regex=False), cause)
        keys = [unsettled["severity"], unsettled["cause"], remedy]
        # With very many tools, it matters more that every remedy is told.
        by_tool = [*keys, unsettled["tool"]]
        few = unsettled.groupby(by_tool, observed=True).ngroups <= _MOST_GROUPS
        return self._listed(unsettled, by_tool if few else keys)

    def _listed(self, actions: pd.DataFrame, keys: "list[pd.Series]") -> tuple[Markup, str]:
        ranks = actions["severity"].cat.codes.to_numpy()
        groups = sorted(actions.groupby(keys, observed=True).indices.values(), key=lambda at: (ranks[at[0]], -len(at)))
        kept, rest = groups[:_MOST_GROUPS], groups[_MOST_GROUPS:]
        drawn = join(*(self._group(actions.iloc[at], _CARD_BYTES // len(kept)) for at in kept))
        left_out = f"Left out: {counted(len(rest), 'more kind')}, with {counted(sum(map(len, rest)), 'action')}."
        return drawn, left_out if rest else ""

    def _group(self, group: pd.DataFrame, card_bytes: int) -> Markup:
        group = group.sort_values("value", ascending=False, kind="stable")
        example = next(self._subjects(group.head(1)))
        cards, drawn = entries(self._subjects(group.head(0 if self._narrow else _MOST_CARDS)), card_bytes)
        runs = group["trace_position"].nunique()
        facts = [] if len(group) == runs else [f"In {counted(runs, 'run')}"]
        if self.shown.amounts and group["value"].notna().any():
            facts.append(f"{group['value'].sum():,.2f}".removesuffix(".00") + " at stake")
        advice = Counter(group["advice"].tolist()).most_common()
        steps = " ".join(f"For {n:,}: {NEXT_STEP[each]}" if len(advice) > 1 else NEXT_STEP[each] for each, n in advice)
        return render(
            "finding.html",
            tone=example.tone,
            count=len(group),
            sentence=self._sentence(group),
            facts=facts,
            next_step="To settle it:" if example.verdict.settle and example.tone in ("unknown", "none") else steps,
            settle=example.verdict.settle,
            example=reason_of(example, 160),
            patterns=self._associated(group),
            address=self._narrow and self._narrow({name: group[name].iat[0] for name in ("severity", "cause", "tool")}),
            several=len(group) > 1,
            cards=cards,
            aliases=group["alias"].iloc[drawn : drawn + _MOST_ALIASES].tolist(),
            left_out=len(group) - drawn,
        )

    def _associated(self, group: pd.DataFrame) -> list[str]:
        """What sets these actions apart. A condition may be a part of a redacted value, so it then has none."""
        if self._patterns is None or group["severity"].iat[0] not in ("high", "medium"):
            return []
        details = self.shown.details and not self.shown.redaction
        sentences = pattern_sentences(self._patterns, group["tool"].iat[0], group["cause"].iat[0], details=details)
        if self.shown.details:
            return [self.shown.text(each) for each in sentences]
        return [printable(each) for each in sentences if self._may_name(each)]

    def _may_name(self, sentence: str) -> bool:
        """A tool, a label or an argument that the contracts file does not name is captured text."""
        notes = self._notes
        if notes is None or any(tool in sentence for tool in notes.tools_without_contract):
            return False
        known = encode(notes.contracts).decode()
        return all(name in known for name in re.findall(r"(?<=[A-Za-z]\.)[^\s.…]+", sentence))

    def _subjects(self, group: pd.DataFrame) -> Iterator[Subject]:
        for position, action_id in zip(group["trace_position"], group["action_id"], strict=True):
            yield Subject(self._explained(int(position)).for_action(action_id), self.shown)

    def _sentence(self, group: pd.DataFrame) -> Markup:
        """What follows their number: `update_flights actions reported success, but left cabin unchanged`"""
        cause, count = group["cause"].iat[0], len(group)
        predicate: str = cause_of(cause).predicate.format(was="was" if count == 1 else "were")
        fields = self._fields_wrong_in_all(group)
        named = Markup(" and ").join(code(self.shown.name(field)) for field in fields)
        if cause == "RESPONSE_EFFECT_DIVERGENCE" and fields:
            unchanged = {_left_unchanged(each, fields) for each in self._inspected(group)} == {True}
            outcome = "left {} unchanged" if unchanged else "{} did not end up as asked"
            predicate = join("reported success, but ", Markup(outcome).format(named))
        elif cause == "DUPLICATE_EFFECT":
            predicate = "happened twice" if set(map(_copies, self._inspected(group))) == {2} else predicate
        elif cause == "ASSESSMENT_DIVERGENCE" and group["state"].nunique() == 1:
            holds = group["state"].iat[0] == "satisfied"
            outcome, claim = ("happened", "failure") if holds else ("did not happen as asked", "success")
            predicate = f"{outcome}, though the agent reported {claim}"
        elif fields and cause in ("PARAMETER_MISMATCH", "WRONG_TARGET"):
            predicate = Markup("{}, in {}").format(predicate, named)
        elif cause not in CAUSES and self.shown.details:
            predicate = Markup("{} ({})").format(predicate, code(self.shown.code(cause)))
        tool = self.tools[group["tool"].iat[0]] if group["tool"].nunique() == 1 else ""
        return join(code(tool) if tool else "", f" action{'s' * (count != 1)} ", predicate)

    def _fields_wrong_in_all(self, group: pd.DataFrame) -> list[str]:
        kinds = [set(each.split(", ")) for each in group["differing_fields"].fillna("").unique()]
        return sorted(set.intersection(*kinds) - {""})[:_MOST_FIELDS] if self.shown.names else []

    def _inspected(self, group: pd.DataFrame) -> list[Subject]:
        return list(self._subjects(group)) if len(group) <= _MOST_INSPECTED else []


def _left_unchanged(subject: Subject, fields: list[str]) -> bool:
    rows = [row for reading in subject.readings for row in reading.rows]
    return bool(rows) and all(is_unchanged(row, field) for row in rows for field in fields)


def _copies(subject: Subject) -> int:
    return max(len(each.evidence) for each in subject.verdict.diagnoses if each.code == "DUPLICATE_EFFECT")
