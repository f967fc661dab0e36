"""What to say of a file that holds no traces: most often it is a good file, given to the wrong command."""

import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from consequa_x.errors import ConsequaError, ValidationError
from consequa_x.loading import read_traces
from consequa_x.records.audit_store import TRACES, is_audit

_NO_TRACES = "Give an audit's folder, a state, or traces."


@contextmanager
def hinting(paths: Sequence[Path]) -> Iterator[None]:
    """Where reading fails in the block and a path is plainly something else, say that instead."""
    try:
        yield
    except ValidationError:
        for path in paths:
            if path.exists() and (hint := _hint(path)):
                raise ValidationError(f"{path}: {hint}") from None
        raise


def is_audit_folder(folder: Path) -> bool:
    return is_audit([name for name in ("actions.csv", "summary.json") if (folder / name).is_file()])


def _hint(path: Path) -> str | None:
    from consequa_x.standing import is_state  # Slow to import, for a command on one trace.

    if is_audit_folder(path) or is_state(path) or path.name == TRACES or _begins_with_a_trace(path):
        return None
    if audit := next((each for each in list(path.parents)[:2] if is_audit_folder(each)), None):
        return f"this is one part of an audit. Give its folder: {shlex.quote(str(audit))}"
    if _is_log(path):
        command = f"consequa-x audit {shlex.quote(str(path))} --contracts FILE --output DIR"
        return f"these are an agent's logs, which have no verdicts yet. Audit them first: {command}"
    if path.suffix.lower() in (".yaml", ".yml"):
        return f"this is YAML. {_NO_TRACES} To edit contracts: consequa-x notebook LOG --contracts FILE"
    if path.suffix.lower() in (".html", ".htm"):
        return f"this is a page for a browser. {_NO_TRACES}"
    if path.is_file() and not _begins_as_json(path):
        return f"this is no file of traces. {_NO_TRACES}"
    return None


def _begins_with_a_trace(path: Path) -> bool:
    with suppress(ConsequaError):
        return next(read_traces(path), None) is not None
    return False


def _is_log(path: Path) -> bool:
    from consequa_x.logs import read_runs

    with suppress(ConsequaError):
        return not _resembles_traces(path) and next(iter(read_runs([path], warn=lambda _: None)), None) is not None
    return False


def _resembles_traces(path: Path) -> bool:
    return path.is_file() and b'"time_base"' in _opening(path)


def _begins_as_json(path: Path) -> bool:
    return _opening(path).removeprefix(b"\xef\xbb\xbf").lstrip()[:1] in (b"{", b"[", b"")


def _opening(path: Path) -> bytes:
    with suppress(OSError), path.open("rb") as file:
        return file.read(4096)
    return b""
