"""No module leads back to itself, however it names another."""

import ast
import os
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

import networkx as nx
import pytest

import consequa_x
from consequa_x.support import display

PACKAGE = Path(consequa_x.__file__).parent


def circles_in(package):
    """Each largest group of modules that all lead to one another. A stub counts with its module."""
    files = {path: module_name(path, package) for pattern in ("*.py", "*.pyi") for path in package.rglob(pattern)}
    modules, graph = set(files.values()), nx.DiGraph()
    for path, module in files.items():
        home = module if path.stem == "__init__" else module.rpartition(".")[0]
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            graph.add_edges_from((module, other) for other in modules & named_by(node, module, home, modules))
    return [group for group in nx.strongly_connected_components(graph) if len(group) > 1]


def module_name(path, package):
    return ".".join(path.relative_to(package.parent).with_suffix("").parts).removesuffix(".__init__")


def named_by(node, module, home, modules):
    match node:
        case ast.Import(names=names):
            return {each.name for each in names}
        case ast.ImportFrom(names=names):
            origin = resolve_name("." * node.level + (node.module or ""), home)
            return {name if (name := f"{origin}.{each.name}") in modules else origin for each in names}
        case ast.Constant(value=str(text)) if "." in text:  # The package's bare name is also that of its logger.
            return {text.partition(":")[0], home + text if text.startswith(".") else ""}
        case ast.JoinedStr(values=[ast.FormattedValue(value=ast.Name(id="__name__")), _, *_]):
            return {name for name in modules if name.startswith(f"{module}.")}
        case ast.JoinedStr(values=[ast.Constant(value=start), *_]) if start.count(".") > 1:
            return {name for name in modules if name.startswith(start)}
    return set()


def test_there_is_no_import_circle():
    assert circles_in(PACKAGE) == []


@pytest.mark.parametrize(
    "way_back",
    [
        "import shop.views.page",
        "from shop.views import page",
        "from .views.page import draw",
        "def late():\n    from shop.views.page import draw",
        "if TYPE_CHECKING:\n    from shop.views.page import Page",
        "import_module('shop.views.page')",
        "import_module('.views.page', __package__)",
        "import_module(f'shop.views.{name}')",
        "RENDERER = 'shop.views.page:draw'",
    ],
)
def test_a_circle_is_found_however_it_is_closed(tmp_path, way_back):
    shop = tmp_path / "shop"
    (shop / "views").mkdir(parents=True)
    (shop / "views/page.py").write_text("from shop.orders import Order")
    (shop / "orders.py").write_text("from shop import money")
    (shop / "money.py").write_text("import decimal")
    assert circles_in(shop) == []
    (shop / "money.py").write_text(way_back)
    assert circles_in(shop) == [{"shop.views.page", "shop.orders", "shop.money"}]


@pytest.mark.parametrize(
    ("program", "drawn"),
    [
        ("from consequa_x.demo.scenarios import *; result, _ = play(SCENARIOS[0])", "Timeline"),
        ("from consequa_x.governance import PatchStore; result = PatchStore()", "No patch has been proposed."),
        (
            "from consequa_x.governance import PatchStore; result = type('Mine', (PatchStore,), {})()",
            "No patch has been proposed.",
        ),
        (
            "from consequa_x.research import GAMES, shapley; game = GAMES['retry pivot']\n"
            "result = shapley(game.environment, game.policy, game.factual, max_calls=60)",
            "<svg",
        ),
    ],
    ids=["trace", "governance", "subclass", "research"],
)
def test_a_result_draws_itself_with_nothing_else_imported(tmp_path, program, drawn):
    check = "import sys; assert 'consequa_x.views.display' not in sys.modules; print(result._repr_html_())"
    words, utf8 = [sys.executable, "-c", f"{program}\n{check}"], os.environ | {"PYTHONUTF8": "1"}
    assert drawn in subprocess.check_output(words, cwd=tmp_path, env=utf8, encoding="utf-8")


def test_with_no_renderer_installed_a_result_says_what_to_do(monkeypatch):
    class Result(display.Displayed):
        def __repr__(self):
            return "<1 result>"

    monkeypatch.setattr(display, "RENDERERS", "nobody.renderers")
    assert Result()._repr_html_().startswith("<pre>&lt;1 result&gt;</pre><p>To draw this, install consequa-x-kit.")
