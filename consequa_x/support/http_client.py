"""Posting JSON to a server that the user has named. Only a request that it did not take is sent again."""

import ssl
import time
from collections.abc import Iterator
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz
from functools import cache

import httpx
import tenacity

from consequa_x.errors import ConsequaError

MAX_REPLY_BYTES = 2**24
LONGEST_PAUSE_S = 30

_BUSY = (429, 502, 503, 529)
_BAD_BODY = (400, 422)
_NOT_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError, httpx.WriteError, httpx.WriteTimeout)


class RequestError(ConsequaError):
    """The server gave no usable answer, and may have worked on the request."""


class NotTakenError(RequestError):
    """The server refused the request, or never had it."""

    def __init__(self, message: str, objection: str = "") -> None:
        super().__init__(message)
        self.objection = objection
        """What the server said, if it found fault with the body."""


class _UnavailableError(NotTakenError):
    """It may take the request later."""

    def __init__(self, message: str, retry_after_s: float = 0) -> None:
        super().__init__(message)
        self.retry_after_s = retry_after_s


def post_json(url: str, body: bytes, *, api_key: str | None, timeout_s: float, retries: int, pause_s: float) -> bytes:
    """The reply's body. The pause doubles with each retry, unless `Retry-After` asks for a longer one."""
    backoff = tenacity.wait_exponential(pause_s)

    def pause(state: tenacity.RetryCallState) -> float:
        error = state.outcome.exception() if state.outcome else None
        asked_s = error.retry_after_s if isinstance(error, _UnavailableError) else 0
        return min(max(backoff(state), asked_s), LONGEST_PAUSE_S)

    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(_UnavailableError),
        stop=tenacity.stop_after_attempt(retries + 1),
        wait=pause,
        reraise=True,
    )
    return retrying(_post_once, url, body, (api_key or "").strip(), timeout_s)


def _post_once(url: str, body: bytes, api_key: str, timeout_s: float) -> bytes:
    # A compressed reply could grow past any limit in one step.
    headers = {"Content-Type": "application/json", "Accept-Encoding": "identity"}
    headers |= {"Authorization": f"Bearer {api_key}"} if api_key else {}
    deadline = time.monotonic() + timeout_s
    try:
        with _client(url, timeout_s) as client, client.stream("POST", url, content=body, headers=headers) as response:
            if response.is_success:
                return _whole(response.iter_raw(), deadline)
            raise _refusal(url, response, api_key, deadline)
    except _NOT_SENT as error:
        raise _UnavailableError(f"{url} cannot be reached: {error}") from None
    except (httpx.InvalidURL, UnicodeError) as error:
        raise NotTakenError(f"{url} is not a valid address: {error}") from None
    except httpx.HTTPError as error:
        raise RequestError(f"{url} gave no full answer (timeout_s={timeout_s}): {error}") from None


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
            raise RequestError("The reply is larger than 16 MiB.")
    return bytes(reply)


def _refusal(url: str, response: httpx.Response, api_key: str, deadline: float) -> RequestError:
    text, status = "", response.status_code
    with suppress(httpx.HTTPError, RequestError):  # The status says enough.
        text = _whole(response.iter_raw(), deadline).decode(errors="replace")
    text = text.replace(api_key, "[key]") if api_key else text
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
