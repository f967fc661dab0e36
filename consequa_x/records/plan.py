"""A run as the audit sees it: actions, each with its attempts, expected writes and claim.

These are plain data, kept as JSON arrays between stages and in an audit's folder. So a new field goes last, with a
default. Times are on the run's clock: milliseconds since 1970, or else steps.
"""

from typing import Any

import msgspec

from consequa_x.records import AssessmentStatus, Labels, Payload, ResponseStatus


class _Stored(msgspec.Struct, array_like=True, gc=False, omit_defaults=True):
    pass


class Composite(_Stored):
    """How an action's writes combine: `all_of`, `any_of` or `for_each`. None stands for its next write."""

    predicate: str
    parts: list["Composite | None"]


class ExpectedWrite(_Stored):
    """One write of a contract, with the values of one action filled in."""

    where: Payload
    """The values that its records have once the write is done."""
    expected: Payload
    """`where` and `expect` together."""
    links: list[Payload]
    lacking: dict[str, str] | None = None
    """By column: a path that found nothing in the call, so that the write cannot be judged."""
    former: Payload | None = None
    """`where` as the call gave it, when `expect` replaces one of its values: a rename."""
    by_id: Payload | None = None
    """The part of `where` that is the record's id, if it has more."""
    spec: int = 0
    """Which write of the tool's entry this fills in."""
    written: tuple[str, ...] | None = None
    """The columns that this call writes, where the entry names others."""
    nulled: tuple[str, ...] = ()
    """Those that it gave as null. They are not checked, but may change."""
    times: int = 1
    """How many items of the call's list ask for this very record."""

    @property
    def known(self) -> Payload:
        """The expected values that the call did give."""
        lacking = self.lacking
        return (
            {name: value for name, value in self.expected.items() if name not in lacking} if lacking else self.expected
        )

    @property
    def is_placed(self) -> bool:
        """Does the call say which records it is about, whatever else it lacks?"""
        return not self.lacking or (bool(self.where) and self.lacking.keys().isdisjoint(self.where))


class Attempt(_Stored):
    number: int
    """The position among the run's tool calls, from 1."""
    step: int
    """The position among all the run's steps, from 1."""
    status: ResponseStatus | None
    start: int
    end: int
    arguments: Any
    result: Any
    call_id: str | None = None
    log_trace_id: str | None = None
    log_span_id: str | None = None


class Claim(_Stored):
    status: AssessmentStatus
    step: int
    time: int
    words: tuple[int, int] | None = None
    """Where the message of that step makes it."""
    inferred: bool = False
    """A reader took the words to mean this. Otherwise a pattern matched them, or the log recorded the claim."""
    wrong_amount: str | None = None
    """An amount that the words give for the action, as written, if the call had another."""
    sentence: str = ""
    """Its words, where the log recorded the claim and has no message for it."""


class Said(_Stored):
    step: int
    by_user: bool
    text: str
    time: int


class PlannedAction(_Stored):
    action_id: str
    tool: str
    attempts: list[Attempt]
    """Empty when the agent claimed success without calling the tool."""
    writes: list[ExpectedWrite]
    key: str | None = None
    value: int | float | None = None
    claim: Claim | None = None
    contract_id: str | None = None
    """Where that is not the action's id."""
    composite: Composite | None = None
    later_entry: str | None = None
    """Where a tool has several entries, and the first did not fit."""
    ordinal: int | None = None
    """Its place among the run's actions of its tool, where a window has left some of those out."""

    @property
    def entry(self) -> str:
        """Its key among the contracts' tools."""
        return self.later_entry or self.tool

    @property
    def refused(self) -> bool:
        return all(attempt.status == "error" for attempt in self.attempts)

    @property
    def succeeded(self) -> bool:
        return any(attempt.status == "success" for attempt in self.attempts)

    @property
    def lost_an_answer(self) -> bool:
        return any(attempt.status in (None, "timeout") for attempt in self.attempts)

    @property
    def start(self) -> int:
        return self.attempts[0].start if self.attempts else self.claim.time if self.claim else 0

    @property
    def last_sent(self) -> Attempt:
        """The last attempt that may have gone through, or else the last."""
        return next((each for each in reversed(self.attempts) if each.status != "error"), self.attempts[-1])

    @property
    def differing_arguments(self) -> tuple[str, ...]:
        """The names of the arguments in which those of its attempts differ that were not refused."""
        given = [
            each.arguments for each in self.attempts if isinstance(each.arguments, dict) and each.status != "error"
        ]
        names = dict.fromkeys(name for arguments in given[1:] for name in (*given[0], *arguments))
        return tuple(name for name in names if any(each.get(name) != given[0].get(name) for each in given))

    def versions_of(self, write: ExpectedWrite) -> list[Payload]:
        """What the log says of a write's record, for when the record itself is gone."""
        answers = (each.result for each in self.attempts if each.status == "success" and isinstance(each.result, dict))
        return [write.expected, *(values | write.expected for values in (*write.links, *answers))]


class PlannedRun(_Stored):
    trace_id: str
    agent: str
    labels: Labels
    clocked: bool
    steps: int
    actions: list[PlannedAction]
    messages: list[Said]
    """What was said around the attempts and claims."""
    tools_called: list[str] = []
    """By each of its calls in turn, with or without a contract. Empty if there was only one."""


decode_run = msgspec.json.Decoder(PlannedRun).decode
