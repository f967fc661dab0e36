"""A policy served by any OpenAI-compatible endpoint, such as llama.cpp, Ollama or vLLM."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from hashlib import sha256
from typing import TYPE_CHECKING, Any

import msgspec

from consequa_x.errors import PolicyError, ValidationError
from consequa_x.research.interface import ContextItems, History, PolicyUnavailableError
from consequa_x.support.jsontext import parse_json

if TYPE_CHECKING:
    from consequa_x.support.chat import ChatEndpoint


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
    temperature: float | None = 1.0
    """Left out of the request if None, or if the model refuses it."""
    max_tokens: int | None = 256
    """Sent as `max_completion_tokens` to a server that asks for that. A model that reasons needs thousands, or None."""
    timeout_s: float = 60.0
    retries: int = 3
    pause_s: float = 0.5
    """The wait before the first retry. It doubles each time, unless the server names a longer one."""
    extra_body: Mapping[str, Any] = field(default_factory=dict)
    """More fields for each request, such as `top_p`."""

    def __post_init__(self) -> None:
        _ = self._endpoint  # A wrong address or key is reported now.
        if self.choices is not None and (isinstance(self.choices, str) or not self.choices):
            raise ValidationError("choices must be a list of the possible decisions, or None for free text.")

    def __call__(self, history: History, seed: int, context: ContextItems | None = None) -> Any:
        from consequa_x.support.http_client import NotTakenError, RequestError

        try:
            answer = self._endpoint.complete(self.request_body(history, seed, context))
        except RequestError as error:
            raise (PolicyUnavailableError if isinstance(error, NotTakenError) else PolicyError)(str(error)) from None
        if "temperature" in self._endpoint.refused and self.temperature not in (1, None):
            warnings.warn(f"{self.model} refuses temperature={self.temperature}, and samples at its own.", stacklevel=1)
        return self._decision(answer)

    @cached_property
    def _endpoint(self) -> "ChatEndpoint":
        from consequa_x.support.chat import ChatEndpoint  # httpx loads slowly.

        return ChatEndpoint(
            self.base_url, api_key=self.api_key, timeout_s=self.timeout_s, retries=self.retries, pause_s=self.pause_s
        )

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
        settings = {"model": self.model, "temperature": self.temperature, "max_tokens": self.max_tokens}
        body: dict[str, Any] = {name: value for name, value in settings.items() if value is not None}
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


def _text(value: Any) -> str:
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()
