"""One conversation, told as each framework or platform would log it. A teller gives the records in file order."""

import json
from datetime import UTC, datetime
from itertools import groupby

from consequa_x.logs import Call, Message

T0 = 1_767_603_600_000


def iso(ms):
    return datetime.fromtimestamp(ms / 1000, UTC).isoformat()


def beats(run):
    """Each message, and each list of parallel calls, with a time that only grows."""
    time = T0
    for _, group in groupby(run.steps, lambda step: step.started_ms if isinstance(step, Call) else id(step)):
        steps = list(group)
        own = steps[0].time_ms if isinstance(steps[0], Message) else steps[0].started_ms
        time = max(own or 0, time + 10)
        yield time, steps[0] if isinstance(steps[0], Message) else steps


def turns(run):
    """The beats, cut before each message of the user."""
    found = []
    for time, beat in beats(run):
        if isinstance(beat, Message) and beat.role == "user":
            found.append([])
        found[-1].append((time, beat))
    return found


def text(call):
    return json.dumps(call.result)


def pydantic_ai(run):
    """The whole history after each turn."""
    messages, records = [], []

    def add(kind, time, parts):
        messages.append({"kind": kind, "parts": parts, "timestamp": iso(time), "conversation_id": run.id})

    for turn in turns(run):
        for time, beat in turn:
            if isinstance(beat, Message):
                kind, part = ("request", "user-prompt") if beat.role == "user" else ("response", "text")
                add(kind, time, [{"part_kind": part, "content": beat.text}])
                continue
            names = [({"tool_name": call.tool, "tool_call_id": call.call_id}, call) for call in beat]
            add("response", time, [ids | {"part_kind": "tool-call", "args": c.arguments} for ids, c in names])
            add("request", time + 5, [ids | {"part_kind": "tool-return", "content": c.result} for ids, c in names])
        records.append(list(messages))
    return records


def langgraph(run):
    """A state after each step, newest first."""
    messages, states = [], []

    def save(time, *new):
        for message in new:
            messages.append(message | {"id": f"{run.id}-{len(messages)}"})
        config = {"configurable": {"thread_id": run.id, "checkpoint_ns": ""}}
        states.append({"values": {"messages": list(messages)}, "next": [], "config": config, "created_at": iso(time)})

    for time, beat in beats(run):
        if isinstance(beat, Message):
            save(time, {"type": "human" if beat.role == "user" else "ai", "content": beat.text})
            continue
        requests = [{"id": call.call_id, "name": call.tool, "args": call.arguments} for call in beat]
        save(time, {"type": "ai", "content": "", "tool_calls": requests})
        save(time + 5, *({"type": "tool", "content": text(call), "tool_call_id": call.call_id} for call in beat))
    return states[::-1]


def adk(run):
    """Rows of the table of events."""
    rows = []

    def add(author, time, parts):
        ids = {"id": f"e{len(rows)}", "session_id": run.id, "invocation_id": f"e-{run.id}"}
        rows.append(ids | {"author": author, "timestamp": time / 1000, "content": {"parts": parts}})

    for time, beat in beats(run):
        if isinstance(beat, Message):
            add("user" if beat.role == "user" else "clerk", time, [{"text": beat.text}])
            continue
        names = [({"id": call.call_id, "name": call.tool}, call) for call in beat]
        add("clerk", time, [{"function_call": ids | {"args": call.arguments}} for ids, call in names])
        add("clerk", time + 5, [{"function_response": ids | {"response": call.result}} for ids, call in names])
    return rows


def agent_framework(run):
    """The session after each turn."""
    messages, records = [], []
    for turn in turns(run):
        for _, beat in turn:
            if isinstance(beat, Message):
                role = "user" if beat.role == "user" else "assistant"
                messages.append({"role": role, "contents": [{"type": "text", "text": beat.text}]})
                continue
            asks = [
                {"type": "function_call", "call_id": c.call_id, "name": c.tool, "arguments": c.arguments} for c in beat
            ]
            results = [{"type": "function_result", "call_id": c.call_id, "result": text(c)} for c in beat]
            messages += [{"role": "assistant", "contents": asks}, {"role": "tool", "contents": results}]
        records.append({"type": "session", "session_id": run.id, "state": {"in_memory": {"messages": list(messages)}}})
    return records


def autogen(run):
    """The result of each task, saved with the id of the conversation."""
    records = []
    for turn in turns(run):
        messages = []
        for time, beat in turn:
            if isinstance(beat, Message):
                told = [("TextMessage", "user" if beat.role == "user" else "clerk", beat.text)]
            else:
                asks = [{"id": c.call_id, "name": c.tool, "arguments": json.dumps(c.arguments)} for c in beat]
                results = [{"call_id": c.call_id, "name": c.tool, "content": text(c), "is_error": False} for c in beat]
                told = [("ToolCallRequestEvent", "clerk", asks), ("ToolCallExecutionEvent", "clerk", results)]
            messages += [{"type": k, "source": s, "content": c, "created_at": iso(time)} for k, s, c in told]
        records.append({"session_id": run.id, "messages": messages, "stop_reason": None})
    return records


def smolagents(run):
    """It speaks only through `final_answer`, which would be one more call, so the agent's words are left out."""
    steps = []
    for time, beat in beats(run):
        if not isinstance(beat, Message):
            asks = [{"id": c.call_id, "function": {"name": c.tool, "arguments": c.arguments}} for c in beat]
            step = {"step_number": len(steps), "timing": {"start_time": time / 1000}, "action_output": None}
            steps.append(step | {"tool_calls": asks, "observations": "\n".join(map(text, beat))})
        elif beat.role == "user":
            steps.append({"task": beat.text, "task_images": None})
    return [{"session_id": run.id, "steps": steps}]


def n8n(run):
    """An execution for each turn, newest first."""
    executions = []
    for number, turn in enumerate(turns(run)):
        nodes = {}
        for time, beat in turn:
            if isinstance(beat, Message):
                item = {"chatInput": beat.text, "sessionId": run.id} if beat.role == "user" else {"output": beat.text}
                nodes.setdefault(beat.role, []).append({"startTime": time, "data": {"main": [[{"json": item}]]}})
                continue
            for offset, call in enumerate(beat):
                task = {"startTime": time + offset, "executionStatus": "success"}
                task["inputOverride"] = {"ai_tool": [[{"json": call.arguments}]]}
                task["data"] = {"ai_tool": [[{"json": {"response": [call.result]}}]]}
                nodes.setdefault(call.tool, []).append(task)
        executions.append({"id": f"{run.id}-{number}", "workflowId": "w1", "data": {"resultData": {"runData": nodes}}})
    return executions[::-1]


def dify(run):
    """A message for each turn. It cannot log parallel calls to one tool, so each call has a thought of its own."""
    messages = []
    for (time, opening), *rest in turns(run):
        thoughts = []
        for at, beat in rest:
            for step in [beat] if isinstance(beat, Message) else beat:
                thought = {"position": len(thoughts) + 1, "created_at": at / 1000}
                if isinstance(step, Message):
                    thoughts.append(thought | {"thought": step.text})
                    continue
                arguments, result = json.dumps({step.tool: step.arguments}), json.dumps({step.tool: text(step)})
                thoughts.append(thought | {"tool": step.tool, "tool_input": arguments, "observation": result})
        ids = {"id": f"{run.id}-{len(messages)}", "conversation_id": run.id, "created_at": time / 1000}
        messages.append(ids | {"query": opening.text, "answer": "", "agent_thoughts": thoughts})
    return messages


def vapi(run):
    """A webhook for each list of calls, and the report at the end."""
    messages, hooks, call = [], [], {"id": run.id, "type": "webCall"}
    for time, beat in beats(run):
        when = {"time": time, "secondsFromStart": (time - T0) / 1000}
        if isinstance(beat, Message):
            messages.append(when | {"role": "user" if beat.role == "user" else "bot", "message": beat.text})
            continue
        asks = [{"id": c.call_id, "function": {"name": c.tool, "arguments": json.dumps(c.arguments)}} for c in beat]
        hooks.append({"type": "tool-calls", "timestamp": time, "toolCallList": asks, "messages": list(messages)})
        messages.append(when | {"role": "tool_calls", "toolCalls": asks})
        messages += [when | {"role": "tool_call_result", "toolCallId": c.call_id, "result": text(c)} for c in beat]
    hooks.append({"type": "end-of-call-report", "artifact": {"messages": messages}})
    return [{"message": hook | {"call": call}} for hook in hooks]


def retell(run):
    """The three webhooks of a call."""
    items = []
    for time, beat in beats(run):
        seconds = (time - T0) / 1000
        if isinstance(beat, Message):
            items.append({"role": beat.role, "content": beat.text, "words": [{"start": seconds}]})
            continue
        for c in beat:
            ask = {"tool_call_id": c.call_id, "name": c.tool, "arguments": json.dumps(c.arguments)}
            items.append(ask | {"role": "tool_call_invocation", "time_sec": seconds})
        items += [{"role": "tool_call_result", "tool_call_id": c.call_id, "content": text(c)} for c in beat]
    started = {"call_id": run.id, "agent_id": "agent_1", "call_status": "ongoing", "start_timestamp": T0}
    ended = started | {"call_status": "ended", "transcript_with_tool_calls": items}
    return [
        {"event": "call_started", "call": started},
        *({"event": e, "call": ended} for e in ("call_ended", "call_analyzed")),
    ]


def elevenlabs(run):
    """The webhook after a call."""
    transcript = []
    for time, beat in beats(run):
        turn = {"role": "agent", "time_in_call_secs": (time - T0) // 1000}
        if isinstance(beat, Message):
            transcript.append(turn | {"role": beat.role, "message": beat.text})
            continue
        names = [({"request_id": c.call_id, "tool_name": c.tool, "tool_has_been_called": True}, c) for c in beat]
        asks = [ids | {"params_as_json": json.dumps(call.arguments)} for ids, call in names]
        results = [ids | {"result_value": text(call), "is_error": False} for ids, call in names]
        transcript += [turn | {"tool_calls": asks}, turn | {"tool_results": results}]
    data = {"agent_id": "agent_1", "conversation_id": run.id, "metadata": {"start_time_unix_secs": T0 // 1000}}
    return [{"type": "post_call_transcription", "data": data | {"transcript": transcript}}]


def atif(run):
    steps = []
    for number, (time, beat) in enumerate(beats(run), 1):
        step = {"step_id": number, "timestamp": iso(time), "source": "agent", "message": ""}
        if isinstance(beat, Message):
            steps.append(step | {"source": beat.role, "message": beat.text})
            continue
        asks = [{"tool_call_id": c.call_id, "function_name": c.tool, "arguments": c.arguments} for c in beat]
        results = [{"source_call_id": call.call_id, "content": text(call)} for call in beat]
        steps.append(step | {"tool_calls": asks, "observation": {"results": results}})
    return [{"schema_version": "ATIF-v1.6", "session_id": run.id, "agent": {"name": "clerk"}, "steps": steps}]


TELLERS = {
    teller.__name__.replace("_", "-"): teller
    for teller in (
        pydantic_ai,
        langgraph,
        adk,
        agent_framework,
        autogen,
        smolagents,
        n8n,
        dify,
        vapi,
        retell,
        elevenlabs,
        atif,
    )
}
ANY_ORDER = set(TELLERS)
"""Those whose records may be shuffled."""
