"""How long the review pages and the API take on a short list and on a long one.

    python -m benchmarks.speed.review [--postgres] [SIZE...]

Each size gets a database and a process of its own, so that a query which reads a whole table shows.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from pathlib import Path
from urllib.error import URLError
from urllib.request import Request, urlopen

from benchmarks import services

ROOT = Path(__file__).resolve().parents[2]
SIZES = (1_000, 100_000)


def measure(sizes: Sequence[int] = SIZES, *, repeats: int = 40, postgres: bool = False) -> dict[str, float]:
    """Figures named `<size>_<work>_<statistic>`, and `ratio_<work>` of the medians at the two ends."""
    figures: dict[str, float] = {}
    for size in sizes:
        with tempfile.TemporaryDirectory() as home, services.postgres() if postgres else nullcontext("") as url:
            environment = os.environ | {
                "DJANGO_SETTINGS_MODULE": "mapper.settings",
                "LEVERET_HOME": home,
                "DATABASE_URL": url,
                "REDIS_URL": "",
                "LEVERET_SENTENCE_MODEL": "",
                "LEVERET_API_RATE": "1000000/minute",
            }
            script = (
                f"import django; django.setup(); from benchmarks.speed.review_work import run; run({size}, {repeats})"
            )
            done = subprocess.run(
                [sys.executable, "-c", script], cwd=ROOT, env=environment, check=True, stdout=subprocess.PIPE
            )
            timings, cookie, paths = json.loads(done.stdout)
            figures |= {
                f"{size}_{name}": value for name, value in (timings | _serve(environment, cookie, paths)).items()
            }
    small, large = min(sizes), max(sizes)
    for name in timings:
        if small != large and name.endswith("_p50_ms"):
            figures[f"ratio_{name.removesuffix('_p50_ms')}"] = figures[f"{large}_{name}"] / figures[f"{small}_{name}"]
    return figures


def _serve(environment: dict[str, str], cookie: str, paths: list[str]) -> dict[str, float]:
    """Start a web process, time its first page, and weigh it after it has served them all."""
    port = services.free_port()

    def fetch(path: str) -> bytes:
        with urlopen(Request(f"http://127.0.0.1:{port}{path}", headers={"Cookie": cookie})) as response:
            return bytes(response.read())

    def first_page() -> bytes | None:
        with suppress(URLError):
            return fetch(paths[0])
        return None

    command = [sys.executable, "-m", "waitress", f"--listen=127.0.0.1:{port}", "mapper.wsgi:application"]
    start = time.perf_counter()
    with subprocess.Popen(command, cwd=ROOT, env=environment) as server:
        try:
            services.wait_for("the web process", first_page, seconds=60, every=0.02)
            figures = {"web_start_seconds": time.perf_counter() - start}
            if (process := Path(f"/proc/{server.pid}")).exists():
                ticks = (process / "stat").read_text().rpartition(")")[2].split()[11:13]
                figures["web_start_cpu_seconds"] = sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")
                for path in paths * 5:
                    fetch(path)
                fields = dict(line.split(":", 1) for line in (process / "status").read_text().splitlines())
                figures["web_memory_mb"] = int(fields["RssAnon"].split()[0]) / 1024
            return figures
        finally:
            server.terminate()


if __name__ == "__main__":
    chosen = [int(argument) for argument in sys.argv[1:] if argument != "--postgres"]
    for label, value in measure(chosen or SIZES, postgres="--postgres" in sys.argv).items():
        print(f"{label:48}{value:10,.2f}")
