"""One finding with all that its audit kept: the run, its verdicts, and the rows that they rest on."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from consequa_x.auditing.evidence import Judged, decode_judged
from consequa_x.auditing.reads import Setting
from consequa_x.auditing.store import Evidence, StoredEvidence
from consequa_x.errors import ValidationError
from consequa_x.explanation import ActionExplanation, explain
from consequa_x.frames.collection import Collection
from consequa_x.logs import Run
from consequa_x.records import Payload
from consequa_x.records.plan import ExpectedWrite, PlannedAction, PlannedRun, decode_run
from consequa_x.research.logged.turns import as_definition, inferred_definitions
from consequa_x.support.text import suggestion
from consequa_x.verification.layout import CREATIONS, ID

ALIAS = re.compile(r"[Aa]\d+")
FLAGGED = ("high", "medium")
_MOST_NEIGHBOURS = 200
_NO_ROW = "a row that the replay lacks"
_RUNS_FOR_DEFINITIONS = 2_000


class Kept(NamedTuple):
    """The plan and the verdicts of one run, or of some of its actions."""

    position: int
    plan: PlannedRun
    judged: list[list[Judged]]
    setting: Setting

    def records(self) -> Iterator[tuple[int, str, Payload]]:
        """Each with the index of its action, and its source."""
        for index, (action, writes) in enumerate(zip(self.plan.actions, self.judged, strict=True)):
            for terms, its in zip(self.setting.terms_of(action), writes, strict=False):
                yield from ((index, terms.source, record) for record in its.records if ID in record)


@dataclass(frozen=True)
class Scene:
    alias: str
    finding: ActionExplanation
    verdicts: tuple[ActionExplanation, ...]
    """Of all actions of its run."""
    run: Run
    own: Kept
    neighbours: list[Kept]
    """The actions of other runs on the same rows, such as the one whose refund this run repeated."""
    contracts: Payload

    @property
    def action(self) -> PlannedAction:
        return next(each for each in self.own.plan.actions if each.action_id == self.finding.action_id)


class Scenes:
    """Those of one audit."""

    def __init__(self, result: Collection) -> None:
        notes = result.notes
        if not (notes and notes.transcripts and notes.contracts):
            raise ValidationError(
                "Replay needs the logs and contracts that an audit keeps, and these are traces or an older audit. "
                "Audit the logs again."
            )
        self._result, self._transcripts, self._contracts = result, notes.transcripts, notes.contracts
        flagged = result.select(
            ["alias", "uid", "trace_id", "trace_position", "action_id", "tool", "cause", "severity"], only_open=True
        )
        self._flagged = flagged[flagged["severity"].isin(FLAGGED)]

    def alias_of(self, name: str) -> str:
        """That of a flagged action, given its alias or uid; or that of the worst finding of a run."""
        flagged = self._flagged
        for column in "alias", "uid", "trace_id":
            if len(found := flagged[flagged[column] == name]):
                return str(found.sort_values("severity", kind="stable")["alias"].iloc[0])
        names = self._result.select(["alias", "uid", "trace_id"])
        if (names == name).any(axis=None) or self._transcripts.get(name):
            raise ValidationError(f"Nothing is flagged in {name}, so there is no finding to replay.")
        near = flagged["alias" if ALIAS.fullmatch(name) else "trace_id"][:2_000]
        raise ValidationError(f"There is no run or action '{name}'.{suggestion(name, near)}")

    def alike(self, alias: str) -> list[str]:
        """One action of each run that has this finding."""
        flagged = self._flagged
        tool, cause = flagged.loc[flagged["alias"] == alias, ["tool", "cause"]].iloc[0]
        return list(
            flagged[(flagged["tool"] == tool) & (flagged["cause"] == cause)].drop_duplicates("trace_id")["alias"]
        )

    def scene(self, alias: str) -> Scene:
        row = self._flagged[self._flagged["alias"] == alias].iloc[0]
        run = self._transcripts.get(row["trace_id"])
        if run is None:
            raise ValidationError(f"Several runs have the id {row['trace_id']}. Audit the log of {alias} alone.")
        own = self._kept(int(row["trace_position"]))
        explained = explain(self._result.traces[own.position])
        finding = explained.for_action(row["action_id"])
        return Scene(alias, finding, explained.actions, run, own, self._neighbours(own), self._contracts)

    def definitions(self, run: Run) -> list[Payload]:
        """The tools that a run could call."""
        if run.tools:
            return [each for each in map(as_definition, run.tools) if "name" in each["function"]]
        known = {each["function"]["name"]: each for each in inferred_definitions(run.calls) + self._inferred}
        return list(known.values())

    @cached_property
    def _inferred(self) -> list[Payload]:
        runs = islice(self._transcripts, _RUNS_FOR_DEFINITIONS)
        return inferred_definitions(call for run in runs for call in run.calls if call.answered and not call.marked)

    def _kept(self, position: int) -> Kept:
        at = position
        for chunk in self._result.traces.chunks:
            if at >= len(chunk):
                at -= len(chunk)
                continue
            for group in chunk.groups() if isinstance(chunk, StoredEvidence) else [chunk]:
                if isinstance(group, Evidence) and at < len(group):
                    return Kept(position, decode_run(group.plans[at]), decode_judged(group.judged[at]), group.setting)
                at -= len(group)
        raise ValidationError("This audit has no evidence to replay. Audit the logs again.")

    def _neighbours(self, own: Kept) -> list[Kept]:
        ours = {(source, record[ID]) for _, source, record in own.records()}
        ids, positions = self._cited
        sharing = positions.filter(pc.is_in(ids, pa.array([name for _, name in ours], ids.type))).unique().to_pylist()
        found = []
        for other in map(self._kept, [each for each in sharing if each != own.position][:_MOST_NEIGHBOURS]):
            _set_aside_what_histories_tell_apart(other)
            if indices := sorted({index for index, source, record in other.records() if (source, record[ID]) in ours}):
                plan = replace(other.plan, actions=[other.plan.actions[index] for index in indices])
                found.append(other._replace(plan=plan, judged=[other.judged[index] for index in indices]))
        return found

    @cached_property
    def _cited(self) -> tuple[pa.Array, pa.Array]:
        """The id of each record that a verdict rests on, and the position of that run."""
        table = pa.Table.from_pandas(self._result.select(["records", "trace_position"])).combine_chunks()
        lists = pc.split_pattern(table["records"], ", ")
        return pc.list_flatten(lists), table["trace_position"].take(pc.list_parent_indices(lists))


def _set_aside_what_histories_tell_apart(kept: Kept) -> None:
    """A history shows each change by itself, so another run's is no rival, and is not in the rows of the replay.

    Such a write is pointed at no row, and left unjudged. Its action may have others, such as a ledger's entry.
    """
    for action, judged in zip(kept.plan.actions, kept.judged, strict=True):
        for place, (terms, its) in enumerate(zip(kept.setting.terms_of(action), judged, strict=False)):
            if kept.setting.reads[terms.source].versioned and terms.predicate not in CREATIONS:
                write = action.writes[place]
                where = dict.fromkeys(write.where, _NO_ROW)
                action.writes[place] = ExpectedWrite(
                    where, write.expected | where, [], lacking={ID: _NO_ROW}, spec=write.spec, written=write.written
                )
                judged[place] = replace(its, records=[])
