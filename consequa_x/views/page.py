"""Blocks of HTML, and the two things made of them: a file, and a notebook's output."""

from collections.abc import Iterable, Mapping
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

from markupsafe import Markup

from consequa_x.support.text import printable
from consequa_x.version import __version__
from consequa_x.views.palette import DARK, TONES
from consequa_x.views.rendering import render, style_sheet

if TYPE_CHECKING:
    import pandas as pd


def page(title: str, *blocks: str, lead: str = "", kicker: str = "", footer: str = "", headed: bool = True) -> str:
    """One HTML file with no script, font or request. Without `headed`, the blocks bring their own heading."""
    body = join(heading(title, lead, kicker) if headed else "", *blocks)
    look = {"style": style_sheet(), "dark": DARK["paper"]}
    return str(render("page.html", title=title, body=body, footer=footer, version=__version__, **look))


def fragment(*blocks: str) -> str:
    """The same blocks for a notebook: the result of `_repr_html_`, or the argument of `marimo.Html`."""
    # The classes keep Jupyter's MathJax from reading the text between two dollar signs as a formula.
    wrapper = Markup('<div class="cx tex2jax_ignore mathjax_ignore"><style>{}</style>{}</div>')
    return str(wrapper.format(style_sheet(), join(*blocks)))


def join(*blocks: str) -> Markup:
    """Blocks, one after another."""
    return Markup().join(blocks)


def heading(title: str, lead: str = "", kicker: str = "") -> Markup:
    """The title of a page, with a small line above it and a sentence below."""
    above, below = _wrapped('<p class="kicker">{}</p>', kicker), _wrapped('<p class="lead">{}</p>', lead)
    return Markup("<header>{}<h1>{}</h1>{}</header>").format(above, title, below)


def section(title: str, *blocks: str, note: str = "") -> Markup:
    """Blocks under a heading. `note` says how to read them."""
    how_to_read = _wrapped('<p class="note">{}</p>', note)
    return Markup("<section>{}{}{}</section>").format(_wrapped("<h2>{}</h2>", title), how_to_read, join(*blocks))


def paragraph(*parts: str) -> Markup:
    """Running text."""
    return Markup("<p>{}</p>").format(join(*parts))


def code(text: str) -> Markup:
    """A name or a value, inside a sentence."""
    return Markup("<code>{}</code>").format(printable(text))


def link(address: str, *parts: str, kind: str = "", current: bool = False) -> Markup:
    """For a notebook; a report has none. `kind` is its class."""
    marks = join(_wrapped(' class="{}"', kind), Markup(' aria-current="true"' if current else ""))
    return Markup('<a href="{}"{}>{}</a>').format(address, marks, join(*parts))


def note(*parts: str) -> Markup:
    """Small print."""
    return _wrapped('<p class="note">{}</p>', join(*parts))


def bullets(items: Iterable[str], numbered: bool = False) -> Markup:
    """A list."""
    entries = join(*(Markup("<li>{}</li>").format(item) for item in items))
    return Markup('<{0} class="bullets">{1}</{0}>').format("ol" if numbered else "ul", entries)


def badge(tone: str, text: str | None = None, mark: bool = True) -> Markup:
    """A word in one of the palette's tones, with that tone's mark."""
    sign = _wrapped("<i>{}</i>", TONES[tone].mark * mark)
    return Markup('<span class="badge {}">{}{}</span>').format(tone, sign, text or TONES[tone].word)


def callout(sentence: str, *blocks: str, tone: str = "none") -> Markup:
    """A conclusion that must not be missed."""
    return Markup('<div class="callout {}"><b>{}</b> {}</div>').format(tone, sentence, join(*blocks))


def folded(summary: str, *blocks: str) -> Markup:
    """Blocks that open on a click, without script."""
    fold = '<details class="folded"><summary>{}</summary></details><div class="within">{}</div>'
    return Markup(fold).format(summary, join(*blocks))


def columns(*blocks: str) -> Markup:
    """Blocks side by side, or stacked where there is no room."""
    return Markup('<div class="columns">{}</div>').format(join(*(_wrapped("<div>{}</div>", each) for each in blocks)))


def figure(drawing: Markup, caption: str = "") -> Markup:
    """An SVG drawing, which scrolls sideways on a narrow screen."""
    below = _wrapped("<figcaption>{}</figcaption>", caption)
    return Markup('<figure><div class="scroll">{}</div>{}</figure>').format(drawing, below)


def table(rows: "Iterable[Mapping[str, Any]] | pd.DataFrame", sparse: bool = False) -> Markup:
    """A frame, or rows that have the same keys. Numbers are rounded and set to the right.

    If `sparse`, a column that is empty in every row is left out.
    """
    records: list[Any] = rows.to_dict("records") if hasattr(rows, "to_dict") else list(rows)
    if sparse and records:
        filled = [name for name in records[0] if any(each[name] for each in records)]
        records = [{name: each[name] for name in filled} for each in records]
    if not records:
        return Markup()
    numeric = {name: any(_is_number(record[name]) for record in records) for name in records[0]}
    return render("table.html", numeric=numeric, rows=[[_cell(row[name]) for name in numeric] for row in records])


def _wrapped(wrapper: str, content: str) -> Markup:
    return Markup(wrapper).format(content) if content else Markup()


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _cell(value: Any) -> str:
    if isinstance(value, Markup):
        return value
    if not _is_number(value):
        return "" if value is None else printable(str(value))
    if isinstance(value, Integral):
        return f"{value:,}"
    return "" if value != value else f"{value:,.2f}".removesuffix(".00") if abs(value) >= 10 else f"{value:.3g}"
