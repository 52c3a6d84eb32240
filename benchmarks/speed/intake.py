"""How importing a code list scales, and how long a reviewer's save waits meanwhile.

    python -m benchmarks.speed.intake [SMALL LARGE]

Each import runs in a process of its own, on a new SQLite database.
"""

import csv
import json
import os
import random
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
WORDS = "glucose sodium creatinine total free ratio antibody antigen screen level panel culture count fasting".split()  # noqa: SIM905


def measure(small: int = 50_000, large: int = 500_000) -> dict[str, float]:
    """A first import of each size, then one again with every frequency and a name in a hundred changed."""
    figures = {f"{rows}_{name}": value for rows in (small, large) for name, value in _one_size(rows).items()}
    for name in ("first_seconds", "first_cpu_seconds", "first_peak_mb", "again_cpu_seconds", "again_peak_mb"):
        figures[f"ratio_{name}"] = figures[f"{large}_{name}"] / figures[f"{small}_{name}"]
    return figures


def write_codes(path: Path, rows: int, quarter: int) -> None:
    chance = random.Random(0)
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["code", "name", "specimen", "unit", "category", "frequency", "site"])
        for number in range(rows):
            name = " ".join(chance.sample(WORDS, 4)) + (f" v{quarter}" if number % 100 == 0 else "")
            count = int(chance.paretovariate(0.8)) + quarter
            writer.writerow([f"{number:07}", name, "Serum", "mg/dL", chance.choice(WORDS), f"{count:,}", "North"])


def _one_size(rows: int) -> dict[str, float]:
    figures: dict[str, float] = {}
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {"LEVERET_HOME": folder, "DJANGO_SETTINGS_MODULE": "mapper.settings"}
        environment |= {"DATABASE_URL": "", "REDIS_URL": ""}

        def start(call: str) -> subprocess.Popen[bytes]:
            script = f"import django; django.setup(); import {__spec__.name} as here; here.{call}"
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            return subprocess.Popen([sys.executable, "-c", script], cwd=ROOT, env=environment, **pipes)  # type: ignore[call-overload]

        subprocess.run([sys.executable, "manage.py", "migrate", "-v0"], cwd=ROOT, env=environment, check=True)
        for quarter, step in enumerate(("first", "again")):
            write_codes(Path(folder, "codes.csv"), rows, quarter)
            with start("review_until_told()") as reviewer:
                assert reviewer.stdout
                reviewer.stdout.readline()
                found = json.loads(start("import_codes()").communicate()[0]) | json.loads(reviewer.communicate()[0])
            figures |= {f"{step}_{name}": value for name, value in found.items()}
    return figures


def import_codes() -> None:
    from django.conf import settings

    from mapper.codelists import files
    from review import intake, uploading

    start, start_cpu = time.perf_counter(), time.process_time()
    code_list, choices = intake.get_or_create_list("Large"), files.Choices(whole=True)
    uploading.file_import(code_list, files.read(choices.table(settings.LEVERET_HOME / "codes.csv"), choices, code_list))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    seconds = {"seconds": time.perf_counter() - start, "cpu_seconds": time.process_time() - start_cpu}
    print(json.dumps(seconds | {"peak_mb": peak}))


def review_until_told() -> None:
    """Save about five answers a second on another list, until standard input closes."""
    from select import select

    from mapper.accounts.models import User
    from review import decisions, intake
    from review.models import Status

    user = User.objects.get_or_create(username="reviewer1", is_superuser=True)[0]
    state, waits = decisions.states_of(intake.load_sample_list())[0], list[float]()
    print("ready", flush=True)
    while len(waits) < 2 or not select([sys.stdin], [], [], 0.2)[0]:
        answer, start = decisions.Answer(Status.FLAGGED, comment=str(len(waits))), time.perf_counter()
        state = decisions.decide(state=state, user=user, answer=answer, version=state.version)
        waits.append(1000 * (time.perf_counter() - start))
    p95 = statistics.quantiles(waits, n=20, method="inclusive")[-1]
    print(json.dumps({"save_p95_ms": p95, "save_worst_ms": max(waits)}))


if __name__ == "__main__":
    for name, value in measure(*map(int, sys.argv[1:])).items():
        print(f"{name:32}{value:10.1f}")
