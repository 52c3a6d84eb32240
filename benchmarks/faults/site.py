"""A running Leveret, and people who use it over HTTP."""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import requests
from django.conf import settings

from benchmarks.faults import compose
from benchmarks.services import Redis, free_port, listening, wait_for
from mapper import supervisor
from mapper.accounts import people
from mapper.accounts.models import User


class Site:
    """Alone it is `serve`. In team mode it is the compose file's processes, with a second rank worker."""

    def __init__(self, scratch: Path, redis: Redis | None) -> None:
        self.scratch, self.redis, self.port = scratch, redis, free_port()
        self._stopping = threading.Event()
        self._children: list[supervisor.Child] = []
        self._keeper = threading.Thread(target=self._restart_the_dead)
        self._serve: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        if self.redis:
            self._start_team()
        else:
            command = [sys.executable, str(settings.BASE_DIR / "manage.py"), "serve", "--port", str(self.port)]
            self._serve = subprocess.Popen(command)
        self.wait_until_up()

    def wait_until_up(self) -> None:
        wait_for("the web server", lambda: listening(self.port))

    def _start_team(self) -> None:
        checks = []
        for number, service in enumerate([*compose.services().values(), compose.services()["worker-rank"]]):
            os.environ["LEVERET_ALIVE_FILE"] = str(self.scratch / f"alive-{number}")
            self._children.append(supervisor.Child(compose.on_loopback(service["command"], self.port)[1:]))
            kind, *check = compose.on_loopback(service["healthcheck"]["test"], self.port)
            checks.append((["sh", "-c", *check] if kind == "CMD-SHELL" else check, dict(os.environ)))
        self._keeper.start()

        def healthy() -> bool:
            return all(subprocess.run(check, env=env, capture_output=True).returncode == 0 for check, env in checks)

        wait_for("the compose file's health checks", healthy, every=1)

    def _restart_the_dead(self) -> None:
        while not self._stopping.wait(0.2):
            for child in self._children:
                child.keep_alive()

    def stop(self) -> None:
        self._stopping.set()
        if self._keeper.is_alive():
            self._keeper.join()
        supervisor.stop_all(self._children)
        if self._serve:
            self._serve.terminate()
            self._serve.wait()

    def kill(self, command: str, number: int = signal.SIGKILL) -> None:
        """Signal this site's processes that run a command such as `worker rank`."""
        parent = self._serve.pid if self._serve else os.getpid()
        listing = subprocess.check_output(["ps", "-ww", "-o", "pid=,args=", "--ppid", str(parent)], text=True)
        found = [int(line.split()[0]) for line in listing.splitlines() if f"manage.py {command}" in line]
        assert found, f"No process runs {command}"
        for pid in found:
            os.kill(pid, number)

    @contextmanager
    def frozen(self, command: str) -> Iterator[None]:
        self.kill(command, signal.SIGSTOP)
        try:
            yield
        finally:
            self.kill(command, signal.SIGCONT)


class Browser:
    """Signed in by a one-time link. It keeps its own cookies, because secure ones must travel as behind a proxy."""

    def __init__(self, site: Site, user: User) -> None:
        self._base = f"http://127.0.0.1:{site.port}"
        self._http = requests.Session()
        self._http.trust_env = False
        self._cookies: dict[str, Any] = {}
        link = people.link_issue(user)
        self.call("GET", link)
        self.call("POST", link)

    def send(self, method: str, path: str, **options: Any) -> requests.Response:
        headers = {
            "Cookie": "; ".join(f"{name}={value}" for name, value in self._cookies.items()),
            "Origin": settings.LEVERET_URL or self._base,
            "X-CSRFToken": self._cookies.get(settings.CSRF_COOKIE_NAME, ""),
            "Sec-Fetch-Mode": "cors",
        }
        response = self._http.request(
            method, self._base + path, headers=headers, allow_redirects=False, timeout=120, **options
        )
        self._cookies.update(response.cookies.get_dict())
        return response

    def call(self, method: str, path: str, **options: Any) -> requests.Response:
        response = self.send(method, path, **options)
        assert response.ok, f"{method} {path} gave {response.status_code}: {response.text[:300]}"
        return response
