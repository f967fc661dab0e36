"""YAML and JSON files that people write by hand, with errors that point to a line."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path
from typing import Any

import yaml

from consequa_x.credentials import names_credential
from consequa_x.errors import ValidationError
from consequa_x.support.files import StrPath, blaming, read_document, reading
from consequa_x.support.jsontext import parse_json, repeated_keys
from consequa_x.support.text import suggestion

Place = tuple[str | int, ...]

MAX_VALUES = 1_000_000
MAX_NESTING = 64

_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,60})(\.[0-9]{1,60})?")


@dataclass(frozen=True)
class Document:
    """A JSON value, and where in its file each part stands."""

    name: str
    value: Any
    lines: Mapping[Place, int] = field(default_factory=dict)

    def at(self, place: Sequence[str | int]) -> str:
        """`contracts.yaml, line 12 (tools.refund.where)`"""
        steps = tuple(place)
        line = next((self.lines[steps[:n]] for n in range(len(steps), 0, -1) if steps[:n] in self.lines), None)
        return self.name + (f", line {line}" if line else "") + (f" ({'.'.join(map(str, steps))})" if steps else "")

    def check(self, schema: Mapping[str, Any]) -> None:
        """Apply a JSON Schema. Where a subschema has `x-mend`, that sentence replaces the validator's."""
        from jsonschema import Draft202012Validator
        from jsonschema.exceptions import best_match

        errors = list(Draft202012Validator(schema).iter_errors(self.value))
        # A misspelt key also leaves a required one missing, and the misspelling is the cause.
        error = best_match([each for each in errors if each.validator == "additionalProperties"] or errors)
        if error is None:
            return
        place, rules = list(error.absolute_path), error.schema if isinstance(error.schema, Mapping) else {}
        if error.validator == "additionalProperties" and isinstance(error.instance, dict):
            known = rules.get("properties", {})
            key = next(str(key) for key in error.instance if key not in known)
            raise ValidationError(f"{self.at([*place, key])}: unknown key '{key}'.{suggestion(key, known)}")
        message = error.message
        if isinstance(error.instance, dict | list) or any(names_credential(str(step)) for step in place):
            message = message.replace(repr(error.instance), "this value")  # It may hold a password in any form.
        message = message if len(message) < 300 else f"this does not meet the rule '{error.validator}'"
        raise ValidationError(f"{self.at(place)}: {rules.get('x-mend', message + '.')}")


def load_document(path: StrPath) -> Document:
    """Read a YAML or JSON file."""
    with reading(path):
        text = read_document(path).decode("utf-8-sig")
    if Path(path).suffix.lower() != ".json":
        return parse_document(text, str(path))
    with blaming(path):
        value = parse_json(text)
        if complaints := repeated_keys(text):
            raise ValidationError(complaints[0])
    return Document(str(path), value)


def parse_document(text: str, name: str) -> Document:
    """Read YAML text as JSON values: `no`, `007` and `2026-01-05` stay text, and no key may repeat."""
    lines: dict[Place, int] = {}
    document = Document(name, None, lines)

    def convert(node: yaml.Node, place: Place) -> Any:
        lines.setdefault(place, node.start_mark.line + 1)
        if len(lines) > MAX_VALUES or len(place) > MAX_NESTING:
            raise ValidationError(f"{name}: more than {MAX_VALUES:,} values, or over {MAX_NESTING} levels deep.")
        if isinstance(node, yaml.SequenceNode):
            return [convert(item, (*place, index)) for index, item in enumerate(node.value)]
        if not isinstance(node, yaml.MappingNode):
            return _scalar(node)
        inherited: dict[str, Any] = {}
        mapping: dict[str, Any] = {}
        for key_node, item in node.value:
            if not isinstance(key_node, yaml.ScalarNode):
                raise ValidationError(f"{document.at(place)}: a key must be plain text.")
            key = _text(key_node)
            lines[(*place, key)] = key_node.start_mark.line + 1
            if key in mapping:
                raise ValidationError(f"{document.at((*place, key))}: the key '{key}' is given twice. Keep one.")
            value = convert(item, (*place, key))
            if key == "<<" and isinstance(value, dict):
                inherited |= value
            else:
                mapping[key] = value
        return inherited | mapping

    try:
        root = yaml.compose(text, yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        problem = re.sub(r"(?<=alias) .*|(?<=tag handle) .*", "", str(error.problem))  # Its name may be a password.
        raise ValidationError(f"{name}{line}: not valid YAML: {problem}. Check quotes and indents.") from None
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError):
        raise ValidationError(f"{name}: not valid YAML: it holds control characters, or nests too deep.") from None
    _refuse_tags(text, name)
    if root is None:
        raise ValidationError(f"{name}: the file is empty.")
    return Document(name, convert(root, ()), lines)


def _refuse_tags(text: str, name: str) -> None:
    """YAML reads `! paid` as a tag and the text `paid`, which would turn a condition into its opposite."""
    for token in yaml.scan(text) if "!" in text else ():
        if isinstance(token, yaml.TagToken) and token.start_mark:
            line = token.start_mark.line + 1
            raise ValidationError(f"{name}, line {line}: YAML drops a leading `!`. Put the text in quotes.")


def _text(node: yaml.Node) -> str:
    # YAML spells a character beyond U+FFFF as JSON does, in two halves, which PyYAML leaves apart.
    text: str = node.value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text


def _scalar(node: yaml.Node) -> Any:
    text = _text(node)
    if getattr(node, "style", None):
        return text
    if number := _NUMBER.fullmatch(text):
        if not number[1]:
            return int(text)
        return float(text) if Decimal(repr(float(text))) == Decimal(text) else text
    return _WORDS.get(text.lower(), text)
