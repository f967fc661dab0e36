import os

import pytest

from consequa_x.backends import servers


@pytest.fixture(autouse=True)
def no_keys_and_no_pauses(monkeypatch):
    for name in list(os.environ):
        if name.startswith(("PHOENIX_", "MLFLOW_", "LANGFUSE_")):
            monkeypatch.delenv(name)
    monkeypatch.setattr(servers, "FIRST_PAUSE_S", 0)
