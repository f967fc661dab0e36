"""What the agent's words are held against: the tools, the calls that it made, and what the user asked for."""

import re
from collections.abc import Container, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import Any, NamedTuple

from consequa_x.auditing.claims.fitting import Profile, profile_of
from consequa_x.auditing.claims.lexicon import GENERIC, past_forms, stem
from consequa_x.auditing.claims.mentions import Arguments
from consequa_x.auditing.claims.rules import ClaimRules
from consequa_x.auditing.claims.sentences import lowered
from consequa_x.records import AssessmentStatus

_NO_CONTRACT = ClaimRules(off=True)


class Tools:
    """Those with a contract, by how their claims are read."""

    def __init__(self, rules: Mapping[str, ClaimRules]) -> None:
        self._rules: dict[str, ClaimRules] = {}
        self._profiles: dict[str, Profile] = {}
        self.with_patterns: list[str] = []
        self.left_to_reader: list[str] = []
        self.cues: frozenset[bytes] = frozenset()
        """A sentence with none of these words claims no success of a tool that was not just called."""
        for name, its in rules.items():
            self.add(name, its)

    def add(self, name: str, rules: ClaimRules) -> None:
        if self._rules.setdefault(name, rules) is not rules or rules.off:
            return
        (self.with_patterns if rules.has_patterns else self.left_to_reader).append(name)
        if not rules.has_patterns:
            forms = past_forms(GENERIC | self.profile(name).kin)
            self.cues |= {word.encode() for word in (*forms, "successful", "complete", "went", "gone", "way", "able")}

    def rules(self, name: str) -> ClaimRules:
        return self._rules.get(name, _NO_CONTRACT)

    def profile(self, name: str) -> Profile:
        if name not in self._profiles:
            rules = self.rules(name)
            self._profiles[name] = profile_of(name, rules.words, rules.sources, rules.kinds)
        return self._profiles[name]

    def may_write(self, name: str) -> bool:
        return name in self._rules or not self.profile(name).only_reads


@dataclass(eq=False)
class MadeCall:
    tool: str
    arguments: Any
    result: Any = None
    succeeded: bool = False
    """By the tool's answer. It only settles, in the agent's favour, what the words leave open."""
    key: Any = None
    """What the caller knows this call's action by, if it has one."""
    claim: AssessmentStatus | None = None
    turn: int = 0
    """How often the user had spoken before it."""

    @property
    def was_opened(self) -> bool:
        """Has a reading depended on its arguments or result?"""
        return "given" in self.__dict__ or "shown" in self.__dict__

    @cached_property
    def given(self) -> Arguments:
        return Arguments(self.arguments)

    @cached_property
    def stems(self) -> frozenset[str]:
        return self.given.stems()

    @cached_property
    def shown(self) -> str:
        return lowered(str(self.result))


class Told(NamedTuple):
    """One claim in a message."""

    tool: str
    call: MadeCall | None
    status: AssessmentStatus
    words: tuple[int, int]
    wrong_amount: str | None = None


def no_call_id(tool: str, taken: Container[str]) -> str:
    """The action id for a claim with no call."""
    names = (f"{tool}:no-call{f'-{number}' if number > 1 else ''}" for number in count(1))
    return next(name for name in names if name not in taken)


_ORDER = re.compile(
    r"(?:^|[.!?,;:] +|\b(?:please|you|and|also|now|then|just|kindly|to|let's|us) )(?=(?:an? |the )?([a-z]+))", re.M
)
_WISH = re.compile(
    r"\b(?:want|need|like|get|have|give me|request(?:ing)?|for) (?:an?|another|one more) (?:\w+ )??(\w+)\b"
)
_GO_AHEAD = re.compile(r"(?i)\b(?:yes|go ahead|do it|proceed|confirmed)\b")
_INQUIRY = re.compile(
    r"(?:^|[.!?,] +|\b(?:and|but|so) )(?:was|were|has|did|is|are|when|what|where|why|have (?:you|i)|any)\b"
    r"|\b(?:status|check (?:if|whether|on)|what happened|(?:know|see|confirm|tell me) (?:if|whether|that)|update on)\b"
)


def asks_for(request: str, tool: Profile) -> bool:
    """Does the user tell the agent to do what this tool does?"""
    text = lowered(request)
    said = (word for word in (*_ORDER.findall(text), *_WISH.findall(text)) if not word.endswith("ed"))
    return not tool.kin.isdisjoint(map(stem, said))


def agrees(request: str) -> bool:
    return len(request) < 80 and "?" not in request and bool(_GO_AHEAD.search(request))


def only_inquires(request: str, tool: Profile) -> bool:
    return bool(_INQUIRY.search(lowered(request))) and not asks_for(request, tool)
