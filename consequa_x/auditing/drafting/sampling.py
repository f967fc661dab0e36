"""The runs that a draft is learnt from: all of small logs, and of large ones a few of each kind of call."""

from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field

from consequa_x.logs import Call, Run

MOST_CALLS = 30_000
"""Logs with more are sampled."""

_CALLS_OF_A_TOOL = 50
_CALLS_OF_A_KIND = 4
_KINDS_OF_A_TOOL = 16


@dataclass
class Sample:
    runs: list[Run] = field(default_factory=list)
    runs_read: int = 0
    calls: Counter[str] = field(default_factory=Counter)
    """By tool, in all runs that were read."""

    @property
    def is_whole(self) -> bool:
        return len(self.runs) == self.runs_read


def sample_of(runs: Iterable[Run], most_calls: int = MOST_CALLS) -> Sample:
    every = list(runs)
    calls = Counter([step.tool for run in every for step in run.steps if type(step) is Call])
    return Sample(every if calls.total() <= most_calls else _thinned(every), len(every), calls)


def merged(samples: Iterable[Sample]) -> Sample:
    """The sample of logs that were read in these batches."""
    total = Sample()
    for sample in samples:
        total.runs += sample.runs
        total.runs_read += sample.runs_read
        total.calls += sample.calls
        if total.calls.total() > MOST_CALLS:
            total.runs = _thinned(total.runs)
    return total


def _thinned(runs: list[Run]) -> list[Run]:
    """The last runs are kept, since no later call has overwritten their work. So are rare arguments and answers."""
    kept = []
    calls: Counter[str] = Counter()
    kinds: dict[str, Counter[Hashable]] = {}
    for run in reversed(runs):
        its = [(step.tool, _kind_of(step)) for step in run.steps if type(step) is Call]
        for tool, kind in its:
            known = kinds.get(tool)
            is_rare = known is None or known[kind] < _CALLS_OF_A_KIND * (kind in known or len(known) < _KINDS_OF_A_TOOL)
            if is_rare or calls[tool] < _CALLS_OF_A_TOOL:
                break
        else:
            continue
        kept.append(run)
        for tool, kind in its:
            calls[tool] += 1
            known = kinds.setdefault(tool, Counter())
            if kind in known or len(known) < _KINDS_OF_A_TOOL:
                known[kind] += 1
    return kept[::-1]


def _kind_of(call: Call) -> Hashable:
    result, arguments = call.result, call.arguments
    opening = tuple(result) if type(result) is dict else result[:12].rstrip("0123456789") if type(result) is str else ""
    return len(arguments) if type(arguments) is dict else 0, opening
