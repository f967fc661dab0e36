import socket
from urllib.parse import urlsplit

import httpx
import psutil
import pytest

from consequa_x.cli.notebook import NOTEBOOKS
from tests.notebooks.serving import served


def test_editing_keeps_the_users_copy_and_serves_only_loopback_with_a_token(tmp_path):
    mine = tmp_path / "consequa_trace.py"
    text = (NOTEBOOKS / "trace.py").read_text().replace("One run in depth", "my own")
    mine.write_text(text)
    with served(tmp_path, "--name", "trace", "--edit") as address, httpx.Client(trust_env=False, timeout=60) as client:
        port = urlsplit(address).port
        assert "my own" not in client.get(address.partition("?")[0], follow_redirects=True).text
        assert "my own" in client.get(address, follow_redirects=True).text
        servers = psutil.Process().children(recursive=True)
        bound = {each.laddr.ip for server in servers for each in server.net_connections() if each.laddr.port == port}
        assert bound == {"127.0.0.1"}
    assert mine.read_text() == text
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", port))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["missing"], "missing: no such file"),
        (["."], "no traces here"),
        (["--name", "nothing"], "invalid choice: 'nothing'"),
        (["--port", "0"], "from 1 to 65535"),
        ([".", "--name", "contracts"], "give both"),
        ([".", "--contracts", "missing.yaml"], "missing.yaml: no such file"),
        ([".", ".", "--name", "replay"], "opens one folder"),
        ([".", ".", "--name", "governance"], "opens one folder"),
    ],
)
def test_bad_input_is_refused_before_anything_is_copied_or_served(cli, tmp_path, monkeypatch, words, message):
    monkeypatch.chdir(tmp_path)
    done = cli("notebook", *words, "--edit")
    assert done.status == 2
    assert message in done.err
    assert list(tmp_path.iterdir()) == []
