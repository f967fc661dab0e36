"""What the notebooks need of marimo. Captured text never reaches it as Markdown, HTML or a link."""

import argparse
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import anywidget
import marimo as mo
import pandas as pd
import traitlets
from markupsafe import Markup

from consequa_x.errors import ConsequaError
from consequa_x.support.text import printable
from consequa_x.views import controls, page
from consequa_x.views.address import NOTEBOOKS, Address
from consequa_x.views.rendering import style_sheet

_MOST_CHOICES = 500
_JOINER = "\u2060"
_LIVE = re.compile(r"^(?![A-Za-z])|(?<=:)(?=//)|(?<=data)(?=:)", re.IGNORECASE)


class _AddressBar(anywidget.AnyWidget):
    _esm = (Path(__file__).with_name("templates") / "address_bar.js").read_text("utf-8")
    notebook = traitlets.Unicode()
    query = traitlets.Unicode().tag(sync=True)


def address_bar(notebook: str) -> mo.ui.anywidget:
    """Nothing to see, but it must be shown: the cells that read it run again whenever the address changes."""
    query = urlencode(mo.query_params().to_dict(), doseq=True)
    return mo.ui.anywidget(_AddressBar(notebook=notebook, query=query))


def address(bar: mo.ui.anywidget) -> Address:
    """The present one. Paths that it lacks come from the command line, as when the notebook is run as a script."""
    parser = argparse.ArgumentParser(allow_abbrev=False)  # `mo.cli_args` would turn a folder named 007 into 7.
    parser.add_argument("paths", nargs="*")
    for option in ("--results", "--contracts", "--report"):
        parser.add_argument(option)
    given, here = parser.parse_known_args()[0], Address.parse(bar.widget.notebook, bar.widget.query)
    defaults = {NOTEBOOKS[here.notebook].key: given.results or given.paths, "contracts": given.contracts}
    return here.changed({key: value for key, value in defaults.items() if key not in here.values})


def screen(address: Address, opened: str, *blocks: str) -> mo.Html:
    """The top of a notebook: the links to the others, the name of what is `opened`, and then `blocks`."""
    style = Markup("<style>{}</style>").format(style_sheet("notebook.css"))
    return show(style, controls.navigation(address, opened), *blocks)


def navigation(address: Address, opened: str = "") -> mo.Html:
    """`screen`, for a notebook whose other cells draw the rest."""
    return screen(address, opened)


def alarm(message: str) -> Markup:
    return page.callout(printable(message), tone="high") if message else Markup()


def show(*blocks: str) -> mo.Html:
    """Blocks of `views.page`, as a cell's output."""
    return mo.Html(page.fragment(*blocks))


def embedded(*elements: mo.Html) -> Markup:
    """marimo's elements, as a block. They work for as long as a cell keeps them."""
    return page.join(*(Markup(each.text) for each in elements))


def side_by_side(*items: Any) -> mo.Html:
    """Charts in a row, which wraps where there is no room."""
    return mo.hstack(items, justify="start", align="start", wrap=True, gap=2)


@contextmanager
def complaints(address: Address | None = None) -> Iterator[None]:
    """Show bad input as one message, and stop the cells that depend on this one. With `address`, offer a way out."""
    try:
        yield
    except ConsequaError as error:
        if not mo.running_in_notebook():
            print(printable(str(error)), file=sys.stderr)
            raise SystemExit(2) from None
        if address is None:
            mo.stop(True, show(alarm(str(error))))
        else:
            way_out = page.link(address.bare().link(open=None), "Start again on the same paths")
            mo.stop(True, screen(address, "", alarm(str(error)), way_out * (address != address.bare())))


def choice(options: Mapping[str, Any], label: str, first: int = 0) -> mo.ui.dropdown:
    """A dropdown that starts on one of its options. Their names are shown as text."""
    names = list(options)[:_MOST_CHOICES]
    start = names[min(first, len(names) - 1)] if names else None
    return mo.ui.dropdown({name: options[name] for name in names}, value=start, label=label, searchable=len(names) > 20)


def table(frame: pd.DataFrame) -> mo.ui.table:
    """A frame, a page at a time."""
    texts = [str(name) for name, dtype in frame.dtypes.items() if dtype in ("string", "category")]
    return mo.ui.table(
        frame.reset_index(drop=True),
        format_mapping=dict.fromkeys(texts, _inert),
        selection=None,
        page_size=8,
        show_column_summaries=False,
        show_data_types=False,
        show_download=False,  # marimo's own would let a spreadsheet run formulas.
    )


def _inert(value: object) -> str:
    """A marimo table makes links and images of addresses, and Markdown of text that starts like it.

    An invisible joiner in the right places prevents both.
    """
    return _LIVE.sub(_JOINER, printable(value)) if isinstance(value, str) else ""


def report_button(render: Callable[[], str], name: str, label: str) -> mo.download:
    """A button that saves a report or a table, which is made when it is asked for."""
    # marimo makes a data URL of such a file, and refuses one of type text/html.
    return mo.download(lambda: render().encode(), name, "application/octet-stream", label=label)
