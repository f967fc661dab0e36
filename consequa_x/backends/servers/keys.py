"""A server's keys, from the variables that its own client reads."""

import os
from base64 import b64encode
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from consequa_x.errors import ValidationError

_LOOPBACK = ("localhost", "127.0.0.1", "::1", "0.0.0.0")
_HOMES = {
    "phoenix": ("PHOENIX_BASE_URL", "PHOENIX_ENDPOINT", "PHOENIX_COLLECTOR_ENDPOINT"),
    "mlflow": ("MLFLOW_TRACKING_URI",),
    "langfuse": ("LANGFUSE_BASE_URL", "LANGFUSE_HOST", "LANGFUSE_BASEURL"),
}
_VARIABLES = {
    "phoenix": "PHOENIX_API_KEY",
    "mlflow": "MLFLOW_TRACKING_TOKEN, or MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD",
    "langfuse": "LANGFUSE_PUBLIC_KEY and LANGFUSE_SECRET_KEY",
}


class Keys(NamedTuple):
    headers: dict[str, str]
    secrets: list[str]
    """What no message may show."""
    mend: str
    """For when the server refuses."""


def keys_for(kind: str, base: str) -> Keys:
    """Where the environment also says which server its keys are for, no other gets them."""
    headers, secrets = _from_environment(kind)
    if not all(text.isascii() and text.isprintable() for pair in headers.items() for text in pair):
        raise ValidationError(f"A key holds a character that no key has. Check {_VARIABLES[kind]}.")
    homes = {name: home for name in _HOMES[kind] if (home := _variable(name)).lower().startswith("http")}
    if headers and homes and not any(_is_same_server(home, base) for home in homes.values()):
        return Keys({}, secrets, f"The keys were not sent, since {next(iter(homes))} names another server.")
    return Keys(headers, secrets, f"{'Check' if headers else 'Set'} {_VARIABLES[kind]}.")


def _from_environment(kind: str) -> tuple[dict[str, str], list[str]]:
    headers: dict[str, str] = {}
    user = password = token = ""
    if kind == "phoenix":
        pairs = (pair.partition("=") for pair in _variable("PHOENIX_CLIENT_HEADERS").split(",") if "=" in pair)
        headers = {name.strip().title(): unquote(value.strip()) for name, _, value in pairs}
        token = _variable("PHOENIX_API_KEY")
    elif kind == "mlflow":
        user, password, token = (_variable(f"MLFLOW_TRACKING_{name}") for name in ("USERNAME", "PASSWORD", "TOKEN"))
    else:
        user, password = _variable("LANGFUSE_PUBLIC_KEY"), _variable("LANGFUSE_SECRET_KEY")
    if user and password:
        headers["Authorization"] = f"Basic {b64encode(f'{user}:{password}'.encode(errors='replace')).decode()}"
    elif token:
        headers["Authorization"] = f"Bearer {token}"
    return headers, [password, *(value.rpartition(" ")[2] for value in headers.values())]


def _variable(name: str) -> str:
    return os.environ.get(name, "").strip()


def _is_same_server(home: str, base: str) -> bool:
    """A server may take traces on another port. Keys that are meant for https are never sent in the clear."""
    try:
        known, given = urlsplit(home), urlsplit(base)
    except ValueError:
        return False
    is_same_host = known.hostname == given.hostname or (known.hostname in _LOOPBACK and given.hostname in _LOOPBACK)
    return is_same_host and given.scheme in (known.scheme, "https")
