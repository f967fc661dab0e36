"""What reading and annotating need of any tracing server."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple, TypeVar
from urllib.parse import urlencode

import msgspec

from consequa_x.backends.servers.address import Address
from consequa_x.logs.window import Window
from consequa_x.support.http_client import Connection, ReplyTooLargeError, RequestError
from consequa_x.support.lenient import Json, decoded

T = TypeVar("T")

NAME = "consequa-x"
"""That of our annotations."""

Page = tuple[list[Any], Any]
"""Its items, and the cursor of the next page if there is one."""


class Annotation(NamedTuple):
    """One action's verdict, for the span of its first call."""

    trace_id: str
    span_id: str
    key: str
    """The same in every audit of that call, and unique among annotations."""
    label: str
    score: int | None
    explanation: str
    metadata: dict[str, str]


class Server(ABC):
    title: str

    def __init__(self, address: Address, connection: Connection, key_mend: str) -> None:
        self.address, self._connection, self._key_mend = address, connection, key_mend

    def records(self, window: Window, warn: Callable[[str], None]) -> Iterator[Json]:
        """Every conversation that was active in the window, whole, in a format that `consequa_x.logs` reads."""
        self._warn = warn
        trace, session = self.address.trace, self.address.session
        if not (trace or session):
            yield from self._active_in(window._replace(since_ms=window.since_ms or None))
            return
        records = list(self._conversation_of(trace, session))
        if not records:
            raise RequestError(f"{self.address.name} has no {'trace' if trace else 'session'} {trace or session}.")
        warn(f"The URL names one conversation, so no other was read. For all of them, give {self.address.name}")
        yield from records

    @abstractmethod
    def annotate(self, annotations: Sequence[Annotation]) -> int:
        """Add these, or bring them up to date. Gives the number whose span the server has."""

    @abstractmethod
    def _active_in(self, window: Window) -> Iterator[Json]: ...

    @abstractmethod
    def _conversation_of(self, trace: str | None, session: str | None) -> Iterator[Json]: ...

    def _get(self, path: str, **query: Any) -> Any:
        given = {name: value for name, value in query.items() if value is not None}
        return self._send("GET", f"{path}?{urlencode(given, doseq=True)}" if given else path)

    def _send(self, method: str, path: str, body: Any = None, *, repeatable: bool = True) -> Any:
        url, data = self.address.base + path, None if body is None else msgspec.json.encode(body)
        try:
            reply = self._connection.send(method, url, data, repeatable=repeatable)
        except RequestError as error:
            if error.status in (401, 403):
                error.args = (f"{str(error).rstrip('. ')}. {self._key_mend}",)
            elif error.status and 300 <= error.status < 400:
                mend = "It is not followed, for the keys' sake. Give the server's own address, perhaps with https."
                error.args = (f"{url.partition('?')[0]} answered with a redirect. {mend}",)
            raise
        try:
            return decoded(reply)
        except (ValueError, RecursionError):
            raise RequestError(
                f"{url.partition('?')[0]} did not answer with whole JSON. Check that this is {self.title}'s address, "
                "and that no login page stands before it."
            ) from None

    def _listed(self, page: Callable[[Any, int], Page], size: int) -> Iterator[Any]:
        """The items of every page. `page` is given a cursor and a size, which is halved while replies are too large."""
        cursor, followed = None, set()
        while True:
            try:
                items, cursor = page(cursor, size)
            except ReplyTooLargeError:
                if size == 1:
                    raise RequestError(f"{self.address.name}: one of its records is larger than 16 MiB.") from None
                size //= 2
                continue
            yield from items
            if not cursor:
                return
            if cursor in followed:
                raise RequestError(f"{self.address.name}: its listing goes round in a circle, so it cannot be read.")
            followed.add(cursor)


def in_chunks(items: Iterable[T], size: int) -> Iterator[list[T]]:
    rest = iter(items)
    return iter(lambda: list(islice(rest, size)), [])


def unless_missing(fetch: Callable[[], T]) -> T | None:
    try:
        return fetch()
    except RequestError as error:
        if error.status != 404:
            raise
        return None
