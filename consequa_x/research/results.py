"""What the estimators return."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from consequa_x.errors import ValidationError
from consequa_x.records import Trace, thaw
from consequa_x.research.differences import Bounds
from consequa_x.research.intervals import Floats
from consequa_x.research.worlds import Sample
from consequa_x.support.display import Displayed

if TYPE_CHECKING:
    import pandas as pd

Method = Literal["shapley", "contrastive", "leave_one_out", "context_shapley", "pivot", "context_pivot"]


@dataclass(frozen=True, kw_only=True)
class EffectEstimate:
    """How much one decision or context item raised the chance of a bad outcome. `explain` takes these."""

    effect: float
    low: float
    high: float
    method: str
    confidence: float = 0.95
    event_id: str | None = None
    """The context or decision event, if the estimate is tied to a trace."""
    action_id: str | None = None
    """None means the trace's single action."""
    step: int | None = None
    """The place of the decision in the factual run, from 0. None for a context item."""

    def to_dict(self) -> dict[str, Any]:
        """The estimate as JSON values."""
        return asdict(self)


@dataclass(frozen=True, kw_only=True)
class Spending:
    """What a result cost, and how its replays ended."""

    calls: int
    """Policy calls, never above `max_calls`. Answers read back from a journal count too."""
    worlds: int
    """Independent samples."""
    draws: dict[str, int]
    """Replays that ended good, bad, unknown, invalid and failed. The last three widen the intervals."""
    problems: dict[str, int]
    """The commonest reasons for those three, with counts."""
    confidence: float


def spending(sample: Sample, confidence: float) -> dict[str, Any]:
    """The fields of `Spending`."""
    counts = {"calls": sample.calls, "worlds": len(sample.scores), "draws": sample.draws}
    return {**counts, "problems": sample.problems, "confidence": confidence}


@dataclass(frozen=True, kw_only=True)
class BadRate(Spending):
    """The chance of a bad outcome. `rate` counts an unknown outcome as one half; the interval covers either value."""

    rate: float
    low: float
    high: float


@dataclass(frozen=True, kw_only=True)
class Attribution(Spending, Displayed):
    """An effect for each decision or context item. A positive effect made things worse."""

    method: Method
    subjects: tuple[Any, ...]
    """The factual decisions, or the event ids of the context items."""
    effects: tuple[float, ...]
    intervals: tuple[tuple[float, float], ...]
    joint_intervals: tuple[tuple[float, float], ...] = field(repr=False)
    """Wider intervals that hold for all subjects at once."""
    tries: tuple[int, ...] = field(default=(), repr=False)
    """The worlds behind each effect, where an estimator gives some subjects more than others."""
    rescues: tuple[Any, ...] = field(default=(), repr=False)
    """From `pivot`: for each step, the commonest decision in its place that ended well, or None."""

    @classmethod
    def of(
        cls, method: Method, subjects: Sequence[Any], effects: Floats, bounds: Bounds, sample: Sample, confidence: float
    ) -> "Attribution":
        """Gather an estimator's arrays. An interval is stretched, if need be, to hold its estimate."""
        effects = np.clip(effects, -1, 1)
        low, high = np.minimum(bounds.low, effects), np.maximum(bounds.high, effects)
        joint_low, joint_high = np.minimum(bounds.joint_low, low), np.maximum(bounds.joint_high, high)
        return cls(
            method=method,
            subjects=tuple(subjects),
            effects=tuple(effects.tolist()),
            intervals=tuple(zip(low.tolist(), high.tolist(), strict=True)),
            joint_intervals=tuple(zip(joint_low.tolist(), joint_high.tolist(), strict=True)),
            **spending(sample, confidence),
        )

    @property
    def about_context(self) -> bool:
        """Whether the subjects are context items, not decisions."""
        return self.method in ("leave_one_out", "context_shapley", "context_pivot")

    @property
    def culprit(self) -> int | str | None:
        """The step or event id to blame, or None if no joint interval lies above zero.

        Among those that do, it is the latest for `contrastive`, and otherwise the one with the largest effect.
        """
        harmful = [place for place, (low, _) in enumerate(self.joint_intervals) if low > 0]
        if not harmful:
            return None
        place = harmful[-1] if self.method == "contrastive" else max(harmful, key=self.effects.__getitem__)
        return str(self.subjects[place]) if self.about_context else place

    def to_frame(self, joint: bool = False) -> "pd.DataFrame":
        """Columns step, decision, effect, low, high. For context items, event_id replaces the first two."""
        import pandas as pd

        names: dict[str, Any] = {"step": range(len(self.subjects)), "decision": thaw(self.subjects)}
        low, high = zip(*(self.joint_intervals if joint else self.intervals), strict=True)
        columns = {"event_id": self.subjects} if self.about_context else names
        return pd.DataFrame({**columns, "effect": self.effects, "low": low, "high": high})

    def estimates(
        self, events: Trace | Sequence[str | None] | None = None, action_id: str | None = None
    ) -> tuple[EffectEstimate, ...]:
        """The effects in the form that `explain(trace, estimates)` takes.

        `events` ties each step to an event: give the ids, or a trace with one decision event for each step.
        Context items carry their own ids.
        """
        if self.about_context:
            events = self.subjects
        elif isinstance(events, Trace):
            events = [event.id for event in events.events if event.type == "agent_decision"]
        elif events is None:
            events = [None] * len(self.subjects)
        if len(events) != len(self.subjects):
            raise ValidationError(
                f"There are {len(self.subjects)} steps but {len(events)} decision events. Pass one event id for each."
            )
        return tuple(
            EffectEstimate(
                effect=effect,
                low=low,
                high=high,
                method=self.method,
                confidence=self.confidence,
                event_id=event_id,
                action_id=action_id,
                step=None if self.about_context else step,
            )
            for step, (event_id, effect, (low, high)) in enumerate(
                zip(events, self.effects, self.intervals, strict=True)
            )
        )
