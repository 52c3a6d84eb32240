"""Running and timing work in a process of its own."""

import json
import os
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]


def environment(home: Path) -> dict[str, str]:
    return os.environ | {"LEVERET_HOME": str(home), "DJANGO_SETTINGS_MODULE": "mapper.settings"}


def peak_mb(usage: resource.struct_rusage) -> float:
    return usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def timed(label: str, home: Path, *command: object, one_core: bool = False) -> dict[str, float]:
    """Runs one command of manage.py."""
    pin = (lambda: os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})) if one_core else None
    arguments, start = [sys.executable, "manage.py", *map(str, command)], time.perf_counter()
    with subprocess.Popen(arguments, cwd=ROOT, env=environment(home), stdout=sys.stderr, preexec_fn=pin) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{command[0]} failed.")
    return {
        f"{label}_seconds": time.perf_counter() - start,
        f"{label}_cpu_seconds": usage.ru_utime + usage.ru_stime,
        f"{label}_peak_mb": peak_mb(usage),
    }


def start(variables: dict[str, str], function: str, *arguments: object) -> subprocess.Popen[bytes]:
    """Calls `module.function` in a new process with Django set up. The process prints the result as JSON."""
    module = function.rpartition(".")[0]
    script = f"import django, json; django.setup(); import {module}; print(json.dumps({function}(*{arguments!r})))"
    command = [sys.executable, "-c", script]
    return subprocess.Popen(command, cwd=ROOT, env=variables, stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def result(process: subprocess.Popen[bytes]) -> Any:
    """Closes the input of a process from `start`, and waits for what it returns."""
    printed = process.communicate()[0]
    if process.returncode:
        raise SystemExit("A step of the benchmark failed.")
    return json.loads(printed)


def call(variables: dict[str, str], function: str, *arguments: object) -> Any:
    return result(start(variables, function, *arguments))


def spent(label: str, work: Callable[[], object]) -> dict[str, float]:
    """What some work costs this process. The peak is that of the process so far."""
    wall, cpu = time.perf_counter(), time.process_time()
    work()
    return {
        f"{label}_seconds": time.perf_counter() - wall,
        f"{label}_cpu_seconds": time.process_time() - cpu,
        f"{label}_peak_mb": peak_mb(resource.getrusage(resource.RUSAGE_SELF)),
    }


def p95(values: Sequence[float]) -> float:
    return statistics.quantiles(values, n=20, method="inclusive")[-1]


def growth(run: Callable[[int], dict[str, float]], rows: int) -> dict[str, float]:
    """The medians of three runs on `rows`, one run on ten times as many, and the ratios of their seconds."""
    before, large, *after = (run(size) for size in (rows, 10 * rows, rows, rows))
    figures: dict[str, float] = {}
    for name, value in large.items():
        small = statistics.median(found[name] for found in (before, *after))
        figures |= {f"{name}_{rows}": small, f"{name}_{10 * rows}": value}
        if name.endswith("seconds"):
            figures[f"{name}_ratio"] = value / small
    return figures
