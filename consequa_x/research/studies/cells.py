"""The cells that the three study notebooks share."""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import Any

import marimo as mo
from markupsafe import Markup

from consequa_x.blames import Blame, read_blame, read_blames
from consequa_x.errors import ValidationError
from consequa_x.records.audit_store import is_audit
from consequa_x.research.display import blame_view
from consequa_x.research.studies.settings import Settings
from consequa_x.research.studies.study import STORED, Study, load_study, method_section, run_study, summary_section
from consequa_x.support.files import write_new
from consequa_x.support.text import printable, suggestion
from consequa_x.views import controls, widgets
from consequa_x.views.address import Address
from consequa_x.views.page import code, heading, join, note, paragraph, section
from consequa_x.views.theme import themed


def chosen_study(address: Address) -> Study:
    """A quick run if the address has a `seed`; else the results in the folder that was given, or the stored ones."""
    folders = [path for path in address.paths if not (address.notebook == "shapley" and _is_audit(path))]
    if len(folders) > 1:
        raise ValidationError(f"The {address.notebook} notebook opens one folder.")
    if not (seed := address.get("seed")):
        return load_study(address.notebook, *folders)
    if not (seed.isascii() and seed.isdecimal() and len(seed) < 19):
        raise ValidationError(f"A seed is a whole number, 0 or more, and not '{seed}'.")
    with mo.status.spinner("Running the study"):
        return run_study(address.notebook, Settings(quick=True, seed=int(seed)))


def opened(address: Address) -> str:
    """The name of what is shown."""
    folders = ", ".join(path.name for path in dict.fromkeys([*_audits(address), *address.paths]))
    return "a small study, run just now" if address.get("seed") else printable(folders) or "the stored results"


def opening(address: Address, study: Study) -> Markup:
    """The question and its answer, and the way to run the study again."""
    kept = controls.chip(address.link(seed=None), "Saved results", chosen=not address.get("seed"))
    again = controls.row(kept, controls.field(address, "seed", "Or rerun, small, on seed…"))
    return join(heading(study.protocol["question"], kicker=study.origin), summary_section(study), again)


def blamed(address: Address) -> Markup:
    """The estimates of `consequa-x blame` in the audit that is open, or else those of the stored real run."""
    audits = _audits(address)
    blames: dict[str, Blame] = read_blames(audits[0]) if audits else {}
    alias = address.get("action") or next(iter(blames), "")
    if alias and alias not in blames:
        raise ValidationError(
            f"{alias} has not been replayed: run `consequa-x blame` on it.{suggestion(alias, blames)}"
        )
    if alias:
        words = {name: f"{name} {blame.tool}" for name, blame in blames.items()}
        choice = controls.chips(address, "action", words, "Replayed") if len(blames) > 1 else ""
        return join(choice, blame_view(blames[alias]))
    command = code(printable(f"consequa-x blame {audits[0] if audits else 'AUDIT'} ALIAS --endpoint URL --model MODEL"))
    why = "Nothing in this audit has been replayed, so this" if audits else "This"
    hint = note(f"{why} is a stored example, from a very small real model. For your own findings, run ", command)
    return join(hint, blame_view(read_blame(STORED / "real_blame" / "blame.json")))


def findings(study: Study) -> mo.Html:
    """Each finding, with a live chart and its table."""
    blocks: list[Any] = []
    for exhibit in study.exhibits:
        table = widgets.table(exhibit.table)
        blocks.append(widgets.show(section(exhibit.title, paragraph(exhibit.finding))))
        blocks += [table] if exhibit.chart is None else [themed(exhibit.chart), mo.accordion({"Table": table})]
    return mo.vstack([*blocks, widgets.show(method_section(study))], gap=1)


def export(study: Study) -> mo.Html:
    """A button that saves the static report. A script prints the finding, and writes the report to `--report FILE`."""
    if mo.app_meta().mode == "script":
        parser = argparse.ArgumentParser(allow_abbrev=False)
        parser.add_argument("--report")
        print(*map(printable, (study.origin, study.protocol["question"], *study.summary)), sep="\n")
        if path := parser.parse_known_args()[0].report:
            with widgets.complaints():
                write_new(path, study.report())
    name = f"{study.protocol['study']}-report.html"
    return widgets.report_button(study.report, name, "Export a static report")


def _audits(address: Address) -> list[Path]:
    """The Shapley notebook also shows the one that the other notebooks have open."""
    if address.notebook != "shapley":
        return []
    places = [*address.paths, *replace(address, notebook="overview").paths]
    return [path for path in places if _is_audit(path)][:1]


def _is_audit(path: Path) -> bool:
    return path.is_dir() and is_audit([each.name for each in path.iterdir()])
