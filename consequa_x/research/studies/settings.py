"""How a study is run."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np

from consequa_x.errors import InsufficientEvidenceError
from consequa_x.research.decisions import contrastive, shapley
from consequa_x.research.games import GAMES, Game
from consequa_x.research.results import Attribution
from consequa_x.research.scripted import uniform
from consequa_x.support.parallel import map_partitions

R = TypeVar("R")

Protocol = dict[str, Any]
"""What a study will do, fixed before it runs."""


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Only `quick`, `seed` and `shapiq_python` bear on the results."""

    quick: bool = False
    seed: int = 0
    workers: int = 1
    scheduler: str | None = None
    shapiq_python: str | None = None
    """An interpreter that has shapiq, which needs Python 3.12."""

    def map(self, function: Callable[[Any], R], cells: Sequence[Any], description: str) -> Iterator[R]:
        """Run the cells of a study, in order, on the shared executor."""
        return map_partitions(function, cells, workers=self.workers, scheduler=self.scheduler, description=description)


class StudyCell(NamedTuple):
    """One estimator on one game, repeated on independent seeds."""

    game: str
    max_calls: int
    runs: int
    method: Literal["shapley", "contrastive"] = "shapley"
    free_text: bool = False
    honours_seeds: bool = True

    @property
    def variant(self) -> Game:
        """The game, with this cell's kind of agent."""
        return replace(GAMES[self.game], free_text=self.free_text, honours_seeds=self.honours_seeds)

    @property
    def exact(self) -> np.ndarray:
        """The true effects. Neither remarks nor seeds change them."""
        return np.asarray(getattr(GAMES[self.game].exact, self.method))

    def repeat(self, seed: int) -> list[Attribution]:
        """The results of the runs that were not refused."""
        game, results = self.variant, []
        estimator = shapley if self.method == "shapley" else contrastive
        estimate = partial(estimator, game.environment, game.policy, game.factual, max_calls=self.max_calls)
        for run in range(self.runs):
            try:
                results.append(estimate(seed=int(uniform(seed, *self, run) * 2**48), progress=False))
            except InsufficientEvidenceError:
                continue  # Counted by the caller, as the runs that are missing.
        return results
