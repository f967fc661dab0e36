"""Reading a contracts file."""

import re
from collections import ChainMap
from collections.abc import Mapping
from dataclasses import dataclass, replace
from importlib.resources import files
from pathlib import Path
from typing import Any

from consequa_x.auditing.claims.rules import read_claim_rules
from consequa_x.auditing.expecting import contract_of, expected_writes, key_of
from consequa_x.auditing.expressions import Template
from consequa_x.auditing.specs import Composite, SourceSpec, ToolSpec, Write, folded
from consequa_x.errors import ContractError
from consequa_x.records import Labels, OutcomeContract, Payload
from consequa_x.records.payload import checked_copy, thaw
from consequa_x.support.documents import Document, Place, load_document
from consequa_x.support.durations import HOW_TO_SPELL, duration_ms
from consequa_x.support.files import StrPath
from consequa_x.support.jsontext import parse_json
from consequa_x.support.text import suggestion
from consequa_x.verification.layout import DEFAULT_SKEW_MS, RECORD_DELETED, RECORD_PRESENT, RECORD_UPDATED

_PREDICATES = {"creates": RECORD_PRESENT, "updates": RECORD_UPDATED, "deletes": RECORD_DELETED}
_KINDS = (*_PREDICATES, "all_of", "any_of")
_ONLY_IN_PARTS = ("where", "expect", "link", "count", "undone_when")


@dataclass(frozen=True, repr=False)
class Contracts:
    """A contracts file: the systems of record, and what each tool should do to them."""

    sources: dict[str, SourceSpec]
    tools: dict[str, ToolSpec]

    def __repr__(self) -> str:
        return f"<Contracts for {', '.join(self.tools)} on {', '.join(self.sources)}>"

    def contract_for(
        self,
        tool_name: str,
        arguments: Any,
        *,
        contract_id: str,
        started_at_ms: int,
        run_id: str = "",
        labels: Labels | None = None,
    ) -> OutcomeContract | None:
        """The contract of a call that is about to run, or None if its tool has none."""
        tool = self.tools.get(tool_name)
        if tool is None:
            return None
        scope = {"args": checked_copy(arguments, "arguments"), "run": {"id": run_id, "labels": labels}}
        times = [(write.deadline_after(started_at_ms), write.stays_ms) for write in tool.writes]
        return contract_of(contract_id, tool.composite, tool.writes, expected_writes(tool, scope), times)[0]

    def key_for(self, tool_name: str, arguments: Any) -> str | None:
        """The idempotency key in a call's arguments, as the tool's `link` names it."""
        return key_of(self.tools[tool_name], {"args": arguments}) if tool_name in self.tools else None

    def writes_to(self, source: str) -> list[Write]:
        return [write for tool in self.tools.values() for write in tool.writes if write.source == source]


ContractsInput = Contracts | Document | Mapping[str, Any] | StrPath


def load_contracts(contracts: ContractsInput, folder: StrPath | None = None) -> Contracts:
    """Read a contracts file, or the same as a dict. Relative paths start from `folder`, or else from the file."""
    if isinstance(contracts, Contracts):
        return contracts
    if isinstance(contracts, Document):
        document = contracts
    elif isinstance(contracts, Mapping):
        document = Document("contracts", thaw(checked_copy(contracts, "contracts")))
    else:
        document, folder = load_document(contracts), folder or Path(contracts).parent
    document.check(parse_json(files(__package__).joinpath("contracts.schema.json").read_bytes()))
    reader = _Reader(document, Path(folder or "").absolute())  # A worker may have another working directory.
    sources = {name: reader.source(name, entry) for name, entry in document.value["sources"].items()}
    tools = {name: reader.tool(name, entry) for name, entry in document.value["tools"].items()}
    return Contracts({name: _with_every_spelling(source, tools) for name, source in sources.items()}, tools)


def _with_every_spelling(source: SourceSpec, tools: dict[str, ToolSpec]) -> SourceSpec:
    """`ignore_case: [Email]` also covers a `where` that spells the column `email`."""
    writes = (write for tool in tools.values() for write in tool.writes if write.source == source.name)
    named = [*source.ignore_case, source.actor or "", *(column for write in writes for column in write.columns)]
    caseless = set(map(folded, source.ignore_case))
    return replace(source, ignore_case=tuple(name for name in dict.fromkeys(named) if folded(name) in caseless))


@dataclass
class _Reader:
    """Checks what the JSON Schema cannot, or cannot say well."""

    document: Document
    folder: Path

    def source(self, name: str, entry: Payload) -> SourceSpec:
        place: Place = ("sources", name)
        if "sql" in entry and "file" in entry:
            raise self._fault(place, "a source is either `sql` or `file`. Remove one.")
        if "sql" in entry and ("table" in entry) == ("query" in entry):
            raise self._fault(place, "`sql` needs either `table` or `query`. Give exactly one.")
        if "file" in entry and "as_of" not in entry:
            raise self._fault(
                place,
                "a file needs `as_of`. Give the time of the export, such as `as_of: 2026-01-05T09:00:00Z`, "
                "or `as_of: after_runs` if it was taken after every run.",
            )
        if "own_actors" in entry and "actor" not in entry:
            raise self._fault(place, "`own_actors` needs `actor`, the column that names the writer.")
        settings = {key: value for key, value in entry.items() if key not in ("lag", "skew")}
        settings |= {key: _texts(entry[key]) for key in ("id", "own_actors", "ignore_case") if key in entry}
        return SourceSpec(
            name=name,
            document=self.document,
            folder=self.folder,
            lag_ms=self._duration(entry, place, "lag"),
            skew_ms=self._duration(entry, place, "skew") if "skew" in entry else DEFAULT_SKEW_MS,
            **settings,
        )

    def tool(self, name: str, entry: Payload) -> ToolSpec:
        place: Place = ("tools", name)
        writes: list[Write] = []
        composite = self._outcome(entry, place, writes)
        return ToolSpec(
            name=name,
            writes=tuple(writes),
            composite=composite,
            value=self._template({"value": entry.get("value")}, place),
            claims=read_claim_rules({place: entry}, self.document),
            error_text=self._pattern(entry, place, "error_text"),
            timeout_text=self._pattern(entry, place, "timeout_text"),
        )

    def _outcome(self, entry: Payload, place: Place, writes: list[Write]) -> Composite | None:
        kinds = [kind for kind in _KINDS if kind in entry]
        if len(kinds) != 1:
            raise self._fault(place, f"give exactly one of {', '.join(_KINDS)}.")
        [kind] = kinds
        if kind in _PREDICATES:
            writes.append(self._write(kind, entry, place))
            return None
        if stray := next((key for key in _ONLY_IN_PARTS if key in entry), None):
            raise self._fault((*place, stray), f"`{stray}` belongs in a part of `{kind}`. Move it there.")
        inherited = {key: entry[key] for key in ("within", "stays") if key in entry}
        parts = (self._outcome(inherited | part, (*place, kind, n), writes) for n, part in enumerate(entry[kind]))
        return Composite(kind, tuple(parts))

    def _write(self, kind: str, entry: Payload, place: Place) -> Write:
        source, declared = entry[kind], self.document.value["sources"]
        if source not in declared:
            raise self._fault((*place, kind), f"there is no source '{source}'.{suggestion(source, declared)}")
        required = {"creates": (), "updates": ("where", "expect"), "deletes": ("where",)}[kind]
        if lacking := next((key for key in required if not entry.get(key)), None):
            raise self._fault(place, f"`{kind}` needs `{lacking}`.")
        if not (entry.get("where") or entry.get("expect") or entry.get("link")):
            raise self._fault(place, "nothing says which record this makes. Add `where`, `expect` or `link`.")
        where, expect, link = (self._template(entry.get(key, {}), (*place, key)) for key in ("where", "expect", "link"))
        undone = self._alternatives(entry.get("undone_when", []), (*place, "undone_when"))
        if any(paths for each in undone for paths in each.expressions.values()):
            raise self._fault((*place, "undone_when"), "these values are literals. Write $$ for a literal $.")
        count = entry.get("count", 1)
        if count == 0 and kind != "creates":
            raise self._fault((*place, "count"), "only `creates` takes 0. Expect the values that must stay instead.")
        if count == "all" and kind == "creates":
            raise self._fault((*place, "count"), "`all` is for updates. Give a number, or `any` for at least one.")
        ids = {folded(name) for name in _texts(declared[source]["id"])}
        names_more_than_id = kind != "creates" and ids < set(map(folded, where.places))
        return Write(
            predicate=_PREDICATES[kind],
            source=source,
            where=where,
            expect=expect,
            link=link,
            within_ms=self._duration(entry, place, "within") if "within" in entry else None,
            stays_ms=self._duration(entry, place, "stays"),
            count=None if count in ("any", "all") else int(count),
            rows_meant="all" if count == "all" else "counted" if "count" in entry else "unstated",
            undone_when=tuple(each.fill({}, {}) for each in undone),
            id_columns=tuple(name for name in where.places if names_more_than_id and folded(name) in ids),
            columns=dict(ChainMap(*(each.places for each in undone))) | link.places | expect.places | where.places,
            written=tuple(expect.places),
            key_columns=tuple(link.columns_from("args")),
            links_by_id=bool(link.columns_from("result", "call")),
        )

    def _alternatives(self, given: Payload | list[Payload], place: Place) -> list[Template]:
        if isinstance(given, dict):
            return [self._template(given, place)]
        return [self._template(values, (*place, index)) for index, values in enumerate(given)]

    def _template(self, values: Payload, place: Place) -> Template:
        return Template(values, {column: self.document.at((*place, column)) for column in values})

    def _pattern(self, entry: Payload, place: Place, key: str) -> re.Pattern[str] | None:
        try:
            return re.compile(entry[key]) if key in entry else None
        except (re.error, RecursionError, OverflowError) as error:
            raise self._fault((*place, key), f"not a valid regular expression: {error}.") from None

    def _duration(self, entry: Payload, place: Place, key: str) -> int:
        milliseconds = duration_ms(entry.get(key, 0))
        if milliseconds is None:
            raise self._fault((*place, key), HOW_TO_SPELL)
        return milliseconds

    def _fault(self, place: Place, message: str) -> ContractError:
        return ContractError(f"{self.document.at(place)}: {message}")


def _texts(one_or_more: Any) -> tuple[str, ...]:
    return tuple(map(str, one_or_more if isinstance(one_or_more, list) else [one_or_more]))
