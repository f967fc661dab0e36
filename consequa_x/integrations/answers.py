"""The status and the result that a hook records for a tool's answer."""

from typing import TYPE_CHECKING, Any, cast

from msgspec.structs import replace

from consequa_x.answers.call import Call
from consequa_x.answers.responses import expected_by, response_of
from consequa_x.capture.answers import answered_call
from consequa_x.capture.conversion import as_result
from consequa_x.records import Action, Payload, ResponseStatus

if TYPE_CHECKING:
    from consequa_x.auditing.specs import ToolSpec


def read_answer(
    value: Any, failed: bool = False, tool: "ToolSpec | None" = None, action: Action | None = None
) -> tuple[ResponseStatus, Payload]:
    """`failed` is the framework's own mark, `tool` brings its own patterns, and `action` what is expected."""
    return judge_answer(answered_call(value, failed), tool, action)


def judge_answer(call: Call, tool: "ToolSpec | None", action: Action | None = None) -> tuple[ResponseStatus, Payload]:
    """The same for an answered call that is out of its envelopes already."""
    asked = call if action is None else replace(call, tool=action.name, arguments=action._arguments)
    expects = (lambda _: False) if action is None else expected_by(action.contract)
    status = tool.response_to(asked, expects) if tool else response_of(asked, None, None, expects)
    return cast(ResponseStatus, status), as_result(call.result)
