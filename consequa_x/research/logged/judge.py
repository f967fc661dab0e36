"""A replayed run and its rows, put through the stages of an audit. Replay has no rules of its own."""

from dataclasses import replace

from msgspec import structs

from consequa_x.auditing.contracts import Contracts, load_contracts
from consequa_x.auditing.planning import Planner
from consequa_x.auditing.reads import SourceRead
from consequa_x.auditing.specs import AFTER_RUNS
from consequa_x.auditing.stages.planning import Survey, spill_batch
from consequa_x.auditing.stages.running import audit_planned
from consequa_x.auditing.typos import PathWatch
from consequa_x.explanation import ActionExplanation, explain
from consequa_x.logs import Run
from consequa_x.records import Payload
from consequa_x.records.base import encode
from consequa_x.research.logged.effects import Tables
from consequa_x.research.logged.rows import Rows
from consequa_x.research.logged.scene import Scene
from consequa_x.results.workplace import ScratchFolder
from consequa_x.support.parallel import Executor
from consequa_x.support.spill import Spill
from consequa_x.verification.layout import (
    ACTOR,
    BEFORE,
    CATEGORIES,
    CHANGED,
    CREATED,
    ID,
    IS_GONE,
    IS_NEW,
    REMOVED,
    RUN,
    UPDATED,
)

_COLUMNS = {"created_at": CREATED, "updated_at": UPDATED, "removed_at": REMOVED, "actor": ACTOR}
_DERIVED = (BEFORE, CATEGORIES, CHANGED, IS_NEW, IS_GONE, RUN)


class Judge:
    def __init__(self, scene: Scene) -> None:
        self._scene, self._reads = scene, scene.own.setting.reads
        self._folder = ScratchFolder(None)
        self.contracts = self._contracts()
        self.before: Tables = {}
        """The exports from before the runs."""

    def verdicts(self, run: Run, rows: Rows, later_ms: int) -> tuple[ActionExplanation, ...]:
        """Those of the run's actions, on rows that are read `later_ms` after the audit read its own."""
        plan = Planner(self.contracts).plan(run)
        if plan is None:
            return ()
        own, others = self._scene.own, self._scene.neighbours
        plans = [each.plan for each in sorted([*others, own._replace(plan=plan)], key=lambda each: each.position)]
        contracts = self.contracts.only(action.tool for each in plans for action in each.actions)
        times = [
            time
            for each in plans
            if each.clocked
            for action in each.actions
            for time in (action.start, *(attempt.end for attempt in action.attempts))
        ]
        survey, spill = (
            Survey(PathWatch(contracts.tools.values()), span_ms=(min(times), max(times)) if times else None),
            Spill(),
        )
        spill_batch(contracts, spill, 0, plans, survey)
        for number, name in enumerate(self.contracts.sources):
            if name in contracts.sources:
                before = [*self.before[name].values(), *rows.assumed[name].values()]
                (self._folder.path / f"{number}.json").write_bytes(encode(self._table(name, before)))
        given = {name: self._table(name, rows.standing(name)) for name in contracts.sources}
        vouched = {name: _as_read(self._reads[name], later_ms) for name in given}
        with Executor() as executor:
            traces = list(audit_planned([survey], contracts, given, executor, spill, vouched).traces(spill))
        return explain(traces[next(place for place, each in enumerate(plans) if each is plan)]).actions

    def _contracts(self) -> Contracts:
        """The audit's own, on rows that are spelt as it kept them."""
        document, sources = self._scene.contracts, {}
        for number, (name, entry) in enumerate(document["sources"].items()):
            read = self._reads[name]
            sources[name] = entry | ({"before": f"{number}.json"} if read.layout.has_before or read.versioned else {})
            sources[name] |= {"as_of": AFTER_RUNS} if read.layout.after_runs else {}
            if read.versioned:
                sources[name] = {"created_at": CREATED, "actor": ACTOR} | sources[name] | {"only_writer": True}
        contracts = load_contracts(document | {"sources": sources}, self._folder.path)
        specs = {}
        for name, spec in contracts.sources.items():
            columns = {key: column for key, column in _COLUMNS.items() if getattr(spec, key)}
            specs[name] = replace(spec, id=(ID,), time_unit="ms", **columns)  # type: ignore[arg-type]
        return replace(contracts, sources=specs)

    def _table(self, source: str, rows: list[Payload]) -> list[Payload]:
        """With every column in every row, since a missing one would be taken for a misspelt contract."""
        spec = self.contracts.sources[source]
        named = [column for write in self.contracts.writes_to(source) for column in write.columns]
        named += [*spec.ignore_case, *(column for key, column in _COLUMNS.items() if getattr(spec, key))]
        absent = dict.fromkeys([*named, *(name for name, its in self._reads[source].spellings.items() if its)])
        return [{name: value for name, value in (absent | row).items() if name not in _DERIVED} for row in rows]


def _as_read(read: SourceRead, later_ms: int) -> Payload:
    layout = structs.replace(read.layout, has_before=True) if read.versioned else read.layout
    return {"layout": layout, "as_of_ms": read.as_of_ms + later_ms}
