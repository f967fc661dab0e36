"""`consequa-x notebook`: serve one of the marimo notebooks, on this machine only."""

import argparse
import os
import signal
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from consequa_x.errors import ValidationError
from consequa_x.loading import read_traces
from consequa_x.support.files import read_document, reading, write_new
from consequa_x.support.text import printable

EXAMPLE = "consequa-x notebook week-01\n  consequa-x notebook week-01 week-02 --name compare"

_PACKAGE = Path(__file__).parents[1]
NOTEBOOKS = _PACKAGE / "notebooks" if (_PACKAGE / "notebooks").is_dir() else _PACKAGE.parent / "notebooks"
"""Inside the package in a wheel, and beside it in a checkout."""

_ON_TRACES = ("overview", "trace", "compare")
_ON_RESULTS = ("replay", "shapley", "calibration")


def configure(parser: argparse.ArgumentParser) -> None:
    names = sorted(path.stem for path in NOTEBOOKS.glob("*.py"))
    parser.add_argument("paths", nargs="*", type=Path, metavar="PATH", help="what to open (default: bundled data)")
    parser.add_argument("--name", choices=names, help="default: overview; with --contracts, contracts")
    parser.add_argument("--contracts", type=Path, metavar="FILE", help="the contracts to edit; PATH is then the logs")
    parser.add_argument("--edit", action="store_true", help="edit your own copy, consequa_NAME.py in this folder")
    parser.add_argument("--port", type=_port, help="default: the first free one from 2718")
    parser.add_argument("--no-browser", action="store_true", help="only print the address")


def run(args: argparse.Namespace) -> int:
    name = args.name or ("contracts" if args.contracts else "overview")
    inputs = _inputs(name, args.paths, args.contracts)
    options = ["--headless"] * args.no_browser + (["--port", str(args.port)] if args.port else [])
    # Always a copy: marimo caches outputs beside a notebook, and could show them for another input.
    with TemporaryDirectory() as scratch:
        copy = Path("" if args.edit else scratch, f"consequa_{name}.py")
        if not copy.exists():
            write_new(copy, read_document(NOTEBOOKS / f"{name}.py"), shared=True)
        if args.edit:
            print(printable(f"Editing your copy, {copy.resolve()}"), flush=True)
        return _serve(["edit" if args.edit else "run", str(copy), *options, "--host", "127.0.0.1", "--token"], inputs)


def _inputs(name: str, paths: list[Path], contracts: Path | None) -> list[str]:
    """The notebook's own arguments. Plain mistakes are refused here, where the message is seen."""
    for path in [*paths, *filter(None, [contracts])]:
        with reading(path):
            path.stat()
    words = [str(path.resolve()) for path in paths]
    if name == "contracts" or contracts:
        if name != "contracts" or bool(paths) != bool(contracts):
            raise ValidationError("To edit contracts, give both: consequa-x notebook LOG... --contracts FILE")
        return [*words, "--contracts", str(contracts.resolve())] if contracts else []
    if name in _ON_RESULTS and paths:
        if len(paths) > 1:
            raise ValidationError(f"The {name} notebook opens one folder, as `consequa-x experiment` writes it.")
        return ["--results", *words]
    if paths and name not in _ON_TRACES:
        raise ValidationError(f"The {name} notebook opens on its bundled example. Leave out PATH.")
    for path in paths:
        # An audit that found no action has an empty store, and still has something to show.
        if next(read_traces(path), None) is None and not (path / "actions.csv").is_file():
            raise ValidationError(f"{path}: no traces here. For agent logs, run an audit first.")
    return words


def _serve(command: list[str], inputs: list[str]) -> int:
    """Run marimo until it ends, or until this process is told to."""
    with subprocess.Popen(
        [sys.executable, "-P", "-m", "marimo", "--yes", *command, "--", *inputs],
        env={**os.environ, "MARIMO_SERVER_SKIP_UPDATE_CHECK": "1", "PYTHONUNBUFFERED": "1"},
    ) as server:
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, lambda *_: server.terminate())
        if server.wait() > 0:
            raise ValidationError(
                "The notebook server stopped with an error. If its port is taken, give another --port."
            )
    return 0


def _port(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) < 65_536:
        raise argparse.ArgumentTypeError("give a number from 1 to 65535")
    return int(text)
