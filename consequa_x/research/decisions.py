"""Which decision made the outcome bad?"""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from consequa_x.errors import ValidationError
from consequa_x.research.caller import as_json
from consequa_x.research.differences import Differences, check_confidence, clopper_pearson_bounds
from consequa_x.research.interface import Environment, Policy
from consequa_x.research.intervals import clopper_pearson
from consequa_x.research.pivots import PivotSearch
from consequa_x.research.results import Attribution, BadRate, spending
from consequa_x.research.walks import walk
from consequa_x.research.worlds import Branch, Replayer, ReplayOptions


def replay(
    environment: Environment,
    policy: Policy,
    factual: Sequence[Any] = (),
    *,
    hold: int | Iterable[int] = 0,
    max_calls: int = 2000,
    seed: int = 0,
    confidence: float = 0.95,
    strict: bool = False,
    **options: Unpack[ReplayOptions],
) -> BadRate:
    """The chance of a bad outcome with some factual decisions held and the others drawn afresh.

    `hold` is the length of a prefix, or a set of steps counted from 0. The interval is Clopper-Pearson.
    """
    check_confidence(confidence)
    decisions = _decisions(factual, least=0)
    held = frozenset(hold if isinstance(hold, Iterable) else range(hold))
    if not held <= set(range(len(decisions))) or (not isinstance(hold, Iterable) and hold < 0):
        raise ValidationError(f"hold={hold!r} does not fit {len(decisions)} factual decisions. Steps count from 0.")
    branches = [_holding(held, strict)]
    sample = Replayer(environment, policy, decisions, max_calls, seed, **options).sample(lambda _: branches)
    worlds, draws = len(sample.scores), sample.draws
    low, high = clopper_pearson([draws["bad"], worlds - draws["good"]], worlds, confidence)
    rate = float(np.nan_to_num(sample.scores, nan=0.5).mean())
    return BadRate(rate=rate, low=float(low[0]), high=float(high[1]), **spending(sample, confidence))


def shapley(
    environment: Environment,
    policy: Policy,
    factual: Sequence[Any],
    *,
    max_calls: int = 2000,
    seed: int = 0,
    confidence: float = 0.95,
    strict: bool = False,
    **options: Unpack[ReplayOptions],
) -> Attribution:
    """Share the outcome among the factual decisions.

    The effects add up to the bad rate with every decision held, less the bad rate with none held. A held step that
    an episode never reaches is ignored; with `strict`, that replay is invalid.

    >>> from consequa_x.research import GAMES
    >>> game = GAMES["retry pivot"]
    >>> shapley(game.environment, game.policy, game.factual).culprit
    1
    """
    check_confidence(confidence)
    decisions = _decisions(factual)
    replayer = Replayer(environment, policy, decisions, max_calls, seed, **options)
    effects, bounds, sample = walk(replayer, len(decisions), lambda held: _holding(held, strict), confidence)
    return Attribution.of("shapley", decisions, effects, bounds, sample, confidence)


def contrastive(
    environment: Environment,
    policy: Policy,
    factual: Sequence[Any],
    *,
    max_calls: int = 2000,
    seed: int = 0,
    confidence: float = 0.95,
    **options: Unpack[ReplayOptions],
) -> Attribution:
    """Find the last step at which the run could still have been rescued.

    The effect of step k is the bad rate of the factual run, less the bad rate with the steps before k held and
    the rest drawn afresh. `culprit` is the latest step whose joint interval lies above zero.
    """
    check_confidence(confidence)
    decisions = _decisions(factual)
    branches = [Branch(range(prefix)) for prefix in range(len(decisions) + 1)]
    sample = Replayer(environment, policy, decisions, max_calls, seed, **options).sample(lambda _: branches)
    rescues = Differences.between(sample.scores[:, -1:], sample.scores[:, :-1])
    bounds = clopper_pearson_bounds(rescues, confidence)
    return Attribution.of("contrastive", decisions, rescues.mean, bounds, sample, confidence)


def pivot(
    environment: Environment,
    policy: Policy,
    factual: Sequence[Any],
    *,
    suspects: Collection[int] = (),
    max_calls: int = 2000,
    seed: int = 0,
    confidence: float = 0.95,
    **options: Unpack[ReplayOptions],
) -> Attribution:
    """Find the step at which the chance of a bad outcome rose most, spending the calls where it seems to lie.

    The effect of step k is the bad rate with the steps up to k held, less the rate with only those before k held.
    No step is held after a fresh one, so every replay is a run that the policy could have made. The steps in
    `suspects` are tried first, and need a little less evidence.

    >>> from consequa_x.research import GAMES
    >>> game = GAMES["pivot 12"]
    >>> pivot(game.environment, game.policy, game.factual, max_calls=400).culprit
    6
    """
    check_confidence(confidence)
    decisions = _decisions(factual)
    search = PivotSearch(len(decisions), decisions, suspects)
    replayer = Replayer(environment, policy, decisions, max_calls, seed, **options)
    sample = replayer.sample(lambda random: [Branch(held) for held in search.next_pair(random)], search.learn)
    found = Attribution.of("pivot", decisions, *search.effects(confidence), sample, confidence)
    return replace(found, tries=search.tries, rescues=tuple(map(_commonest, search.rescues)))


def _commonest(decisions: list[Any]) -> Any:
    spelt = [*map(repr, decisions)]
    return decisions[spelt.index(Counter(spelt).most_common(1)[0][0])] if decisions else None


def _decisions(factual: Sequence[Any], least: int = 1) -> list[Any]:
    if not isinstance(factual, list | tuple) or len(factual) < least:
        raise ValidationError(f"factual must be the list of recorded decisions, not {factual!r}.")
    return [as_json(decision, f"factual[{step}]") for step, decision in enumerate(factual)]


def _holding(held: frozenset[int], strict: bool) -> Branch:
    return Branch(held, required_steps=max(held, default=-1) + 1 if strict else 0)
