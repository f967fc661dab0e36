"""The overview: filters over a list of actions, each beside its card; the patterns; and what was not checked."""

from collections import Counter
from typing import Any

import pandas as pd
from markupsafe import Markup

from consequa_x.explanation.graph import build_graph
from consequa_x.frames.collection import TOLD
from consequa_x.provenance import estimates_of
from consequa_x.support.text import counted, printable
from consequa_x.views import tallies
from consequa_x.views.address import FILTER, STATUS
from consequa_x.views.collection import COUNTED, SAID, breakdowns
from consequa_x.views.controls import chip, field, row, tabs, view_of
from consequa_x.views.disclosure import EVERYTHING
from consequa_x.views.entries import attention
from consequa_x.views.evidence import evidence_graph
from consequa_x.views.findings import Findings
from consequa_x.views.gaps import coverage, gaps_view
from consequa_x.views.page import callout, join, link, note, paragraph, section
from consequa_x.views.palette import TONES
from consequa_x.views.rendering import render
from consequa_x.views.unasked import change_card, unasked_view
from consequa_x.views.widgets import embedded
from consequa_x.views.words import CAUSES, STATE_WORDS, cause_of, listed
from consequa_x.workbench import downloads
from consequa_x.workbench.changes import TRAITS
from consequa_x.workbench.detail import subject_at, told
from consequa_x.workbench.selecting import Selection
from consequa_x.workbench.triage import Triage
from consequa_x.workbench.worklist import Worklist

_VIEWS = {"actions": "Actions", "patterns": "Patterns", "gaps": "Gaps"}
_FACETS = {"severity": "Severity", "cause": "Finding", "tool": "Tool"}
_NAMES = {**_FACETS, "state": "Outcome", SAID: "Said", STATUS: "Status"}
_MOST_LABELS, _MOST_VALUES, _MOST_UNASKED = 12, 40, 50
_LIVE_SEARCH = 50_000
"""With more actions, a search waits for Enter."""


class Overview:
    def __init__(self, selection: Selection, triage: Triage) -> None:
        self.selection, self.triage = selection, triage
        self.address, self.collection = selection.address, selection.collection
        self.view = view_of(self.address, _VIEWS)
        self._buttons = downloads.buttons(selection) if self.address.get("menu") == "download" else []

    def top(self) -> Markup:
        """The headline, the filters, and the menu that is open."""
        return join(self._headline(), self._filters(), self._menu())

    def body(self) -> Markup:
        return {"actions": self._actions, "patterns": self._patterns, "gaps": self._gaps}[self.view]()

    def charts(self) -> list[Any]:
        """Altair's, under the patterns."""
        if self.view != "patterns" or not len(self.selection.positions):
            return []
        from consequa_x.views import charts  # Altair takes a second to load.

        actions = self._listed(["severity", "state", "tool", "cause", "value", "started_at"])
        has_amounts = actions.loc[actions["severity"] != "none", "value"].gt(0).any()
        drawn = {charts.trend: actions["started_at"].notna().any(), charts.value_at_risk: has_amounts}
        return [chart(actions) for chart, has_data in drawn.items() if has_data]

    def tables(self) -> list[pd.DataFrame]:
        """The records that no action accounts for, under what was not checked."""
        notes = self.collection.notes
        return [self.collection.unexplained] if self.view == "gaps" and notes and notes.unexplained else []

    def _listed(self, columns: list[str]) -> pd.DataFrame:
        return self.selection.ranking.columns(columns)[self.selection.mask]

    def _headline(self) -> Markup:
        selection, actions = self.selection, self._listed(["severity", "state"])
        counts, overwritten = tallies.by_severity(actions), int(tallies.overwritten(actions).sum())
        remarks: list[str] = []
        unasked = len(selection.changes)
        if selection.is_narrowed and self._is_whole:
            title = self._still_open(counts["high"] + counts["medium"], unasked)
        elif selection.is_narrowed and not len(actions):
            title = "No action matches" + f", but {counted(unasked, 'record')} changed unasked" * bool(unasked)
        else:
            title = attention(counts, unasked)
        if not self._is_whole:
            remarks.append(f"selected from {self.collection.size:,}")
        elif (notes := self.collection.notes) and (seen := coverage(notes, int(selection.column("attempts").sum()))):
            remarks.append(link(self.address.link(view="gaps"), seen.removesuffix(".")))
        if selection.statuses is not None:
            statuses = Counter(each.status for each in self.triage.findings.values() if each.reaches("medium"))
            remarks.append("findings: " + (listed([f"{n:,} {status}" for status, n in statuses.items()]) or "none"))
        return render("top.html", title=title, remarks=remarks, severities=counts, overwritten=overwritten)

    @property
    def _is_whole(self) -> bool:
        """Is nothing left out, but what a state has as dealt with?"""
        return not self.address.get("q") and self.selection.filters in ({}, {STATUS: ["open"]})

    def _still_open(self, flagged: int, unasked: int) -> str:
        """Out of all of a state's actions, since a share of the open ones would say nothing."""
        title = f"{flagged:,} of {counted(self.collection.size, 'action')} still need{'s' * (flagged == 1)} attention"
        return title + f", and {counted(unasked, 'record')} changed unasked" * bool(unasked)

    def _filters(self) -> Markup:
        address, filters, menu = self.address, self.selection.filters, self.address.get("menu")
        facets = [*[STATUS] * (self.selection.statuses is not None), *_FACETS]
        buttons = []
        for name in dict.fromkeys([*facets, *filters]):
            chosen = listed([_words(name, each) for each in filters.get(name, ())], 2)
            text = f"{_NAMES.get(name, name)}{f': {chosen}' if chosen else ''}"[:50]
            buttons.append(
                chip(address.link(menu=None if menu == _key(name) else _key(name)), f"{text} ▾", bool(chosen))
            )
        for name, text in [("labels", "Labels")] * bool(self.collection.labels) + [("download", "Download")]:
            buttons.append(chip(address.link(menu=None if menu == name else name), f"{text} ▾"))
        clear = link(address.bare().link(view=address.get("view")), "Clear") * self.selection.is_narrowed
        box = field(
            address, "q", "Search ids, arguments, records", live=self.collection.size <= _LIVE_SEARCH, action=None
        )
        return row(box, *buttons, clear, tabs(address.changed(menu=None), _VIEWS))

    def _menu(self) -> Markup:
        menu = self.address.get("menu")
        if menu == "download":
            items = [join(f"{counted(len(self.selection.positions), 'action')}, as listed:"), embedded(*self._buttons)]
        elif menu == "labels":
            items = [
                chip(self.address.link(menu=_key(name)), name[:40]) for name in self.collection.labels[:_MOST_VALUES]
            ]
        elif menu.startswith(FILTER):
            items = self._options(menu.removeprefix(FILTER))
        else:
            return Markup()
        return Markup('<div class="controls menu">{}</div>').format(join(*items))

    def _options(self, name: str) -> list[Markup]:
        """Each value with the number of entries that it would give. A click adds it to the filter, or takes it out."""
        chosen = list(self.selection.filters.get(name, ()))
        sizes = self.selection.column(name)[self.selection.passing(but_for=name)].value_counts(sort=name != "severity")
        counts = dict.fromkeys(chosen, 0) | {str(value): n for value, n in sizes[sizes > 0].head(_MOST_VALUES).items()}
        for uid in self.selection.passing_changes(but_for=name):
            if value := (TRAITS | {STATUS: (self.triage.statuses or {}).get(uid, "")}).get(name):
                counts[value] = counts.get(value, 0) + 1
        options = []
        for value, count in sorted(counts.items(), key=lambda each: 0 if name == "severity" else -each[1]):
            values = [each for each in chosen if each != value] if value in chosen else [*chosen, value]
            target = self.address.link({_key(name): values}, action=None, menu=None)
            options.append(chip(target, f"{_words(name, value)[:60]} ({count:,})", value in chosen))
        more = int((sizes > 0).sum()) - _MOST_VALUES
        return options + [join(f"and {more:,} more: search for one")] * (more > 0) or [join("No value")]

    def _actions(self) -> Markup:
        address = self.address.changed(menu=None)
        worklist = Worklist(self.selection, address, self.triage.statuses)
        if (uid := worklist.chosen_change) is not None:
            card = change_card(
                self.selection.ranking.changes.by_uid[uid], EVERYTHING, not self.triage.is_dealt_with(uid)
            )
            return worklist.walk().beside(self.triage.controls(uid), card)
        selection, chosen = self.selection, self.selection.chosen
        if chosen is None:
            return self._nothing()
        subject = subject_at(
            self.collection, chosen, lambda alias: address.link(action=selection.name_of(int(alias[1:]) - 1))
        )
        here = address.changed(action=selection.name_of(chosen))
        in_depth = link(here.link_to("trace", action=here.get("action")), "Its run in depth") * address.has_neighbours
        uid = self.collection.rows([chosen], ["uid"])["uid"].iat[0]
        card = told(self.collection, subject, here, not self.triage.is_dealt_with(uid))
        graph = evidence_graph(build_graph(subject.trace, estimates_of(subject.trace)), [subject])
        return worklist.walk().beside(self.triage.controls(uid), card, graph, tools=in_depth)

    def _nothing(self) -> Markup:
        if wanted := self.address.get("action"):
            first = link(self.address.link(action=None), "Go to the first of the list.")
            return callout(f"There is no action '{printable(wanted)}'.", first, tone="medium")
        if self._is_whole:
            return self._gaps()
        reach = "A search covers ids, labels, and the arguments, answers and records of calls that have a contract."
        return callout("That says nothing about faults.", reach if self.address.get("q") else "", tone="unknown")

    def _patterns(self) -> Markup:
        if not len(self.selection.positions):
            return self._nothing()
        labels = self.collection.labels[:_MOST_LABELS]
        actions = self._listed([*COUNTED, *labels])
        tools = {tool: EVERYTHING.name(tool) for tool in actions["tool"].unique()}

        def narrow(values: dict[str, Any]) -> str:
            return self.address.link({_key(k): str(v) for k, v in values.items()}, view=None, action=None, menu=None)

        flagged = self.collection.rows(actions.index[actions["severity"] <= "medium"].tolist(), TOLD)
        findings, left_out = Findings(self.collection, EVERYTHING, self._has_patterns, narrow).flagged(flagged)
        return join(findings, note(left_out), breakdowns(actions, labels, EVERYTHING, tools, narrow))

    @property
    def _has_patterns(self) -> bool:
        """They are of the whole audit, and would mislead beside the counts of a part."""
        return self.collection.notes is not None and not self.selection.is_narrowed

    def _gaps(self) -> Markup:
        notes = self.collection.notes
        unasked = [each for each in self.triage.findings.values() if each.tool is None]
        unasked.sort(key=lambda each: each.status != "open")
        changes = [
            join(paragraph(EVERYTHING.text(each.why)), self.triage.controls(each.uid))
            for each in unasked[:_MOST_UNASKED]
        ]
        return join(
            section(f"Changes that no action asked for ({len(unasked):,})", *changes) if changes else "",
            unasked_view(notes, EVERYTHING) if notes and not changes else "",
            gaps_view(notes, EVERYTHING) if notes else "",
        ) or note("Nothing is known to have been left out.")


def _key(column: str) -> str:
    return FILTER + column


def _words(column: str, value: str) -> str:
    if column == "severity" and value in TONES:
        return TONES[value].word
    if column == "cause" and value in CAUSES:
        return cause_of(value).label
    return STATE_WORDS.get(value, value) if column == "state" else value
