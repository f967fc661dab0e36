"""Running a study, and keeping and reopening its results."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from io import BytesIO
from pathlib import Path

import pandas as pd
from markupsafe import Markup

from consequa_x.errors import ValidationError
from consequa_x.research.display import in_brief
from consequa_x.research.studies import calibration, replay, shapley
from consequa_x.research.studies.exhibits import EXHIBITS, Exhibit
from consequa_x.research.studies.settings import Protocol, Settings
from consequa_x.research.studies.summaries import SUMMARIES, Summary
from consequa_x.support.display import Displayed
from consequa_x.support.files import StrPath, blaming, new_folder, read_document
from consequa_x.support.jsontext import parse_json, pretty_json
from consequa_x.support.text import suggestion
from consequa_x.version import __version__
from consequa_x.views.display import to_html
from consequa_x.views.page import bullets, code, folded, fragment, heading, page, paragraph, section, table
from consequa_x.views.theme import themed, to_svg

STUDIES = {"replay": replay, "shapley": shapley, "calibration": calibration}

_IN_WHEEL = Path(__file__).parents[1] / "stored"
STORED = _IN_WHEEL if _IN_WHEEL.is_dir() else Path(__file__).parents[3] / "output"
_FORMER_NAMES = {"attribution": "shapley"}


@dataclass(frozen=True, eq=False)
class Study(Displayed):
    """A protocol, and the tables that following it gave."""

    protocol: Protocol
    tables: dict[str, pd.DataFrame]

    @cached_property
    def summary(self) -> Summary:
        """Its method, its finding and how sure that is, in a sentence each."""
        return SUMMARIES[self.protocol["study"]](self.tables)

    @property
    def origin(self) -> str:
        """Which results these are."""
        caveat = ", quick mode: too few runs to conclude from" if self.protocol["quick"] else ""
        return f"{self.protocol['study']} study, seed {self.protocol['seed']}{caveat}"

    @cached_property
    def exhibits(self) -> list[Exhibit]:
        """The findings, each with its chart and table."""
        return EXHIBITS[self.protocol["study"]](self.tables)

    def report(self) -> str:
        """One HTML file with no script or request."""
        return page(self.protocol["question"], *_sections(self), kicker=self.origin)


def run_study(name: str, settings: Settings | None = None, output: StrPath | None = None) -> Study:
    """Run a study. Given a new folder, write its protocol there first, then its tables, figures and report."""
    if name not in STUDIES:
        raise ValidationError(f"There is no study '{name}'.{suggestion(name, STUDIES)}")
    settings = settings or Settings()
    flags = (
        " --quick" * settings.quick
        + f" --seed {settings.seed}"
        + " --shapiq-python PYTHON" * bool(settings.shapiq_python)
    )
    command = f"consequa-x experiment {name}{flags} --output DIR"
    about = {"study": name, "version": __version__, "command": command, "quick": settings.quick, "seed": settings.seed}
    protocol = about | STUDIES[name].protocol(settings)
    if output is None:
        return Study(protocol, STUDIES[name].tables(protocol, settings))
    with new_folder(output) as folder:
        save_protocol(protocol, folder)
        save_tables(STUDIES[name].tables(protocol, settings), folder)
        study = load_study(name, folder)  # Drawn from the files, so that a notebook shows the very same figures.
        save_figures(study, folder)
    return study


def load_study(name: str, folder: StrPath | None = None) -> Study:
    """The results in `folder` or, by default, those that come with this package."""
    place = Path(folder) if folder else STORED / name
    mend = f"Make it with `consequa-x experiment {name} --output DIR`."
    if place.is_dir() and not (place / "protocol.json").exists():
        raise ValidationError(f"{place} does not hold the {name} study: it has no protocol.json. {mend}")
    text = read_document(place / "protocol.json")
    with blaming(place / "protocol.json"):
        protocol = parse_json(text)
    held = str(protocol.get("study")) if isinstance(protocol, dict) else ""
    if _FORMER_NAMES.get(held, held) != name:
        raise ValidationError(f"{place} does not hold the {name} study. {mend}")
    study = Study(
        protocol | {"study": name}, {path.stem: _table_in(path, mend) for path in sorted(place.glob("*.csv"))}
    )
    try:  # Whatever is missing shows here, and not halfway down a page.
        _ = study.protocol["question"], study.origin, study.exhibits, summary_section(study), method_section(study)
    except (LookupError, NameError, AttributeError, TypeError, ValueError) as error:
        fault = f"{error} is missing" if isinstance(error, KeyError) else "a table lacks rows or columns"
        raise ValidationError(f"{place}: this study is damaged: {fault}. {mend}") from None
    return study


def _table_in(path: Path, mend: str) -> pd.DataFrame:
    content = read_document(path)
    with suppress(ValueError):
        if content.endswith(b"\n"):
            return pd.read_csv(BytesIO(content))
    raise ValidationError(f"{path}: this table is damaged or cut short. {mend}")


def save_protocol(protocol: Protocol, folder: Path) -> None:
    """Write protocol.json."""
    (folder / "protocol.json").write_text(pretty_json(protocol) + "\n", encoding="utf-8")


def save_tables(tables: dict[str, pd.DataFrame], folder: Path) -> None:
    """Write a CSV file for each table."""
    for name, frame in tables.items():
        frame.to_csv(folder / f"{name}.csv", index=False, float_format="%.5g", lineterminator="\n")


def save_figures(study: Study, folder: Path) -> None:
    """Write an SVG file for each chart, and report.html."""
    for exhibit in study.exhibits:
        if exhibit.chart is not None:
            themed(exhibit.chart).save(folder / f"{exhibit.name}.svg")
    (folder / "report.html").write_text(study.report(), encoding="utf-8")


def summary_section(study: Study) -> Markup:
    """What a reader who stops here should know."""
    method, finding, certainty = study.summary
    caveat = "This is a small study, with too few runs to conclude from. " if study.protocol["quick"] else ""
    return in_brief(method, [finding], caveat + certainty)


def method_section(study: Study) -> Markup:
    """How the results were made, and the command that makes them again."""
    return section("Method", bullets(study.protocol["method"]), paragraph("Made by ", code(study.protocol["command"])))


def _sections(study: Study) -> list[Markup]:
    findings = [
        section(
            exhibit.title,
            paragraph(exhibit.finding),
            "" if exhibit.chart is None else to_svg(exhibit.chart),
            folded("Table", table(exhibit.table)),
        )
        for exhibit in study.exhibits
    ]
    return [summary_section(study), *findings, method_section(study)]


@to_html.register
def _(study: Study) -> str:
    return fragment(heading(study.protocol["question"], kicker=study.origin), *_sections(study))
