"""Timing a whole process."""

import os
import platform
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import psutil

COMMAND = (sys.executable, "-m", "consequa_x")


class Measured(NamedTuple):
    seconds: float
    peak_mb: float
    """Of the process and its workers together, sampled; pages that they share count once."""
    output: str
    cpu_seconds: float
    """Of the process and its workers together."""


def measure(
    command: Sequence[object], cores: int | None = None, memory: bool = False, folder: Path | None = None
) -> Measured:
    """Run a command to its end, on so many cores. Sampling memory takes time, so it is done only on request."""
    allowed = sorted(os.sched_getaffinity(0))[:cores]
    peak, used = 0, sum(os.times()[2:4])
    with tempfile.TemporaryFile("w+") as output:
        started = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, command)), stdout=output, cwd=folder, preexec_fn=lambda: os.sched_setaffinity(0, allowed)
        )
        while memory and process.poll() is None:
            sampled = time.process_time()
            peak = max(peak, _memory_of(process.pid))
            time.sleep(0.05 + 20 * (time.process_time() - sampled))
        if status := process.wait():
            raise SystemExit(f"{command} ended with status {status}")
        seconds = time.perf_counter() - started
        output.seek(0)
        return Measured(seconds, peak / 1e6, output.read(), sum(os.times()[2:4]) - used)


def best_of(rounds: int, commands: Sequence[Sequence[object]], cores: int | None = None) -> list[Measured]:
    """The fastest run of each command. They take turns, so that a busy moment favours none."""
    runs = [[measure(command, cores) for command in commands] for _ in range(rounds)]
    return [min(its_runs) for its_runs in zip(*runs, strict=True)]


def machine() -> str:
    cores = len(os.sched_getaffinity(0))
    return f"{cores} cores ({platform.machine()}), {platform.system()}, Python {platform.python_version()}"


def _memory_of(pid: int) -> int:
    try:
        parent = psutil.Process(pid)
        return sum(each.memory_full_info().pss for each in [parent, *parent.children(recursive=True)])
    except psutil.Error:  # One of them has just ended.
        return 0
