"""Writes the logs in this folder with the real libraries, around a scripted model. It needs no network.

    pip install anthropic openai mlflow-skinny opentelemetry-exporter-otlp-proto-http \
        opentelemetry-instrumentation-openai-v2 "opentelemetry-util-genai<0.5" pandas httpx
    python tests/logs/written/write.py

Each tells one story: a refund of A1 succeeds, an email fails, and the agent says so.
"""

import gzip
import importlib
import json
import os
import struct
import tempfile
from pathlib import Path

HERE = Path(__file__).parent
ASK, DONE = "Refund A1 and email me.", "I refunded A1, but could not send the email."
CALLS = [
    ("call_Qm3VtK8dLw2ZpX7aRb5NcE1u", "issue_refund", {"order_id": "A1", "amount": 50}, {"id": "rf_1"}),
    ("call_Hs6YfB9gJx4TnW0kUd2MvP8o", "send_email", {"to": "pat@example.com"}, {"error": "mailbox is full"}),
]


def save(name, data):
    (HERE / f"{name}.gz").write_bytes(gzip.compress(data if isinstance(data, bytes) else data.encode(), mtime=0))


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def client_of(library, name, reply):
    """A client whose server is the function `reply`, from a request's body to JSON or to a list of events."""
    http = importlib.import_module(library.DefaultHttpxClient.__mro__[1].__module__.partition(".")[0])

    def answer(request):
        body = reply(json.loads(request.content))
        if isinstance(body, dict):
            return http.Response(200, json=body)
        text = "".join(f"event: {each['type']}\ndata: {json.dumps(each)}\n\n" for each in body)
        return http.Response(200, text=text, headers={"content-type": "text/event-stream"})

    return getattr(library, name)(api_key="none", http_client=http.Client(transport=http.MockTransport(answer)))


def completion(request):
    turn = sum(message["role"] == "tool" for message in request["messages"])
    message = {"role": "assistant", "content": DONE}
    if turn < len(CALLS):
        call_id, tool, arguments, _ = CALLS[turn]
        function = {"name": tool, "arguments": json.dumps(arguments)}
        message = {"role": "assistant", "tool_calls": [{"id": call_id, "type": "function", "function": function}]}
    choice = {"index": 0, "message": message, "finish_reason": "stop"}
    return {"id": f"chatcmpl-{turn}", "object": "chat.completion", "created": 1, "model": "m", "choices": [choice]}


def openai_agent(run_tool):
    import openai

    client, messages = client_of(openai, "OpenAI", completion), [{"role": "user", "content": ASK}]
    while (reply := client.chat.completions.create(model="m", messages=messages).choices[0].message).tool_calls:
        [call] = reply.tool_calls
        result = run_tool(call.function.name, json.loads(call.function.arguments))
        messages += [reply.to_dict(), {"role": "tool", "tool_call_id": call.id, "content": result}]
    return reply.content


def result_of(tool, _arguments=None):
    return next(json.dumps(result) for _, name, _, result in CALLS if name == tool)


def write_anthropic():
    import anthropic

    def events(request):
        turn = len(request["messages"]) // 2
        block, deltas = {"type": "text", "text": ""}, [{"type": "text_delta", "text": DONE}]
        if turn < len(CALLS):
            call_id, tool, arguments, _ = CALLS[turn]
            block, text = {"type": "tool_use", "id": call_id, "name": tool, "input": {}}, json.dumps(arguments)
            deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in ("", text[:9], text[9:])]
        usage = {"input_tokens": 1, "output_tokens": 1}
        message = {"id": f"msg_{turn}", "type": "message", "role": "assistant", "model": "m", "content": []}
        return [
            {"type": "message_start", "message": message | {"usage": usage}},
            {"type": "content_block_start", "index": 0, "content_block": block},
            *({"type": "content_block_delta", "index": 0, "delta": delta} for delta in deltas),
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": usage},
            {"type": "message_stop"},
        ]

    client, messages, logged = client_of(anthropic, "Anthropic", events), [{"role": "user", "content": ASK}], []
    while True:
        logged.append({"model": "m", "messages": list(messages)})
        with client.messages.stream(model="m", max_tokens=9, messages=messages) as stream:
            logged += [event.model_dump(mode="json", warnings=False) for event in stream]
            [block] = stream.get_final_message().content
        if block.type == "text":
            return save("anthropic-stream.jsonl", lines(logged))
        result = {"type": "tool_result", "tool_use_id": block.id, "content": result_of(block.name)}
        messages += [{"role": "assistant", "content": [block.to_dict()]}, {"role": "user", "content": [result]}]


def write_opentelemetry():
    from google.protobuf.json_format import MessageToDict
    from opentelemetry.exporter.otlp.proto.common.log_encoder import encode_logs
    from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
    from opentelemetry.instrumentation.openai_v2 import OpenAIInstrumentor
    from opentelemetry.sdk._logs import LoggerProvider
    from opentelemetry.sdk._logs.export import InMemoryLogRecordExporter, SimpleLogRecordProcessor
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

    spans, records = InMemorySpanExporter(), InMemoryLogRecordExporter()
    tracers, loggers = TracerProvider(), LoggerProvider()
    tracers.add_span_processor(SimpleSpanProcessor(spans))
    loggers.add_log_record_processor(SimpleLogRecordProcessor(records))
    tracer, instrumentor = tracers.get_tracer("shop"), OpenAIInstrumentor()

    def run_tool(tool, arguments):
        content = {"gen_ai.tool.call.arguments": json.dumps(arguments), "gen_ai.tool.call.result": result_of(tool)}
        with tracer.start_as_current_span(f"execute_tool {tool}", attributes=content):
            return result_of(tool)

    instrumentor.instrument(tracer_provider=tracers, logger_provider=loggers)
    with tracer.start_as_current_span("ticket"):
        openai_agent(run_tool)
    bodies = [encode_spans([span]).SerializeToString() for span in spans.get_finished_spans()]
    save("otel-spans.pb", b"".join(struct.pack(">I", len(body)) + body for body in bodies))
    save("otel-logs.pb", encode_logs(records.get_finished_logs()).SerializeToString())
    save("otel-logs.json", json.dumps(MessageToDict(encode_logs(records.get_finished_logs()))))
    records.clear()
    openai_agent(result_of)  # With no span around it, each call of the model is a trace of its own.
    save("otel-logs-console.txt", "\n".join(record.to_json() for record in records.get_finished_logs()))
    instrumentor.uninstrument()


def write_mlflow():
    import mlflow

    def run_tool(tool, arguments):
        with mlflow.start_span(tool, span_type="TOOL") as span:
            span.set_inputs(arguments)
            span.set_outputs(result_of(tool))
        return result_of(tool)

    with tempfile.TemporaryDirectory() as folder:
        os.environ["MLFLOW_ALLOW_FILE_STORE"] = "true"
        mlflow.set_tracking_uri(Path(folder).as_uri())
        mlflow.set_experiment("shop")
        mlflow.openai.autolog()
        with mlflow.start_span("agent", span_type="AGENT"):
            mlflow.update_current_trace(metadata={"mlflow.trace.session": "ticket-7"})
            openai_agent(run_tool)
        mlflow.flush_trace_async_logging()
        trace = mlflow.get_trace(mlflow.get_last_active_trace_id()).to_dict()
    trace["info"] |= {
        "tags": {},
        "trace_metadata": {"mlflow.trace.session": "ticket-7"},
    }  # The rest is of this machine.
    save("mlflow.json", json.dumps(trace))


if __name__ == "__main__":
    os.environ |= {"MLFLOW_DISABLE_TELEMETRY": "true", "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": "true"}
    write_anthropic()
    write_opentelemetry()
    write_mlflow()
