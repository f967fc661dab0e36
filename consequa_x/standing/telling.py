"""What an audit found, for a program, a test report or GitHub's annotations."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING
from xml.etree import ElementTree

from consequa_x.standing.findings import FINDING_COLUMNS, Finding, finding_of, in_order
from consequa_x.support.jsontext import pretty_json
from consequa_x.support.text import inert_json, printable

if TYPE_CHECKING:
    from consequa_x.frames.collection import Collection

_LEVELS = {"high": "error", "medium": "warning", "unknown": "notice"}
_NOT_IN_XML = re.compile("[\ufffe\uffff]")


@dataclass
class Told:
    """One audit, with a state or without."""

    text: str
    """For a terminal. Its first line says how much was checked."""
    counts: Mapping[str, object]
    findings: Sequence[Finding]
    cautions: list[str] = field(default_factory=list)
    failure: str | None = None
    """Why `--fail-on` is met."""
    gate: str = "medium"
    """The mildest severity that is a failure."""
    details: bool = False
    """Whether captured values may be shown in CI."""

    def to_text(self) -> str:
        return self.text + (f"\nFailed: {self.failure}" if self.failure else "")

    def to_json(self) -> str:
        findings = [each.to_dict() for each in self.findings]
        told = {"failed": bool(self.failure), "failure": self.failure, "findings": findings, "cautions": self.cautions}
        return inert_json(pretty_json({**self.counts, **told}))

    def to_junit(self) -> str:
        """A test for each finding, and one for the audit as a whole."""
        suite = ElementTree.Element("testsuite", name="consequa-x")
        for each in self.findings:
            name, kind = f"{each.cause} {each.uid}", "failure" if each.reaches(self.gate) else "skipped"
            case = ElementTree.SubElement(suite, "testcase", classname=_xml(_subject(each)), name=_xml(name))
            outcome = ElementTree.SubElement(case, kind, type=each.severity, message=_xml(each.meaning))
            outcome.text = _xml(self._sentence(each))
        whole = ElementTree.SubElement(suite, "testcase", classname="consequa-x", name="audit")
        if self.failure and suite.find("*/failure") is None:
            ElementTree.SubElement(whole, "failure", message=self.failure)
        ElementTree.SubElement(whole, "system-out").text = "\n".join(map(_xml, [self._headline, *self.cautions]))
        paths = {"tests": "testcase", "failures": "*/failure", "errors": "*/error", "skipped": "*/skipped"}
        sizes = {name: str(len(suite.findall(path))) for name, path in paths.items()}
        suite.attrib |= sizes
        root = ElementTree.Element("testsuites", sizes)
        root.append(suite)
        ElementTree.indent(root)
        return ElementTree.tostring(root, "us-ascii", xml_declaration=True).decode()  # type: ignore[no-any-return]

    def to_github(self) -> str:
        """Workflow commands, which GitHub Actions shows as annotations."""
        lines = [
            _command(_LEVELS[each.severity], f"{_subject(each)}: {each.cause}", self._sentence(each))
            for each in self.findings
        ]
        lines += [_command("notice", "consequa-x", caution) for caution in self.cautions]
        return "\n".join([*lines, self._headline, *([f"Failed: {self.failure}"] if self.failure else [])])

    @property
    def _headline(self) -> str:
        return self.text.partition("\n")[0]

    def _sentence(self, finding: Finding) -> str:
        place = f"{finding.uid} in {finding.trace_id}" if finding.trace_id else finding.uid
        return f"{finding.meaning} {place}" + (f": {finding.why}" if self.details else "")


def findings_of(result: "Collection", severity: str) -> list[Finding]:
    """Those of an audit with no state."""
    from consequa_x.standing.unexplained import finding_about  # It loads what only an audit needs.

    rows = result.select(FINDING_COLUMNS, only_open=True)
    rows = rows[rows["severity"] <= severity].astype(object)
    findings = list(map(finding_of, rows.where(rows.notna(), None).to_dict("records")))
    return in_order(findings + [finding_about(*each) for each in (result.notes.unasked if result.notes else ())])


def lines_of(finding: Finding, lead: str = "") -> list[str]:
    """A finding for a terminal."""
    place = f" in {finding.trace_id}" if finding.trace_id else ""
    lines = [
        f"{lead}{finding.severity.upper()}  {_subject(finding)}: {finding.meaning}",
        f"  {finding.uid}{place}: {finding.why}",
    ]
    return list(map(printable, lines))


def _subject(finding: Finding) -> str:
    return finding.tool or finding.source or ""


def _xml(text: str) -> str:
    return _NOT_IN_XML.sub("\ufffd", printable(text))


def _command(level: str, title: str, message: str) -> str:
    title, message = (printable(each).replace("%", "%25") for each in (title, message))
    return f"::{level} title={title.replace(':', '%3A').replace(',', '%2C')}::{message}"
