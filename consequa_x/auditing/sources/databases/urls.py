"""Database URLs: `${NAME}` in them, and keeping their passwords out of sight."""

import os
import re
from collections.abc import Collection
from urllib.parse import quote, unquote, unquote_plus

from consequa_x.errors import ValidationError

_VARIABLE = re.compile(r"\$\{(\w+)\}")
# A password runs to the last @, since people do not escape the ones in it.
_PASSWORD = re.compile(r"^([^/]*//[^:/]*:)(.+)(?=@)", re.DOTALL)
_SECRET_OPTION = re.compile(r"([?&;][\w.]*(?:pass|pwd|secret|token|key|credentials|odbc_connect)\w*=)([^&]+)", re.I)


def is_url(text: str) -> bool:
    """Is this meant for a database? A malformed login counts, so that it is never echoed as a file's name."""
    return re.search(r"://|^\$\{\w+\}$|^\w\w+:.*@|(?i:password|pwd)=", text) is not None


def expanded(url: str) -> str:
    """The URL with its variables filled in. One that stands for a password needs no escaping."""

    def value_of(variable: re.Match[str]) -> str:
        if variable[1] not in os.environ:
            raise ValidationError(
                f"the environment variable {variable[1]} is not set. Set it, on any Dask workers too."
            )
        return os.environ[variable[1]]

    def escaped(secret: re.Match[str]) -> str:
        return secret[1] + _VARIABLE.sub(lambda variable: quote(value_of(variable), safe=""), secret[2])

    url = _VARIABLE.sub(value_of, _SECRET_OPTION.sub(escaped, _PASSWORD.sub(escaped, url)))
    return _PASSWORD.sub(lambda secret: secret[1] + secret[2].replace("@", "%40"), url)


def without_secrets(url: str, taken: Collection[str] = ()) -> tuple[str, list[str]]:
    """The URL with a variable in place of each secret, and the names of those variables, none of them `taken`."""
    variables = []

    def hidden(secret: re.Match[str], name: str) -> str:
        if _VARIABLE.fullmatch(secret[2]):
            return secret[0]
        name = "DB_" + re.sub(r"\W", "", name).upper()
        variables.append(f"{name}_{len(taken) + 1}" if name in taken else name)
        return f"{secret[1]}${{{variables[-1]}}}"

    url = _PASSWORD.sub(lambda secret: hidden(secret, "password"), url)
    return _SECRET_OPTION.sub(lambda secret: hidden(secret, secret[1]), url), variables


def scrubbed(message: str, url: str) -> str:
    """A driver's message without the URL's secrets, in any of their spellings."""
    secrets = [secret for pattern in (_PASSWORD, _SECRET_OPTION) for _, secret in pattern.findall(url)]
    spellings = {spell(secret) for secret in secrets for spell in (str, unquote, unquote_plus) if secret[:2] != "${"}
    for secret in sorted(spellings, key=len, reverse=True):
        message = re.sub(rf"(?<![^\W_]){re.escape(secret)}(?![^\W_])", "***", message)
    return message
