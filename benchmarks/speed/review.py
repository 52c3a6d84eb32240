"""How long the review pages and the API take over HTTP, on a short list and on a long one.

Each size has a database and a web process of its own, so that a query which reads a whole table shows.
"""

import os
import random
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from http.client import HTTPConnection
from pathlib import Path

from benchmarks import services
from benchmarks.speed import homes, timing

SIZES = (1_000, 100_000)
REPEATS = 40
WORK = "benchmarks.speed.review_work"
DURING_RANKING = ("approve_and_next", "queue", "filter_status", "filter_text", "dashboard", "api_list")


class Site:
    """A running web process, and a reviewer who is signed in to it."""

    def __init__(self, variables: homes.Variables, stack: ExitStack) -> None:
        self.variables, self.port = variables, services.free_port()
        self.headers, self.reads, approvals = timing.call(variables, f"{WORK}.requests")
        self.approvals = iter(approvals)
        command, start = [sys.executable, "manage.py", "web", "--port", str(self.port)], time.perf_counter()
        self.server = stack.enter_context(subprocess.Popen(command, cwd=timing.ROOT, env=variables, stdout=sys.stderr))
        stack.callback(self.server.terminate)
        services.wait_for("the web process", lambda: services.listening(self.port), seconds=60, every=0.02)
        self.milliseconds("dashboard")
        self.start_seconds = time.perf_counter() - start

    def milliseconds(self, work: str) -> float:
        requests = [next(self.approvals), self.reads["queue"]] if work == "approve_and_next" else [self.reads[work]]
        start = time.perf_counter()
        for method, path, body in requests:
            with closing(HTTPConnection("127.0.0.1", self.port)) as connection:
                connection.request(method, path, body, self.headers["api" if work.startswith("api") else "page"])
                response = connection.getresponse()
                content = response.read()
            if response.status != 200:
                raise SystemExit(f"{path} answered {response.status}: {content[:500]!r}")
        return 1000 * (time.perf_counter() - start)

    def stop(self) -> float:
        """Returns the process's peak megabytes."""
        self.server.terminate()
        return timing.peak_mb(os.wait4(self.server.pid, 0)[2])

    @contextmanager
    def ranking(self) -> Iterator[None]:
        """Another process is ranking the list, and has stored its first chunk."""
        with timing.start(self.variables, f"{WORK}.rank_for_ever") as ranker:
            try:
                timing.call(self.variables, f"{WORK}.wait_for_ranking")
                yield
                if ranker.poll() is not None:
                    raise SystemExit("Ranking stopped.")
            finally:
                ranker.kill()


def measure(keep: Path, postgres: bool, sizes: Sequence[int] = SIZES) -> dict[str, float]:
    """Figures named `<work>_<size>_<statistic>`, and `<work>_ratio` of the medians at the two ends."""
    with ExitStack() as stack:
        sites = {}
        for size in sizes:
            kept = keep / f"pages-{'postgres' if postgres else 'sqlite'}-{size}"
            variables = stack.enter_context(homes.copy_of(kept, postgres, partial(_build, size)))
            sites[size] = Site(variables, stack)
        times = _in_turns(sites, ["approve_and_next", *sites[sizes[0]].reads])
        for size, site in sites.items():
            with site.ranking():
                for work, found in _in_turns({size: site}, DURING_RANKING).items():
                    times[f"{work}_during_ranking"] |= found
        figures = {}
        for work, by_size in sorted(times.items()):
            for size, (first, *later) in sorted(by_size.items()):
                figures[f"{work}_{size}_first_ms"] = first
                figures[f"{work}_{size}_p50_ms"] = statistics.median(later)
                figures[f"{work}_{size}_p95_ms"] = timing.p95(later)
            figures[f"{work}_ratio"] = figures[f"{work}_{max(sizes)}_p50_ms"] / figures[f"{work}_{min(sizes)}_p50_ms"]
        large = sites[max(sizes)]
        return figures | {"web_start_seconds": large.start_seconds, "web_peak_mb": large.stop()}


def _build(size: int, variables: homes.Variables) -> None:
    timing.call(variables, f"{WORK}.build", size)


def _in_turns(sites: dict[int, Site], works: Iterable[str]) -> dict[str, dict[int, list[float]]]:
    """Sizes and works are shuffled together, so that a busy moment of the machine falls on them all."""
    times: dict[str, dict[int, list[float]]] = defaultdict(dict)
    turns = [(work, size) for work in works for size in sites] * (1 + REPEATS)
    for work, size in random.Random(0).sample(turns, len(turns)):
        times[work].setdefault(size, []).append(sites[size].milliseconds(work))
    return times
