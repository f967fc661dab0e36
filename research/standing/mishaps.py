"""Audits that are killed, that run out of disk, or that run at once, with triage between them. For Linux.

Each audit is a fork of this process, so that it spends its life on the state and not on imports.
"""

import json
import os
import random
import shutil
import signal
import time
from collections import Counter
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from unittest.mock import patch

import consequa_x as cx
from consequa_x.cli import main
from consequa_x.standing import Findings
from research.standing.shop import HOUR, Channel, Shop

RUNS_PER_AUDIT = 40


class Trial:
    def __init__(self, shop: Shop, channel: Channel, seed: int) -> None:
        self.shop, self.channel, self.chance = shop, channel, random.Random(seed)
        self.tally = Counter[str]()
        self._planted: set[str] = set()
        self._notes: dict[str, str] = {}
        self._audits = 0
        self._options = "--webhook", channel.url, "--fail-on", "high", "--only-new", "--format", "json"

    def kills(self, times: int) -> None:
        """The first may come while the state is being made."""
        cpu_s = 0.01
        while self.tally["kills"] < times:
            self._work()
            child, limit_s = self._start(), self.chance.uniform(0, cpu_s)
            clock = ~child << 3 | 2  # That of the child's CPU time, which a busy machine does not stretch.
            while not os.waitid(os.P_PID, child, os.WEXITED | os.WNOHANG | os.WNOWAIT):
                if time.clock_gettime(clock) >= limit_s:
                    os.kill(child, signal.SIGKILL)
                time.sleep(0.0005)
            self.tally["kills"] += _wait(child)[0] == -signal.SIGKILL
            if self.chance.random() < 0.6 or cpu_s == 0.01:
                self._work()
                cpu_s = self._must_work(self._start())
                self._triage()

    def full_disks(self, times: int, disk: Path) -> None:
        """`disk` is a small file system that holds the state."""
        self._work()
        self._must_work(self._start())
        while self.tally["full disks"] < times:
            self._work()
            with suppress(OSError), (disk / "ballast").open("wb") as ballast:
                os.posix_fallocate(
                    ballast.fileno(),
                    0,
                    shutil.disk_usage(disk).free - self.chance.randrange(2**20) // self.chance.choice([1, 8]),
                )
            status, _ = _wait(self._start())
            self.tally.update({"full disks": status == 2, "errors": status not in (0, 1, 2)})
            (disk / "ballast").unlink()
            self._triage()

    def pairs(self, times: int) -> None:
        """Meanwhile the state is read as a notebook reads it, and findings are accepted."""
        for _ in range(times):
            self._work()
            children = [self._start(), self._start()]
            time.sleep(self.chance.uniform(0, 0.2))
            if self.tally["pairs"]:
                self._triage()
                self.tally["torn reads"] += cx.load(self.shop.state).size % RUNS_PER_AUDIT != 0
            for child in children:
                self._must_work(child)
            self.tally["pairs"] += 1

    def conclude(self) -> Counter[str]:
        tally = self.tally
        self._must_work(self._start())
        found = Findings(self.shop.state).list("all", "unknown")
        told = Counter(uid for path in self.shop.folder.glob("told-*") for uid in _uids_in(path))
        notes = {each.uid: each.history[-1].note for each in found if each.status == "accepted"}
        tally["planted"], tally["triaged"] = len(self._planted), len(self._notes)
        tally["findings lost or made up"] = len({each.trace_id for each in found} ^ self._planted)
        tally["triage lost"] = len(notes.items() ^ self._notes.items())
        tally["runs lost or doubled"] = abs(cx.load(self.shop.state).size - tally["runs"])
        still_open = [each.uid for each in found if each.status == "open"]
        for way, times in ("printed", told.__getitem__), ("posted", self.channel.times):
            tally[f"never {way}"] = sum(not times(uid) for uid in still_open)
            tally[f"{way} twice"] = sum(times(each.uid) > 1 for each in found)
        return tally

    def _work(self) -> None:
        for _ in range(RUNS_PER_AUDIT):
            self.tally["runs"] += 1
            run, is_doubled = f"run-{self.tally['runs']}", self.chance.random() < 0.08
            self.shop.log("agent.jsonl", self.shop.refund(run, run.upper(), (50, 50) if is_doubled else (50,)))
            self._planted.update([run] * is_doubled)
        self.shop.now_ms += HOUR

    def _triage(self) -> None:
        findings = Findings(self.shop.state)
        for each in findings.list():
            if self.chance.random() < 0.2:
                self._notes[each.uid] = f"note {len(self._notes)}"
                findings.accept(each.uid, self._notes[each.uid])

    def _start(self) -> int:
        self._audits += 1
        return _forked(self._audit)

    def _audit(self) -> int:
        shop = self.shop
        with (
            (shop.folder / f"told-{self._audits}").open("w") as out,
            (shop.folder / "errors").open("a", buffering=1) as err,
            redirect_stdout(out),
            redirect_stderr(err),
            patch("time.time_ns", lambda: shop.now_ms * 10**6),
        ):
            return main(shop.audit_words(*self._options))

    def _must_work(self, child: int) -> float:
        status, cpu_s = _wait(child)
        self.tally["errors"] += status not in (0, 1)
        return cpu_s


def _forked(work: Callable[[], int]) -> int:
    if child := os.fork():
        return child
    try:
        os._exit(work())
    finally:
        os._exit(70)


def _wait(child: int) -> tuple[int, float]:
    _, status, usage = os.wait4(child, 0)
    return os.waitstatus_to_exitcode(status), usage.ru_utime + usage.ru_stime


def _uids_in(path: Path) -> list[str]:
    with suppress(ValueError):
        return [each["uid"] for each in json.loads(path.read_text())["findings"]]
    return []
