"""Write again what the libraries save. Name some of them, or none for all."""

import json
import sys
from pathlib import Path

from tests.logs.frameworks.live import LIBRARIES, play_offline

for library in sys.argv[1:] or LIBRARIES:
    forms = play_offline(library)
    lines = (f"{json.dumps(name)}:{json.dumps(kept.saved, separators=(',', ':'))}" for name, kept in forms.items())
    (Path(__file__).parents[1] / "recorded" / f"{library}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
