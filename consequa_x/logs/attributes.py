"""What a span's attributes mean: OpenTelemetry's GenAI conventions, OpenInference, and their dialects."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, Literal

import msgspec

from consequa_x.errors import ValidationError
from consequa_x.logs.messages import Answer
from consequa_x.logs.prompts import PROMPT_KEYS, either, prompt_beside
from consequa_x.logs.run import Call
from consequa_x.logs.span import Span
from consequa_x.logs.spread import gathered, nested
from consequa_x.logs.values import as_object, first, labels_of
from consequa_x.records import Labels
from consequa_x.support.lenient import Json, as_name, as_text, parsed

SpanEvents = Sequence[tuple[Any, Json]]
"""The name and the attributes of each event."""

_KIND = (
    *("openinference.span.kind", "gen_ai.operation.name", "traceloop.span.kind", "langsmith.span.kind"),
    *("langfuse.observation.type", "mlflow.spanType", "ai.operationId", "llm.request.type", "mcp.method.name"),
)
_MEANINGS = {
    "tool": ("gen_ai.tool.name", "tool.name", "ai.toolCall.name", "traceloop.entity.name"),
    "call_id": (
        "gen_ai.tool.call.id",
        "tool.id",
        "tool_call.id",
        "ai.toolCall.id",
        "gen_ai.tool.call_id",
        "tool_call_id",
    ),
    "arguments": (
        *("gen_ai.tool.call.arguments", "gcp.vertex.agent.tool_call_args", "ai.toolCall.args", "ai.toolCall.input"),
        *("gen_ai.tool.args", "gen_ai.tool.arguments", "gen_ai.tool.input", "tool_arguments", "tool.arguments"),
        "tool_call.function.arguments",
    ),
    "result": (
        *("gen_ai.tool.call.result", "gcp.vertex.agent.tool_response", "ai.toolCall.result", "ai.toolCall.output"),
        *("gen_ai.tool.result", "gen_ai.tool.output", "tool_response", "tool.result", "tool.output"),
    ),
    "prompt": ("gen_ai.input.messages", "llm.input_messages", "gcp.vertex.agent.llm_request", "ai.prompt.messages"),
    "reply": ("gen_ai.output.messages", "llm.output_messages", "gcp.vertex.agent.llm_response"),
    "input": (
        *("input.value", "traceloop.entity.input", "langfuse.observation.input", "mlflow.spanInputs"),
        *("gen_ai.prompt", "ai.prompt"),
    ),
    "output": (
        *("output.value", "traceloop.entity.output", "langfuse.observation.output", "mlflow.spanOutputs"),
        *("gen_ai.completion", "gen_ai.output", "ai.response.text", "final_result"),
    ),
    "conversation": (
        *("gen_ai.conversation.id", "session.id", "langfuse.session.id", "gcp.vertex.agent.session_id"),
        *("conversation.id", "conversation_id", "session_id", "thread_id", "langsmith.metadata.thread_id"),
        *("langsmith.metadata.session_id", "ai.telemetry.metadata.sessionId"),
        *("traceloop.association.properties.session_id", "traceloop.association.properties.thread_id"),
    ),
    "agent": ("gen_ai.agent.name", "agent.name"),
    "model": ("gen_ai.request.model", "llm.model_name", "ai.model.id"),
}
_KINDS: dict[str, Literal["tool", "model", "agent"]] = {
    **dict.fromkeys(("tool", "execute_tool", "ai.toolcall", "tools/call"), "tool"),
    **dict.fromkeys(("llm", "chat", "generation", "generate_content", "text_completion", "call_llm"), "model"),
    **dict.fromkeys(("chat_model", "completion", "ai.generatetext.dogenerate", "ai.streamtext.dostream"), "model"),
    **dict.fromkeys(("agent", "invoke_agent", "ai.generatetext", "ai.streamtext"), "agent"),
}
_SPREAD = {
    "prompt": ("llm.input_messages.", "gen_ai.prompt."),
    "reply": ("llm.output_messages.", "gen_ai.completion."),
}
_METADATA = (
    *("metadata.", "langfuse.trace.metadata.", "langsmith.metadata.", "ai.telemetry.metadata."),
    "traceloop.association.properties.",
)
_CONVENTIONS = {
    *("gen_ai", "llm", "openinference", "input", "output", "tool", "tool_call", "agent", "graph", "metadata", "ai"),
    *("gcp", "traceloop", "langfuse", "langsmith", "mlflow", "logfire", "pydantic_ai", "operation", "resource"),
    *("otel", "span", "telemetry", "code", "thread", "error", "exception", "http", "url", "net", "network", "rpc"),
    *("server", "client", "user_agent", "process", "host", "os", "k8s", "container", "aws", "consequa_x", "mcp"),
}
_NAMES_A_TOOL = re.compile(r"(?!code\.)(?:.*\.)?(?:tool(?:[._]?call)?[._]?name|tool)", re.IGNORECASE).fullmatch
_NAMED_FOR_A_TOOL = re.compile(
    r"(?:^|[ .:])(?:tool|tool[_ -]?(?:call|use)|function[_ -]?call)(?:$|[ .:])", re.IGNORECASE
)
_BEEAI_EVENT = re.compile(r"tool\.(?:\w+\.)*(\w+)\.(start|success|error|retry|finish)").fullmatch
_REMARKS = ("error.type", "gen_ai.tool.status", "exception.type", "tool.parameters")
"""What few spans of tools have."""
_KNOWN = {key for keys in _MEANINGS.values() for key in keys}


class _Layout(msgspec.Struct, frozen=True):
    """Which of a span's attributes say what. Spans come in few layouts, so each is worked out once."""

    kind: tuple[str, ...]
    spread: dict[str, list[tuple[str, list[str]]]]
    """The attributes over which a list of messages is spread, each with its path."""
    labels: list[tuple[str, str]]
    has_labels: bool
    has_remarks: bool
    """Whether there is any of `_REMARKS`."""
    has_prompt: bool
    is_mlflow: bool
    suspect: str | None
    """An attribute that seems to name a tool, in a dialect that is not known."""
    # For each name in `_MEANINGS`, the attribute that has it.
    tool: Any
    call_id: Any
    arguments: Any
    result: Any
    prompt: Any
    reply: Any
    input: Any
    output: Any
    conversation: Any
    agent: Any
    model: Any


def describe(span: Span, name: Any, attributes: Json, events: SpanEvents = (), error: str | None = None) -> Span:
    """Fill in a span from its attributes, none of which is null. `error` is its status message, if it failed."""
    if events:
        attributes = _from_events(events) | attributes
    layout = _layout(tuple(attributes))
    if layout.is_mlflow and str(attributes["mlflow.spanType"]).startswith('"'):  # It saves every value as JSON.
        attributes = {key: parsed(each) if str(each)[:1] == '"' else each for key, each in attributes.items()}
    if layout.conversation:
        span.conversation = as_name(attributes[layout.conversation])
    if layout.agent:
        span.agent = as_name(attributes[layout.agent])
    stated = attributes[layout.kind[0]] if layout.kind else None
    kind = (_KINDS.get(stated) if type(stated) is str else None) or _kind(layout, attributes, name)
    if kind == "tool":
        _describe_tool(span, name, attributes, layout, error)
    elif kind or (span.parent is None and layout.kind):
        _describe_speaker(span, kind, attributes, layout)
    else:
        if layout.suspect:
            span.suspects = [as_text(attributes[layout.suspect])[:100]]
        elif type(name) is str and _is_named_for_a_tool(name):
            span.suspects = [""]
        if span.parent is not None:
            return span
    if layout.model and type(model := attributes[layout.model]) is str:
        span.labels = {"model": model}
    if layout.has_labels:
        span.labels = (span.labels or {}) | _labels(attributes, layout)
    return span


def resource_labels(attributes: Json) -> Labels:
    """The attributes of a service that may tell its runs apart."""
    labels = _labels(attributes, _layout(tuple(attributes)))
    if str(labels.get("service.name")).startswith("unknown_service"):
        del labels["service.name"]
    return labels


@lru_cache(maxsize=1024)
def _layout(present: tuple[str, ...]) -> _Layout:
    has = set(present)
    keys = {meaning: next((key for key in known if key in has), None) for meaning, known in _MEANINGS.items()}
    spread: dict[str, list[tuple[str, list[str]]]] = {}
    labels = []
    for key in present:
        for meaning, prefixes in _SPREAD.items():
            if key.startswith(prefixes) and (path := key.split(".")[2:])[0].isdecimal():
                spread.setdefault(meaning, []).append((key, path))
        if prefix := next((prefix for prefix in _METADATA if key.startswith(prefix)), None):
            labels.append((key, key.removeprefix(prefix)))
        elif key.partition(".")[0] not in _CONVENTIONS and key not in _KNOWN:
            labels.append((key, key))
    kind = tuple(key for key in _KIND if key in has)
    suspect = next(filter(_NAMES_A_TOOL, present), None)
    has_labels, has_remarks = bool(labels) or "metadata" in has, not has.isdisjoint(_REMARKS)
    return _Layout(
        kind,
        spread,
        labels,
        has_labels,
        has_remarks,
        not has.isdisjoint(PROMPT_KEYS),
        "mlflow.spanType" in has,
        suspect,
        **keys,
    )


@lru_cache(maxsize=1024)
def _is_named_for_a_tool(name: str) -> bool:
    return _NAMED_FOR_A_TOOL.search(name) is not None


def _kind(layout: _Layout, attributes: Json, name: Any) -> Literal["tool", "model", "agent"] | None:
    for key in layout.kind:
        if kind := _KINDS.get(named := str(attributes[key])) or _KINDS.get(named.strip('"').lower()):
            return kind
    if layout.kind and str(attributes[layout.kind[0]]).lower() not in ("span", "unknown"):
        return None
    if layout.tool not in (None, "traceloop.entity.name") or str(name).startswith("execute_tool "):
        return "tool"
    return "model" if layout.reply or layout.model or layout.spread else None


def _describe_speaker(span: Span, kind: Literal["model", "agent"] | None, attributes: Json, layout: _Layout) -> None:
    get = attributes.get
    prompt, reply = get(layout.prompt), get(layout.reply)
    if layout.spread:
        prompt = prompt or gathered(layout.spread.get("prompt", []), attributes)
        reply = reply or gathered(layout.spread.get("reply", []), attributes)
    prompt, reply = prompt or get(layout.input), reply or get(layout.output)
    if "ai.response.toolCalls" in attributes:
        reply = [{"content": reply, "tool_calls": parsed(attributes["ai.response.toolCalls"])}]
    if kind or prompt or reply:
        if isinstance(prompt, list) or isinstance(reply, list):
            prompt, reply = nested(prompt), nested(reply)
        span.spoke(kind or "agent", prompt, reply)
    if layout.has_prompt and not span.answers:
        span.prompt = either(prompt_beside(attributes), span.prompt)
    if kind == "agent" and span.said is None and layout.output:
        span.spoke(kind, None, get(layout.output))


def _describe_tool(span: Span, name: Any, attributes: Json, layout: _Layout, error: str | None) -> None:
    get = attributes.get
    tool, call_id = get(layout.tool), get(layout.call_id)
    if (
        type(tool) is type(call_id) is str
        and call_id
        and tool.isidentifier()
        and error is None
        and not layout.has_remarks
    ):
        arguments, result = get(layout.arguments or layout.input), get(layout.result or layout.output)
        span.kind = "tool"  # The usual span, which needs none of what follows.
        span.call = Call(tool=tool, arguments=arguments, call_id=call_id, answered=result is not None, result=result)
        return
    tool = as_name(tool) or str(name or "").removeprefix("execute_tool ").removeprefix("tools/call ")
    if tool.startswith("(merged"):  # Google's ADK sums up parallel calls in one more span.
        return
    if not tool:
        raise ValidationError("a tool's span has no name. Mend it, or export the log again.")
    arguments, result = get(layout.arguments or layout.input), get(layout.result or layout.output)
    if not layout.tool and (event := _BEEAI_EVENT(str(get("target")))):  # BeeAI has a span for each stage of a call.
        tool, stage = event.groups()
        if stage in ("success", "error"):
            failed: Literal["error"] | None = "error" if stage == "error" else None
            span.kind, span.answers = "model", [Answer(None, tool, result or _error(attributes, result, error), failed)]
        if stage != "start":
            return
    if layout.has_remarks or error is not None:
        error = _error(attributes, result, error)
        if "tool.parameters" in attributes:
            arguments = _with_parameters(arguments, as_object(attributes["tool.parameters"]))
    span.ran(tool, arguments, result, as_name(call_id), error)


def _error(attributes: Json, result: Any, status: str | None) -> str | None:
    if "error.type" in attributes or attributes.get("gen_ai.tool.status") == "error":
        status = status or ""
    if status is None and not (result is None and "exception.type" in attributes):
        return None
    kind = first(attributes, "exception.type", "error.type")
    detail = status or as_text(attributes.get("exception.message", ""))
    named = kind is None or str(kind).rpartition(".")[2] in detail[:80]
    return detail if named else f"{kind}: {detail}".removesuffix(": ")


def _with_parameters(arguments: Any, parameters: Json) -> Any:
    """OpenInference's `tool.parameters` is a schema, which names a lone argument, or else the arguments."""
    properties = parameters.get("properties", parameters)
    if not (isinstance(properties, dict) and all(isinstance(each, dict) for each in properties.values())):
        return parameters if arguments is None else arguments
    if len(properties) == 1 and isinstance(arguments, str) and not arguments.lstrip().startswith(("{", "_", "<")):
        [(name, schema)] = properties.items()
        return {name: arguments if schema.get("type") == "string" else parsed(arguments)}
    return arguments


def _from_events(events: SpanEvents) -> Json:
    """Content that was sent as events, under the attributes that now stand for it."""
    merged: Json = {}
    prompt = []
    for name, attributes in events:
        if name == "gen_ai.choice":
            reply = parsed(first(attributes, "message", "content"))
            merged["gen_ai.completion"] = reply if isinstance(reply, dict) else {"content": reply}
        elif name in ("gen_ai.user.message", "gen_ai.assistant.message", "gen_ai.tool.message"):
            content = attributes.get("content")
            merged["gen_ai.tool.input"] = content
            blocks = parsed(content)
            role = name.split(".")[1]
            prompt.append({**attributes, "role": role, "content": blocks if isinstance(blocks, list) else content})
        else:
            merged |= attributes
    return merged | ({"gen_ai.input.messages": prompt} if prompt else {})


def _labels(attributes: Json, layout: _Layout) -> Labels:
    found = {label: attributes[key] for key, label in layout.labels}
    return labels_of(as_object(attributes["metadata"]) | found if "metadata" in attributes else found)
