"""Running `consequa-x notebook` as a user does."""

import os
import re
import socket
import subprocess
import sys
from contextlib import contextmanager
from tempfile import TemporaryFile


@contextmanager
def served(folder, *words, path=None):
    """Yield the address that the command prints. `path` is a folder to import the package from."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "consequa_x", "notebook", *map(str, words), "--no-browser", "--port", str(port)]
    own = {name: str(folder) for name in ("XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME")}
    environment = os.environ | own | ({"PYTHONPATH": str(path)} if path else {})
    with (
        TemporaryFile("w+") as log,
        subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.PIPE, stderr=log, text=True) as server,
    ):
        try:
            address = next(found[0] for line in server.stdout if (found := re.search(r"http://\S+", line)))
            yield address
        finally:
            server.terminate()
            server.communicate()
            log.seek(0)
            # A page that is not being edited hides the errors of its cells, but the server prints them.
            assert "Traceback" not in (errors := log.read()), errors
    assert server.returncode == 0
