"""Time the overview of a large audit in Chromium: opening it, filtering, searching, and moving to the next action.

python research/notebook_speed.py AUDIT --search TEXT

Times are seconds on the clock, and CPU seconds of the server and of the browser. Needs `chromium` on PATH.
"""

import argparse
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil
from playwright.sync_api import sync_playwright


def cpu_seconds(root: psutil.Process) -> float:
    total = 0.0
    for process in [root, *root.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("audit")
    parser.add_argument("--search", required=True, metavar="TEXT")
    args = parser.parse_args()
    command = [sys.executable, "-m", "consequa_x", "notebook", args.audit, "--no-browser"]
    with psutil.Popen(command, stdout=subprocess.PIPE, text=True) as server, sync_playwright() as playwright:
        try:
            address = next(found[0] for line in server.stdout if (found := re.search(r"http://\S+", line)))
            print(f"start the server: {cpu_seconds(server):.2f}")
            page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
            page.set_default_timeout(300_000)
            [driver] = [each for each in psutil.Process().children() if each.pid != server.pid]

            @contextmanager
            def timed(step: str, outcome: str) -> Iterator[None]:
                before = cpu_seconds(server), cpu_seconds(driver)
                began = time.perf_counter()
                yield
                page.locator(outcome).first.wait_for()
                took = time.perf_counter() - began
                spent = cpu_seconds(server) - before[0], cpu_seconds(driver) - before[1]
                print(f"{step}: {took:.2f}; {spent[0]:.2f} in the server, {spent[1]:.2f} in the browser", flush=True)
                page.wait_for_timeout(3_000)

            with timed("open", ".card"):
                page.goto(address, wait_until="commit")
            with timed("next", ".to-previous"):
                page.keyboard.press("j")
            with timed("open a menu", ".menu"):
                page.get_by_text("Severity ▾").click()
            with timed("filter", "h1:has-text('selected from')"):
                page.locator(".menu .chip").first.click()
            with timed("clear", "h1:not(:has-text('selected from'))"):
                page.get_by_text("Clear", exact=True).click()
            with timed("search", "h1:has-text('selected from')"):
                page.locator("input[name=q]").fill(args.search)
                page.keyboard.press("Enter")
        finally:
            server.terminate()


if __name__ == "__main__":
    main()
