"""Throwaway PostgreSQL and Redis servers on loopback.

`python -m benchmarks.services COMMAND...` runs a command with TEST_DATABASE_URL set to such a PostgreSQL.
"""

import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wait_for(what: str, probe: Callable[[], T | None], seconds: float = 300, every: float = 0.1) -> T:
    deadline = time.monotonic() + seconds
    while not (found := probe()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {seconds} s for {what}")
        time.sleep(every)
    return found


def _postgres_tool(name: str) -> str:
    """Debian keeps the server's tools off PATH."""
    found = shutil.which(name) or max(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"), default=None)
    if found is None:
        raise SystemExit("This needs PostgreSQL's server programs.")
    return str(found)


@contextmanager
def postgres() -> Iterator[str]:
    """Yields the URL of an empty database."""
    owner = "postgres" if os.geteuid() == 0 else None  # It refuses to run as root.
    port, password = free_port(), secrets.token_hex(16)
    with tempfile.TemporaryDirectory(prefix="leveret-postgres-") as folder:
        if owner:
            shutil.chown(folder, owner)

        def run(tool: str, *arguments: str) -> None:
            command = [_postgres_tool(tool), "-D", "data", *arguments]
            subprocess.run(command, cwd=folder, user=owner, check=True, stdout=subprocess.DEVNULL)

        Path(folder, "password").write_text(password)
        run("initdb", "-U", "leveret", "-A", "scram-sha-256", "--pwfile=password", "-E", "UTF8", "--no-sync")
        run("pg_ctl", "-l", "log", "-o", f"-h 127.0.0.1 -p {port} -k {folder}", "start")
        try:
            yield f"postgres://leveret:{password}@127.0.0.1:{port}/postgres"
        finally:
            run("pg_ctl", "-m", "immediate", "stop")


class Redis:
    """Keeps nothing on disk, so a restart loses every message."""

    def __init__(self) -> None:
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"
        self.start()

    def start(self) -> None:
        command = ["redis-server", "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        self.process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        wait_for("Redis", lambda: listening(self.port))

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()


if __name__ == "__main__":
    with postgres() as url:
        sys.exit(subprocess.call(sys.argv[1:], env={**os.environ, "TEST_DATABASE_URL": url}))
