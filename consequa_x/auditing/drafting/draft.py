"""From runs and sources to a contracts file."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from consequa_x.auditing.drafting.anchors import Catalog
from consequa_x.auditing.drafting.finding import Finder
from consequa_x.auditing.drafting.guesses import comment, yaml_lines
from consequa_x.auditing.drafting.histories import without_histories
from consequa_x.auditing.drafting.mending import Mender
from consequa_x.auditing.drafting.plans import Planner, splits
from consequa_x.auditing.drafting.sampling import Sample, sample_of
from consequa_x.auditing.drafting.sketch import Sketch
from consequa_x.auditing.drafting.tables import Table
from consequa_x.auditing.drafting.trial import Tally
from consequa_x.auditing.drafting.usage import Tool, Usage
from consequa_x.auditing.drafting.values import compiled
from consequa_x.errors import ValidationError
from consequa_x.logs import Run
from consequa_x.support.collector import collector_paused
from consequa_x.support.text import counted


@dataclass(frozen=True)
class Draft:
    """A contracts file for a person to check."""

    text: str
    """YAML, in which a comment marks each guess."""
    writes: dict[str, str]
    """What each tool seems to do, such as `creates refunds`."""
    tallies: dict[str, Tally]
    """What the audit of the draft made of each tool's calls."""
    unmatched: dict[str, str]
    """The tools that may write and have no entry, each with the reason."""
    unchecked: list[str]
    """What the entries leave out, although it may be a fault."""
    variables: list[str]
    """The environment variables that an audit needs, in place of passwords."""
    sample: Sample


@collector_paused()
def draft_contracts(
    runs: Iterable[Run] | Sample, sources: Sequence[str], before: Sequence[Path] = (), folder: Path = Path()
) -> Draft:
    """Draft contracts for `sources`, which are database URLs or files. Its paths start from `folder`."""
    usage = Usage(runs if isinstance(runs, Sample) else sample_of(runs))
    if not usage.tools:
        raise ValidationError("the logs hold no tool calls. Give logs in which the agent uses its tools.")
    finder = Finder(usage, folder)
    found = [table for source in sources for table in finder.tables_in(source)]
    for path in before:
        finder.attach(path, found)
    catalog = Catalog(without_histories([table for each in found if (table := Table(each, usage)).id], usage))
    sketch = Sketch(usage, catalog, Planner(usage, catalog).plans())
    mender = Mender(sketch, finder.places)
    trial = mender.mend()
    if not sketch.plans:
        names = ", ".join(each.name for each in found) or "any table"
        reasons = [f"The entry for {tool.name} was given up: {why}." for tool, (_, why) in mender.rejected.items()]
        mend = " ".join(finder.unreadable + reasons)
        mend = mend or "Give the source that the agent writes to, as it is after these runs."
        raise ValidationError(f"no call of {', '.join(usage.tools)} seems to write to {names}. {mend}")

    unmatched = {tool.name: "no rows changed as its calls predict" for tool in sketch.unplanned()}
    unmatched |= {tool.name: f"its entry is commented out: {why}" for tool, (_, why) in mender.rejected.items()}
    source_of = {effect: name for name, effects in sketch.sources().items() for effect in effects}
    writes = {
        tool.name: ", ".join(dict.fromkeys(f"{each.kind} {source_of[each]}" for each in sketch.effects_of(tool)))
        for tool in sketch.plans
    }
    unchecked = mender.notes + [note for tool in sketch.plans for note in _unfitted(tool, sketch, mender)]
    text = "\n".join(_lines(sketch, mender, unmatched, unchecked + finder.unreadable)) + "\n"
    variables = [name for name in finder.variables if f"${{{name}}}" in text]
    tallies = {tool.name: trial.tallies[tool] for tool in sketch.plans}
    return Draft(text, writes, tallies, unmatched, unchecked, variables, usage.sample)


def _unfitted(tool: Tool, sketch: Sketch, mender: Mender) -> Iterator[str]:
    """The calls that answered success and fit no `when`, by the argument that tells them from the others."""
    tests = [compiled(branch.when) for branch in sketch.plans[tool] if branch.when]
    left = {each for each in tool.studied if tests and not any(test.evaluate(each.scope) for test in tests)}
    for _, groups in splits(tool.studied) if left else ():
        for test, calls in groups.items():
            if left.issuperset(calls):
                left.difference_update(calls)
                if not any(note.startswith(f"{tool.name}: ") and test in note for note in mender.notes):
                    why = f"{counted(len(calls), 'call')} showed no effect"
                    yield f"{tool.name}: calls are not checked where {test}: {why}"


def _lines(sketch: Sketch, mender: Mender, unmatched: dict[str, str], problems: list[str]) -> Iterator[str]:
    sample, contracts = sketch.usage.sample, sketch.contracts()
    runs = f"{len(sample.runs):,} of " * (not sample.is_whole) + counted(sample.runs_read, "run")
    yield comment(f"Drafted by `consequa-x init` from {runs}. Check each line that says guess.")
    yield comment("The guesses come from what the tools did. A contract should say what they ought to do.")
    yield "version: 1"
    if defaults := contracts.pop("defaults"):
        yield from ("", *yaml_lines({"defaults": defaults}))
    for section, members in contracts.items():
        yield from ("", f"{section}:")
        for number, (name, entry) in enumerate(members.items()):
            yield from [""] * (number > 0)
            yield from yaml_lines({name: entry}, "  ")
    for tool, (entry, why) in mender.rejected.items():
        yield from ("", f"  {comment(f'Commented out, since {why}')}")
        yield from (f"  # {line}" for line in yaml_lines({tool.name: entry}))

    left_out = [
        tool for tool in sketch.usage.tools.values() if tool not in sketch.plans and tool not in mender.rejected
    ]
    if left_out or problems:
        yield from ("", comment("Left out:"))
    for tool in left_out:
        why = unmatched.get(tool.name) or ("it never worked" if sketch.never_worked(tool) else "it only reads")
        yield comment(f"  {tool.name} ({counted(sample.calls[tool.name], 'call')}), guess: {why}")
    for problem in problems:
        yield comment(f"  {problem}")
