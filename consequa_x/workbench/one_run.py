"""One run in depth: its actions, the evidence behind each diagnosis, and the runs that a search finds."""

from collections.abc import Callable, Sequence

import numpy as np
from markupsafe import Markup

from consequa_x.explanation.graph import build_graph
from consequa_x.provenance import estimates_of
from consequa_x.support.text import counted, printable
from consequa_x.views.address import Address
from consequa_x.views.controls import Entry, Group, Walk, chip, chips, field, row
from consequa_x.views.disclosure import EVERYTHING
from consequa_x.views.page import callout, join, link
from consequa_x.views.palette import TONES
from consequa_x.views.trace import graph_view
from consequa_x.views.words import cause_of
from consequa_x.workbench.detail import alias_at, subject_at, told
from consequa_x.workbench.selecting import Ranking, Selection

_MOST_RUNS = 5


class OneRun:
    """The run of the address's `action`; or else of the worst action that its search finds. `trace` is None if none."""

    def __init__(self, ranking: Ranking, address: Address) -> None:
        self.collection, self.address = ranking.collection, address
        self.selection = selection = Selection(ranking, address)
        self._runs = ranking.column("trace_position").to_numpy()
        self.chosen = selection.chosen
        if (text := address.get("q").strip()) and not address.get("action"):
            # The run that has this very id comes before those whose ids merely hold it.
            named = selection.positions[(ranking.column("trace_id") == text).to_numpy(bool)[selection.positions]]
            self.chosen = next(iter(named.tolist()), self.chosen)
        self.subject = None if self.chosen is None else subject_at(self.collection, self.chosen, self._address_of)
        self.trace = self.subject and self.subject.trace

    def view(self) -> Markup:
        box = field(self.address, "q", "A run, an alias, or any text", action=None, evidence=None)
        if self.subject is None or self.chosen is None:
            wanted = self.address.get("action") or self.address.get("q")
            sentence = f"Nothing matches '{printable(wanted)}'." if wanted else "There is no run with an action here."
            return join(row(box), callout(sentence, tone="unknown"))
        subject, address = self.subject, self.address.changed(action=self.subject.alias)
        own = np.flatnonzero(self._runs == self._runs[self.chosen]).tolist()
        worst = min(self.selection.ranking.group_of[own])
        group = Group(
            len(own),
            self.selection.ranking.group(worst, 0).tone,
            "in the run",
            EVERYTHING.text(subject.trace.trace_id, 80),
        )
        walk = Walk([group], own.index(self.chosen), lambda at: self._address_of(alias_at(own[at])), self._entries(own))
        codes = {"": "the whole run"} | {code: cause_of(code).label for code in subject.verdict.codes}
        graph, focus = build_graph(subject.trace, estimates_of(subject.trace)), address.get("evidence")
        back = link(address.link_to("overview", action=subject.alias), "Among the findings") * address.has_neighbours
        return join(
            row(box, *self._other_runs()),
            walk.beside(told(self.collection, subject, address), tools=back),
            graph_view(
                graph.behind(subject.action.action_id, focus) if focus and focus in codes else graph, EVERYTHING
            ),
            chips(address, "evidence", codes, "Evidence for"),
        )

    def _address_of(self, alias: str) -> str:
        return self.address.link(action=alias, evidence=None)

    def _entries(self, own: list[int]) -> Callable[[Sequence[int]], list[Entry]]:
        def entries(window: Sequence[int]) -> list[Entry]:
            rows = self.collection.rows([own[at] for at in window], ["alias", "severity", "tool"]).to_dict("records")
            return [Entry(r["alias"], f"{TONES[r['severity']].mark} {EVERYTHING.name(r['tool'])}") for r in rows]

        return entries

    def _other_runs(self) -> list[Markup]:
        """The worst of those that the search finds, each by its worst action."""
        positions = self.selection.positions
        _, firsts = np.unique(self._runs[positions], return_index=True)
        rows = self.collection.rows(
            positions[np.sort(firsts)[:_MOST_RUNS]].tolist(), ["alias", "trace_id", "trace_position"]
        )
        options = [
            chip(
                self._address_of(each["alias"]),
                each["trace_id"][-32:],
                each["trace_position"] == self._runs[self.chosen],
            )
            for each in rows.to_dict("records")
        ]
        return [Markup("<small>{}, worst first</small>").format(counted(len(firsts), "run")), *options]
