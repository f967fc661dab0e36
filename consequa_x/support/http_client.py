"""Sending JSON to a server that the user has named. A request is sent again only where that can do no harm."""

import ssl
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz
from functools import cache
from typing import Self

import httpx
import tenacity

from consequa_x.errors import ConsequaError

MAX_REPLY_BYTES = 2**24
LONGEST_PAUSE_S = 30

_BUSY = (429, 502, 503, 529)
_PASSING = (408, 500, 504)
_BAD_BODY = (400, 422)
_NOT_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError, httpx.WriteError, httpx.WriteTimeout)


class RequestError(ConsequaError):
    """The server gave no usable answer, and may have worked on the request."""

    status: int | None = None
    """That of its answer, if it gave one."""


class NotTakenError(RequestError):
    """The server refused the request, or never had it."""

    def __init__(self, message: str, objection: str = "") -> None:
        super().__init__(message)
        self.objection = objection
        """What the server said, if it found fault with the body."""


class ReplyTooLargeError(RequestError):
    """The reply is over `MAX_REPLY_BYTES`."""


class _UnavailableError(NotTakenError):
    """It may take the request later."""

    def __init__(self, message: str, retry_after_s: float = 0) -> None:
        super().__init__(message)
        self.retry_after_s = retry_after_s


def post_json(url: str, body: bytes, *, api_key: str | None, timeout_s: float, retries: int, pause_s: float) -> bytes:
    """One request with a bearer token, and the reply's body."""
    key = (api_key or "").strip()
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    with Connection(url, headers, [key], timeout_s=timeout_s, retries=retries, pause_s=pause_s) as connection:
        return connection.send("POST", url, body)


class Connection:
    """Requests to one server. The pause doubles with each retry, unless `Retry-After` asks for a longer one."""

    def __init__(
        self,
        server: str,
        headers: Mapping[str, str],
        secrets: Collection[str],
        *,
        timeout_s: float,
        retries: int,
        pause_s: float,
        longest_pause_s: float = LONGEST_PAUSE_S,
    ) -> None:
        self._client, self._timeout_s, self._retries = _client(server, timeout_s), timeout_s, retries
        # A compressed reply could grow past any limit in one step.
        self._headers = {"Content-Type": "application/json", "Accept-Encoding": "identity", **headers}
        self._secrets = list(filter(None, secrets))
        self._backoff, self._longest_pause_s = tenacity.wait_exponential(pause_s), longest_pause_s

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._client.close()

    def send(self, method: str, url: str, body: bytes | None = None, *, repeatable: bool = False) -> bytes:
        """The reply's body. A `repeatable` request is also sent again where the server may have worked on it."""

        def may_pass(error: BaseException) -> bool:
            if repeatable and isinstance(error, RequestError):
                broke_off = type(error) is RequestError and error.status is None
                return broke_off or error.status in _PASSING or isinstance(error, _UnavailableError)
            return isinstance(error, _UnavailableError)

        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(may_pass),
            stop=tenacity.stop_after_attempt(self._retries + 1),
            wait=self._pause,
            reraise=True,
        )
        return retrying(self._send_once, method, url, body)

    def _pause(self, state: tenacity.RetryCallState) -> float:
        error = state.outcome.exception() if state.outcome else None
        asked_s = error.retry_after_s if isinstance(error, _UnavailableError) else 0
        return min(max(self._backoff(state), asked_s), self._longest_pause_s)

    def _send_once(self, method: str, url: str, body: bytes | None) -> bytes:
        deadline, place = time.monotonic() + self._timeout_s, url.partition("?")[0]
        try:
            with self._client.stream(method, url, content=body, headers=self._headers) as response:
                if response.is_success:
                    return _whole(response.iter_raw(), deadline)
                refusal = _refusal(place, response, self._secrets, deadline)
                refusal.status = response.status_code
                raise refusal
        except _NOT_SENT as error:
            raise _UnavailableError(f"{place} cannot be reached: {error}") from None
        except (httpx.InvalidURL, UnicodeError) as error:
            raise NotTakenError(f"{place} is not a valid address: {error}") from None
        except httpx.HTTPError as error:
            raise RequestError(f"{place} gave no full answer (timeout_s={self._timeout_s}): {error}") from None


def _client(url: str, timeout_s: float) -> httpx.Client:
    try:
        # A redirect would take the body and the key to a host that the user never named.
        return httpx.Client(timeout=timeout_s, verify=_system_trust(), follow_redirects=False)
    except (ImportError, ValueError, httpx.InvalidURL):  # Their messages may quote a proxy's password.
        raise NotTakenError(
            f"{url} cannot be reached through the proxy in HTTP_PROXY, HTTPS_PROXY or ALL_PROXY. "
            'Correct or unset it. A SOCKS proxy needs: pip install "httpx[socks]"'
        ) from None


@cache
def _system_trust() -> ssl.SSLContext:
    """The system's authorities, which include a company's own. They are slow to load."""
    return ssl.create_default_context()


def _whole(chunks: Iterator[bytes], deadline: float) -> bytes:
    reply = bytearray()
    for chunk in chunks:
        reply += chunk
        if time.monotonic() > deadline:  # The client's timeout is for each read, and a server may keep dripping.
            raise httpx.ReadTimeout("timed out")
        if len(reply) > MAX_REPLY_BYTES:
            raise ReplyTooLargeError("The reply is larger than 16 MiB.")
    return bytes(reply)


def _refusal(url: str, response: httpx.Response, secrets: list[str], deadline: float) -> RequestError:
    text, status = "", response.status_code
    with suppress(httpx.HTTPError, RequestError):  # The status says enough.
        text = _whole(response.iter_raw(), deadline).decode(errors="replace")
    for secret in secrets:
        text = text.replace(secret, "[key]")
    message = f"{url} answered {status}: {text[:200]}"
    if status in _BUSY:
        return _UnavailableError(message, _seconds_in(response.headers.get("Retry-After", "")))
    return RequestError(message) if status >= 500 else NotTakenError(message, text if status in _BAD_BODY else "")


def _seconds_in(retry_after: str) -> float:
    """Seconds, which many model servers give with a fraction, or a date. Anything else asks for no pause."""
    with suppress(ValueError):
        return max(0.0, float(retry_after))  # In this order, NaN gives 0.
    with suppress(ValueError, OverflowError):
        if date := parsedate_tz(retry_after):
            return mktime_tz(date) - time.time()
    return 0
