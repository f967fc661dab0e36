import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import quote

import pytest

PASSWORD = "s3cr@t/pa%ss"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def running_postgres(primary=None):
    """A PostgreSQL server of our own, on loopback. It is a standby if it has a `primary`."""
    psycopg = pytest.importorskip("psycopg", reason="the postgres extra is not installed")
    programs = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if programs is None:
        pytest.skip("there is no PostgreSQL server in /usr/lib/postgresql")
    port = free_port()
    # Not under tmp_path, which the postgres user may not enter. The server refuses to run as root.
    with tempfile.TemporaryDirectory() as folder:
        user = "postgres" if os.geteuid() == 0 else None
        Path(folder, "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, user)

        def run(program, *words):
            command = [programs.with_name(program), "-D", "data", *words]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        if primary:
            run("pg_basebackup", "-d", primary.url, "-R", "-c", "fast", "--no-sync")
        else:
            run("initdb", "-Uauditor", "--pwfile=password", "-Apassword", "-EUTF8", "--no-locale", "--no-sync")
        settings = "-c timezone=Asia/Tokyo -c wal_receiver_timeout=2s"
        run("pg_ctl", "-l", "log", "-o", f"-h 127.0.0.1 -p {port} -k '' -F {settings}", "-w", "start")
        url = f"postgresql://auditor:{quote(PASSWORD, safe='')}@127.0.0.1:{port}/postgres"
        try:
            with psycopg.connect(url, autocommit=True) as connection:
                yield SimpleNamespace(url=url, port=port, password=PASSWORD, execute=connection.execute)
        finally:
            run("pg_ctl", "-m", "immediate", "-w", "stop")


@pytest.fixture(scope="session")
def postgres_server():
    with running_postgres() as server:
        yield server


@pytest.fixture
def postgres(postgres_server):
    """That server, with an empty database."""
    postgres_server.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    return postgres_server


@pytest.fixture
def start_standby(postgres):
    return lambda: running_postgres(postgres)


@contextmanager
def running_mariadb():
    """A MariaDB server of our own, on loopback, with the collation that Debian gives it."""
    pymysql = pytest.importorskip("pymysql", reason="PyMySQL is not installed")
    program = shutil.which("mariadbd", path=f"{os.environ['PATH']}:/usr/sbin")
    if program is None:
        pytest.skip("there is no MariaDB server")
    port = free_port()
    with tempfile.TemporaryDirectory() as folder:
        options = ["--no-defaults", f"--datadir={folder}/data", "--innodb-log-file-size=8M", "--skip-name-resolve"]
        options += ["--user=root"] * (os.geteuid() == 0)
        install = ["mariadb-install-db", *options, "--auth-root-authentication-method=normal", "--skip-test-db"]
        subprocess.run(install, check=True, capture_output=True)
        options += ["--bind-address=127.0.0.1", f"--port={port}", f"--socket={folder}/socket", f"--server-id={port}"]
        options += ["--character-set-server=utf8mb4", "--log-bin=changes"]
        with subprocess.Popen([program, *options], stderr=subprocess.DEVNULL) as process:
            try:
                connection = None
                while connection is None:
                    assert process.poll() is None, "MariaDB did not start"
                    time.sleep(0.1)
                    with suppress(pymysql.OperationalError):
                        connection = pymysql.connect(host="127.0.0.1", port=port, user="root", autocommit=True)

                def execute(*statements):
                    with connection.cursor() as cursor:
                        for statement in statements:
                            cursor.execute(statement)
                        return cursor.fetchall()

                with connection:
                    yield SimpleNamespace(url=f"mysql+pymysql://root@127.0.0.1:{port}/shop", port=port, execute=execute)
            finally:
                process.kill()


@pytest.fixture(scope="session")
def mariadb_server():
    with running_mariadb() as server:
        yield server


@pytest.fixture
def mariadb(mariadb_server):
    """That server, with an empty database."""
    mariadb_server.execute("DROP DATABASE IF EXISTS shop", "CREATE DATABASE shop", "USE shop")
    return mariadb_server


@pytest.fixture
def mariadb_replica(mariadb):
    """A second server, which follows that one from now on."""
    [(log, position, *_)] = mariadb.execute("SHOW MASTER STATUS")
    with running_mariadb() as replica:
        replica.execute(
            "CREATE DATABASE shop",
            f"CHANGE MASTER TO MASTER_HOST='127.0.0.1', MASTER_PORT={mariadb.port}, MASTER_USER='root', "
            f"MASTER_LOG_FILE='{log}', MASTER_LOG_POS={position}",
            "START SLAVE",
        )
        yield replica
