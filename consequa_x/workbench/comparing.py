"""Two sets of actions side by side: two audits, two values of a label, or one audit under two contracts."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import pandas as pd
from markupsafe import Markup

from consequa_x.errors import ValidationError
from consequa_x.explanation import ActionExplanation
from consequa_x.explanation.comparison import compare
from consequa_x.frames.collection import Collection
from consequa_x.support.text import counted, printable
from consequa_x.views import tallies
from consequa_x.views.address import Address
from consequa_x.views.card import card, headline
from consequa_x.views.controls import Entry, Group, Walk, chip, field, row, tabs
from consequa_x.views.disclosure import EVERYTHING
from consequa_x.views.display import comparison_view
from consequa_x.views.page import badge, callout, columns, folded, join, note, paragraph, table
from consequa_x.views.subject import Subject
from consequa_x.views.words import STATE_WORDS, cause_of, percent
from consequa_x.workbench.detail import alias_at, subject_at, told
from consequa_x.workbench.opening import Opened, Shelf
from consequa_x.workbench.pairing import COLUMNS, MOVES, Pairing

_VIEWS = {"findings": "Findings", "rates": "Rates", "runs": "Two runs"}
_HALVES = "@halves"
_MOST_ROWS, _MOST_LABELS, _MOST_LABEL_VALUES = 30, 12, 30
_TONES = dict(zip(tallies.READINGS, ("high", "none", "unknown"), strict=True))


class Side(NamedTuple):
    name: str
    collection: Collection
    positions: "pd.Index[int] | None" = None
    """Of the actions that it takes from the collection, unless it takes all."""

    def actions(self) -> pd.DataFrame:
        every = self.collection.select(COLUMNS)
        return every if self.positions is None else every.loc[self.positions]


class Comparisons:
    """The pages of one reader, who pairs two sides once and then walks through them."""

    def __init__(self) -> None:
        self.shelf = Shelf()
        self._splits = lru_cache(maxsize=1)(_splits)
        self._paired: tuple[object, Pairing] | None = None

    def page(self, address: Address) -> "ComparisonPage":
        sources = {each.name: each for each in self.shelf.sources(address, pooled=False)}
        choices: list[Markup] = []
        if len(sources) > 1:
            names = _chosen(address, list(sources))
            opened = [self.shelf.load(sources[name]) for name in names]
            left, right = (Side(name, each.collection) for name, each in zip(names, opened, strict=True))
            options = list(sources)
        else:
            opened = [self.shelf.load(*sources.values())]
            ways = self._splits(opened[0])
            by = address.get("by") if address.get("by") in ways else next(iter(ways))
            words = {name: "first and second half" if name == _HALVES else name for name in ways}
            choices.append(row(*(chip(address.bare().link(by=w), words[w], w == by) for w in ways), label="Split by"))
            options = list(ways[by])
            left, right = (Side(name, opened[0].collection, ways[by][name]) for name in _chosen(address, options))
        key = address.paths, address.get("by"), left.name, right.name
        if self._paired is None or self._paired[0] != key:
            self._paired = key, Pairing(left.actions(), right.actions())
        fresh = address.changed(left=left.name, right=right.name, pair=None, left_run=None, right_run=None)
        for end, side in ("left", left), ("right", right):
            shown = options if len(options) > 2 else [side.name]
            choices.append(
                row(*(chip(fresh.link({end: n}), n[-48:], n == side.name) for n in shown), label=end.capitalize())
            )
        choices.append(chip(fresh.link(left=right.name, right=left.name), "⇄ Swap"))
        return ComparisonPage(address, left, right, self._paired[1], join(*choices), opened)


def _chosen(address: Address, names: list[str]) -> list[str]:
    left = address.get("left", names[0])
    right = address.get("right", next((each for each in names if each != left), left))
    if stranger := next((each for each in (left, right) if each not in names), None):
        raise ValidationError(f"There is no side '{stranger}' to compare.")
    return [left, right]


def _splits(opened: Opened) -> dict[str, dict[str, "pd.Index[int]"]]:
    """The ways to cut one set of actions into sides: by each label, and into the earlier and later half."""
    ranking, ways = opened.ranking, {}
    for label in opened.collection.labels[:_MOST_LABELS]:
        if 1 < (values := ranking.column(label)).nunique() <= _MOST_LABEL_VALUES:
            ways[label] = {f"{label} {value}": rows.index for value, rows in values.groupby(values, observed=True)}
    ordered = ranking.column("started_at").sort_values(kind="stable").index
    return ways | {_HALVES: {"first half": ordered[: len(ordered) // 2], "second half": ordered[len(ordered) // 2 :]}}


class ComparisonPage:
    def __init__(
        self, address: Address, left: Side, right: Side, pairing: Pairing, choices: Markup, opened: Sequence[Opened]
    ) -> None:
        self.address, self.left, self.right, self.pairing = address, left, right, pairing
        self._choices, self._opened = choices, opened
        self.title = " against ".join(each.title for each in opened)
        are_traces = len(opened) > 1 and all(len(each.collection.traces) == 1 for each in opened)
        first = "runs" if are_traces else "findings" if pairing.shared else "rates"
        self._view = address.get("view") if address.get("view") in _VIEWS else first

    def view(self) -> Markup:
        cautions = join(*(each.cautions() for each in self._opened))
        if self.pairing.left.empty or self.pairing.right.empty:
            return join(
                row(self._choices),
                callout("One side has no action.", "Name two traces, or two audits.", tone="unknown"),
            )
        title = self.pairing.sentence() if self.pairing.shared else self._reading()
        top = Markup('<div class="top"><h1>{}</h1><small>{}</small></div>').format(title, self._sizes())
        body = {"findings": self._findings, "rates": self._rates, "runs": self._runs}[self._view]()
        return join(cautions, top, row(self._choices, tabs(self.address.changed(view=self._view), _VIEWS)), body)

    def charts(self) -> list[Any]:
        if self._view != "rates" or any(each.empty for each in self.pairing.unshared):
            return []
        from consequa_x.views import charts  # Altair takes a second to load.

        return [charts.differences(*self.pairing.unshared)]

    def _sizes(self) -> str:
        left, right = (len(each) for each in self.pairing.unshared)
        shared = counted(self.pairing.shared, "action")
        return f"{shared} on both sides, {left:,} only on the left, {right:,} only on the right"

    def _reading(self) -> str:
        words = {"high": "needs attention more often than", "none": "needs attention less often than"}
        reading = tallies.differences(*self.pairing.unshared)["reading"].iat[0]
        return printable(
            f"{self.right.name} {words.get(_TONES[reading], 'shows no clear difference from')} {self.left.name}"
        )

    def _findings(self) -> Markup:
        if self.pairing.findings.empty:
            return paragraph("Neither side has a finding.")
        return moves_view(self.pairing.findings, self.left, self.right, self.address)

    def _rates(self) -> Markup:
        if any(each.empty for each in self.pairing.unshared):
            return paragraph("The sides share their actions, so every change is counted and none is left to chance.")
        listed = [
            {
                "Tool": each["group"],
                "Left, needs attention": _share(each["flagged_left"], each["actions_left"]),
                "Right, needs attention": _share(each["flagged_right"], each["actions_right"]),
                "Right less left, in points (95% interval)": _gap(each["difference"], each["low"], each["high"]),
                "Reading": badge(_TONES[each["reading"]], each["reading"])
                if each["actions_left"] > 0 and each["actions_right"] > 0
                else "on one side only",
            }
            for each in tallies.differences(*self.pairing.unshared).head(_MOST_ROWS).to_dict("records")
        ]
        return join(note("Of the actions that only one side has." * bool(self.pairing.shared)), table(listed))

    def _runs(self) -> Markup:
        boxes = row(
            *(field(self.address, f"{end}_run", f"{end.capitalize()} run or alias") for end in ("left", "right"))
        )
        try:
            verdicts = [self._verdict("left", self.left), self._verdict("right", self.right)]
        except ValidationError as error:
            return join(boxes, callout(printable(str(error)), tone="medium"))
        cards = (
            join(Markup('<p class="label">{}</p>').format(printable(side.name)), card(Subject(each, EVERYTHING)))
            for side, each in zip((self.left, self.right), verdicts, strict=True)
        )
        return join(boxes, comparison_view(compare(verdicts[0].trace, verdicts[1].trace)), columns(*cards))

    def _verdict(self, end: str, side: Side) -> ActionExplanation:
        """The action that the address names for this side, or the worst of the run that it names, or the worst."""
        actions = self.pairing.sides[end]
        if name := self.address.get(f"{end}_run"):
            if isinstance(found := side.collection.find(name), ActionExplanation):
                return found
            actions = side.collection.select(["trace_id", "severity"]).loc[lambda rows: rows["trace_id"] == name]
        return side.collection.explain(alias_at(actions.index[int(actions["severity"].cat.codes.argmin())]))


def moves_view(moved: pd.DataFrame, left: Side, right: Side, address: Address) -> Markup:
    """Some rows of `Pairing.moved` as a list, beside both verdicts of the `pair` that the address names."""
    on_right = moved["position_right"].notna()
    numbers = (moved["position_right"].fillna(moved["position_left"]) + 1).astype(int).astype(str)
    names = (on_right.map({True: "right-A", False: "left-A"}) + numbers).tolist()
    at = names.index(address.get("pair")) if address.get("pair") in names else 0
    sizes = moved["move"].value_counts(sort=False)
    groups = [Group(int(n), MOVES[str(move)].tone, MOVES[str(move)].title) for move, n in sizes.items() if n]

    def entries(window: Sequence[int]) -> list[Entry]:
        rows = moved.iloc[list(window)].to_dict("records")
        return [Entry(names[n].partition("-")[2], _move_in_words(each)) for n, each in zip(window, rows, strict=True)]

    here, pair = address.changed(pair=names[at]), moved.iloc[at]
    subjects = [
        (side, subject_at(side.collection, int(position)))
        for side, position in ((left, pair["position_left"]), (right, pair["position_right"]))
        if pd.notna(position)
    ]
    lines = [
        {"Side": side.name[-48:], "Action": each.alias, "Severity": badge(each.tone), "Verdict": headline(each.verdict)}
        for side, each in subjects
    ]
    (side, latest), earlier = subjects[-1], subjects[:-1]
    before = (folded(printable(f"Its card in {its.name}"), card(each)) for its, each in earlier)
    walk = Walk(groups, at, lambda n: address.link(pair=names[n]), entries)
    return walk.beside(table(lines), *before, told(side.collection, latest, here))


def _move_in_words(pair: dict[Any, Any]) -> str:
    ends = [end for end in ("left", "right") if pd.notna(pair[f"position_{end}"])]
    words = [cause_of(pair[f"cause_{end}"]).label if pair[f"severity_{end}"] != "none" else "No fault" for end in ends]
    if words == ["No fault"] * 2:
        words = [STATE_WORDS[pair[f"state_{end}"]] for end in ends]
    return printable(f"{' → '.join(dict.fromkeys(words))} · {pair[f'tool_{ends[-1]}']}")


def _share(flagged: float, actions: float) -> str:
    return f"{percent(flagged / actions)} ({flagged:,.0f} of {actions:,.0f})" if actions > 0 else "no action"


def _gap(difference: float, low: float, high: float) -> str:
    return "" if pd.isna(difference) else f"{100 * difference:+.1f} ({100 * low:+.1f} to {100 * high:+.1f})"
