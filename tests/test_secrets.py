import os
import stat

import pytest

from consequa_x import ConsequaError, TraceRecorder, TraceStore, load, load_contracts
from consequa_x.governance.capabilities import load_catalog
from consequa_x.logs import runs_in
from tests.records.samples import false_success, save

PASSWORDS = ["hunter2", "hun@ter2", "hun ter2", "hun,ter2", "hun'ter2", "12/hunter2", "hun#ter2", "hun:ter2"]
TOOLS = "\ntools: {refund: {creates: r, where: {a: $args.a}}}\n"
MISTAKES = [
    "URL",
    "version: URL\nsources: {r: {file: a.csv, id: id}}" + TOOLS,
    "version: 1\nsources:\n  r: URL" + TOOLS,
    "version: 1\nsources:\n  - URL" + TOOLS,
    "version: 1\nsources:\n  URL:\n    table: t" + TOOLS,
    "version: 1\nsources:\n  r: {URL, table: t}" + TOOLS,
    "version: 1\nsources:\n  r: {sql: URL, tabel: t}" + TOOLS,
    'version: 1\nsources:\n  r:\n    sql: "URL\n    table: t' + TOOLS,
    "version: 1\nsources:\n  r:\n    file: a.csv\n    id: id\n    lag: URL" + TOOLS,
    "version: 1\nsources: {r: {file: a.csv, id: id}}\ntools:\n  refund:\n    creates: URL\n    where: {a: 1}",
    "version: 1\nsources:\n  r: host=db password='WORD' user=app" + TOOLS,
    "version: 1\nsources:\n  r: app:WORD@db/shop" + TOOLS,
    'version: 1\nsources:\n  - {host: db, login: "WORD"}' + TOOLS,
    "version: 1\nsources:\n  r:\n    password: *hunter2" + TOOLS,
]


@pytest.mark.parametrize("mistake", MISTAKES)
def test_no_mistake_in_a_file_prints_a_password(tmp_path, mistake):
    for password in PASSWORDS:
        if "WORD" in mistake and not {" ", "'"}.isdisjoint(password):
            continue
        text = mistake.replace("URL", "postgresql://app:WORD@db.invalid/shop").replace("WORD", password)
        (tmp_path / "f.yaml").write_text(text)
        for read in (load_contracts, load_catalog):
            with pytest.raises(ConsequaError) as raised:
                read(tmp_path / "f.yaml")
            message = str(raised.value).replace(str(tmp_path), "")
            assert "hun" not in message and "ter2" not in message, password


@pytest.mark.parametrize(
    "message",
    [
        "postgresql://app:${DB_PASSWORD}@db:5432/shop: cannot connect.",
        "http://localhost:8000/v1 did not answer. Ask ann@example.com.",
        "f.yaml, line 3 (sources.r.password): unknown key 'password'. Did you mean 'sql'?",
        "sqlite:///C:/shop.db: no such file.",
    ],
)
def test_a_message_with_no_password_is_left_alone(message):
    assert str(ConsequaError(message)) == message


def test_a_url_in_the_wrong_place_on_the_command_line(cli):
    url = "mysql://app:hunter2@db.invalid/shop"
    for result in (cli("calls", url), cli("explain", "t.json", url)):
        assert (result.status, "hunter2" in result.err) == (2, False)


def test_labels_leave_out_credentials_by_their_value():
    plain = {"site": "https://shop.example:8443/a?b=1", "by": "user:ann@example.com", "plan": "basic monthly"}
    secret = ["redis://:pw@db", "Bearer abc123def", "sid=0123456789", "a=b; HttpOnly", "host=db password=x"]
    secret += ["Basic YWxhZGRpbjpvcGVu", "sk_live_" + "a" * 24, "https://x.example/?access_token=abc"]
    metadata = plain | {f"k{n}": value for n, value in enumerate(secret)}
    [run] = runs_in({"messages": [{"role": "user", "content": "Hi"}], "metadata": metadata})
    assert run.labels == plain


@pytest.fixture
def no_umask():
    before = os.umask(0)
    yield
    os.umask(before)


@pytest.mark.usefixtures("no_umask")
def test_captured_values_are_for_their_owner_alone(cli, tmp_path):
    source, out = save(tmp_path / "t.json", false_success()), tmp_path / "out"
    TraceRecorder("t", actor="a", journal=out / "run.journal")
    TraceStore(out / "store.jsonl").append(false_success())
    cli("report", source, "--output", out / "detailed.html", "--include-details")
    cli("report", source, "--output", out / "plain.html")
    cli("explain", source, "--output", out / "explained.json")
    cli("otel-export", source, "--output", out / "spans.json", "--include-payloads", "--origin-unix-ms", "1")
    cli("otel-import", out / "spans.json", "--output-dir", out / "restored")
    load(source).save(out / "audit", include_details=True)
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in out.rglob("*.*") if path.suffix != ".lock"}
    assert modes.pop("plain.html") == 0o666
    assert {"spans.json", "summary.json", "actions.csv", "report.html", "store.jsonl"} <= modes.keys()
    assert set(modes.values()) == {0o600}
