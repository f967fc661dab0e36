"""Connecting to a database server, and wording its errors."""

from collections.abc import Iterator
from contextlib import contextmanager

import sqlalchemy as sa
from sqlalchemy.exc import ArgumentError, DBAPIError, NoSuchModuleError, SQLAlchemyError

from consequa_x.auditing.sources.databases.base import FAILED_QUERY_MEND, Database
from consequa_x.auditing.sources.databases.mysql import MySQL
from consequa_x.auditing.sources.databases.postgresql import PostgreSQL
from consequa_x.auditing.sources.databases.standard import Server
from consequa_x.errors import ValidationError
from consequa_x.support.extras import needs_extra

_CONNECT_TIMEOUT_S = "15"
_MENDS = {
    "row-level security": "A hidden row would count as a write that did not happen. Read as a role that has "
    "BYPASSRLS, or through a view whose owner has.",
    "permission denied": "Grant this account SELECT on it.",
    "command denied": "Grant this account SELECT on it.",
    "to database": "This account can see no tables there. Check the name, and grant it SELECT.",
}


@contextmanager
def connect_to_server(url: str) -> Iterator[Database]:
    """A connection whose transaction is never committed, and is read-only where the server has such."""
    engine = _engine(url)
    mend = "Check the URL, and that the server is running."
    try:
        with engine.connect() as connection:
            kinds = {"postgresql": PostgreSQL, "mysql": MySQL, "mariadb": MySQL}
            server: Server = kinds.get(engine.dialect.name, Server)(connection)
            server.begin()
            mend = FAILED_QUERY_MEND
            yield server
    except (SQLAlchemyError, engine.dialect.loaded_dbapi.Error) as error:
        # SQLAlchemy's own text adds the statement and all its parameters.
        cause = str(error.orig if isinstance(error, DBAPIError) else error).strip().partition("\n")[0]
        mend = next((each for words, each in _MENDS.items() if words in cause), mend)
        raise ValidationError(f"{cause.rstrip('.')}. {mend}") from None
    finally:
        engine.dispose()


def _engine(text: str) -> sa.Engine:
    try:
        url = sa.make_url(text)
    except (ArgumentError, ValueError):
        raise ValidationError("this is not a database URL. Write it as postgresql://user@host/name.") from None
    if url.drivername in ("postgres", "postgresql", "postgresql+psycopg"):
        url = url.set(drivername="postgresql+psycopg", query={"connect_timeout": _CONNECT_TIMEOUT_S, **url.query})
        with needs_extra("postgres", "Reading PostgreSQL"):
            return sa.create_engine(url)
    try:
        if url.get_backend_name() == "sqlite" or url.get_dialect().is_async:
            raise ValidationError(f"{url.drivername} is not used here. Begin with {url.get_backend_name()}://.")
        return sa.create_engine(url)
    except (NoSuchModuleError, ImportError) as error:
        raise ValidationError(f"there is no driver for {url.drivername} ({error}). Install one.") from None
    except (ArgumentError, TypeError) as error:
        raise ValidationError(f"{error}. Check the URL.") from None
