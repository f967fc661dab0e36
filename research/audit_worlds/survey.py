"""Examine many worlds, and add up what was found."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from research.audit_worlds import oracle, product, properties, situations
from research.audit_worlds.generate import generate
from research.audit_worlds.oracle import Fault, Verdicts
from research.audit_worlds.truth import Truth
from research.audit_worlds.world import World

PROPERTIES_EVERY = 8
"""The properties cost several more audits, so they are tried on one seed in so many."""
UNKNOWN_ALLOWED, RETRIES_REQUIRED = 0.02, 0.95
SEEDS_KEPT = 10


@dataclass
class Tally:
    counts: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    """By section, then by name."""
    seeds: defaultdict[str, list[int]] = field(default_factory=lambda: defaultdict(list))
    """The first worlds with each kind of fault or shortfall."""

    def add(self, other: "Tally") -> None:
        for section, counts in other.counts.items():
            self.counts[section].update(counts)
        for kind, seeds in other.seeds.items():
            self.seeds[kind] = sorted({*self.seeds[kind], *seeds})[:SEEDS_KEPT]

    def note(self, section: str, name: str, seed: int) -> None:
        self.counts[section][name] += 1
        self.seeds[name].append(seed)

    def count_faults(self, faults: list[Fault], seed: int) -> None:
        for fault in faults:
            if fault.exemption:
                self.counts["exemptions"][f"{fault.kind}: {fault.exemption}"] += 1
            else:
                self.note("faults", fault.kind, seed)

    def share(self, shortfall: str, total: str) -> float:
        return self.counts["shortfalls"][shortfall] / max(1, self.counts["totals"][total])

    @property
    def settled_but_unknown(self) -> float:
        return self.share("settled but unknown", "settled")

    @property
    def due_retries_permitted(self) -> float:
        return 1 - self.share("retry due but withheld", "retries due")

    @property
    def passed(self) -> bool:
        decisive = self.settled_but_unknown < UNKNOWN_ALLOWED and self.due_retries_permitted >= RETRIES_REQUIRED
        return decisive and not self.counts["faults"]

    def report(self) -> dict[str, Any]:
        sections = ("totals", "faults", "shortfalls", "exemptions", "verdicts", "properties", "situations")
        return {
            "passed": self.passed,
            "settled_but_unknown": round(self.settled_but_unknown, 4),
            "due_retries_permitted": round(self.due_retries_permitted, 4),
            **{section: dict(sorted(self.counts[section].items())) for section in sections},
            "first_seeds": dict(sorted(self.seeds.items())),
        }


@dataclass
class Examination:
    verdicts: Verdicts = field(default_factory=dict)
    faults: list[Fault] = field(default_factory=list)
    tally: Tally = field(default_factory=Tally)


def survey(seeds: Iterable[int]) -> Tally:
    return added_up(seeds, lambda seed, folder: examine(generate(seed), folder))


def added_up(seeds: Iterable[int], examined: Callable[[int, Path], Examination]) -> Tally:
    total = Tally()
    with TemporaryDirectory() as folder:
        for seed in seeds:
            total.add(examined(seed, Path(folder)).tally)
    return total


def examine(world: World, folder: Path) -> Examination:
    found = Examination()
    counts = found.tally.counts
    counts["totals"]["worlds"] += 1
    counts["situations"].update(situations.of_world(world))
    try:
        found.verdicts = product.audited(world, folder)
        _judge(world, found)
        if world.seed % PROPERTIES_EVERY == 0:
            for name, faults in properties.checks(world, found.verdicts, folder):
                counts["properties"][name] += 1
                found.faults += faults
    except product.Stopped as stop:
        excuse = "source that does not fit the logs" if oracle.stop_is_fair(world) else None
        found.faults.append(Fault("stopped", str(stop), excuse))
    except Exception as error:  # One crash should not cost the counts of the other worlds.
        found.faults.append(Fault("crashed", repr(error)))
    found.tally.count_faults(found.faults, world.seed)
    return found


def _judge(world: World, found: Examination) -> None:
    tally, totals = found.tally, found.tally.counts["totals"]
    jobs = {world.name_of(job): job for job in world.jobs}
    if jobs.keys() != found.verdicts.keys():
        found.faults.append(Fault("calls grouped otherwise", ", ".join(sorted(jobs.keys() ^ found.verdicts.keys()))))
        return
    for name, job in jobs.items():
        truth, verdict = Truth(world, job), found.verdicts[name]
        found.faults += oracle.faults_of(truth, verdict)
        totals["actions"] += 1
        tally.counts["situations"].update(situations.of_job(truth))
        tally.counts["verdicts"].update(
            [f"state {verdict.state}", f"severity {verdict.severity}", f"advice {verdict.advice}"]
        )
        if oracle.settled(truth):
            totals["settled"] += 1
            if verdict.state not in ("satisfied", "violated"):
                tally.note("shortfalls", "settled but unknown", world.seed)
        if oracle.retry_is_due(truth):
            totals["retries due"] += 1
            if verdict.advice != "retry_permitted":
                tally.note("shortfalls", "retry due but withheld", world.seed)
