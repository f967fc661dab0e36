"""Runs marimo, and opens an audit meanwhile: a browser takes seconds to load marimo's page before it asks for one.

python -m consequa_x.workbench.serving AUDIT MARIMO_WORDS...
"""

import runpy
import sys
from pathlib import Path

# Loaded here, so that no page imports the same modules while the thread does.
import consequa_x.workbench.overview  # noqa: F401
from consequa_x.workbench.opening import open_ahead
from consequa_x.workbench.sources import sources_in

if __name__ == "__main__":
    open_ahead(*sources_in([Path(sys.argv.pop(1))]))
    runpy.run_module("marimo", run_name="__main__", alter_sys=True)
