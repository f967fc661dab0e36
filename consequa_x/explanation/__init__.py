"""Diagnoses, severity, advice, summaries and the evidence graph. Nothing here knows of any domain."""

from consequa_x.explanation.action import ActionExplanation
from consequa_x.explanation.advice import RetryDecision, retry_advice
from consequa_x.explanation.codes import CORE_DIAGNOSES, Severity
from consequa_x.explanation.diagnosis import Diagnosis
from consequa_x.explanation.explanations import TraceExplanation, explain

__all__ = [
    "CORE_DIAGNOSES",
    "ActionExplanation",
    "Diagnosis",
    "RetryDecision",
    "Severity",
    "TraceExplanation",
    "explain",
    "retry_advice",
]
