import json
import re

import httpx
import pytest

from consequa_x import Observation, OutcomeContract, TraceRecorder, safe_retry
from consequa_x.capture.failures import status_of
from consequa_x.integrations.answers import read_answer
from consequa_x.logs import Call, read_runs, response_of, runs_in

REFUSALS = [
    {"success": False},
    {"Success": "false", "Message": "No such order"},
    {"ok": 0},
    {"data": None, "errors": [{"message": "no such order", "path": ["refund"]}]},
    {"errors": {"amount": ["is above 500"]}},
    {"id": "re_1", "object": "refund", "status": "failed"},
    {"status": "REJECTED_BY_BANK"},
    {"status": "cardDeclined"},
    {"status": False},
    {"type": "invalid_request_error", "message": "no such charge"},
    {"object": "error"},
    {"statusCode": "422"},
    {"status": "404 Not Found"},
    {"code": 409, "message": "already refunded"},
    {"message": "Refund failed: the card has expired"},
    "Refund failed: the card has expired",
    "Refund of 500.00 for order A1 failed.",
    "\u274c Payment declined",
    "The card was declined by the issuer",
    "Acme API Error: 500 exceeds the limit",
    "Stripe error (card_declined): no",
    "Permission denied",
    "Could not refund order 503.",
    "Order A1 not found.",
    "Insufficient funds",
    "Invalid order id: A1",
    "403 Forbidden",
    "<Response [404]>",
    "RefundResult(success=False, reason='no')",
    {"resultCode": "Refused", "refusalReason": "Not enough balance"},
    {"resultCode": "Cancelled", "refusalReason": "Shopper Cancelled"},
    {"error_type": "TRANSFER_ERROR", "error_code": "INSUFFICIENT_FUNDS"},
    {"errcode": 40001, "errmsg": "invalid credential"},
    [{"errorCode": "REQUIRED_FIELD_MISSING"}],
    [{"success": False, "errors": [{"statusCode": "DUPLICATE_VALUE"}]}] * 2,
    {"success": False, "order_status": "pending"},
    "Cannot refund an order that is pending",
    {"errorMessage": "no such order"},
    *("No such patient.", "No booking found for that date.", "There is no account with that number."),
    *("That record is locked by another user.", "Sorry, this account is blocked.", "Item 7 is out of stock"),
    *("Unknown barcode or card.", "Not enough points.", "Only managers can approve refunds."),
    *("Order A1 has already been refunded.", "The coupon has expired.", "Amount exceeds the daily limit."),
    *("You do not have permission.", "Amount must be positive", "Unfortunately we have no rooms on that day."),
    "No such order. Nothing was sent.",
]
UNKNOWN = [
    {"status_code": 503},
    {"exception": "TimeoutError"},
    *("Tool execution was cancelled", "aborted", "aborted by user after 3.2s", "context deadline exceeded"),
    "Tool call refund with id call_1 was cancelled - another message came in before it could be completed.",
    "<!DOCTYPE html><html><head><title>502 Bad Gateway</title>",
    "HTTPSConnectionPool(host='pay', port=443): Read timed out. (read timeout=5)",
    'Error: Post "https://pay/refunds": EOF',
    {"status": "timed_out"},
    {"code": 500, "message": "oops"},
    {"message": "Internal server error"},
    {"error": {"code": 503, "message": "later"}},
    {"error": "ECONNRESET"},
    {"stdout": "", "interrupted": True},
    "Error: HTTP 502 Bad Gateway",
    "Error: Request failed with status code 500",
    "Error code: 529 - {'type': 'overloaded'}",
    "HTTPError: 520 Server Error: for url",
    "503 Service Unavailable",
    "<html><head><title>502 Bad Gateway</title></head></html>",
    "Connection reset by peer",
    "Error: socket hang up",
    "MCP error -32000: Connection closed",
    "APIConnectionError: Connection error.",
    "[Request interrupted by user for tool use]",
    "KeyboardInterrupt",
    "Outcome unknown, check before retrying",
    "The transfer may have gone through",
    "TypeError: fetch failed",
    "JSONDecodeError: Expecting value: line 1 column 1 (char 0)",
    "SyntaxError: Unexpected token '<', \"<html>\" is not valid JSON",
    "Failed to parse the response",
    {"error": {"code": -32603, "message": "oops"}},
    "MCP error -32603: oops",
    {"error": {"type": "api_error"}},
    {"error": {"code": "idempotency_key_in_use"}},
    {"error": {"code": 14, "message": "try later", "details": []}},
    "Error: rpc error: code = Unavailable desc = transport is closing",
    "Error: 13 INTERNAL: oops",
    "_InactiveRpcError: status = StatusCode.UNAVAILABLE",
]
UNKNOWN_FOR_A_WRITE = [
    "The payment service is temporarily unavailable.",
    {"errorMessage": "2026-01-05T09:00:03Z 8f1c Task timed out after 3.00 seconds"},
    {"status": 409, "message": "A request with this key is still being processed"},
    {"success": False, "status": "pending"},
    {"success": False, "state": "IN_PROGRESS", "message": "Check later"},
    {"ok": False, "status": "unknown"},
    {"status": "UNKNOWN"},
    {"code": -32603, "message": "oops"},
    {"error_type": "API_ERROR", "error_code": "PLANNED_MAINTENANCE"},
    [{"errorCode": "UNKNOWN_EXCEPTION"}],
    '[{"errorCode": "REQUIRED_FIELD_MISSING"}, {"i',
    "Could not confirm the transfer; it may have gone through",
    "Payment failed: the card might have been charged",
]
SUCCESSES = [
    *("Your card is now blocked.", "The account has been locked.", "Refund issued and the order is locked."),
    *("No such coupon, so the order was placed without one.", "No errors found.", "No conflicts found. Booked."),
    *("Sorry for the wait. Refund re_1 is on its way.", "Unknown sender blocked.", "You do not need to do anything."),
    *("Customer already exists, using cus_1.", "Refunded. The coupon has expired.", "Aborted job 7."),
    {"id": 1, "error": {"code": 0, "message": "OK"}},
    {"error": "none"},
    {"errorCode": "0", "errorMessage": "Request accepted"},
    {"error_code": None, "transfer": {}},
    {"id": 7, "error_code": "E42"},
    {"status": "succeeded", "decline_code": "on_first_try"},
    {"resultCode": "Authorised", "refusalReasonCode": "0"},
    {"status": "pending"},
    [{"success": False}, {"success": True}],
    [],
    "Your refund is still being processed",
    {"success": True, "errors": [], "error": None},
    {"errors": 0, "failed": 0},
    {"code": 200, "message": "OK"},
    {"status": 201},
    {"status": "succeeded", "amount": 500, "reason": "the delivery failed"},
    {"id": 7, "code": 500, "message": "account opened"},
    {"id": 7, "type": "billing_error"},
    {"type": "failed_delivery"},
    {"status": "cancelled"},
    {"id": 7, "last_attempt": {"status": "failed"}},
    "Refunded the charge for the failed delivery.",
    "Refund for failed delivery issued.",
    "Marked the payment as failed.",
    "Logged the error: disk full",
    "Completed without error.",
    "No error",
    "3 sent, 0 failed.",
    "Failed: 0, passed: 12",
    "Standard error: 0.03",
    "Declined invitations were archived",
    "Invalid rows removed: 3",
    "500 refunded",
    "Connection closed tickets: 4",
    "[1] refund issued",
    '{"id": 1}\nDone.',
    "{'amount': Decimal('5'), 'at': datetime.date(2026, 1, 5)}",
]


def read(result, expected=(), tool="refund", arguments=None, **patterns):
    call = Call(tool=tool, arguments=arguments or {}, answered=True, result=result)
    return response_of(call, expects=None if expected is None else expected.__contains__, **patterns)


@pytest.mark.parametrize("result", REFUSALS, ids=str)
def test_a_refusal_is_an_error_only_from_a_tool_with_a_contract(result):
    assert (read(result), read(result, None)) == ("error", "success")
    assert read(result, error_text=re.compile("^NO$")) == "success"


@pytest.mark.parametrize("result", UNKNOWN, ids=str)
def test_a_server_fault_a_dropped_connection_and_an_interruption_are_unknown(result):
    assert {read(result), read(result, None), read(result, error_text=re.compile("."))} == {"timeout"}


@pytest.mark.parametrize("result", UNKNOWN_FOR_A_WRITE, ids=str)
def test_a_failure_that_leaves_room_for_the_write_is_unknown(result):
    assert read(result) == "timeout"


def test_an_exception_may_leave_room_for_the_write():
    def conflict(text):
        request = httpx.Request("POST", "http://localhost/")
        return httpx.HTTPStatusError("409 Conflict", request=request, response=httpx.Response(409, text=text))

    assert status_of(conflict("This key is still being processed")) == "timeout"
    assert status_of(conflict("Already refunded")) == "error"
    assert status_of(json.JSONDecodeError("Extra data", "1 2", 2)) == "timeout"


@pytest.mark.parametrize("result", SUCCESSES, ids=str)
def test_a_success_may_mention_failure(result):
    assert read(result) == "success"


@pytest.mark.parametrize(
    ("result", "response"),
    [
        ({"success": False, "message": "upstream timed out"}, "timeout"),
        ({"errors": [{"message": "no", "extensions": {"code": "INTERNAL_SERVER_ERROR"}}]}, "timeout"),
        ("Refund failed: HTTP 500", "timeout"),
        ("ConnectionError: [Errno 111] Connection refused", "error"),
        ("Error: order 503 is over 500", "error"),
        ("TypeError: fetch failed (cause: ECONNREFUSED)", "error"),
        ("Failed to fetch the order: no such order", "error"),
        ("Error: rpc error: code = InvalidArgument desc = amount", "error"),
        ("Error parsing tool arguments: Expecting value: line 1 column 1 (char 0)", "error"),
        ({"error": {"code": -32602, "message": "Invalid params"}}, "error"),
        ({"error": {"code": 0, "message": "No such order"}}, "error"),
        ({"error": {"code": 14, "message": "Invalid card number"}}, "error"),
    ],
)
def test_a_failure_is_searched_for_why(result, response):
    assert read(result) == response


def test_what_was_asked_for_is_no_refusal():
    assert read({"status": "rejected"}, {"rejected"}) == read("Claim 7 rejected.", {"rejected"}) == "success"
    assert read("Invitation declined.", tool="decline_invitation") == "success"
    assert read({"type": "error"}, arguments={"type": "error"}) == "success"
    assert read({"status": "failed"}, {"rejected"}) == "error"
    assert read({"success": False, "status": "rejected"}, {"rejected"}) == "error"


@pytest.mark.parametrize(
    ("whole", "never"),
    [
        ({"order_id": "A1", "checks": ['a "b"', "\u00e9", 1.5], "error": {"code": "declined"}}, "success"),
        ({"request_id": "q1", "success": False, "checks": [{"a": None}]}, "success"),
        ({"content": [{"type": "text", "text": '{"note": "x", "ok": false}'}]}, "success"),
        ({"id": "re_1", "status": "succeeded", "errors": [], "lines": [{"status": "failed"}]}, "error"),
    ],
)
def test_no_cut_turns_an_answer_into_its_opposite(whole, never):
    for text in (json.dumps(whole), repr(whole)):
        responses = [read(text[:end], arguments={"order_id": "A1"}) for end in range(2, len(text))]
        assert never not in responses
        assert responses[-1] != "timeout"


@pytest.mark.parametrize(
    "notice",
    [
        "[truncated]",
        "[Old tool result content cleared]",
        "Error: result (91,575 characters) exceeds maximum allowed tokens. Output has been saved to /x/y.txt",
        '<persisted-output>\nOutput too large.\n\nPreview (first 2KB):\n{"checks": ["a\n...\n</persisted-output>',
    ],
)
def test_a_notice_is_no_answer(notice):
    assert read(notice) == read(notice, error_text=re.compile("^Error")) == "timeout"


def transcript(notice, **row):
    asked = {"type": "tool_use", "id": "t1", "name": "refund", "input": {}}
    answered = {"type": "tool_result", "tool_use_id": "t1", "content": notice}
    return [
        {"type": "assistant", "sessionId": "s1", "message": {"role": "assistant", "content": [asked]}},
        {"type": "user", "sessionId": "s1", "message": {"role": "user", "content": [answered]}, **row},
    ]


def test_a_result_that_was_stored_aside_is_read_only_from_beside_its_transcript(tmp_path):
    def call_after(saved_to, **row):
        rows = transcript(f"<persisted-output>\nFull output saved to: {saved_to}\n</persisted-output>", **row)
        (tmp_path / "logs/s1.jsonl").write_text("\n".join(map(json.dumps, rows)))
        [run] = read_runs(tmp_path / "logs", warn=pytest.fail)
        return run.calls[0]

    for path in (tmp_path / "logs/s1/tool-results/a.txt", tmp_path / "other/tool-results/b.txt"):
        path.parent.mkdir(parents=True)
        path.write_text('{"id": 1}')
    assert call_after("/home/me/s1/tool-results/a.txt").result == {"id": 1}
    assert call_after("/gone.txt", toolUseResult=[{"type": "text", "text": '{"id": 2}'}]).result == {"id": 2}
    assert response_of(call_after(tmp_path / "other/tool-results/b.txt")) == "timeout"


def test_a_span_that_was_cut_is_completed_from_the_next_prompt():
    def span(number, attributes):
        context = {"trace_id": "a" * 32, "span_id": f"{number:016x}"}
        times = {"start_time": f"2026-01-05T09:00:0{number}Z", "end_time": f"2026-01-05T09:00:0{number}.5Z"}
        return {"name": "s", "context": context, "attributes": attributes, **times}

    whole = '{"note": "checked", "success": false}'
    tool = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "refund", "gen_ai.tool.call.id": "c1"}
    prompt = [{"role": "tool", "parts": [{"type": "tool_call_response", "id": "c1", "response": whole}]}]
    model = {"gen_ai.operation.name": "chat", "gen_ai.input.messages": json.dumps(prompt)}
    [run] = runs_in([span(1, tool | {"gen_ai.tool.call.result": whole[:14]}), span(2, model)])
    assert [call.result for call in run.calls] == [json.loads(whole)]


def test_a_call_that_was_stopped_while_it_ran_is_unknown_and_a_denied_one_is_an_error():
    denial = "The user doesn't want to proceed with this tool use."
    logs = transcript(denial, toolCallEnded="stopped_during_run"), transcript(denial)
    assert [response_of(runs_in(rows)[0].calls[0]) for rows in logs] == ["timeout", "error"]
    assert read_answer({"type": "execution-denied", "reason": "No."})[0] == "error"


@pytest.mark.parametrize(
    ("value", "status"),
    [
        ({"status": "declined"}, "error"),
        ({"status": "REJECTED"}, "success"),
        ({"content": [{"type": "text", "text": "Refund failed: no"}], "isError": False}, "error"),
        (httpx.Response(503), "timeout"),
        (httpx.Response(200, json={"ok": False}), "error"),
        (httpx.Response(201, text="made"), "success"),
        (None, "success"),
    ],
)
def test_hooks_and_safe_retry_read_an_answer_alike(value, status):
    recorder = TraceRecorder("t", actor="agent")
    wanted = {"state": "rejected"}
    contract = OutcomeContract(contract_id="c", predicate="record_present", expected=wanted, deadline_ms=recorder.now())
    capture = recorder.register("a", "review", {}, contract=contract)

    def nothing(number):
        now = recorder.now()
        return Observation(observation_id=f"o{number}", source="s", observed_at_ms=now, as_of_ms=now, scope={})

    outcome = safe_retry(capture, lambda attempt: value, nothing, max_calls=1, patience_ms=0, interval_ms=1)
    assert outcome.done == (status == "success")
    assert recorder.trace().responses[0].status == read_answer(value, action=capture.action)[0] == status


def test_a_tool_may_say_that_it_locked_something():
    assert read("The card is blocked.", tool="block_card") == read("Card is frozen", {"frozen"}) == "success"
    assert read("The card is blocked.", tool="unblock_card") == read("Card is locked", tool="bank_pay") == "error"
    assert read("That record is locked by another user.", tool="lock_record") == "error"


@pytest.mark.parametrize(
    "result",
    [
        "Error: Function failed.",
        "Error: Function failed. Exception: ",
        "An error occurred while running the tool. Please try again. Error: ",
        "An error occurred invoking 'refund'.",
        "Error calling tool 'refund'",
        "Error executing tool refund: ",
        "Error: ",
    ],
)
def test_an_exception_that_is_hidden_leaves_a_write_unknown(result):
    assert (read(result), read({"error": result}), read(result, None)) == ("timeout", "timeout", "error")
    assert read(f"{result} No such order.") == "error"


@pytest.mark.parametrize(
    "result",
    [
        "\u274c Error: declined",
        "refund is not a valid tool, try one of [pay].",
        "Tool refund not found",
        "1 validation error for refund\norder\n  Field required",
        "Input validation error: 'order' is a required property",
        "HTTPConnectionPool(host='pay', port=80): Failed to establish a new connection",
        "[TextContent(type='text', text='Error: declined', annotations=None)]",
        "CallToolResult(content=[TextContent(type='text', text='no')], data=None, is_error=True)",
        [{"type": "document", "document": {"data": '{"error": "declined"}'}}],
        {"content": {"error": "declined"}},
    ],
    ids=str,
)
def test_a_framework_s_failure_is_an_error_from_any_tool(result):
    request = {"role": "assistant", "tool_calls": [{"id": "c", "function": {"name": "refund", "arguments": "{}"}}]}
    [run] = runs_in([request, {"role": "tool", "tool_call_id": "c", "content": result}])
    assert response_of(run.calls[0]) == "error"
