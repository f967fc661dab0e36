"""Generating the demo shop: a database, a week of agent logs and a contracts file."""

import json
import random
import sqlite3
from collections import defaultdict
from contextlib import closing
from datetime import UTC, datetime
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from consequa_x.demo.shop_agent import WEEK, Visit
from consequa_x.demo.shop_database import create_shop

if TYPE_CHECKING:
    from consequa_x.results.result import AuditResult

_WEEK_START_MS = int(datetime(2026, 1, 5, tzinfo=UTC).timestamp()) * 1000
_WEEK_MS = 7 * 86_400_000


def write_shop(folder: Path, seed: int = 0) -> dict[str, str]:
    """Write `shop.db`, `logs/` and `contracts.yaml`. Returns, by conversation, the way that it really went."""
    (folder / "logs").mkdir(parents=True)
    (folder / "contracts.yaml").write_bytes(files(__package__).joinpath("contracts.yaml").read_bytes())
    create_shop(folder / "shop.db")
    chance = random.Random(seed)
    ways = [way for way, visits in WEEK.items() for _ in range(visits)]
    chance.shuffle(ways)
    starts = sorted(_WEEK_START_MS + chance.randrange(_WEEK_MS) for _ in ways)
    truth = {}
    lines_by_day: dict[str, list[str]] = defaultdict(list)
    with closing(sqlite3.connect(folder / "shop.db")) as database, database:
        for number, (way, start_ms) in enumerate(zip(ways, starts, strict=True), 1):
            visit = Visit(database, number, start_ms, chance)
            way(visit)
            for conversation in visit.conversations:
                truth[conversation.name] = way.__name__
                day = datetime.fromtimestamp(conversation.start_ms / 1000, UTC).date().isoformat()
                lines_by_day[day].append(json.dumps(conversation.to_otlp(), separators=(",", ":")) + "\n")
    for day, lines in lines_by_day.items():
        (folder / "logs" / f"{day}.jsonl").write_text("".join(lines), encoding="utf-8")
    return truth


def demo_audit(seed: int = 0) -> "AuditResult":
    """Generate the shop in a scratch folder, and audit it."""
    from consequa_x.results.auditing import audit

    with TemporaryDirectory() as scratch:
        write_shop(Path(scratch), seed)
        return audit(Path(scratch, "logs"), Path(scratch, "contracts.yaml"))
