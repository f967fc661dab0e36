"""What an audit did not see or could not account for: tools with no contract, and records with no action."""

from collections import Counter

from markupsafe import Markup

from consequa_x.auditing.notes import AuditNotes
from consequa_x.support.text import counted
from consequa_x.views.disclosure import Disclosure
from consequa_x.views.page import code, join, paragraph, section
from consequa_x.views.unasked import Change
from consequa_x.views.words import listed

_MOST_NAMED = 30


def coverage(notes: AuditNotes, checked_calls: int) -> str:
    """How much of the logs the audit saw. It holds no captured text."""
    total, writers = checked_calls + sum(notes.tools_without_contract.values()), notes.may_write
    if total == checked_calls:
        return "Contracts cover every call." if total else ""
    unchecked = f"; {counted(len(writers), 'tool')} with none may write" if writers else ""
    return f"Contracts cover {checked_calls * 100 // total}% of {counted(total, 'call')}{unchecked}."


def gaps_view(notes: AuditNotes, shown: Disclosure) -> Markup:
    blocks = []
    writers = notes.may_write
    readers = {name: calls for name, calls in notes.tools_without_contract.items() if name not in writers}
    for tools, kind in (writers, "may write"), (readers, "by name can only read"):
        if tools:
            size = f"{counted(sum(tools.values()), 'call')} went to {counted(len(tools), 'tool')} with no contract"
            named = [join(code(shown.name(name)), f" ({n:,})") for name, n in list(tools.items())[:_MOST_NAMED]]
            names = join(": ", Markup(", ").join(named), ", …" * (len(tools) > _MOST_NAMED))
            hidden = join(". For their names, see summary.json or use ", code("--include-details"), ".")
            blocks.append(paragraph(f"{size}, which {kind}", names if shown.details else hidden))
    if notes.unexplained:
        kinds = Counter(Change(*each).kind for each in notes.unexplained)
        sources = Counter(source for source, _ in notes.unexplained).most_common(_MOST_NAMED)
        where = Markup(", ").join(join(code(shown.name(source)), f" ({count:,})") for source, count in sources)
        size = f"{counted(kinds.total(), 'record')} ({listed([f'{n:,} {kind}' for kind, n in kinds.items()])})"
        blocks += [paragraph(f"No action accounts for {size}, listed in unexplained.csv: ", where)]
    if notes.cautions and shown.details:
        blocks += [paragraph(shown.text(caution, 800)) for caution in notes.cautions[:_MOST_NAMED]]
    elif notes.cautions:
        blocks += [paragraph(f"summary.json has {counted(len(notes.cautions), 'caution')} on the logs and contracts.")]
    return section("What was not checked", *blocks) if blocks else Markup()
