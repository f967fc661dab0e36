"""The files that the governance notebook shows: those of a project's folder, and any that its address names."""

from contextlib import suppress
from pathlib import Path

from markupsafe import Markup

from consequa_x.errors import ValidationError
from consequa_x.governance.display.cells import notebook_blocks
from consequa_x.governance.patching.store import STORE_ROOT
from consequa_x.governance.running.runs import RUNS_ROOT
from consequa_x.support.text import printable
from consequa_x.views.address import Address
from consequa_x.views.controls import field, row
from consequa_x.views.page import code, folded, heading, note, section

_FILES = {
    "policy": ("Policy", ["policy.*"]),
    "capabilities": ("Capabilities", ["capabilities", "catalog.*"]),
    "intent": ("Intent", ["intent.*"]),
    "workflow": ("Workflow", ["workflow.*"]),
    "trace": ("Execution trace", [f"{RUNS_ROOT}/*"]),
    "store_root": ("Patch store", [STORE_ROOT]),
}
"""Each with its label, and its usual names in a folder."""
_SUFFIXES = ("", ".yaml", ".yml", ".json")
_LEAD = "A model may propose; only a verified workflow acts."


class Project:
    def __init__(self, address: Address) -> None:
        self.address, self.folder = address, next(iter(address.paths), None)
        self.paths = self._found()
        if self.folder and not self.paths:
            raise ValidationError(f"{self.folder}: no policy.yaml, intent.yaml or workflow.yaml is in this folder.")
        self.is_own = bool(self.paths)
        self.title = printable(str(self.folder or "your own files")) if self.is_own else "the bundled example"
        self._drawn_from = self._stamps()

    def view(self) -> Markup:
        self.paths, self._drawn_from = self._found(), self._stamps()
        boxes = [field(self.address, name, label) for name, (label, _) in _FILES.items()]
        names = (code(path.removeprefix(f"{self.folder}/")) for path in self.paths.values())
        return section(
            "",
            heading("Find the double refund before it ships", _LEAD),
            note("From ", Markup(", ").join(names), ", as they are now.") if self.paths else "",
            folded("Open other files", row(field(self.address, "project", "A project's folder"), *boxes)),
            *notebook_blocks(self.paths),
        )

    def has_changed(self) -> bool:
        """Since it was last drawn."""
        return self._stamps() != self._drawn_from

    def _found(self) -> dict[str, str]:
        """Of several runs, the latest; of several versions of a file, the one with the plain name."""
        paths = {}
        for name, (_, usual) in _FILES.items():
            found = [path for each in usual for path in self.folder.glob(each)] if self.folder else []
            found = sorted((each for each in found if each.suffix in _SUFFIXES), reverse=True)
            paths[name] = self.address.get(name).strip() or str(min(found, key=lambda p: len(p.suffixes), default=""))
        return {name: path for name, path in paths.items() if path}

    def _stamps(self) -> dict[Path, tuple[int, int]]:
        stamps = {}
        for path in map(Path, self._found().values()):
            with suppress(OSError, ValueError):  # What cannot be read is said on the page.
                for file in [*path.iterdir(), *path.glob("*/*")] if path.is_dir() else [path]:
                    if not file.name.startswith("."):
                        stamps[file] = (status := file.stat()).st_mtime_ns, status.st_size
        return stamps
