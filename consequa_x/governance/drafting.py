"""Asking a model to turn a requirement into an intent. The model proposes; nothing is run."""

from dataclasses import dataclass
from typing import Any

from consequa_x.errors import PolicyError, ValidationError
from consequa_x.governance.artifacts import Source, schema_of
from consequa_x.governance.capabilities import CatalogSource, load_catalog
from consequa_x.governance.model import Model
from consequa_x.governance.policies import Policy
from consequa_x.governance.validation import IntentCheck, validate_intent
from consequa_x.records import Payload
from consequa_x.support.documents import Document, parse_document
from consequa_x.support.jsontext import parse_json, pretty_json

_INSTRUCTIONS = """Turn the user's requirement into an intent. Answer with one JSON object and nothing else.
An intent says what is wanted and never how: name no steps, plans or capabilities.
The goal's target is one of these state keys: {keys}.
Each constraint's rule is one of these: {rules}.
intent_id is a short dotted name, and version is "1.0.0". The object must meet this JSON Schema:
{schema}"""


@dataclass(frozen=True)
class DraftedIntent:
    """What the model wrote, and the verdict on it."""

    intent: Any
    validation: IntentCheck

    def to_dict(self) -> Payload:
        """As JSON values."""
        return {"intent": self.intent} | self.validation.to_dict()


def draft_intent(
    text: str, policy: Source | Policy, catalog: CatalogSource, *, endpoint: str, model: str, api_key: str | None = None
) -> DraftedIntent:
    """Send `text` and the names of the keys and rules to an OpenAI-compatible endpoint, and validate its answer."""
    from consequa_x.support.chat import ChatEndpoint, unwrapped  # httpx loads slowly.
    from consequa_x.support.http_client import RequestError

    policy, catalog = Policy.load(policy), load_catalog(catalog)
    instructions = _INSTRUCTIONS.format(
        keys=", ".join(Model([policy], catalog).keys),
        rules=", ".join(policy.rule_names) or "(there are none)",
        schema=pretty_json(schema_of("intent")["$defs"]["intent"]),
    )
    messages = [{"role": "system", "content": instructions}, {"role": "user", "content": text}]
    body = {"model": model, "messages": messages, "temperature": 0, "seed": 0}
    try:
        answer = ChatEndpoint(endpoint, api_key=api_key).complete(body)
    except RequestError as error:
        raise PolicyError(str(error)) from None
    try:
        document = _document_in(unwrapped(answer))
    except ValidationError as error:
        return DraftedIntent(answer, IntentCheck("ILLEGAL", str(error)))
    return DraftedIntent(document.value, validate_intent(document, policy, catalog))


def _document_in(text: str) -> Document:
    """Some models answer in YAML."""
    name = "the model's answer"
    return Document(name, parse_json(text)) if text.lstrip().startswith("{") else parse_document(text, name)
