"""Many actions at a glance: the headline over them, and a list of cards that open without script."""

from collections.abc import Iterable, Mapping

from markupsafe import Markup

from consequa_x.support.text import counted
from consequa_x.views.card import card, headline, reason_of
from consequa_x.views.page import join
from consequa_x.views.rendering import render
from consequa_x.views.subject import Subject
from consequa_x.views.words import percent


def masthead(severities: Mapping[str, int], kicker: str, lead: str, overwritten: int = 0, unasked: int = 0) -> Markup:
    """How many actions need attention, as a sentence and as a bar. Of those with no fault, some are `overwritten`."""
    title = attention(severities, unasked)
    return render(
        "masthead.html", title=title, kicker=kicker, lead=lead, severities=severities, overwritten=overwritten
    )


def attention(severities: Mapping[str, int], unasked: int = 0) -> str:
    """`48 of 197 actions need attention (24%)`. Records that changed `unasked` are findings too, but no actions."""
    if unasked:
        joint = "and" if severities.get("high") or severities.get("medium") else "but"
        return f"{attention(severities)}, {joint} {counted(unasked, 'record')} changed unasked"
    total, unknown = sum(severities.values()), severities.get("unknown", 0)
    flagged = severities.get("high", 0) + severities.get("medium", 0)
    if not total:
        return "There was no action to check"
    if flagged:
        rate = f" ({percent(flagged / total)})" if total > 1 else ""
        return f"{flagged:,} of {counted(total, 'action')} {'needs' if flagged == 1 else 'need'} attention{rate}"
    if unknown:
        return f"{unknown:,} of {counted(total, 'action')} could not be settled"
    return f"No fault found in {counted(total, 'action')}"


def entries(subjects: Iterable[Subject], most_bytes: int, mixed: bool = False) -> tuple[Markup, int]:
    """As many cards as fit, and their number. `mixed` ones share no finding: each names its tool, and one is open."""
    drawn: list[Markup] = []
    for subject in subjects:
        verdict, shown = subject.verdict, subject.shown
        entry = render(
            "entry.html",
            opened=mixed and not drawn,
            tone=verdict.severity.value,
            alias=subject.alias,
            tool=shown.name(subject.action.name) if mixed else "",
            line=reason_of(subject, 200) or headline(verdict),
            card=card(subject, "p"),
        )
        most_bytes -= len(entry.encode())
        if most_bytes < 0:
            break
        drawn.append(entry)
    return join(*drawn), len(drawn)
