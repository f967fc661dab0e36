import pytest

from research.standing.shop import Shop, listening
from tests.auditing.sources.conftest import postgres, postgres_server  # noqa: F401


@pytest.fixture
def shop(tmp_path):
    return Shop(tmp_path)


@pytest.fixture(params=["sqlite", "postgresql"])
def any_shop(request, tmp_path):
    """A shop with its state in each kind of database."""
    return Shop(tmp_path, request.getfixturevalue("postgres").url if request.param == "postgresql" else None)


@pytest.fixture
def channel():
    with listening() as its:
        yield its
