"""A policy served by any OpenAI-compatible endpoint, such as llama.cpp, Ollama or vLLM."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from hashlib import sha256
from typing import Any
from urllib.parse import urlsplit

import msgspec

from consequa_x.errors import PolicyError, ValidationError
from consequa_x.research.interface import ContextItems, History, PolicyUnavailableError
from consequa_x.support.jsontext import decode_json, parse_json


class _Message(msgspec.Struct):
    content: str


class _Choice(msgspec.Struct):
    message: _Message
    finish_reason: str | None = None


class _Completion(msgspec.Struct):
    choices: list[_Choice]


_COMPLETION = msgspec.json.Decoder(_Completion)


@dataclass(frozen=True)
class EndpointPolicy:
    """Asks a chat model for each decision.

    The model sees `instructions`, then the context items and `task`, then each decision so far and its observation.
    With `choices` it is held to `{"decision": one of them}` by a JSON schema; without, its text is the decision.

    Only a request that the server did not take is sent again. Asking again after a timeout or a senseless reply
    would favour the decisions that come quickly and parse, so those raise `PolicyError` and count as failed.
    """

    base_url: str
    """Such as `http://127.0.0.1:8080/v1`. There is no default."""
    model: str
    _: KW_ONLY
    instructions: str
    task: str = "Decide what to do."
    choices: Sequence[Any] | None = None
    api_key: str | None = field(default=None, repr=False)
    temperature: float = 1.0
    max_tokens: int = 256
    timeout_s: float = 60.0
    retries: int = 3
    pause_s: float = 0.5
    """The wait before the first retry. It doubles each time, unless the server names a longer one."""
    extra_body: Mapping[str, Any] = field(default_factory=dict)
    """More fields for each request, such as `top_p`."""

    def __post_init__(self) -> None:
        address = urlsplit(self.base_url)
        if address.scheme not in ("http", "https") or not address.hostname or address.username:
            raise ValidationError("base_url must look like http://127.0.0.1:8080/v1. Pass a key as api_key.")
        if self.api_key is not None and not (self.api_key.isascii() and self.api_key.isprintable()):
            raise ValidationError("api_key holds a line break or another character that a header cannot carry.")
        if self.choices is not None and (isinstance(self.choices, str) or not self.choices):
            raise ValidationError("choices must be a list of the possible decisions, or None for free text.")
        if self.retries < 0 or self.timeout_s <= 0:
            raise ValidationError("retries must be 0 or more, and timeout_s above 0.")

    def __call__(self, history: History, seed: int, context: ContextItems | None = None) -> Any:
        reply = self._post(self.request_body(history, seed, context))
        try:
            [choice] = decode_json(reply, _COMPLETION).choices
        except ValueError as error:
            raise PolicyError(f"The reply is not one chat completion: {error}") from None
        if choice.finish_reason == "length":
            raise PolicyError(f"The answer was cut off at max_tokens={self.max_tokens}.")
        return self._decision(choice.message.content.strip())

    @cached_property
    def identity(self) -> str:
        """What a journal knows this policy by: the model and a digest of its prompt and settings."""
        return f"{self.model} {sha256(msgspec.json.encode(self.request_body((), 0))).hexdigest()[:16]}"

    def request_body(self, history: History, seed: int, context: ContextItems | None = None) -> dict[str, Any]:
        """What is sent for one draw. Override this to word the prompt differently."""
        briefing = "\n\n".join([*map(_text, (context or {}).values()), self.task])
        messages = [{"role": "system", "content": self.instructions}, {"role": "user", "content": briefing}]
        for decision, observation in history:
            said = decision if self.choices is None else {"decision": decision}
            messages += [{"role": "assistant", "content": _text(said)}, {"role": "user", "content": _text(observation)}]
        body = {"model": self.model, "temperature": self.temperature, "max_tokens": self.max_tokens}
        if self.choices is not None:
            schema = {
                "type": "object",
                "properties": {"decision": {"enum": list(self.choices)}},
                "required": ["decision"],
                "additionalProperties": False,
            }
            described = {"name": "decision", "strict": True, "schema": schema}
            body["response_format"] = {"type": "json_schema", "json_schema": described}
        return {**body, **self.extra_body, "messages": messages, "seed": seed}

    def _decision(self, text: str) -> Any:
        if not text:
            raise PolicyError("The model answered with nothing.")
        if self.choices is None:
            return text
        try:
            return self.choices[self.choices.index(parse_json(text)["decision"])]
        except (ValueError, KeyError, TypeError):
            raise PolicyError(f"The answer is not one of the choices: {text[:80]!r}") from None

    def _post(self, body: dict[str, Any]) -> bytes:
        from consequa_x.support.http_client import NotTakenError, RequestError, post_json  # httpx loads slowly.

        try:
            return post_json(
                self.base_url.rstrip("/").removesuffix("/chat/completions") + "/chat/completions",
                msgspec.json.encode(body),
                api_key=self.api_key,
                timeout_s=self.timeout_s,
                retries=self.retries,
                pause_s=self.pause_s,
            )
        except RequestError as error:
            raise (PolicyUnavailableError if isinstance(error, NotTakenError) else PolicyError)(str(error)) from None


def _text(value: Any) -> str:
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()
