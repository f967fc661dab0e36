"""Reading a contracts file."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from importlib.resources import files
from pathlib import Path
from typing import Any

from consequa_x.auditing.entries import EntryReader, source_spec
from consequa_x.auditing.expecting import contract_of, key_of, outcome_of
from consequa_x.auditing.specs import SourceSpec, ToolSpec, Write, folded
from consequa_x.records import Labels, OutcomeContract, Payload
from consequa_x.records.payload import checked_copy, thaw
from consequa_x.support.documents import Document, load_document
from consequa_x.support.files import StrPath
from consequa_x.support.jsontext import parse_json


@dataclass(frozen=True, repr=False)
class Contracts:
    """A contracts file: the systems of record, and what each tool should do to them."""

    sources: dict[str, SourceSpec]
    tools: dict[str, ToolSpec]
    """Every entry. A tool's first is under its name."""
    log_table: Document | None = field(default=None, kw_only=True)
    """The file, if it names the columns of a table of calls."""

    def __repr__(self) -> str:
        names = dict.fromkeys(tool.name for tool in self.tools.values())
        return f"<Contracts for {', '.join(names)} on {', '.join(self.sources)}>"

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
        """The contract of a call that is about to run, or None if it has none."""
        scope = {"args": checked_copy(arguments, "arguments"), "run": {"id": run_id, "labels": labels}}
        scope["call"] = {"tool": tool_name}
        if (tool := self.entry_for(tool_name, scope)) is None:
            return None
        composite, writes = outcome_of(tool, scope)
        terms = [tool.writes[write.spec].of(write) for write in writes]
        times = [(each.deadline_after(started_at_ms), each.stays_ms) for each in terms]
        return contract_of(contract_id, composite, terms, writes, times)[0] if writes else None

    def key_for(self, tool_name: str, arguments: Any) -> str | None:
        """The idempotency key in a call's arguments, as the tool's `link` names it."""
        scope = {"args": arguments, "call": {"tool": tool_name}}
        tool = self.entry_for(tool_name, scope)
        return key_of(tool, scope, outcome_of(tool, scope)[1]) if tool else None

    def entry_for(self, tool_name: str, scope: Payload) -> ToolSpec | None:
        """The first of a tool's entries whose `when` fits a call, or cannot be read in it."""
        tool = self.tools.get(tool_name)
        while tool and tool.when and not tool.when.is_hidden_in(scope) and not _is_true(tool.when.evaluate(scope)):
            tool = self.tools[tool.otherwise] if tool.otherwise else None
        return tool

    def only(self, tool_names: Iterable[str]) -> "Contracts":
        """The entries of some tools, and the sources that they write to."""
        names = set(tool_names)
        tools = {key: tool for key, tool in self.tools.items() if tool.name in names}
        used = {write.source for tool in tools.values() for write in tool.writes}
        return replace(self, sources={name: spec for name, spec in self.sources.items() if name in used}, tools=tools)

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
    folder = Path(folder or "").absolute()  # A worker may have another working directory.
    sources = {name: source_spec(document, folder, name) for name in document.value["sources"]}
    reader = EntryReader(document, sources)
    tools = {tool.key: tool for name in document.value["tools"] for tool in reader.entries_of(name)}
    sources = {name: _with_every_spelling(source, tools) for name, source in sources.items()}
    return Contracts(sources, tools, log_table=document if "log_table" in document.value else None)


def _is_true(value: Any) -> bool:
    """As JMESPath has it, where zero is true."""
    return value is not False and value not in (None, "", [], {})


def _with_every_spelling(source: SourceSpec, tools: dict[str, ToolSpec]) -> SourceSpec:
    """`ignore_case: [Email]` also covers a `where` that spells the column `email`."""
    writes = (write for tool in tools.values() for write in tool.writes if write.source == source.name)
    named = [*source.ignore_case, source.actor or "", *(column for write in writes for column in write.columns)]
    caseless = set(map(folded, source.ignore_case))
    return replace(source, ignore_case=tuple(name for name in dict.fromkeys(named) if folded(name) in caseless))
