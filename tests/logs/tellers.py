"""Any conversation, written in each format as the records of a log."""

import base64
import json
from datetime import UTC, datetime
from itertools import groupby
from string import ascii_letters, digits

from consequa_x.logs import Call, Message, Run
from tests.logs.samples import T0, agent, answers, user


class Lines(list):
    """Records that a log keeps together, as the events of one stream."""


def conversation(random, number):
    """A few turns, with parallel calls and calls that recur. All conversations open with the same words."""
    now, steps = T0 + number * 3_600_000, []
    for turn in range(random.randint(1, 3)):
        steps.append(Message(role="user", text=f"Request {turn}.", time_ms=(now := now + 4000)))
        for _ in range(random.randint(turn == 0, 2)):
            now += 4000
            for _ in range(random.choice([1, 1, 2, 3])):
                call_id = "call_" + "".join(random.choices(ascii_letters + digits, k=24))
                steps.append(
                    Call(
                        tool=random.choice(["issue_refund", "send_email"]),
                        arguments={"order": random.choice(["A1", 'B "2"', "Ç3"]), "amount": random.choice([5, 7.5])},
                        call_id=call_id,
                        answered=True,
                        result={"id": f"r{random.getrandbits(30)}"},
                        started_ms=now,
                        ended_ms=now + 1000,
                    )
                )
        steps.append(Message(role="agent", text=f"Done {turn}.", time_ms=(now := now + 4000)))
    return Run(id=f"{random.getrandbits(128):032x}", steps=steps)


def _groups(run):
    """Each message alone, and parallel calls together."""
    grouped = groupby(run.steps, lambda step: step.started_ms if isinstance(step, Call) else id(step))
    return [list(group) for _, group in grouped]


def _iso(ms):
    return datetime.fromtimestamp(ms / 1000, UTC).isoformat()


def _told(run, say, ask, answer):
    """Each message after its time and whether it is the model's."""
    told = []
    for group in _groups(run):
        if isinstance(head := group[0], Message):
            told.append((head.time_ms, head.role == "agent", [say(head)]))
        else:
            told += [(head.started_ms, True, ask(group)), (head.ended_ms, False, answer(group))]
    return told


def _messages(told):
    return [message for _, _, messages in told for message in messages]


def _exchanges(told):
    """The time, the history and the reply of each call of the model."""
    return [(ms, _messages(told[:end]), reply) for end, (ms, is_reply, reply) in enumerate(told) if is_reply]


def _say(message):
    return (user if message.role == "user" else agent)(message.text)


def _request(call):
    return {"id": call.call_id, "type": "function", "function": {"name": call.tool, "arguments": _arguments(call)}}


def _arguments(call):
    return json.dumps(call.arguments)


def _openai(run):
    return _told(
        run,
        _say,
        lambda calls: [{"role": "assistant", "content": None, "tool_calls": [*map(_request, calls)]}],
        lambda calls: [answers(call.call_id, call.result) for call in calls],
    )


def _anthropic(run):
    return _told(
        run,
        lambda message: _say(message) | {"content": [{"type": "text", "text": message.text}]},
        lambda calls: [
            agent([{"type": "tool_use", "id": c.call_id, "name": c.tool, "input": c.arguments} for c in calls])
        ],
        lambda calls: [
            user([{"type": "tool_result", "tool_use_id": c.call_id, "content": json.dumps(c.result)} for c in calls])
        ],
    )


def _converse(run):
    return _told(
        run,
        lambda message: _say(message) | {"content": [{"text": message.text}]},
        lambda calls: [
            agent([{"toolUse": {"toolUseId": c.call_id, "name": c.tool, "input": c.arguments}} for c in calls])
        ],
        lambda calls: [
            user([{"toolResult": {"toolUseId": c.call_id, "content": [{"json": c.result}]}} for c in calls])
        ],
    )


def _items(run):
    return _told(
        run,
        lambda message: _say(message) | {"type": "message"},
        lambda calls: [
            {"type": "function_call", "call_id": c.call_id, "name": c.tool, "arguments": _arguments(c)} for c in calls
        ],
        lambda calls: [
            {"type": "function_call_output", "call_id": c.call_id, "output": json.dumps(c.result)} for c in calls
        ],
    )


def _tagged(tag, values):
    return "\n".join(f"<{tag}>\n{json.dumps(value)}\n</{tag}>" for value in values)


def _hermes(run):
    return _told(
        run,
        _say,
        lambda calls: [agent(_tagged("tool_call", ({"name": c.tool, "arguments": c.arguments} for c in calls)))],
        lambda calls: [user(_tagged("tool_response", (call.result for call in calls)))],
    )


def _pieces(text):
    return [text[start : start + 7] for start in range(0, len(text), 7)]


def chunks(reply, name):
    """The pieces of parallel calls come in turns."""
    calls = reply.get("tool_calls", [])
    deltas = [{"role": "assistant"}, *({"content": piece} for piece in _pieces(reply["content"] or ""))]
    deltas += [
        {"tool_calls": [call | {"index": n, "function": {"name": call["function"]["name"]}}]}
        for n, call in enumerate(calls)
    ]
    pieces = [
        (at, n, piece)
        for n, call in enumerate(calls)
        for at, piece in enumerate(_pieces(call["function"]["arguments"]))
    ]
    deltas += [{"tool_calls": [{"index": n, "function": {"arguments": piece}}]} for _, n, piece in sorted(pieces)]
    choices = [[{"index": 0, "delta": delta}] for delta in deltas] + [[{"delta": {}, "finish_reason": "stop"}], []]
    return [{"id": f"chatcmpl-{name}", "object": "chat.completion.chunk", "choices": each} for each in choices]


def message_events(reply, name):
    events = [{"type": "message_start", "message": {"id": f"msg_{name}", **agent([])}}, {"type": "ping"}]
    for index, block in enumerate(reply["content"]):
        is_text = block["type"] == "text"
        opened = block | ({"text": ""} if is_text else {"input": {}})
        key, text = ("text", block["text"]) if is_text else ("partial_json", json.dumps(block["input"]))
        events.append({"type": "content_block_start", "index": index, "content_block": opened})
        events += [{"type": "content_block_delta", "index": index, "delta": {key: piece}} for piece in _pieces(text)]
        events.append({"type": "content_block_stop", "index": index})
    return [*events, {"type": "message_stop"}]


def response_events(output, name):
    events = [{"type": "response.created", "response": {"id": f"resp_{name}", "output": []}}]
    for index, item in enumerate(output):
        events += [
            {"type": f"response.output_item.{stage}", "output_index": index, "item": item}
            for stage in ("added", "done")
        ]
    return [*events, {"type": "response.completed", "response": {"id": f"resp_{name}", "output": output}}]


def server_sent(events):
    return "".join(f"data: {json.dumps(event)}\n\n" for event in events) + "data: [DONE]\n\n"


def _completion(reply):
    return {"object": "chat.completion", "choices": [{"index": 0, "message": reply}]}


def whole_chat(run):
    return [{"id": run.id, "messages": _messages(_openai(run))}]


def hermes(run):
    return [{"id": run.id, "messages": _messages(_hermes(run))}]


def sharegpt(run):
    turns = [
        {"from": {"user": "human"}.get(each["role"], "gpt"), "value": each["content"]}
        for each in _messages(_hermes(run))
    ]
    return [{"id": run.id, "conversations": turns}]


def turns(run):
    told = _openai(run)
    starts = [at for at, (_, _, messages) in enumerate(told) if messages[0]["role"] == "user"]
    return [
        {"session_id": run.id, "timestamp": _iso(told[start][0]), "messages": _messages(told[start:end])}
        for start, end in zip(starts, [*starts[1:], None], strict=True)
    ]


def message_rows(run):
    return [each | {"conversation_id": run.id, "timestamp": _iso(ms)} for ms, _, some in _openai(run) for each in some]


def requests(run):
    return [
        {"request": {"messages": history}, "response": _completion(reply)}
        for _, history, [reply] in _exchanges(_openai(run))
    ]


def chat_chunks(run):
    return [
        {"request": {"messages": history}, "response": chunks(reply, ms)}
        for ms, history, [reply] in _exchanges(_openai(run))
    ]


def chunk_lines(run):
    return [Lines([{"messages": history}, *chunks(reply, ms)]) for ms, history, [reply] in _exchanges(_openai(run))]


def anthropic_events(run):
    return [
        {"request": {"messages": history}, "response": server_sent(message_events(reply, ms))}
        for ms, history, [reply] in _exchanges(_anthropic(run))
    ]


def anthropic_event_lines(run):
    return [
        Lines([{"messages": history}, *message_events(reply, ms)])
        for ms, history, [reply] in _exchanges(_anthropic(run))
    ]


def response_event_lines(run):
    return [Lines([{"input": history}, *response_events(reply, ms)]) for ms, history, reply in _exchanges(_items(run))]


def stored_responses(run):
    told, records, previous = _items(run), [], None
    for (_, _, given), (ms, _, output) in zip(told[::2], told[1::2], strict=True):
        response = {"id": f"resp_{ms}", "object": "response", "output": output}
        records.append({"request": {"input": given, "previous_response_id": previous}, "response": response})
        previous = response["id"]
    return records


def item_pages(run):
    items = [item | {"id": f"item_{run.id}_{n}"} for n, item in enumerate(_messages(_items(run)))][::-1]
    return [
        Lines(
            {"object": "list", "data": items[at : at + 3], "has_more": at + 3 < len(items)}
            for at in range(0, len(items), 3)
        )
    ]


def openai_batch(run):
    _, history, [reply] = _exchanges(_openai(run))[-1]
    result = {"id": f"batch_req_{run.id}", "custom_id": run.id, "response": {"body": _completion(reply)}, "error": None}
    return [{"custom_id": run.id, "method": "POST", "body": {"messages": history}}, result]


def anthropic_batch(run):
    _, history, [reply] = _exchanges(_anthropic(run))[-1]
    result = {"custom_id": run.id, "result": {"type": "succeeded", "message": reply}}
    return [{"custom_id": run.id, "params": {"messages": history}}, result]


def bedrock(run):
    return [
        {
            "schemaType": "ModelInvocationLog",
            "timestamp": _iso(ms),
            "requestId": f"request-{ms}",
            "input": {"inputBodyJson": {"messages": history}},
            "output": {"outputBodyJson": {"output": {"message": reply}}},
        }
        for ms, history, [reply] in _exchanges(_converse(run))
    ]


def cloudwatch(run):
    return [{"timestamp": T0, "logStreamName": "s", "message": json.dumps(record)} for record in bedrock(run)]


def claude_session(run):
    return [
        {
            "type": message["role"],
            "message": message,
            "sessionId": run.id,
            "uuid": f"{run.id}-{ms}",
            "timestamp": _iso(ms),
        }
        for ms, _, [message] in _anthropic(run)
    ]


def codex(run):
    rows = [
        {"type": "response_item", "timestamp": _iso(ms), "payload": item}
        for ms, _, items in _items(run)
        for item in items
    ]
    return [Lines([{"type": "session_meta", "payload": {"id": run.id}}, *rows])]


def gemini_cli(run):
    def call(each):
        result = [{"functionResponse": {"id": each.call_id, "name": each.tool, "response": {"output": each.result}}}]
        return {"id": each.call_id, "name": each.tool, "args": each.arguments, "status": "success", "result": result}

    told = _told(
        run,
        lambda message: {"type": "user" if message.role == "user" else "gemini", "content": message.text},
        lambda calls: [{"type": "gemini", "content": "", "toolCalls": [*map(call, calls)]}],
        lambda _: [],
    )
    return [{"sessionId": run.id, "messages": _messages(told)}]


def tau2(run):
    return [{"id": run.id, "task_id": "1", "termination_reason": "user_stop", "messages": _messages(_openai(run))}]


def inspect(run):
    return [{"eval": {"task": "refunds"}, "samples": [{"id": run.id, "epoch": 1, "messages": _messages(_openai(run))}]}]


def _spans(run):
    """The id, times, kind, name, call id, input and output of each span."""
    models = [
        (ms - 900, ms - 100, "llm", "chat", None, history, reply) for ms, history, reply in _exchanges(_openai(run))
    ]
    tools = [
        (call.started_ms + n, call.ended_ms, "tool", call.tool, call.call_id, call.arguments, call.result)
        for n, call in enumerate(run.calls)
    ]
    return [(f"{run.id[:12]}{n:04x}", *span) for n, span in enumerate(models + tools, 1)]


def _attributes(kind, name, call_id, given, returned):
    if kind == "llm":
        keys = {"gen_ai.input.messages": json.dumps(given), "gen_ai.output.messages": json.dumps(returned)}
        return {"gen_ai.operation.name": "chat", **keys}
    keys = {"gen_ai.tool.call.arguments": json.dumps(given), "gen_ai.tool.call.result": json.dumps(returned)}
    return {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name, "gen_ai.tool.call.id": call_id, **keys}


def sdk_spans(run):
    return [
        {
            "name": "span",
            "context": {"trace_id": run.id, "span_id": span_id},
            "start_time": _iso(start),
            "end_time": _iso(end),
            "attributes": _attributes(*rest),
        }
        for span_id, start, end, *rest in _spans(run)
    ]


def model_spans(run):
    return [span for span in sdk_spans(run) if "gen_ai.tool.name" not in span["attributes"]]


def spans_and_chat(run):
    """Two logs of one run, which share only the ids of its calls."""
    return [span for span in sdk_spans(run) if "gen_ai.tool.name" in span["attributes"]] + requests(run)


def _pairs(attributes):
    return [{"key": key, "value": {"stringValue": value}} for key, value in attributes.items()]


def otlp(run):
    spans = [
        {
            "traceId": run.id,
            "spanId": span_id,
            "startTimeUnixNano": str(start * 10**6),
            "endTimeUnixNano": str(end * 10**6),
            "attributes": _pairs(_attributes(*rest)),
        }
        for span_id, start, end, *rest in _spans(run)
    ]
    return [{"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]} for span in spans]


def jaeger(run):
    return [
        {
            "traceID": run.id,
            "spanID": span_id,
            "operationName": "span",
            "startTime": start * 1000,
            "duration": (end - start) * 1000,
            "tags": [{"key": key, "value": value} for key, value in _attributes(*rest).items()],
        }
        for span_id, start, end, *rest in _spans(run)
    ]


def phoenix(run):
    return [
        {
            "name": name,
            "span_kind": kind.upper(),
            "context.trace_id": run.id,
            "context.span_id": span_id,
            "start_time": _iso(start),
            "end_time": _iso(end),
            "attributes.input.value": json.dumps(given),
            "attributes.output.value": json.dumps(returned),
        }
        for span_id, start, end, kind, name, _, given, returned in _spans(run)
    ]


def langfuse(run):
    return [
        {"id": span_id, "traceId": run.id, "type": "TOOL" if kind == "tool" else "GENERATION", "name": name}
        | {"startTime": _iso(start), "endTime": _iso(end), "input": given, "output": returned}
        for span_id, start, end, kind, name, _, given, returned in _spans(run)
    ]


def langsmith(run):
    return [
        {"id": span_id, "trace_id": run.id, "run_type": kind, "name": name, "start_time": _iso(start)}
        | {"end_time": _iso(end), "inputs": given, "outputs": returned}
        for span_id, start, end, kind, name, _, given, returned in _spans(run)
    ]


def mlflow(run):
    def encoded(hex_id):
        return base64.b64encode(bytes.fromhex(hex_id)).decode()

    spans = [
        {
            "trace_id": encoded(run.id),
            "span_id": encoded(span_id),
            "name": name,
            "start_time_unix_nano": start * 10**6,
            "end_time_unix_nano": end * 10**6,
            "attributes": {
                "mlflow.spanType": json.dumps(kind.upper()),
                "mlflow.spanInputs": json.dumps(given),
                "mlflow.spanOutputs": json.dumps(json.dumps(returned)),
            },
        }
        for span_id, start, end, kind, name, _, given, returned in _spans(run)
    ]
    return [{"info": {"trace_id": f"tr-{run.id}", "trace_location": {}}, "data": {"spans": spans}}]


def log_records(run):
    """Each turn is a trace of its own, with no conversation id."""
    records = []
    for ms, history, [reply] in _exchanges(_openai(run)):
        turn = sum(message["role"] == "user" for message in history)
        events = [(f"gen_ai.{each['role']}.message", each | {"id": each.get("tool_call_id")}) for each in history]
        for n, (name, body) in enumerate([*events, ("gen_ai.choice", {"index": 0, "message": reply})]):
            ids = {"traceId": f"{run.id[:-1]}{turn}", "spanId": f"{ms:016x}"}
            records.append({"timeUnixNano": ms * 10**6 + n, "severityNumber": 9, "eventName": name, "body": body} | ids)
    return records


_IN_ANY_ORDER = (
    *(whole_chat, hermes, sharegpt, turns, message_rows, requests, chat_chunks, chunk_lines, anthropic_events),
    *(anthropic_event_lines, response_event_lines, stored_responses, item_pages, openai_batch, anthropic_batch),
    *(bedrock, cloudwatch, claude_session, codex, gemini_cli, tau2, inspect, sdk_spans, model_spans, spans_and_chat),
    *(otlp, jaeger, phoenix, langfuse, langsmith, mlflow, log_records),
)
TELLERS = {teller.__name__: teller for teller in _IN_ANY_ORDER}
