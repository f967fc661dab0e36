"""The templates and the style sheet."""

import re
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined, Template
from markupsafe import Markup

from consequa_x.support.text import counted
from consequa_x.views import palette
from consequa_x.views.words import STATE_WORDS, percent

_TEMPLATES = Environment(
    loader=FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    auto_reload=False,
    trim_blocks=True,
    lstrip_blocks=True,
    undefined=StrictUndefined,
)
_TEMPLATES.globals = {"TONES": palette.TONES, "counted": counted, "STATE_WORDS": STATE_WORDS}
_TEMPLATES.filters["commas"] = "{:,}".format
_TEMPLATES.filters["percent"] = percent


def render(template: str, **values: Any) -> Markup:
    """Fill a template. Every value is escaped unless it is `Markup`."""
    return Markup(_template(template).render(values))


@cache
def _template(name: str) -> Template:
    template = _TEMPLATES.get_template(name)
    template.globals = dict(template.globals)  # A ChainMap, which each rendering would copy slowly.
    return template


@cache
def style_sheet(name: str = "style.css") -> Markup:
    """All rules, on one line. Each is scoped to `.cx`, so that a notebook's own page is left alone."""
    return Markup(re.sub(r"(?s)/\*.*?\*/|\n *", "", render(name, palette=palette)))
