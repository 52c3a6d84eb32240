"""How importing mappings and each export grow with ten times the rows.

    python -m benchmarks.speed.formats [ROWS]

Each step runs in a fresh process on the sample vocabulary, in a scratch folder. Start-up is not timed.
"""

import csv
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
STEPS = ("import", "usagi", "table", "xlsx", "stcm", "concept", "sssom", "fhir", "import_usagi", "freeze")


def measure(rows: int = 10_000, steps: tuple[str, ...] = STEPS) -> dict[str, float]:
    """Each step's seconds, CPU seconds and peak megabytes at `rows` and ten times that, and the ratio of the times."""
    figures: dict[str, float] = {}
    for size in (rows, 10 * rows):
        with tempfile.TemporaryDirectory() as home:
            _in_new_process(home, "prepare", size)
            for step in steps:
                found = _in_new_process(home, step, size)
                figures |= {f"{step}_{size}_{name}": value for name, value in found.items()}
    for step in steps:
        for unit, ratio in (("seconds", "ratio"), ("cpu_seconds", "cpu_ratio")):
            figures[f"{step}_{ratio}"] = figures[f"{step}_{10 * rows}_{unit}"] / figures[f"{step}_{rows}_{unit}"]
    return figures


def _in_new_process(home: str, step: str, size: int) -> dict[str, float]:
    environment = {name: value for name, value in os.environ.items() if name not in ("DATABASE_URL", "REDIS_URL")}
    environment |= {"LEVERET_HOME": home, "DJANGO_SETTINGS_MODULE": "mapper.settings"}
    command = [sys.executable, "-m", "benchmarks.speed.formats", str(size), step]
    done = subprocess.run(command, cwd=ROOT, env=environment, check=True, stdout=subprocess.PIPE)
    return dict(json.loads(done.stdout))


def _prepare(home: Path, size: int) -> None:
    """A table in which one code in ten has two targets."""
    from django.core.management import call_command

    from mapper.vocabulary import sample

    call_command("migrate", verbosity=0)
    sample.load_sample()
    concepts = [row for row in sample.rows().values() if row.standard == "S"]
    with (home / "mappings.csv").open("w", encoding="utf-8", newline="") as file:
        add = csv.writer(file).writerow
        add(("source_code", "source_name", "unit", "frequency", "ward", "target_concept_id", "comment"))
        for row in range(size):
            code = row - (row % 11 == 10)
            name = f"{concepts[code % len(concepts)].name} {code}"
            add((f"C{code:07}", name, "mg/dL", size // (code + 1), "East", concepts[row % len(concepts)].id, "Agreed"))


def _run(step: str, size: int) -> dict[str, float]:
    import django

    django.setup()
    from django.conf import settings

    from review import intake
    from review.formats import export, importing, releases

    home = Path(settings.LEVERET_HOME)
    if step == "prepare":
        _prepare(home, size)
        return {}
    code_list = intake.get_or_create_list("Copy" if step == "import_usagi" else "Benchmark")
    wall, cpu = time.perf_counter(), time.process_time()
    if step in ("import", "import_usagi"):
        importing.import_mappings(path=home / ("mappings.csv" if step == "import" else "usagi"), code_list=code_list)
    elif step == "freeze":
        releases.freeze(code_list=code_list, name="v1")
    else:
        export.export_to_path(code_list=code_list, format=step, path=home / step)
    return {
        "seconds": time.perf_counter() - wall,
        "cpu_seconds": time.process_time() - cpu,
        "megabytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        / (2**20 if sys.platform == "darwin" else 2**10),
    }


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 10_000
    print(json.dumps(_run(sys.argv[2], count) if sys.argv[2:] else measure(count), indent=1))
