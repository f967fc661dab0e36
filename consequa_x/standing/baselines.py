"""A source's `before` export, which must be from before every run that is judged.

Earlier runs are judged along with new ones, so last night's export cannot take the place of the first. It already
holds their writes: their records would seem old, and their amounts would be missing from a balance.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from xxhash import xxh3_128_hexdigest

from consequa_x.auditing.contracts import Contracts
from consequa_x.auditing.specs import SourceSpec
from consequa_x.results.workplace import ScratchFolder
from consequa_x.standing.database import Database
from consequa_x.support.files import StrPath, blaming, read_document, write_new


@dataclass
class Baselines:
    contracts: Contracts
    """With the first export of each source as its `before`."""
    cautions: list[str] = field(default_factory=list)
    known: dict[str, tuple[str, str]] = field(default_factory=dict)
    """By source: the name and the digest of that export."""
    new: dict[str, bytes] = field(default_factory=dict)

    def keep(self, database: Database) -> None:
        database.keep_note("baselines", self.known)
        database.insert("consequa_notes", [(f"before {source}", content) for source, content in self.new.items()], 2)


@contextmanager
def baselines(database: Database, contracts: Contracts, scratch: StrPath | None) -> Iterator[Baselines]:
    found, sources = (
        Baselines(contracts, known=database.note("baselines", dict[str, tuple[str, str]], {})),
        dict[str, SourceSpec](),
    )
    folder = None
    try:
        for source, spec in contracts.sources.items():
            if not isinstance(spec.before, str):
                continue
            with blaming(spec.at("before")):
                content = read_document(spec.folder / spec.before)
            if source not in found.known:
                found.known[source], found.new[source] = (Path(spec.before).name, xxh3_128_hexdigest(content)), content
            elif found.known[source][1] != xxh3_128_hexdigest(content):
                folder = folder or ScratchFolder(scratch)
                path = folder.path / str(len(sources)) / Path(found.known[source][0]).name
                write_new(path, *database.column("SELECT body FROM consequa_notes WHERE name = ?", f"before {source}"))
                sources[source] = replace(spec, before=str(path))
                found.cautions.append(f"{source} is compared with the first `before` that this state was given.")
        found.contracts = replace(contracts, sources=contracts.sources | sources)
        yield found
    finally:
        if folder:
            folder.remove()
