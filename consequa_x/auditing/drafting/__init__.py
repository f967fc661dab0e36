"""Drafting a contracts file, by finding the values of logged calls in the rows of the sources."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from consequa_x.auditing.drafting.claims import claims_of
from consequa_x.auditing.drafting.finding import Finder
from consequa_x.auditing.drafting.guesses import Entry, comment, yaml_lines
from consequa_x.auditing.drafting.settings import settings_of
from consequa_x.auditing.drafting.survey import Survey
from consequa_x.auditing.drafting.tools import Usage, usage_in
from consequa_x.auditing.drafting.writes import GuessedWrite, writes_of
from consequa_x.errors import ValidationError
from consequa_x.logs import Run
from consequa_x.support.text import counted

__all__ = ["Draft", "draft_contracts"]


@dataclass(frozen=True)
class Draft:
    """A contracts file for a person to check."""

    text: str
    """YAML, in which a comment marks each guess."""
    writes: dict[str, str]
    """What each tool seems to do, such as `creates refunds`."""
    unmatched: list[str]
    """Tools that may write, but to none of the sources."""
    variables: list[str]
    """The environment variables that an audit needs, in place of passwords."""


def draft_contracts(
    runs: Iterable[Run], sources: Sequence[str], before: Sequence[Path] = (), folder: Path = Path()
) -> Draft:
    """Draft contracts for `sources`, which are database URLs or files. Its paths start from `folder`."""
    usage = usage_in(runs)
    if not usage.tools:
        raise ValidationError("the logs hold no tool calls. Give logs in which the agent uses its tools.")
    finder = Finder(usage, folder)
    found = [table for source in sources for table in finder.tables_in(source)]
    for path in before:
        finder.attach(path, found)
    tables = [table for each in found if (table := Survey(each, usage, finder.identifiers)).id]
    writes = writes_of(usage.tools.values(), tables)
    if not writes:
        names = ", ".join(each.name for each in found) or "any table"
        mend = " ".join(finder.unreadable) or "Give the source that the agent writes to, as it is after these runs."
        raise ValidationError(f"no call of {', '.join(usage.tools)} seems to write to {names}. {mend}")

    entries: dict[str, Entry] = {"sources": {}, "tools": dict.fromkeys(write.pairing.tool.name for write in writes)}
    summary = dict.fromkeys(entries["tools"], "")
    for (table, ending), its_writes in _by_source(writes).items():
        name = f"{table.name}_{ending}" if ending else table.name
        while name in entries["sources"]:
            name += "_"
        settings = entries["sources"][name] = settings_of(table, its_writes, usage.last_ms is not None)
        for write in its_writes:
            tool = write.pairing.tool
            entries["tools"][tool.name] = write.entry(name, settings) | {"claims": claims_of(tool, usage)}
            summary[tool.name] = f"{write.kind} {name}"
    unmatched = [tool.name for tool in usage.tools.values() if tool.name not in summary and tool.verb != "reads"]
    text = "\n".join(_lines(entries, usage, unmatched, finder)) + "\n"
    return Draft(text, summary, unmatched, [name for name in finder.variables if f"${{{name}}}" in text])


def _by_source(writes: list[GuessedWrite]) -> dict[tuple[Survey, str | None], list[GuessedWrite]]:
    """A time such as `returned_at` ends a row for one tool and undoes nothing for others, so it gets its own source."""
    groups = defaultdict(list)
    for write in writes:
        table, ending = write.pairing.table, write.removed_at
        groups[table, None if ending and table.role_of(ending) else ending].append(write)
    return groups


def _lines(entries: dict[str, Entry], usage: Usage, unmatched: list[str], finder: Finder) -> Iterator[str]:
    yield comment(f"Drafted by `consequa-x init` from {counted(usage.runs, 'run')}. Check each line that says guess.")
    yield comment("The guesses come from what the tools did. A contract should say what they ought to do.")
    yield "version: 1"
    for section, members in entries.items():
        yield from ("", f"{section}:")
        for number, (name, entry) in enumerate(members.items()):
            yield from [""] * (number > 0)
            yield from yaml_lines({name: entry}, "  ")
    left_out = [tool for tool in usage.tools.values() if tool.name not in entries["tools"]]
    if left_out or finder.unreadable:
        yield from ("", comment("Left out:"))
    for tool in left_out:
        why = "it writes to none of these sources" if tool.name in unmatched else "it only reads"
        yield comment(f"  {tool.name} ({counted(tool.calls, 'call')}), guess: {why}")
    for problem in finder.unreadable:
        yield comment(f"  {problem}")
