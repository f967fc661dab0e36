"""The hook by which results draw themselves in Jupyter and marimo.

Judging must not depend on drawing, so a result names no renderer. It asks for one among the entry points that
`pyproject.toml` declares, each named after the package whose classes it draws.
"""

from collections.abc import Callable
from functools import cache

RENDERERS = "consequa_x.renderers"

_NOT_INSTALLED = 'To draw this, install consequa-x-kit. In its checkout, run: pip install "."'


class Displayed:
    """Shown in a notebook by the renderer that also writes reports."""

    __slots__ = ()

    def _repr_html_(self) -> str:
        kind: type = type(self)
        return _renderer_for(kind)(self)


@cache
def _renderer_for(kind: type) -> Callable[[object], str]:
    """That of the innermost package which holds the class or, for a user's subclass, one of its bases."""
    from importlib.metadata import entry_points  # Slow to import, and only a notebook needs it.

    installed = {entry.name: entry for entry in entry_points(group=RENDERERS)}
    for base in kind.__mro__:
        if packages := [name for name in installed if base.__module__.startswith(f"{name}.")]:
            renderer: Callable[[object], str] = installed[max(packages, key=len)].load()
            return renderer
    return _as_text


def _as_text(result: object) -> str:
    from html import escape

    return f"<pre>{escape(repr(result))}</pre><p>{escape(_NOT_INSTALLED)}</p>"
