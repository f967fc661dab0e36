"""The manual's recipe for Stripe, with Stripe's own SDK and a server that answers as its API does."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest
import yaml

import consequa_x as cx
from consequa_x.logs import Call, Run
from tests.auditing.sources.reading import DAY, now_ms

MANUAL = (Path(__file__).parents[3] / "docs" / "sources.md").read_text(encoding="utf-8")
RECIPE = yaml.safe_load(re.search(r"### Stripe\s+```yaml\n(.*?)```", MANUAL, re.DOTALL)[1])


class OneRefundToAPage(BaseHTTPRequestHandler):
    def do_GET(self):
        query, refunds = parse_qs(urlsplit(self.path).query), self.server.refunds
        start = [None, *(each["id"] for each in refunds)].index(query.get("starting_after", [None])[0])
        refund = refunds[start]
        if ["data.payment_intent"] in query.values():
            refund = refund | {"payment_intent": {"id": refund["payment_intent"], "object": "payment_intent"}}
        self.send_response(200)
        self.end_headers()
        page = {"object": "list", "url": "/v1/refunds", "data": [refund], "has_more": start + 1 < len(refunds)}
        self.wfile.write(json.dumps(page).encode())


def refund(number, status, **fields):
    fields |= {"object": "refund", "amount": 1999, "status": status}
    return {"id": f"re_{number}", "payment_intent": f"pi_{number}", **fields}


@pytest.fixture
def verdict(monkeypatch):
    """Audits one call for pi_1, whose refund is on the second page if it is anywhere."""
    stripe = pytest.importorskip("stripe", reason="Stripe's SDK is not installed")
    monkeypatch.setattr(stripe, "enable_telemetry", False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), OneRefundToAPage) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        client = stripe.StripeClient("sk_test_local", base_addresses={"api": f"http://127.0.0.1:{server.server_port}"})

        def audit(result, status, days_ago=2, amount=19.99, **listing):
            called_ms = now_ms() - days_ago * DAY
            statuses = enumerate(filter(None, ["succeeded", status]))
            server.refunds = [refund(number, each, created=called_ms // 1000 + 1) for number, each in statuses]
            arguments = {"payment_intent": "pi_1", "amount": amount}
            times = {"started_ms": called_ms, "ended_ms": called_ms + 2000}
            call = Call(tool="issue_refund", arguments=arguments, answered=True, result=result, **times)
            sources = {"refunds": lambda: client.v1.refunds.list({"limit": 100, **listing})}
            action = cx.audit([Run(id="chat", steps=[call])], RECIPE, sources=sources).actions.iloc[0]
            return action.state, action.advice

        try:
            yield audit
        finally:
            server.shutdown()


@pytest.mark.parametrize("listing", [{}, {"expand": ["data.payment_intent"]}])
def test_a_refund_is_found_on_a_later_page_expanded_or_not(verdict, listing):
    assert verdict(refund(1, "succeeded"), "succeeded", days_ago=31, **listing)[0] == "satisfied"


@pytest.mark.parametrize("status", ["pending", "requires_action", "succeeded"])
def test_a_refund_that_may_still_succeed_or_come_back_is_waited_for(verdict, status):
    assert verdict(refund(1, status), status) == ("unknown", "wait")


@pytest.mark.parametrize("status", ["failed", "canceled"])
def test_a_refund_that_came_back_is_a_fault_at_once(verdict, status):
    state, advice = verdict(refund(1, "succeeded"), status)
    assert state == "violated"
    assert advice != "retry_permitted"


def test_a_refund_of_another_amount_is_a_fault_at_once(verdict):
    assert verdict(refund(1, "pending"), "pending", amount=199.9)[0] == "violated"


def test_a_500_may_still_commit(verdict):
    answer = {"status": 500, "error": {"type": "api_error", "message": "An unknown error occurred"}}
    assert verdict(answer, None) == ("unknown", "wait")
    assert verdict(answer, "succeeded", days_ago=31)[0] == "satisfied"
