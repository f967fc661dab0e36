"""What replaying one finding showed, as plain data, which an audit's folder keeps and views draw."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec

from consequa_x.records.audit_store import faults_in
from consequa_x.support.display import Displayed
from consequa_x.support.files import read_document, write_over
from consequa_x.support.jsontext import pretty_json
from consequa_x.support.text import counted

FOLDER = "blame"


class Estimate(msgspec.Struct, frozen=True, kw_only=True):
    """How much one turn of the agent, or one thing that it was shown, raised the chance of the finding."""

    name: str
    """Such as `call 3` or `sentence 2 of the prompt`. It holds no captured value."""
    text: str
    """What was done or shown."""
    call: int | None = None
    """The position among the run's calls, from 1. None for a turn with no call, and for a sentence."""
    step: int | None = None
    """The position among the agent's turns, from 0. None for context."""
    effect: float
    low: float
    high: float
    worlds: int
    """The pairs of replays behind it. With none, the interval runs from -1 to 1."""
    instead: str | None = None
    """The commonest other turn at this point after which the finding did not come."""
    method: str
    confidence: float
    event_id: str | None = None
    """In the run's trace, which keeps only the calls under contract and the messages around them."""
    action_id: str

    def to_dict(self) -> dict[str, Any]:
        """As the graph takes it: with no captured value."""
        return {name: value for name, value in msgspec.structs.asdict(self).items() if name not in ("text", "instead")}

    def sentence(self, details: bool) -> str:
        subject = f"{self.name}, {self.text}," if details else self.name
        interval = f"{self.confidence:.0%} interval {100 * self.low:.0f} to {100 * self.high:.0f}"
        return f"{subject} raised the chance of this finding by {100 * self.effect:.0f} points ({interval})."


class Blame(msgspec.Struct, Displayed, frozen=True, kw_only=True):
    """The replays of one flagged action's run."""

    alias: str
    run: str
    tool: str
    cause: str
    model: str
    faithful: bool
    """Replaying the logged decisions gave the logged verdicts. If not, nothing was spent or estimated."""
    differences: list[str] = []
    culprit: Estimate | None = None
    steps: list[Estimate] = []
    context_culprit: Estimate | None = None
    context: list[Estimate] = []
    """The items that were tried, the most harmful first."""
    calls: int = 0
    max_calls: int
    seed: int
    draws: dict[str, int] = {}
    """Replays that ended good, bad, unknown, invalid and failed."""
    problems: dict[str, int] = {}
    """The commonest reasons for the last three."""
    notes: list[str] = []
    """What the log lacked, and what stood in for it."""

    @property
    def estimates(self) -> list[Estimate]:
        """Those whose interval lies to one side of zero, for `explain(trace, estimates)` to draw as arrows."""
        return [each for each in (*self.steps, *self.context) if each.low > 0 or each.high < 0]

    def conclusions(self, *, details: bool) -> list[str]:
        """The finding in sentences. Without `details`, they hold no captured value."""
        if not self.faithful:
            return ["Replaying the logged decisions does not give the logged verdict, so nothing was estimated."]
        lines = [f"Culprit: {self.culprit.sentence(details)}" if self.culprit else self._why_no_culprit()]
        if details and self.culprit and self.culprit.instead:
            lines.append(f"Where it went well, the model chose instead: {self.culprit.instead}")
        if self.context_culprit:
            lines.append(f"Context: {self.context_culprit.sentence(details)}")
        elif self.context:
            lines.append("No sentence of the prompt and no tool result is shown to make it likelier.")
        return lines

    def to_dict(self) -> dict[str, Any]:
        """As JSON values."""
        return dict(msgspec.to_builtins(self))

    def _why_no_culprit(self) -> str:
        unsettled = sum(count for status, count in self.draws.items() if status not in ("good", "bad"))
        if unsettled > self.draws.get("good", 0):
            reason = f"{unsettled:,} of {counted(sum(self.draws.values()), 'replay')} have no known outcome"
        elif not self.draws.get("good"):
            reason = "the finding came in every replay, so look to the prompt, the model or the tool"
        else:
            reason = "no interval lies above zero once all steps are allowed for. More calls may show one"
        return f"No culprit is shown: {reason}."


def save_blames(blames: Iterable[Blame], audit: Path) -> None:
    """Each in place of an earlier one of its action."""
    for blame in blames:
        (audit / FOLDER).mkdir(mode=0o700, exist_ok=True)
        write_over(audit / FOLDER / f"{blame.alias}.json", pretty_json(blame.to_dict()) + "\n")


def read_blame(path: Path) -> Blame:
    with faults_in(path):
        return msgspec.json.decode(read_document(path), type=Blame)


def read_blames(audit: Path) -> dict[str, Blame]:
    """By alias, with A2 before A10."""
    paths = sorted((audit / FOLDER).glob("A*.json"), key=lambda path: (len(path.name), path.name))
    return {blame.alias: blame for blame in map(read_blame, paths)}
