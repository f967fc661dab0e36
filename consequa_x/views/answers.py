"""What the tool answered, in its own words. All of it is captured text."""

from consequa_x.explanation import ActionExplanation
from consequa_x.records import Payload
from consequa_x.records.base import encode
from consequa_x.views.disclosure import Disclosure

_MOST_ANSWERS, _LONGEST = 4, 600


def quoted_answers(verdict: ActionExplanation, shown: Disclosure) -> list[tuple[str, str]]:
    """The status and text of each different answer; of many, the first and the latest. Nothing without details."""
    responses = [each for each in verdict.records.responses if each._result] if shown.details and shown.quotes else []
    answers = list(dict.fromkeys((each.status.value, quoted(each._result, shown)) for each in responses))
    return answers if len(answers) <= _MOST_ANSWERS else [answers[0], *answers[1 - _MOST_ANSWERS :]]


def quoted(result: Payload, shown: Disclosure) -> str:
    if result.keys() == {"value"} and not shown.redaction:  # How a trace keeps an answer that is no object.
        return shown.value(result["value"], limit=_LONGEST)
    if len(encode(result)) > _LONGEST:  # A status or an error is short, and must not be what is cut off.
        result = dict(sorted(result.items(), key=lambda field: len(encode(field[1]))))
    return shown.value(result, "result", _LONGEST)
