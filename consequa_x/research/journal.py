"""A file of the policy's answers, so that an interrupted study does not pay for them twice."""

from functools import partial
from pathlib import Path
from threading import Lock
from typing import Any

import msgspec

from consequa_x.errors import ValidationError
from consequa_x.support.appending import append
from consequa_x.support.files import StrPath, read_document, write_new


class PolicyAnswer(msgspec.Struct, frozen=True, omit_defaults=True):
    """One draw from the policy: a decision, or why there is none."""

    decision: Any = None
    failure: str | None = None


class AnswerJournal:
    """JSON Lines: a header that names the policy, then one `[question, answer]` for each call."""

    def __init__(self, path: StrPath, policy: object) -> None:
        self._path, self._lock = Path(path), Lock()
        header = msgspec.json.encode({"policy_journal": 1, "policy": identity_of(policy)}) + b"\n"
        if not self._path.exists():
            write_new(path, header)
        content = read_document(path)
        if not content.startswith(header):
            kind = "another policy" if content.startswith(b'{"policy_journal"') else "something else"
            raise ValidationError(f"{path} holds {kind}, not this policy's answers. Name a new journal file.")
        *lines, torn = content[len(header) :].split(b"\n")
        self._answers = dict(self._entry(line, number) for number, line in enumerate(lines, start=2))
        self._end = len(content) - len(torn)

    def get(self, question: str) -> PolicyAnswer | None:
        """The answer that an earlier run paid for."""
        return self._answers.get(question)

    def add(self, question: str, answer: PolicyAnswer) -> None:
        """Keep an answer. It is written over a last line that a kill left unfinished."""
        line = msgspec.json.encode((question, answer)) + b"\n"
        try:
            with self._lock:
                self._end = append(self._path, line, after=self._end)
        except OSError as error:
            raise ValidationError(f"{self._path}: cannot be written: {error.strerror or error}.") from None

    def _entry(self, line: bytes, number: int) -> tuple[str, PolicyAnswer]:
        try:
            return msgspec.json.decode(line, type=tuple[str, PolicyAnswer])
        except msgspec.DecodeError:
            raise ValidationError(f"{self._path}, line {number}: not a journal entry. Remove the line.") from None


def identity_of(policy: object) -> str:
    if isinstance(policy, partial):
        return identity_of(policy.func)
    return str(getattr(policy, "identity", None) or getattr(policy, "__qualname__", type(policy).__qualname__))
