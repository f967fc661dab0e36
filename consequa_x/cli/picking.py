"""What `--id` picks: a trace by its id, or an action by its alias."""

import re
from pathlib import Path

from consequa_x.errors import ValidationError
from consequa_x.loading import read_trace
from consequa_x.records import Trace
from consequa_x.support.files import StrPath
from consequa_x.workbench.hints import hinting


def picked(path: StrPath, wanted: str | None) -> tuple[Trace, str | None]:
    """The trace and, for an alias, the id of its action. A trace's own id comes before an alias."""
    try:
        with hinting([Path(path)]):
            return read_trace(path, wanted), None
    except ValidationError:
        if not (wanted and re.fullmatch("[Aa][0-9]{1,18}", wanted)):
            raise
    from consequa_x.results.result import load  # Loads pandas.

    with hinting([Path(path)]):
        found = load(path).find(wanted)
    return (found, None) if isinstance(found, Trace) else (found.trace, found.action_id)
