"""Contracts under edit: each version is audited, and held against the file as it is saved."""

from functools import cache, lru_cache
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from markupsafe import Markup

from consequa_x.auditing.contracts import load_contracts
from consequa_x.demo.shop import write_shop
from consequa_x.errors import ConsequaError, ValidationError
from consequa_x.frames.collection import Collection
from consequa_x.results.auditing import audit
from consequa_x.support.documents import parse_document
from consequa_x.support.files import read_document, reading, write_new
from consequa_x.support.text import counted, printable
from consequa_x.views.address import Address
from consequa_x.views.collection import collection_view
from consequa_x.views.disclosure import EVERYTHING
from consequa_x.views.page import callout, join, section
from consequa_x.views.words import listed
from consequa_x.workbench.comparing import Side, moves_view
from consequa_x.workbench.pairing import Pairing

_DRAFTS: dict[Path, tuple[str, str]] = {}
"""By file: its text when the edit began, and the edit. They outlast a page, for as long as the server runs."""


class Desk:
    """One contracts file and its logs. The file itself is never written."""

    def __init__(self, logs: tuple[Path, ...], file: Path | None) -> None:
        if bool(logs) != bool(file):
            raise ValidationError("To edit contracts, give both: consequa-x notebook LOG... --contracts FILE")
        self.is_bundled = file is None
        self.file = (file or Path(_bundled().name, "contracts.yaml")).absolute()
        self.logs = logs or (self.file.with_name("logs"),)
        with reading(self.file):
            self.saved = read_document(self.file).decode("utf-8-sig").replace("\r\n", "\n")
        self.audited = lru_cache(maxsize=3)(self._audited)
        self._baseline = self.audited(self.saved)

    @property
    def title(self) -> str:
        names = f"{self.file.name} on {listed([each.name for each in self.logs], 3)}"
        return "the bundled shop" if self.is_bundled else printable(names)

    @property
    def text(self) -> str:
        """The edit, if there is one."""
        return _DRAFTS.get(self.file, ("", self.saved))[1]

    def keep(self, text: str) -> None:
        if text == self.saved:
            _DRAFTS.pop(self.file, None)
        else:
            _DRAFTS[self.file] = _DRAFTS.get(self.file, (self.saved, ""))[0], text

    def save(self) -> str:
        """Write the edit under a new name beside the original, where its relative paths hold. Says how that went."""
        names = (f"{self.file.stem}.edited{f'-{n}' if n > 1 else ''}{self.file.suffix}" for n in count(1))
        path = next(each for each in map(self.file.with_name, names) if not each.exists())
        try:
            write_new(path, self.text)
        except ConsequaError as error:
            return printable(str(error))
        return printable(f"Saved as {path}")

    def view(self, text: str, address: Address) -> Markup:
        """The actions whose verdicts `text` changes, and then its whole audit."""
        outdated = _DRAFTS.get(self.file, (self.saved,))[0] != self.saved
        caution = callout("The file has changed since this edit began.", tone="medium") * outdated
        edited = self._baseline if text == self.saved else self.audited(text)
        if isinstance(edited, str):
            return join(caution, callout(edited, tone="high"))
        whole = section("", collection_view(edited, EVERYTHING))
        if isinstance(self._baseline, str):
            return join(
                caution, callout("These contracts work.", "The saved ones do not, so nothing is compared."), whole
            )
        saved, changed = Side("the saved file", self._baseline), Side("the edit", edited)
        moved = Pairing(saved.actions(), changed.actions(), ("trace_id", "action_id")).moved
        moved = moved[moved["differs"]]
        if moved.empty:
            return join(caution, section("No verdict has changed"), whole)
        changes = section(f"{counted(len(moved), 'verdict')} changed", moves_view(moved, saved, changed, address))
        return join(caution, changes, whole)

    def _audited(self, text: str) -> Collection | str:
        """Or what is wrong with it."""
        try:
            return audit(self.logs, load_contracts(parse_document(text, self.file.name), self.file.parent))
        except ConsequaError as error:
            return printable(str(error))


class Desks:
    """Those of one page, which need not audit again when only its address changes."""

    def __init__(self) -> None:
        self._desk = lru_cache(maxsize=1)(Desk)

    def at(self, address: Address) -> Desk:
        return self._desk(tuple(address.paths), Path(address.get("contracts")) if address.get("contracts") else None)


@cache
def _bundled() -> TemporaryDirectory[str]:
    folder = TemporaryDirectory()
    write_shop(Path(folder.name))
    return folder
