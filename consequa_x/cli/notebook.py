"""`consequa-x notebook`: serve the marimo notebooks, on this machine only."""

import argparse
import os
import secrets
import signal
import socket
import subprocess
import sys
import time
import webbrowser
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from consequa_x.errors import ValidationError
from consequa_x.standing import Findings, is_state
from consequa_x.support.files import read_document, write_new
from consequa_x.support.text import printable
from consequa_x.views import address as addresses
from consequa_x.views.address import STATE_IN_ENVIRONMENT, STATE_VARIABLE, STATUS_FILTER, Address
from consequa_x.workbench.sources import sources_in

EXAMPLE = "consequa-x notebook week-01\n  consequa-x notebook week-01 week-02 --name compare"

_PACKAGE = Path(__file__).parents[1]
NOTEBOOKS = _PACKAGE / "notebooks" if (_PACKAGE / "notebooks").is_dir() else _PACKAGE.parent / "notebooks"
"""Inside the package in a wheel, and beside it in a checkout."""

_HOST, _USUAL_PORTS = "127.0.0.1", range(2718, 2818)
_MARIMO = "marimo", "--yes", "--quiet"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="*", metavar="PATH", help="what to open (default: bundled data)")
    parser.add_argument("--name", choices=addresses.NOTEBOOKS, help="default: overview; with --contracts, contracts")
    parser.add_argument("--contracts", type=Path, metavar="FILE", help="the contracts to edit; PATH is then the logs")
    parser.add_argument("--edit", action="store_true", help="edit your own copy, consequa_NAME.py in this folder")
    parser.add_argument("--port", type=_port, help="default: the first free one from 2718")
    parser.add_argument("--no-browser", action="store_true", help="only print the address")


def run(args: argparse.Namespace) -> int:
    name = args.name or ("contracts" if args.contracts else "overview")
    urls = {each for each in args.paths if is_state(each) and not Path(each).exists()}
    if len(urls) > 1 or (urls and addresses.NOTEBOOKS[name].key != "path"):
        raise ValidationError("A notebook opens files, and one state by its URL. Save logs from a server first.")
    paths = [STATE_IN_ENVIRONMENT if each in urls else each for each in args.paths]
    os.environ.update((STATE_VARIABLE, url) for url in urls)
    address, port = _address(name, paths, args.contracts), _free_port(args.port)
    # Always a copy: marimo caches outputs beside a notebook, and could show them for another input.
    with TemporaryDirectory() as scratch:
        if args.edit:
            copy = Path(f"consequa_{name}.py")
            if not copy.exists():
                write_new(copy, read_document(NOTEBOOKS / f"{name}.py"), shared=True)
            print(printable(f"Editing your copy, {copy.resolve()}"))
            return _serve([*_MARIMO, "edit", str(copy)], port, address.changed(file=None), not args.no_browser)
        for each in addresses.NOTEBOOKS:
            write_new(Path(scratch, f"{each}.py"), read_document(NOTEBOOKS / f"{each}.py"))
        return _serve([*_launcher(name, address), "run", scratch], port, address, not args.no_browser)


def _address(name: str, paths: list[str], contracts: Path | None) -> Address:
    """Where the notebook opens. Plain mistakes are refused here, where the message is seen."""
    key = addresses.NOTEBOOKS[name].key
    given = Address(name, {"file": [f"{name}.py"]}).changed({key: paths})
    whole = [str(each) if str(each) == STATE_IN_ENVIRONMENT else str(each.resolve()) for each in given.paths]
    address = given.changed({key: whole})
    if name == "contracts" or contracts:
        if contracts:
            read_document(contracts)
        if name != "contracts" or bool(paths) != bool(contracts):
            raise ValidationError("To edit contracts, give both: consequa-x notebook LOG... --contracts FILE")
        return address.changed(contracts=str(contracts.resolve()) if contracts else None)
    if key != "path":
        if len(paths) > 1 or not all(each.is_dir() for each in given.paths):
            raise ValidationError(f"The {name} notebook opens one folder.")
        return address
    sources = sources_in(given.paths, pooled=name != "compare")
    for source in sources:
        if source.kind == "state":
            Findings(source.paths[0]).list()  # Raises if it is some other database.
        print(printable(f"Opening {source.name} ({source.kind})"))
    on_a_state = name == "overview" and [each.kind for each in sources[:1]] == ["state"]
    return address.changed({STATUS_FILTER: "open" if on_a_state else None})


def _launcher(name: str, address: Address) -> tuple[str, ...]:
    if (
        name == "overview"
        and [each.kind for each in sources_in(address.paths)] == ["audit"]
        and len(address.paths) == 1
    ):
        return "consequa_x.workbench.serving", str(address.paths[0]), *_MARIMO[1:]
    return _MARIMO


def _serve(command: list[str], port: int, address: Address, browse: bool) -> int:
    """Run marimo until it ends, or until this process is told to."""
    token = secrets.token_urlsafe(16)
    options = ["--headless", "--host", _HOST, "--port", str(port), "--token-password-file", "-"]
    with subprocess.Popen(
        [sys.executable, "-P", "-m", *command, *options],
        env={**os.environ, "MARIMO_SERVER_SKIP_UPDATE_CHECK": "1"},
        stdin=subprocess.PIPE,
        text=True,
    ) as server:
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, lambda *_: server.terminate())
        if server.stdin:
            with server.stdin:
                server.stdin.write(token)
        while server.poll() is None and not _is_listening(port):
            time.sleep(0.05)
        if server.poll() is None:
            url = f"http://{_HOST}:{port}/{address.link(access_token=token)}"
            print(f"\n  {url}\n\nCtrl+C stops the server.", flush=True)
            if browse:
                webbrowser.open(url)
        if server.wait() > 0:
            raise ValidationError("The notebook server stopped with an error.")
    return 0


def _is_listening(port: int) -> bool:
    with suppress(OSError), socket.create_connection((_HOST, port)):
        return True
    return False


def _free_port(wanted: int | None) -> int:
    for port in [wanted] if wanted else _USUAL_PORTS:
        with suppress(OSError), socket.create_server((_HOST, port)):
            return port
    raise ValidationError(f"Port {wanted or _USUAL_PORTS[0]} is taken. Give another --port.")


def _port(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) < 65_536:
        raise argparse.ArgumentTypeError("give a number from 1 to 65535")
    return int(text)
