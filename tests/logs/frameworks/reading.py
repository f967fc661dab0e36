"""Runs in a form that is short enough to assert whole."""

import json
from functools import cache
from pathlib import Path

from consequa_x.logs import Message, response_of, runs_in


@cache
def recorded(library):
    """What the real library saved, by the name of the form. See `live`."""
    return json.loads((Path(__file__).parent / "recorded" / f"{library}.json").read_text())


def brief(step):
    """`user: Hi`, or a call's tool, arguments and response, and its result if it succeeded."""
    if isinstance(step, Message):
        return f"{step.role}: {step.text}"
    response = response_of(step)
    return step.tool, step.arguments, step.result if response == "success" else response and response.value


def told(document):
    """The steps of the one run in a document."""
    [run] = runs_in(document)
    return [*map(brief, run.steps)]
