"""What replay asks of an environment and of a policy."""

from collections.abc import Callable, Mapping
from typing import Any, Protocol

from consequa_x.errors import InsufficientEvidenceError, PolicyError

History = tuple[tuple[Any, Any], ...]
"""Each decision so far with the observation that followed it, as read-only JSON values."""

ContextItems = Mapping[str, Any]
"""What the agent was shown before it began, by event id."""


class Episode(Protocol):
    """One isolated run of the world. If it has a `close` method, that is called when the replay ends."""

    @property
    def done(self) -> bool:
        """Whether the run has ended."""

    def step(self, decision: Any) -> Any:
        """Carry out a decision and return the observation. Raise to refuse the decision."""

    def bad(self) -> bool | None:
        """Whether the outcome is bad, or None when the evidence does not say."""


Environment = Callable[[int], Episode]
"""Makes a fresh episode from a seed."""

Policy = Callable[[History, int], Any]
"""`policy(history, seed)` draws one decision."""

ContextPolicy = Callable[[History, int, ContextItems], Any]
"""`policy(history, seed, context)` draws one decision, having been shown only `context`."""


class PolicyUnavailableError(PolicyError):
    """The model never took the request. The draw counts as failed, but a resumed study asks again."""


class StudyStoppedError(PolicyError):
    """Raised by a policy to end the study, where any other error is one failed draw."""


class NothingKnownError(InsufficientEvidenceError):
    """No replay with a fresh decision ended good or bad."""

    spent: dict[str, Any]
    """The `calls`, `draws` and `problems` of the study."""
