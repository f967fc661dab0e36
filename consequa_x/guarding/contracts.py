"""What `load_contracts` gives a program."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from consequa_x.auditing import contracts as parsed
from consequa_x.errors import ContractError
from consequa_x.guarding.memory import Memory, Withheld
from consequa_x.guarding.wrapping import Tool, guarded
from consequa_x.records import Observation, Trace, VerificationResult
from consequa_x.support.files import StrPath
from consequa_x.support.text import suggestion

if TYPE_CHECKING:
    from consequa_x.auditing.sources import InMemorySource


@dataclass(frozen=True, repr=False)
class Contracts(parsed.Contracts):
    """A contracts file: the systems of record, and what each tool should do to them.

    Give it in place of a readback to `verify`, or of `read` to `safe_retry`, and they read its sources.
    """

    stand_ins: "Mapping[str, InMemorySource]" = field(default_factory=dict, kw_only=True)

    def with_sources(self, sources: "Mapping[str, InMemorySource]") -> Self:
        """A copy that reads these sources from Python, as a rule by a function that returns their rows."""
        if stranger := next((name for name in sources if name not in self.sources), None):
            raise ContractError(f"The contracts have no source '{stranger}'.{suggestion(stranger, self.sources)}")
        return replace(self, stand_ins={**self.stand_ins, **sources})

    def guard(self, tool: Tool, *, name: str | None = None, answer: Callable[[Withheld], Any] = str) -> Tool:
        """Wrap a sync or async tool, so that a call whose outcome was unknown is not simply made again.

        A repeat first reads the source. Unless that proves that the first call came to nothing, the tool does not
        run, and `answer` makes its result from a `Withheld`: by default, a sentence for the model.
        """
        return guarded(tool, name, answer, self._memory)

    def receipt_for(self, trace: Trace, action_id: str) -> tuple[list[Observation], VerificationResult]:
        """Read the sources now, and judge one action of a recorder's trace. Also gives the rows that decide."""
        from consequa_x.guarding.recorded import receipt_for  # An agent that never verifies need not load numpy.

        return receipt_for(self, self.stand_ins, trace, action_id)

    @cached_property
    def _memory(self) -> Memory:
        return Memory(self, self.stand_ins)

    def __getstate__(self) -> dict[str, Any]:
        """A worker needs neither the guard's memory nor the program's functions."""
        return {each.name: getattr(self, each.name) for each in fields(self)} | {"stand_ins": {}}


def load_contracts(contracts: parsed.ContractsInput, folder: StrPath | None = None) -> Contracts:
    """Read a contracts file, or the same as a dict. Relative paths start from `folder`, or else from the file."""
    if isinstance(contracts, Contracts):
        return contracts
    read = parsed.load_contracts(contracts, folder)
    return Contracts(**{each.name: getattr(read, each.name) for each in fields(read)})
