"""Hourly audits of a shop with planted faults, overlapping and late logs, and staff at work."""

import random
from collections import Counter, defaultdict
from collections.abc import Callable
from functools import partial

import consequa_x as cx
from research.standing.shop import HOUR, MINUTE, START_MS, Json, Shop, listening

RUNS_PER_HOUR = 6

_DEEDS = {
    "refund": 40,
    "ticket": 25,
    "reopened": 10,
    "voided": 5,
    "refused": 4,
    "lost": 3,
    "twice": 3,
    "short": 2,
    "left open": 3,
    "repeated": 3,
    "retried later": 2,
}


class Month:
    def __init__(self, shop: Shop, seed: int) -> None:
        self.shop, self.chance = shop, random.Random(seed)
        self.planted: dict[str, tuple[str, str]] = {}
        """By run: the cause and the status that its finding should end with."""
        self.hour = 0
        self._later: dict[int, list[Callable[[], object]]] = defaultdict(list)
        self._delivery: dict[int, list[Json]] = defaultdict(list)
        self._logged: list[Json] = []

    def play(self, hours: int) -> Counter[str]:
        """Counts what was planted, and whatever went wrong."""
        shop, tally = self.shop, Counter[str]()
        with listening() as channel:
            while self.hour < hours or self._later or self._delivery:
                self._work(RUNS_PER_HOUR if self.hour < hours else 0)
                self.hour += 1
                shop.now_ms = START_MS + self.hour * HOUR
                channel.status = 500 if self.chance.random() < 0.1 else 200
                done = shop.audit("--webhook", channel.url, "--fail-on", "medium", "--only-new", after_ms=0)
                tally.update({"audits": 1, "audits that failed the job": done.status == 1, "errors": done.status > 1})
            channel.status = 200
            tally["errors"] += shop.audit("--webhook", channel.url, "--fail-on", "medium", "--only-new").status
            found = shop.findings("--status", "all", "--severity", "unknown")
        by_run = {each["trace_id"]: (each["cause"], each["status"]) for each in found}
        tally["planted"], tally["runs"] = len(self.planted), hours * RUNS_PER_HOUR
        tally["fixed by staff"] = sum(status == "fixed" for _, status in self.planted.values())
        tally["missed or mistaken"] = sum(by_run.get(run) != wanted for run, wanted in self.planted.items())
        tally["other findings"] = len(found) - len(by_run.keys() & self.planted.keys())
        tally["not announced once"] = sum(channel.times(each["uid"]) != 1 for each in found)
        flagged = cx.load(shop.state).actions.query("severity != 'none'")
        tally["other flagged actions"] = len(set(flagged["uid"]) - {each["uid"] for each in found})
        return tally

    def _work(self, runs: int) -> None:
        shop = self.shop
        for deed in self._later.pop(self.hour, ()):
            deed()
        for number in range(runs):
            shop.now_ms = START_MS + self.hour * HOUR + 3 * MINUTE + int((number + self.chance.random()) * 9.4 * MINUTE)
            [deed] = self.chance.choices(list(_DEEDS), list(_DEEDS.values()))
            self._do(deed, f"run-{self.hour}-{number}")
        # Each export repeats the end of the one before.
        self._logged = self._logged[-self.chance.randrange(1, 9) :] + self._delivery.pop(self.hour, [])
        shop.log(f"{self.hour // 3:04}.jsonl", *self._logged)

    def _do(self, deed: str, run: str) -> None:
        shop, name = self.shop, run.upper()
        if deed in ("refund", "voided"):
            self._deliver(shop.refund(run, name))
            if deed == "voided":
                self._after(lambda: shop.sql("UPDATE refunds SET voided_at = ? WHERE order_id = ?", shop.stamp(), name))
        elif deed in ("ticket", "reopened"):
            self._deliver(shop.close(run, name))
            if deed == "reopened":
                self._after(partial(shop.set_ticket, name, "open"))
        elif deed == "refused":
            self._deliver(shop.refund(run, name, (), "Error: this order cannot be refunded"))
        elif deed == "lost":
            self._plant(
                run, "RESPONSE_EFFECT_DIVERGENCE", shop.refund(run, name, ()), partial(shop.pay, name, by="ana")
            )
        elif deed == "twice":
            last = "id = (SELECT max(id) FROM refunds WHERE order_id = ?)"
            span = shop.refund(run, name, (50, 50))
            void = f"UPDATE refunds SET voided_at = ? WHERE {last}"
            self._plant(run, "DUPLICATE_EFFECT", span, lambda: shop.sql(void, shop.stamp(), name))
        elif deed == "short":
            self._plant(run, "PARTIAL_EFFECT", shop.refund(run, name, (25,)))
        elif deed == "left open":
            span = shop.close(run, name, works=False)
            self._plant(run, "RESPONSE_EFFECT_DIVERGENCE", span, partial(shop.set_ticket, name, "closed", "answered"))
            if self.planted[run][1] == "open":
                self._after(partial(shop.set_ticket, name, "pending"))
        elif deed == "repeated":
            self._deliver(shop.refund(run, name))
            self._after(lambda: self._plant(f"{run}-again", "REPEATED_EFFECT", shop.refund(f"{run}-again", name)))
        else:
            self._deliver(shop.refund(run, name, key=name))
            self._after(lambda: self._plant(run, "DUPLICATE_EFFECT", shop.refund(run, name, key=name)))

    def _plant(self, run: str, cause: str, span: Json, fix: Callable[[], object] | None = None) -> None:
        self._deliver(span)
        is_fixed = fix is not None and self.chance.random() < 0.5
        self.planted[run] = cause, "fixed" if is_fixed else "open"
        if fix and is_fixed:
            self._after(fix)

    def _deliver(self, span: Json) -> None:
        self._delivery[self.hour + (self.chance.randrange(1, 6) if self.chance.random() < 0.15 else 0)].append(span)

    def _after(self, deed: Callable[[], object]) -> None:
        """Once an audit has seen the run, however late its log. No audit can know what was there before an edit."""
        self._later[self.hour + self.chance.randrange(12, 30)].append(deed)
