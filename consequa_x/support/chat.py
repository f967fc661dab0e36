"""Asking a model behind any OpenAI-compatible endpoint.

Servers differ in the fields that they take, and a model's name does not tell which. So a request goes out in the form
that most know. If the server refuses a field by name, it is sent again without it, and so are all later ones:

    max_tokens: 256, temperature: 0              400  Use 'max_completion_tokens' instead
    max_completion_tokens: 256, temperature: 0   400  'temperature' does not support 0
    max_completion_tokens: 256                   200
"""

import re
from collections.abc import Collection, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any
from urllib.parse import urlsplit

import msgspec

from consequa_x.errors import ValidationError
from consequa_x.support.http_client import NotTakenError, RequestError, post_json
from consequa_x.support.jsontext import decode_json

_THINKING = re.compile(r"\A\s*<think>.*?</think>", re.DOTALL)
_FENCED = re.compile(r"```\w*\n(.*?)```", re.DOTALL)


class AnswerError(RequestError):
    """The server answered, but not with one whole message."""


class _Choice(msgspec.Struct):
    message: dict[str, Any]
    finish_reason: str | None = None


class _Completion(msgspec.Struct):
    choices: list[_Choice]


_COMPLETION = msgspec.json.Decoder(_Completion)


@dataclass(frozen=True)
class ChatEndpoint:
    base_url: str
    _: KW_ONLY
    api_key: str | None = field(default=None, repr=False)
    timeout_s: float = 60.0
    retries: int = 3
    pause_s: float = 0.5
    refused: set[str] = field(default_factory=set, init=False, compare=False)
    """The fields that this server has been found not to take."""

    def __post_init__(self) -> None:
        try:
            address = urlsplit(self.base_url)
        except ValueError:
            address = urlsplit("")
        if address.scheme not in ("http", "https") or not address.hostname or "@" in address.netloc:
            raise ValidationError("base_url must look like http://127.0.0.1:8080/v1. Pass a key as api_key.")
        if self.api_key is not None and not (self.api_key.isascii() and self.api_key.isprintable()):
            raise ValidationError("api_key holds a line break or another character that a header cannot carry.")
        if self.retries < 0 or self.timeout_s <= 0:
            raise ValidationError("retries must be 0 or more, and timeout_s above 0.")

    def complete(self, body: Mapping[str, Any], dispensable: Collection[str] = ("temperature", "seed")) -> str:
        """The model's answer to a request for a chat completion. Raises a `RequestError`."""
        text = self.message(body, dispensable).get("content")
        if not isinstance(text, str):
            raise AnswerError("The reply is not one chat completion: its message has no text.")
        return text.strip()

    def message(
        self, body: Mapping[str, Any], dispensable: Collection[str] = ("temperature", "seed")
    ) -> dict[str, Any]:
        """The same as a whole message, with its tool calls."""
        reply = self._accepted(body, dispensable)
        try:
            [choice] = decode_json(reply, _COMPLETION).choices
        except ValueError as error:
            raise AnswerError(f"The reply is not one chat completion: {error}") from None
        if choice.finish_reason == "length":
            raise AnswerError("The answer was cut off by max_tokens, or the server's own limit. Reasoning counts too.")
        return choice.message

    def _accepted(self, body: Mapping[str, Any], dispensable: Collection[str]) -> bytes:
        refused = set(self.refused)
        while True:
            sent = {name: value for name, value in body.items() if name not in refused}
            if "max_tokens" in refused and "max_tokens" in body:
                sent.setdefault("max_completion_tokens", body["max_tokens"])
            try:
                reply = self._post(sent)
            except NotTakenError as error:
                named = {name for name in dispensable if re.search(rf"\b{name}\b", error.objection)}
                named |= {"max_tokens"} if "max_completion_tokens" in error.objection else set()
                if not named.intersection(sent):
                    raise
                refused |= named.intersection(sent)
            else:
                self.refused.update(refused)  # Only now, since a refusal for another reason may quote the request.
                return reply

    def _post(self, body: Mapping[str, Any]) -> bytes:
        address = urlsplit(self.base_url)
        path = address.path.rstrip("/").removesuffix("/chat/completions") + "/chat/completions"
        return post_json(
            address._replace(path=path).geturl(),
            msgspec.json.encode(body),
            api_key=self.api_key,
            timeout_s=self.timeout_s,
            retries=self.retries,
            pause_s=self.pause_s,
        )


def unwrapped(answer: str) -> str:
    """Models wrap what they were asked for in thoughts and fences."""
    text = _THINKING.sub("", answer)
    return fenced[1] if (fenced := _FENCED.search(text)) else text
