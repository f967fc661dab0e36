"""Replay and attribution: which decision, or which piece of context, made the outcome bad?

Every estimator replays an isolated environment under a budget of policy calls, and gives intervals that stay valid
when outcomes are unknown or the policy fails.
"""

from consequa_x.research.context import (
    Intervention,
    context_of,
    context_pivot,
    context_shapley,
    leave_one_out,
    recency_attribution,
)
from consequa_x.research.decisions import contrastive, pivot, replay, shapley
from consequa_x.research.endpoint import EndpointPolicy
from consequa_x.research.exact import ExactValues, exact_values
from consequa_x.research.games import GAMES, Game
from consequa_x.research.interface import Environment, Episode, History, Policy
from consequa_x.research.logged.agent import ChatModel
from consequa_x.research.logged.what_if import WhatIf
from consequa_x.research.results import Attribution, BadRate, EffectEstimate
from consequa_x.research.scripted import ScriptedPolicy
from consequa_x.research.shop import SHOP_DECISIONS, Shop
from consequa_x.research.sqlite import SqliteEnvironment

__all__ = [
    "GAMES",
    "SHOP_DECISIONS",
    "Attribution",
    "BadRate",
    "ChatModel",
    "EffectEstimate",
    "EndpointPolicy",
    "Environment",
    "Episode",
    "ExactValues",
    "Game",
    "History",
    "Intervention",
    "Policy",
    "ScriptedPolicy",
    "Shop",
    "SqliteEnvironment",
    "WhatIf",
    "context_of",
    "context_pivot",
    "context_shapley",
    "contrastive",
    "exact_values",
    "leave_one_out",
    "pivot",
    "recency_attribution",
    "replay",
    "shapley",
]
