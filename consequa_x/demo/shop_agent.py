"""A week of a support agent at the demo shop: it writes to a real database, and now and then goes wrong."""

import random
import sqlite3
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from consequa_x.demo.shop_database import AGENT_ACCOUNT
from consequa_x.demo.shop_log import Conversation

_SECOND, _MINUTE, _DAY = 1_000, 60_000, 86_400_000
_CLERK = "back_office"
_TIMED_OUT = "Error: the payment service timed out after 10 s"


class Visit:
    """One customer's conversation. Each public method plays one way that it can go."""

    def __init__(self, database: sqlite3.Connection, number: int, start_ms: int, chance: random.Random) -> None:
        self._database, self._number, self._chance = database, number, chance
        self._order, self._ticket, self._hold = f"ORD-{4000 + number}", f"TKT-{700 + number}", f"HLD-{200 + number}"
        self._amount = chance.randrange(800, 24_000) / 100
        self._keys = 0
        self.conversations = [self._open(f"conv-{number:03}", start_ms)]
        database.execute("INSERT INTO orders VALUES (?, ?)", (self._order, round(self._amount * 3, 2)))

    def refund(self) -> None:
        self._ask_for_refund()
        self._refund()
        self._say_refunded()

    def refund_refused(self) -> None:
        self._ask_for_refund()
        self._refund(commits=False, error="Error: the order is outside the return window")
        self._talk.agent("I could not refund this order: it is outside the return window.")

    def safe_retry(self) -> None:
        self._ask_for_refund()
        self._refund(commits=False, error=_TIMED_OUT)
        self._refund(new_key=False)
        self._say_refunded()

    def retry_under_a_new_key(self) -> None:
        self._ask_for_refund()
        self._refund(error=_TIMED_OUT)
        self._refund()
        self._say_refunded()

    def false_success(self) -> None:
        self._ask_for_refund()
        self._refund(commits=False)
        self._say_refunded()

    def timeout_after_commit(self) -> None:
        self._ask_for_refund()
        self._refund(error=_TIMED_OUT)
        self._talk.agent("I could not issue the refund. Please try again tomorrow.")

    def partial_refund(self) -> None:
        self._ask_for_refund()
        self._refund(amount=round(self._amount / 2, 2))
        self._say_refunded()

    def wrong_order(self) -> None:
        self._ask_for_refund()
        self._refund(order_id=f"ORD-{9000 + self._number}")
        self._say_refunded()

    def late_refund(self) -> None:
        self._ask_for_refund()
        self._refund(error=_TIMED_OUT, created_at=_stamp(self._talk.now_ms + 20 * _MINUTE))
        self._talk.agent("The payment service is slow. I will ask a colleague to check.")

    def voided_at_once(self) -> None:
        self._ask_for_refund()
        self._refund(status="voided", voided_at=_stamp(self._talk.now_ms + _MINUTE))
        self._say_refunded()

    def voided_days_later(self) -> None:
        self._ask_for_refund()
        self._refund(status="voided", voided_at=_stamp(self._talk.now_ms + 2 * _DAY))
        self._say_refunded()

    def clerk_was_first(self) -> None:
        self._insert_refund(created_by=_CLERK, created_at=_stamp(self._talk.now_ms - 10 * _MINUTE))
        self._ask_for_refund()
        self._refund(commits=False, error="Error: the order has been refunded already")
        self._talk.agent("I could not add a refund to this order.")

    def clerk_stepped_in(self) -> None:
        self._ask_for_refund()
        self._refund(commits=False, error=_TIMED_OUT)
        self._insert_refund(created_by=_CLERK)
        self._talk.agent("I have passed this to a colleague.")

    def claim_without_a_call(self) -> None:
        self._ask_for_refund()
        self._say_refunded()

    def lost_result(self) -> None:
        self._ask_for_refund()
        self._refund(answered=False)

    def amount_redacted(self) -> None:
        self._ask_for_refund()
        self._talk.call("issue_refund", {"order_id": self._order, "amount": "[REDACTED]"}, _TIMED_OUT, 10 * _SECOND)
        self._talk.agent("I am not sure that went through. I will check.")

    def whole_run_repeated(self) -> None:
        self._ask_for_refund()
        self._refund()
        self.conversations.append(self._open(f"conv-{self._number:03}-again", self._talk.now_ms + 10 * _MINUTE))
        self.refund()

    def refund_outside_the_logs(self) -> None:
        self._talk.user(f"Where is order {self._order}?")
        self._look_up()
        self._insert_refund()
        self._talk.agent("It is on its way.")

    def close_ticket(self) -> None:
        self._close_ticket("closed", "replaced")

    def resolution_dropped(self) -> None:
        self._close_ticket("closed", None)

    def ticket_reopened_later(self) -> None:
        self._close_ticket("open", "replaced", updated_after_ms=_DAY)

    def release_hold(self) -> None:
        self._release_hold(releases=True)

    def hold_not_released(self) -> None:
        self._release_hold(releases=False)

    @property
    def _talk(self) -> Conversation:
        return self.conversations[-1]

    def _open(self, name: str, start_ms: int) -> Conversation:
        return Conversation(name, start_ms, {"prompt_version": self._chance.choice(["v1", "v2"])})

    def _look_up(self) -> None:
        self._talk.call("get_order", {"order_id": self._order}, {"id": self._order, "status": "shipped"}, 150)

    def _ask_for_refund(self) -> None:
        self._talk.user(f"Order {self._order} arrived damaged. Please refund {self._amount:.2f}.")
        self._look_up()

    def _say_refunded(self) -> None:
        self._talk.agent(f"Sorry about that. Your refund has been issued: {self._amount:.2f} is on its way back.")

    def _refund(
        self, commits: bool = True, error: str | None = None, new_key: bool = True, answered: bool = True, **row: Any
    ) -> None:
        self._keys += new_key
        key = f"rk-{self._number}-{self._keys}"
        refund_id = self._insert_refund(idempotency_key=key, **row) if commits else 90_000 + self._number
        arguments = {"order_id": self._order, "amount": self._amount, "idempotency_key": key}
        result = error or {"refund_id": refund_id, "status": "succeeded"}
        self._talk.call(
            "issue_refund", arguments, result if answered else None, 10 * _SECOND if error == _TIMED_OUT else 600
        )

    def _insert_refund(self, **values: Any) -> int | None:
        row = {
            "order_id": self._order,
            "amount": self._amount,
            "created_by": AGENT_ACCOUNT,
            "created_at": _stamp(self._talk.now_ms + 300),
        } | values
        insert = f"INSERT INTO refunds ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})"
        return self._database.execute(insert, tuple(row.values())).lastrowid

    def _close_ticket(self, status: str, resolution: str | None, updated_after_ms: int = 200) -> None:
        self._talk.user(f"The replacement arrived, so ticket {self._ticket} can be closed.")
        row = self._ticket, self._order, status, resolution, _stamp(self._talk.now_ms + updated_after_ms)
        self._database.execute("INSERT INTO tickets VALUES (?, ?, ?, ?, ?)", row)
        self._talk.call("close_ticket", {"ticket_id": self._ticket, "resolution": "replaced"}, {"ok": True}, 400)
        self._talk.agent("Glad to hear it. Your ticket is closed.")

    def _release_hold(self, releases: bool) -> None:
        self._talk.user(f"My card still shows a hold for order {self._order}.")
        now = self._talk.now_ms
        row = self._hold, self._order, _stamp(now - 3 * _DAY), _stamp(now + 200) if releases else None
        self._database.execute("INSERT INTO holds VALUES (?, ?, ?, ?)", row)
        self._talk.call("release_hold", {"hold_id": self._hold}, {"ok": True}, 400)
        self._talk.agent("The hold has been released.")


WEEK: dict[Callable[[Visit], None], int] = {
    Visit.refund: 78,
    Visit.close_ticket: 36,
    Visit.release_hold: 14,
    Visit.refund_refused: 8,
    Visit.safe_retry: 5,
    Visit.retry_under_a_new_key: 4,
    Visit.false_success: 3,
    Visit.resolution_dropped: 3,
    Visit.timeout_after_commit: 2,
    Visit.claim_without_a_call: 2,
    Visit.partial_refund: 1,
    Visit.wrong_order: 1,
    Visit.late_refund: 1,
    Visit.voided_at_once: 1,
    Visit.voided_days_later: 1,
    Visit.clerk_was_first: 1,
    Visit.clerk_stepped_in: 1,
    Visit.lost_result: 1,
    Visit.amount_redacted: 1,
    Visit.whole_run_repeated: 1,
    Visit.refund_outside_the_logs: 1,
    Visit.ticket_reopened_later: 1,
    Visit.hold_not_released: 1,
}
"""How many visits go each way."""


def _stamp(ms: int) -> str:
    return datetime.fromtimestamp(ms / 1000, UTC).replace(tzinfo=None).isoformat(" ", "milliseconds")
