"""Tracing servers: fetching their traces, and putting verdicts on their spans."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from consequa_x.backends.servers.address import Address, address_of
from consequa_x.backends.servers.keys import keys_for
from consequa_x.backends.servers.langfuse import Langfuse
from consequa_x.backends.servers.mlflow import MLflow
from consequa_x.backends.servers.phoenix import Phoenix
from consequa_x.backends.servers.server import Server
from consequa_x.errors import ValidationError
from consequa_x.support.http_client import Connection, RequestError

TIMEOUT_S = 120
RETRIES = 6
FIRST_PAUSE_S = 0.5
LONGEST_PAUSE_S = 300

_SERVERS: dict[str, type[Server]] = {"phoenix": Phoenix, "mlflow": MLflow, "langfuse": Langfuse}
_VERSION_PAGES = {"phoenix": "/arize_phoenix_version", "langfuse": "/api/public/health", "mlflow": "/version"}
_LONGEST_VERSION = 200


@contextmanager
def connect(url: str) -> Iterator[Server]:
    """The server at a URL. Inside the block, a reply that lacks what its API promises is a `RequestError`."""
    address = address_of(url)
    kind = address.kind or _kind_at(address)
    headers, secrets, mend = keys_for(kind, address.base)
    if kind == "mlflow" and (workspace := address.workspace or os.environ.get("MLFLOW_WORKSPACE")):
        headers["X-MLFLOW-WORKSPACE"] = workspace
    with _connection(address, headers, secrets, RETRIES) as connection:
        try:
            yield _SERVERS[kind](address._replace(kind=kind), connection, mend)
        except (LookupError, TypeError, AttributeError) as error:
            lack = f"it lacks {error}" if isinstance(error, KeyError) else "a field holds the wrong kind of value"
            raise RequestError(
                f"{address.name}: a reply is not as {_SERVERS[kind].title}'s API has it: {lack}."
            ) from error


def _connection(address: Address, headers: dict[str, str], secrets: list[str], retries: int) -> Connection:
    pauses = {"pause_s": FIRST_PAUSE_S, "longest_pause_s": LONGEST_PAUSE_S}
    return Connection(address.base, headers, secrets, timeout_s=TIMEOUT_S, retries=retries, **pauses)


def _kind_at(address: Address) -> str:
    """Each kind has a page that tells its version. They are asked without keys, since it is not known whose to send."""
    with _connection(address, {}, [], retries=2) as connection:
        for kind, path in _VERSION_PAGES.items():
            try:
                reply = connection.send("GET", address.base + path)
            except RequestError as error:
                if error.status is None:
                    raise
                continue
            if len(reply) < _LONGEST_VERSION and (b'"version"' in reply or reply[:1].isdigit()):
                return kind
    raise ValidationError(
        f"{address.base} does not say that it is Phoenix, MLflow or Langfuse. Copy a project's URL from the browser, "
        f"or name the kind, as in mlflow+{address.base}. A log file must be downloaded first."
    )
