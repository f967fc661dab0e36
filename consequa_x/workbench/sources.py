"""What the paths hold, found without loading it.

An alias means one action of one audit, so audits are never pooled: each is a source of its own, and a page opens one.
Loose traces are one source together, except in a comparison, where each path is a side.
"""

import os
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from consequa_x.errors import ValidationError
from consequa_x.loading import find_files, read_traces, scan
from consequa_x.standing import is_state
from consequa_x.views.address import STATE_IN_ENVIRONMENT
from consequa_x.views.words import listed
from consequa_x.workbench.hints import hinting, is_audit_folder


class Source(NamedTuple):
    """With no path, it is the bundled shop."""

    name: str
    kind: str
    """audit, state or traces."""
    paths: tuple[Path, ...] = ()


BUNDLED = Source("the bundled shop", "audit")


def sources_in(paths: Sequence[Path], pooled: bool = True) -> list[Source]:
    """In the order given. Raises for a path that holds none."""
    sources: list[Source] = []
    for path in dict.fromkeys(paths):
        if is_state(path):
            sources.append(Source("the state" if str(path) == STATE_IN_ENVIRONMENT else _name(path), "state", (path,)))
            continue
        audits = list(_audits_under(path))
        sources += [Source(_name(each), "audit", (each,)) for each in audits]
        if audits:
            files = (Path(each.path) for each in find_files(path)) if audits != [path] else ()
            inside = {each.absolute() for each in audits}
            loose = tuple(each for each in files if inside.isdisjoint(each.parents) and _has_traces(each))
            sources += [Source(f"the traces in {_name(path)}", "traces", loose)] * bool(loose)
            continue
        with hinting([path]):
            if next(read_traces(path), None) is None:
                raise ValidationError(f"{path}: no traces here. For agent logs, run an audit first.")
        sources.append(Source(_name(path), "traces", (path,)))
    traces = [each for each in sources if each.kind == "traces"]
    if pooled and len(traces) > 1:
        together = tuple(path for each in traces for path in each.paths)
        sources = [each for each in sources if each.kind != "traces"]
        sources.append(Source(listed([each.name for each in traces], 4), "traces", together))
    return list(dict.fromkeys(sources))


def _audits_under(folder: Path) -> Iterator[Path]:
    for parent, folders, _ in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        if is_audit_folder(Path(parent)):
            folders.clear()
            yield Path(parent)


def _has_traces(file: Path) -> bool:
    return any(entry.trace for entry in islice(scan(find_files(file)[0]), 1))


def _name(path: Path) -> str:
    whole, here = path.absolute(), Path.cwd()
    return str(whole.relative_to(here) if here in whole.parents else whole)
