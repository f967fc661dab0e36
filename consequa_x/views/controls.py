"""The controls of a notebook's page, as HTML. Each is a link or a form that leads to another `Address`."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple

from markupsafe import Markup

from consequa_x.support.text import printable
from consequa_x.views.address import NOTEBOOKS, Address, Change
from consequa_x.views.page import join, link
from consequa_x.views.rendering import render

_ROWS, _MOST_GROUPS = 10, 60


class Group(NamedTuple):
    """Consecutive entries of a list that are of one kind."""

    size: int
    tone: str
    title: str
    remark: str = ""


class Entry(NamedTuple):
    name: str
    text: str
    status: str = ""


def navigation(address: Address, opened: str = "") -> Markup:
    """The links to the other notebooks, and the name of what is open."""
    names = NOTEBOOKS if address.has_neighbours else [address.notebook]
    homes = {name: address.link_to(name) if address.has_neighbours else address.bare().link() for name in names}
    links = (link(home, NOTEBOOKS[name].title, current=name == address.notebook) for name, home in homes.items())
    return Markup('<nav class="notebooks"><div>{}</div><span>{}</span></nav>').format(join(*links), opened)


def row(*items: str, label: str = "") -> Markup:
    """Controls side by side."""
    caption = Markup("<small>{}</small>").format(label) if label else ""
    return Markup('<div class="controls">{}{}</div>').format(caption, join(*items)) if any(items) else Markup()


def chip(target: str, text: str, chosen: bool = False) -> Markup:
    return link(target, text if isinstance(text, Markup) else printable(text), kind="chip", current=chosen)


def chips(address: Address, key: str, options: Iterable[str] | Mapping[str, str], label: str = "") -> Markup:
    """A choice of one value for `key`, by default the first. A mapping gives each value its words."""
    words = options if isinstance(options, Mapping) else {each: each for each in options}
    chosen = address.get(key) if address.get(key) in words else next(iter(words), "")
    return row(*(chip(address.link({key: each}), text, each == chosen) for each, text in words.items()), label=label)


def tabs(address: Address, views: Mapping[str, str]) -> Markup:
    """The choice of a `view`."""
    links = (
        link(address.link(view=name), text, current=name == view_of(address, views)) for name, text in views.items()
    )
    return Markup('<div class="tabs">{}</div>').format(join(*links))


def view_of(address: Address, views: Iterable[str]) -> str:
    return address.get("view") if address.get("view") in views else next(iter(views))


def field(address: Address, key: str, hint: str, *, live: bool = False, **resets: Change) -> Markup:
    """A box for the text of `key`, sent on Enter or, if `live`, as it is typed."""
    box = Markup('<input type="search" name="{0}" value="{1}" placeholder="{2}" aria-label="{2}"{3}>')
    filled = box.format(key, address.get(key), hint, Markup(" data-live") * live)
    return Markup('<form data-address="{}">{}</form>').format(address.link(resets), filled)


class Walk:
    """A long list in groups, and a place in it. Only the entries around that place are ever made.

    `at` counts entries from 0. What is chosen need not be `listed`: `at` is then the entry that would follow it.
    """

    def __init__(
        self,
        groups: Sequence[Group],
        at: int,
        address_at: Callable[[int], str],
        entries: Callable[[Sequence[int]], list[Entry]],
        listed: bool = True,
    ) -> None:
        self.groups, self.at, self.listed, self._address_at, self._entries = groups, at, listed, address_at, entries
        self.starts = list(accumulate((each.size for each in groups), initial=0))

    def beside(self, *detail: str, tools: str = "") -> Markup:
        """The list, and beside it what is chosen, under the links to the previous and the next."""
        size, starts, address_at = self.starts[-1], self.starts, self._address_at
        current = min(bisect_right(starts, self.at), len(self.groups)) - 1
        start, end = (starts[current], starts[current + 1]) if self.groups else (0, 0)
        first = start + (min(self.at, end - 1) - start) // _ROWS * _ROWS if self.groups else 0
        window = range(first, min(first + _ROWS, end))
        shown = sorted({*range(min(len(self.groups), _MOST_GROUPS)), current} - {-1})
        following = self.at + self.listed
        return render(
            "panes.html",
            groups=[(self.groups[n], address_at(starts[n]), n == current) for n in shown],
            more_groups=len(self.groups) - len(shown),
            entries=[
                (each, address_at(n), n == self.at and self.listed)
                for n, each in zip(window, self._entries(window), strict=True)
            ],
            earlier=(window.start - start, address_at(window.start - 1)) if window.start > start else None,
            later=(end - window.stop, address_at(window.stop)) if window.stop < end else None,
            previous=address_at(self.at - 1) if self.at else "",
            following=address_at(following) if following < size else "",
            place=f"{self.at + 1:,} of {size:,}" if self.listed else "not in this list",
            tools=tools,
            detail=join(*detail),
        )
