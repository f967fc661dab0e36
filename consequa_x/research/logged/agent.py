"""The agent of a replay: a model or a function, shown the logged prompt and tools and the turns so far."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property, partial
from hashlib import sha256
from itertools import count, islice
from typing import TYPE_CHECKING, Any

from consequa_x.errors import ConsequaTypeError, PolicyError
from consequa_x.records import Payload, thaw
from consequa_x.records.base import encode
from consequa_x.research.endpoint import EndpointPolicy
from consequa_x.research.interface import History, PolicyUnavailableError, StudyStoppedError
from consequa_x.research.journal import identity_of
from consequa_x.research.logged.turns import Decision, as_message, decision_in

if TYPE_CHECKING:
    from consequa_x.support.chat import ChatEndpoint

ChatPolicy = Callable[[list[Payload], list[Payload], int], Any]
"""`policy(messages, tools, seed)` gives the assistant's next message, all as in OpenAI's chat completions."""

WITHHELD = "(not shown)"
_FAILURES_IN_A_ROW = 10
_SENTENCE = re.compile(r"\S.*?(?:(?<![\d.])(?<!\.\w)[.!?](?=\s)|(?<=\w\d)\.(?=\s+[A-Z])|(?=\n)|\Z)\s*")


class _ServerError(PolicyError):
    """It may be down, or have stumbled on this one request, as some do on a tool call that they cannot parse."""


@dataclass(frozen=True)
class ChatModel:
    """A model behind an OpenAI-compatible endpoint, as the policy of `result.replay`."""

    base_url: str
    """Such as `http://127.0.0.1:8080/v1`. There is no default."""
    model: str
    _: KW_ONLY
    api_key: str | None = field(default=None, repr=False)
    temperature: float | None = None
    max_tokens: int | None = None
    """These two are the server's own unless given. Give what the agent ran with."""
    timeout_s: float = 120.0
    extra_body: Mapping[str, Any] = field(default_factory=dict)
    """More fields for each request, such as `top_p`."""

    def __post_init__(self) -> None:
        _ = self._endpoint  # A wrong address or key is reported now.

    def __call__(self, messages: list[Payload], tools: list[Payload], seed: int) -> Payload:
        from consequa_x.support.chat import AnswerError
        from consequa_x.support.http_client import NotTakenError, RequestError

        try:
            return self._endpoint.message(self._settings | {"messages": messages, "tools": tools, "seed": seed})
        except AnswerError as error:
            raise PolicyError(str(error)) from None
        except RequestError as error:
            is_shut = isinstance(error, NotTakenError) and not error.objection
            raise (PolicyUnavailableError if is_shut else _ServerError)(str(error)) from None

    @property
    def identity(self) -> str:
        """What a journal knows it by."""
        return f"{self.model} {sha256(encode(self._settings)).hexdigest()[:16]}"

    @property
    def _settings(self) -> Payload:
        given = {"model": self.model, "temperature": self.temperature, "max_tokens": self.max_tokens}
        return {name: value for name, value in given.items() if value is not None} | dict(self.extra_body)

    @cached_property
    def _endpoint(self) -> "ChatEndpoint":
        from consequa_x.support.chat import ChatEndpoint  # httpx loads slowly.

        return ChatEndpoint(self.base_url, api_key=self.api_key, timeout_s=self.timeout_s)


def as_chat_policy(policy: object) -> ChatPolicy:
    """Of an `EndpointPolicy`, only the endpoint and its settings apply: the prompt and the choices are the log's."""
    if isinstance(policy, EndpointPolicy):
        names = "api_key", "temperature", "max_tokens", "timeout_s", "extra_body"
        return ChatModel(policy.base_url, policy.model, **{name: getattr(policy, name) for name in names})
    if not callable(policy):
        raise ConsequaTypeError("Pass a ChatModel(url, model), or a function policy(messages, tools, seed).")
    return policy


def name_of(policy: ChatPolicy) -> str:
    return policy.model if isinstance(policy, ChatModel) else identity_of(policy)


def sentences_of(prompt: str) -> list[str]:
    """Each with the space that follows it. A line is a sentence too."""
    return _SENTENCE.findall(prompt)


@dataclass(frozen=True)
class Agent:
    """A chat policy in one logged run, as the estimators call a policy."""

    policy: ChatPolicy
    prompt: str
    opening: list[str]
    tools: list[Payload]

    def __call__(self, history: History, seed: int, withheld: Collection[int] = ()) -> Decision:
        """`withheld` are the logged calls whose answers it is not shown."""
        messages = [{"role": "system", "content": self.prompt}] if self.prompt.strip() else []
        messages += [{"role": "user", "content": text} for text in self.opening]
        numbers = count(1)
        for decision, observation in thaw(history):
            # Nine letters and digits, which is all that some servers take.
            call_ids = [f"call{number:05}" for number in islice(numbers, len(decision["calls"]))]
            messages.append(as_message(decision, call_ids))
            for call_id, answer in zip(call_ids, observation["answers"], strict=True):
                text = WITHHELD if answer["call"] in withheld else answer["text"]
                messages.append({"role": "tool", "tool_call_id": call_id, "content": text})
            messages += [{"role": "user", "content": text} for text in observation["user"]]
        return decision_in(self.policy(messages, self.tools, seed))


class Asking:
    """What a study calls in place of a policy: it tells of progress, and stops before failures use up the budget.

    A journal knows it by the policy and by `shown`, which is all that the agents are given.
    """

    def __init__(self, policy: ChatPolicy, shown: Any, on_call: Callable[[int], None] | None) -> None:
        self.identity = f"{identity_of(policy)} {sha256(encode(shown)).hexdigest()[:16]}"
        self._on_call, self._numbers = on_call, count(1)
        self._failures, self._has_answered = 0, False

    def through(self, agent: Callable[..., Decision]) -> Callable[..., Decision]:
        return partial(self, agent)

    def __call__(self, agent: Callable[..., Decision], *question: Any) -> Decision:
        try:
            decision = agent(*question)
        except PolicyError as error:
            # A model that has shown that it can answer may well fail at one point of the run, in many replays at once.
            self._failures += isinstance(error, PolicyUnavailableError | _ServerError) or not self._has_answered
            is_shut = isinstance(error, PolicyUnavailableError) and not self._has_answered
            if is_shut or self._failures >= _FAILURES_IN_A_ROW:
                advice = "Once that is mended, the same command goes on from here."
                raise StudyStoppedError(f"{str(error).rstrip('.')}. {advice}") from None
            raise
        finally:
            if self._on_call:
                self._on_call(next(self._numbers))
        self._failures, self._has_answered = 0, True
        return decision
