"""The audit of a draft, on the runs that it was learnt from."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from consequa_x.auditing.contracts import load_contracts
from consequa_x.auditing.drafting.guesses import applied
from consequa_x.auditing.drafting.sketch import Sketch
from consequa_x.auditing.drafting.usage import Logged, Tool
from consequa_x.auditing.drafting.values import is_given
from consequa_x.auditing.evidence import decode_judged, trace_of
from consequa_x.auditing.expecting import is_named_like_a_key
from consequa_x.auditing.stages.planning import plan_batch
from consequa_x.auditing.stages.running import audit_planned
from consequa_x.explanation import explain
from consequa_x.records.plan import decode_run
from consequa_x.support.parallel import Executor
from consequa_x.support.spill import Spill

_REPEATS = {"DUPLICATE_EFFECT", "REPEATED_EFFECT", "EXCESS_EFFECTS"}


@dataclass
class Tally:
    """What the audit makes of one tool's calls."""

    explained: int = 0
    """Those that did what the entry says, or failed and did nothing."""
    flagged: int = 0
    unknown: int = 0
    unchecked: int = 0
    """Those that fit no `when`, or give an empty list."""
    successes: int = 0
    """The actions in which a call answered success."""
    faults: int = 0
    """Of those, the ones that are flagged for more than a repeat."""
    surprises: Counter[str] = field(default_factory=Counter)
    """By cause, the flags on actions that did just what the entry was learnt from."""
    causes: dict[Logged, str | None] = field(default_factory=dict)
    """For each call that answered success and has a verdict, why it is flagged, if for more than a repeat."""

    @property
    def alarms(self) -> int:
        return self.surprises.total() + self.faults


@dataclass
class Trial:
    tallies: dict[Tool, Tally]
    unexplained: Counter[str]
    """By source."""


def try_out(sketch: Sketch, places: Mapping[str, str], tools: list[Tool] | None = None) -> Trial:
    """Raises as an audit would. `places` says where the URLs and paths of the draft lead."""
    document = applied(sketch.contracts())
    for source in document["sources"].values():
        for entry in source, source.get("history", {}):
            entry |= {key: places[entry[key]] for key in ("sql", "file", "before") if key in entry}
    tools = list(sketch.plans) if tools is None else tools
    document["tools"] = {tool.name: document["tools"][tool.name] for tool in tools}
    used = {name for name, effects in sketch.sources().items() if any(effect.tool in tools for effect in effects)}
    document["sources"] = {name: source for name, source in document["sources"].items() if name in used}
    document["defaults"] = document.get("defaults", {}) | {"claims": False}
    contracts, spill = load_contracts({"version": 1} | document), Spill()
    with Executor() as executor:
        audited = audit_planned(
            [plan_batch(contracts, spill, 0, sketch.usage.sample.runs)], contracts, {}, executor, spill
        )

    logged = {(call.run.id, call.number): call for tool in tools for call in tool.calls}
    sound = {call for tool in tools for call in _sound_calls(sketch, tool)}
    keys = {rule.path for tool in tools for effect in sketch.effects_of(tool) for rule in effect.link}
    tallies: dict[Tool, Tally] = defaultdict(Tally)
    for plan, judged in (
        pair for batch in audited.batches for pair in zip(*batch.load(spill, audited.setting), strict=True)
    ):
        run, verdicts = decode_run(plan), decode_judged(judged)
        hard = [index for index, writes in enumerate(verdicts) if not (writes and writes[0].plain)]
        explained = explain(trace_of(run, verdicts, audited.setting, hard)).actions if hard else ()
        found = dict(zip(hard, explained, strict=True))
        for index, action in enumerate(run.actions):
            tally, verdict = tallies[sketch.usage.tools[action.tool]], found.get(index)
            severity = verdict.severity if verdict else "none"
            has_succeeded = any(attempt.status == "success" for attempt in action.attempts)
            tally.successes += has_succeeded
            calls = [logged.get((run.trace_id, attempt.number)) for attempt in action.attempts]
            if has_succeeded and severity != "unknown" and calls[-1]:
                is_fault = verdict and severity != "none" and verdict.cause not in _REPEATS
                tally.causes[calls[-1]] = verdict.cause if verdict and is_fault else None
            if verdict is None or severity == "none":
                tally.explained += len(action.attempts)
            elif severity == "unknown":
                tally.unknown += len(action.attempts)
            else:
                tally.flagged += len(action.attempts)
                is_repeat = verdict.cause in _REPEATS
                tally.faults += has_succeeded and not is_repeat
                if all(call in sound for call in calls) and not (
                    is_repeat and _is_a_true_repeat(calls, verdict.cause, keys)
                ):
                    tally.surprises[verdict.cause] += 1
    for tool in tools:
        tally = tallies[tool]
        tally.unchecked = len(tool.calls) - tally.explained - tally.flagged - tally.unknown
    return Trial(tallies, Counter(source for source, _ in audited.notes.unexplained))


def _sound_calls(sketch: Sketch, tool: Tool) -> set[Logged]:
    flawed = set().union(*(effect.outcomes.flawed for effect in sketch.effects_of(tool)))
    return set().union(*(branch.explained for branch in sketch.plans[tool])) - flawed


def _is_a_true_repeat(calls: list[Logged | None], cause: str, keys: set[str | None]) -> bool:
    """Were the same arguments sent again, if under another of these keys?"""
    arguments = [
        {
            path: value
            for path, value in call.values.items()
            if is_given(path) and type(value) is not dict and path not in keys and not is_named_like_a_key(path)
        }
        for call in calls
        if call
    ]
    return cause == "DUPLICATE_EFFECT" and all(each == arguments[0] for each in arguments)
