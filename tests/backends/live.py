"""Run the tests of test_real_servers.py against a real Phoenix and a real MLflow, which this installs and starts.

    python -m tests.backends.live ENVIRONMENTS [--record]

ENVIRONMENTS is a folder for their virtual environments, which are kept for the next time. `--record` saves what the
servers answered, for the ordinary tests to replay. Linux only: Phoenix opens a port on every interface, so all of it
runs in a network namespace of its own, which needs `unshare` and `ip`.
"""

import argparse
import gzip
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import venv
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx

HERE = Path(__file__).parent
PORTS = {"phoenix": 6006, "mlflow": 5000}
PACKAGES = {
    "phoenix": [
        "arize-phoenix~=20.26",
        "opentelemetry-sdk==1.44.*",
        "openinference-instrumentation-langchain",
        "langchain",
    ],
    "mlflow": ["mlflow~=3.19", "langchain"],
    "langfuse-4": ["langfuse~=5.4"],  # The client of that server.
    "langfuse-3": ["langfuse~=3.10.0"],
}
COMMANDS = {
    "phoenix": ["serve"],
    "mlflow": ["server", "--workers=1", "--backend-store-uri=sqlite:///mlflow.db"],
}
SETTINGS = {
    "PHOENIX_HOST": "127.0.0.1",
    "PHOENIX_WORKING_DIR": ".",
    "PHOENIX_TELEMETRY_ENABLED": "false",
    "PHOENIX_ALLOW_EXTERNAL_RESOURCES": "false",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    "LANGSMITH_TRACING": "false",
}
STARTUP_S = 600


def install(environments):
    for name, packages in PACKAGES.items():
        if not (stamp := environments / name / "installed").exists():
            venv.create(stamp.parent, with_pip=True, symlinks=True)
            subprocess.run([stamp.parent / "bin" / "python", "-m", "pip", "install", "--quiet", *packages], check=True)
            stamp.touch()


@contextmanager
def running(kind, programs, folder):
    """A new server, into which the agent has been traced."""
    folder.mkdir()
    url, deadline = f"http://127.0.0.1:{PORTS[kind]}", time.monotonic() + STARTUP_S
    there = {"cwd": folder, "env": {"PATH": os.environ["PATH"], "HOME": str(folder), "USER": "agent"} | SETTINGS}
    with (folder / "server.log").open("w") as log:
        command = [programs / kind, *COMMANDS[kind]]
        server = subprocess.Popen(command, **there, stdout=log, stderr=log, start_new_session=True)
    try:
        while not answers(url):
            if server.poll() is not None or time.monotonic() > deadline:
                sys.exit((folder / "server.log").read_text())
            time.sleep(1)
        shutil.copy(HERE / "traced_agent.py", folder)
        subprocess.run([programs / "python", "traced_agent.py", kind, url, "."], **there, check=True)
        yield
    finally:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGTERM)
        server.wait()


def answers(url):
    with suppress(httpx.TransportError):
        return httpx.get(url, trust_env=False).is_success
    return False


def run_isolated(environments, record):
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    with ExitStack() as stack:
        work = Path(stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
        for kind in PORTS:
            stack.enter_context(running(kind, environments / kind / "bin", work / kind))
        places = {"CONSEQUA_X_LIVE": str(work), "CONSEQUA_X_ENVIRONMENTS": str(environments)}
        tests = [sys.executable, "-m", "pytest", HERE / "test_real_servers.py", HERE / "test_langfuse.py"]
        status = subprocess.call(tests, env=os.environ | places)
        for kind in PORTS if record and not status else ():
            (kept := HERE / "recorded" / kind).mkdir(parents=True, exist_ok=True)
            for name in ("refunds.json", "between.txt"):
                shutil.copy(work / kind / name, kept)
            for path in set((work / kind).glob("*.jsonl")) - {work / kind / "unrecorded.jsonl"}:
                (kept / f"{path.name}.gz").write_bytes(gzip.compress(path.read_bytes(), mtime=0))
        return status


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("environments", type=Path)
    parser.add_argument("--record", action="store_true")
    parser.add_argument("--isolated", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.isolated:
        sys.exit(run_isolated(args.environments.absolute(), args.record))
    install(args.environments.absolute())
    sys.exit(subprocess.call(["unshare", "-rn", sys.executable, "-m", __spec__.name, *sys.argv[1:], "--isolated"]))
