"""Small conversations, audited against a source that has a row for each call that answered success."""

import json

import consequa_x as cx

REFUSED = "Error: refused"


def user(text):
    return {"role": "user", "content": text}


def call(tool, answer="ok", **arguments):
    return tool, arguments, answer


def refund(order_id="A1", answer="ok", amount=50):
    return call("issue_refund", answer, order_id=order_id, amount=amount)


def run_of(steps, run_id="run"):
    """A plain text is the agent's."""
    messages = []
    for number, step in enumerate(steps):
        if isinstance(step, tuple):
            function = {"name": step[0], "arguments": json.dumps(step[1])}
            messages.append({"role": "assistant", "tool_calls": [{"id": f"c{number}", "function": function}]})
            messages.append({"role": "tool", "tool_call_id": f"c{number}", "content": step[2]})
        else:
            messages.append({"role": "assistant", "content": step} if isinstance(step, str) else step)
    return {"id": run_id, "messages": messages}


def contracts(claims=True, tools=("issue_refund", "cancel_order", "send_email")):
    write = {"creates": "rows", "where": {"call": "$call.id"}, "link": {"call": "$call.id"}, "claims": claims}
    return {"version": 1, "sources": {"rows": {"id": "call"}}, "tools": dict.fromkeys(tools, write)}


def audit(*steps, claims=True, tools=("issue_refund", "cancel_order", "send_email"), **options):
    written = [n for n, step in enumerate(steps) if isinstance(step, tuple) and step[0] in tools and step[2] != REFUSED]
    rows = [{"call": f"c{number}"} for number in (-1, *written)]
    return cx.audit([run_of(steps)], contracts(claims, tools), sources={"rows": rows}, **options)


def claims_in(result):
    """Those of the calls in order, and then the ids of the claims with no call."""
    actions = result.actions
    claims = actions.claim.astype(object).where(actions.claim.notna(), None)
    return [
        claim if attempts else name
        for claim, attempts, name in zip(claims, actions.attempts, actions.action_id, strict=True)
    ]
