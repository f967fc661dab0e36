"""What a guard remembers of its calls, and whether the next may run.

    refund(A1, 50)   timed out   open: nobody knows whether it landed
    refund(A1, 50)   a repeat    the source is read, and judged as an audit would judge it:
                                   the refund is there     withheld: already done
                                   it may still come       withheld: not yet known
                                   a retry is safe         it runs

Calls are equal if they ask for the same, whatever their idempotency keys. Equal calls never run at once.

A tool may also fail after its write, as when the receipt cannot be sent. So the repeat of a failed payment is looked
at too. It waits for nothing, and runs unless the source shows the write.
"""

import logging
import time
from collections import deque
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from threading import Event, Lock
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from consequa_x.auditing.contracts import Contracts
from consequa_x.auditing.expecting import is_named_like_a_key, response_to, scope_of
from consequa_x.auditing.grouping import Grouping, action_of
from consequa_x.auditing.specs import ToolSpec
from consequa_x.capture.answers import answered_call
from consequa_x.capture.failures import described, status_of
from consequa_x.credentials import without_credentials
from consequa_x.explanation import ActionExplanation
from consequa_x.logs import Call
from consequa_x.records import Payload
from consequa_x.records.base import encode
from consequa_x.records.plan import PlannedAction
from consequa_x.verification.layout import CREATIONS
from consequa_x.verification.values import Equality, Pattern

if TYPE_CHECKING:
    from consequa_x.auditing.sources import InMemorySource

OPEN_FOR_MS = 86_400_000
"""How long a call with an unknown outcome is remembered."""
DONE_FOR_MS = 600_000
"""How long an equal call is still withheld once the first is known to be done. A later one is a new request."""
PATIENCE_S = 30.0
"""How long a call waits for an equal one that is running."""
MOST_NEIGHBOURS = 1_000
"""The latest calls, which may have made or changed the records that an open call is looking for."""

log = logging.getLogger("consequa_x")

_SHOW_A_WRITE = frozenset({"DUPLICATE_EFFECT", "PARAMETER_MISMATCH", "PARTIAL_EFFECT"})

_SENTENCES = {
    "done": "Already done: an equal call took effect, so this one was not run. Do not call it again.",
    "unknown": "Outcome unknown: an equal call may still take effect, so this one was not run. Ask again later.",
    "escalate": "Outcome unknown: an equal call may have taken effect, so this one was not run. A person must look.",
}


class Withheld(NamedTuple):
    """Why a guard did not run its tool. As text, it is what the model is told."""

    state: Literal["done", "unknown", "escalate"]
    verdict: ActionExplanation | None = None
    """On the earlier call. None if it has only just answered or is still running, or if the source was not read."""

    def __str__(self) -> str:
        return _SENTENCES[self.state]


@dataclass(eq=False)
class Matter:
    """Equal calls, of which the first is still running, has failed, or has an unknown outcome."""

    calls: list[Call] = field(default_factory=list)
    earlier_rows: dict[str, list[Payload]] = field(default_factory=dict)
    """By source: the balances before the first call."""
    running: Event | None = None
    may_run: bool = True
    is_done: bool = False
    was_refused: bool = False
    """The last call failed outright."""
    has_shown_a_write: bool = False
    expires_ms: int = 0
    asked: PlannedAction | None = None


class Memory:
    """Shared by all tools that one contracts file guards, and safe to share between threads."""

    def __init__(self, contracts: Contracts, stand_ins: "Mapping[str, InMemorySource]") -> None:
        self.contracts, self.stand_ins = contracts, stand_ins
        self.matters: dict[Hashable, Matter] = {}
        self.recent: deque[Call] = deque(maxlen=MOST_NEIGHBOURS)
        self.lock = Lock()
        self._grouping, self._swept_ms = Grouping(contracts), 0

    def arguments_read_by(self, tool_name: str) -> set[str]:
        return self._arguments_read[tool_name]

    def turn_for(self, tool_name: str, arguments: Payload) -> "Turn | None":
        call = Call(tool=tool_name, arguments=arguments)
        scope = scope_of(call, 1, {})
        tool = self.contracts.entry_for(tool_name, scope)
        if tool is None or not (action := action_of(tool, "", scope)).writes:
            return None
        unkeyed = {name: value for name, value in sorted(arguments.items()) if not is_named_like_a_key(name)}
        return Turn(self, tool, call, action, self._grouping.identity(action) or (tool.key, encode(unkeyed)))

    def identity_of_kin(self, action: PlannedAction) -> Hashable:
        """That of a matter about the same new records, but for optional arguments that only one of the two gives."""
        specs = self.contracts.tools[action.entry].writes
        if any(write.lacking or specs[write.spec].predicate not in CREATIONS for write in action.writes):
            return None
        return next((key for key, its in self.matters.items() if its.asked and _are_kin(its.asked, action)), None)

    def forget_the_old(self, now_ms: int) -> None:
        if now_ms > self._swept_ms + DONE_FOR_MS:
            self.matters = {key: its for key, its in self.matters.items() if its.running or its.expires_ms > now_ms}
            self._swept_ms = now_ms

    @cached_property
    def _arguments_read(self) -> dict[str, set[str]]:
        read: dict[str, set[str]] = {tool.name: set() for tool in self.contracts.tools.values()}
        for tool in self.contracts.tools.values():
            paths = (*tool.paths(), *filter(None, [tool.when]))
            read[tool.name].update(
                steps[1] for path in paths for steps in path.inputs if steps[:1] == ("args",) and steps[1:]
            )
        return read


class Turn:
    """One call of a guarded tool. It runs once `begin` is true; until then, `look` says whether to give up."""

    def __init__(self, memory: Memory, tool: ToolSpec, call: Call, action: PlannedAction, identity: Hashable) -> None:
        self._memory, self._tool, self._call, self._action, self._identity = memory, tool, call, action, identity
        self._matter = Matter()
        self._is_sent = False

    def begin(self) -> bool:
        memory, now_ms = self._memory, _now_ms()
        with memory.lock:
            memory.forget_the_old(now_ms)
            if self._identity not in memory.matters:
                self._identity = memory.identity_of_kin(self._action) or self._identity
            known = memory.matters.get(self._identity)
            self._matter = known if known and (known.running or known.expires_ms > now_ms) else Matter()
            if not self._matter.may_run:
                return False
            self._matter.may_run, self._matter.running, self._matter.asked = False, Event(), self._action
            memory.matters[self._identity] = self._matter
        self._call.started_ms, self._is_sent = now_ms, not self.needs_preparing
        return True

    @property
    def needs_preparing(self) -> bool:
        sources = self._memory.contracts.sources
        return not self._matter.calls and any(
            each.relative and not sources[each.source].history for each in self._tool.writes
        )

    def prepare(self) -> None:
        """A balance shows nothing of a call unless it was read before."""
        if self.needs_preparing:
            from consequa_x.guarding.looking import rows_about

            try:
                self._matter.earlier_rows = rows_about(self._action, self._memory.contracts, self._memory.stand_ins)
            except Exception as error:
                self._warn_of(error)
        self._is_sent = True

    def look(self) -> Withheld | None:
        """None if the call may try to begin again."""
        matter, memory = self._matter, self._memory
        if running := matter.running:
            if not running.wait(PATIENCE_S):
                return Withheld("unknown")
            return Withheld("done") if matter.is_done else None
        with memory.lock:
            calls, neighbours = list(matter.calls), list(memory.recent)
        if not calls or matter.may_run:
            return None
        withheld = self._judge(calls, neighbours)
        with memory.lock:
            if matter.running or not matter.calls or matter.calls[-1] is not calls[-1]:
                return None  # Another thread went first, so this verdict is out of date.
            if matter.was_refused:
                withheld = self._after_a_refusal(withheld)
            matter.may_run = withheld is None
            if withheld and withheld.state == "done" and not matter.is_done:
                matter.is_done, matter.expires_ms = True, _now_ms() + DONE_FOR_MS
        return withheld

    def _after_a_refusal(self, withheld: Withheld | None) -> Withheld | None:
        matter = self._matter
        matter.has_shown_a_write |= withheld is not None and _shows_a_write(withheld.verdict)
        if withheld is None or not matter.has_shown_a_write:
            matter.calls, matter.has_shown_a_write = [], False
            return None
        # A step of that size on a balance may as well be someone else's.
        return withheld._replace(state="escalate") if any(each.relative for each in self._tool.writes) else withheld

    def _judge(self, calls: list[Call], neighbours: list[Call]) -> Withheld | None:
        from consequa_x.guarding.looking import verdict_on  # The audit loads numpy, and most calls never need it.

        memory = self._memory
        try:
            verdict = verdict_on(calls, neighbours, memory.contracts, memory.stand_ins, self._matter.earlier_rows)
        except Exception as error:  # Whatever went wrong, nothing shows that a second call is safe.
            self._warn_of(error)
            return Withheld("unknown")
        was_replaced = verdict.state == "unknown" and "SUPERSEDED" in verdict.codes and verdict.severity == "none"
        if verdict.advice == "retry_permitted" or was_replaced:
            return None
        if verdict.advice == "wait":
            return Withheld("unknown", verdict)
        is_done = verdict.advice == "do_not_retry" and "UNDONE_LATER" not in verdict.codes
        return Withheld("done" if is_done else "escalate", verdict)

    def _warn_of(self, error: Exception) -> None:
        log.warning("The source of %r could not be read: %s", self._call.tool, without_credentials(str(error)))

    def returned(self, value: Any) -> Any:
        try:
            answered = answered_call(value)
            self._call.result, self._call.marked = answered.result, answered.marked
        except Exception:  # The tool has run, and its caller is owed the value.
            self._call.marked = "timeout"
        self._end()
        return value

    def raised(self, error: BaseException) -> None:
        self._call.result = described(error)
        self._call.marked = "timeout" if self._is_sent and status_of(error) == "timeout" else "error"
        self._end()

    def _end(self) -> None:
        call, matter, memory = self._call, self._matter, self._memory
        call.answered, call.ended_ms = True, _now_ms()
        status = response_to(self._tool, call, self._action.writes)
        has_failed = status == "error" and self._is_sent
        # A batch that reports one item as failed may have done the others.
        is_open = status == "timeout" or (has_failed and self._action.composite is not None)
        adds_up = any(each.relative or each.predicate in CREATIONS for each in self._tool.writes)
        with memory.lock:
            matter.is_done, matter.was_refused = status == "success", has_failed and adds_up and not is_open
            if is_open or matter.was_refused or (matter.is_done and matter.calls):
                matter.calls.append(call)
                matter.expires_ms = call.ended_ms + (OPEN_FOR_MS if is_open else DONE_FOR_MS)
            else:
                matter.calls.clear()
                del memory.matters[self._identity]
            if matter.was_refused:
                call.result, call.marked = None, "timeout"  # So that it is judged by the source alone.
            elif status != "error" or is_open:
                memory.recent.append(call)
            running, matter.running = matter.running, None
        if running:
            running.set()


def _shows_a_write(verdict: ActionExplanation | None) -> bool:
    return verdict is not None and (verdict.state == "satisfied" or not _SHOW_A_WRITE.isdisjoint(verdict.codes))


def _are_kin(one: PlannedAction, other: PlannedAction) -> bool:
    if one.entry != other.entry or len(one.writes) != len(other.writes):
        return False
    pairs = ((ours.known, theirs.known) for ours, theirs in zip(one.writes, other.writes, strict=True))
    shared = (({name: ours[name] for name in ours if name in theirs}, theirs) for ours, theirs in pairs)
    return all(values and Pattern(values, Equality(None)).matches(theirs) for values, theirs in shared)


def _now_ms() -> int:
    return time.time_ns() // 1_000_000
