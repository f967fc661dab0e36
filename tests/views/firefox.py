"""Printing with a real Firefox, over WebDriver BiDi. Playwright drives only its own build."""

import json
import re
import shutil
import subprocess
from base64 import b64decode
from contextlib import contextmanager
from itertools import count

import pytest
from websockets.sync.client import connect


@contextmanager
def printer(folder):
    """Yield a function from HTML to PDF. Remote control switches off Firefox's own requests."""
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    if program is None:
        pytest.skip("Firefox is not on PATH")
    (folder / "profile").mkdir()
    command = [program, "--headless", "--offline", "--profile", folder / "profile", "--remote-debugging-port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as firefox:
        try:
            address = next(found[0] for line in firefox.stdout if (found := re.search(r"ws://\S+", line)))
            with connect(f"{address}/session", max_size=None, proxy=None, open_timeout=60) as socket:
                numbers = count()

                def ask(method, **params):
                    socket.send(json.dumps({"id": next(numbers), "method": method, "params": params}))
                    return json.loads(socket.recv(120))["result"]

                def printed(html):
                    (page := folder / f"{next(numbers)}.html").write_text(html, "utf-8")
                    ask("browsingContext.navigate", context=context, url=page.as_uri(), wait="complete")
                    return b64decode(ask("browsingContext.print", context=context, shrinkToFit=False)["data"])

                ask("session.new", capabilities={})
                context = ask("browsingContext.create", type="tab")["context"]
                yield printed
        finally:
            firefox.terminate()
