"""A real browser that reaches nothing outside loopback."""

import shutil
from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import sync_playwright

_QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1",
]
_FAINT = """() => {
    const channels = (colour) => colour.match(/[\\d.]+/g).map(Number);
    const light = (rgb) => [0.2126, 0.7152, 0.0722].reduce((sum, w, n) => sum + w * (rgb[n] / 255) ** 2.2, 0.05);
    function behind(node) {
        const colour = channels(getComputedStyle(node).backgroundColor);
        return (colour[3] ?? 1) === 1 ? colour : node.parentElement ? behind(node.parentElement) : [255, 255, 255];
    }
    const has_text = (node) => [...node.childNodes].some((each) => each.nodeType === 3 && each.data.trim());
    return [...document.querySelectorAll(".cx :not(style, svg *)")].filter((node) => {
        if (!has_text(node) || !node.checkVisibility()) return false;
        const [a, b] = [light(channels(getComputedStyle(node).color)), light(behind(node))];
        return Math.max(a / b, b / a) < 4;
    }).map((node) => node.textContent);
}"""


def faint_texts(page):
    """Those that have too little contrast with what is behind them."""
    return page.evaluate(_FAINT)


@contextmanager
def launched():
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if program is None:
        pytest.skip("Chromium is not on PATH")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program, args=_QUIET) as browser:
        yield browser


@contextmanager
def tab(browser, width=1280, height=900, dark=False):
    """A page. It fails the test if it throws, or tries to reach another host."""
    faults = []

    def refuse(route):
        faults.append(route.request.url)
        route.abort()

    with browser.new_context(
        viewport={"width": width, "height": height}, color_scheme="dark" if dark else "light"
    ) as context:
        context.route(lambda url: urlsplit(url).hostname not in ("localhost", "127.0.0.1", None), refuse)
        context.set_default_timeout(60_000)
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(str(error)))
        yield page
    assert faults == []
