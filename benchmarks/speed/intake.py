"""How importing a code list grows with ten times the rows, and how long a reviewer's save waits meanwhile."""

import csv
import random
import sys
import time
from functools import partial
from pathlib import Path
from select import select

from benchmarks.speed import homes, timing

WORDS = "glucose sodium creatinine total free ratio antibody antigen screen level panel culture count fasting".split()  # noqa: SIM905


def measure(postgres: bool, rows: int = 50_000) -> dict[str, float]:
    return timing.growth(partial(_one_size, postgres), rows)


def write_codes(path: Path, rows: int, quarter: int) -> None:
    chance = random.Random(0)
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["code", "name", "specimen", "unit", "category", "frequency", "site"])
        for number in range(rows):
            name = " ".join(chance.sample(WORDS, 4)) + (f" v{quarter}" if number % 100 == 0 else "")
            count = int(chance.paretovariate(0.8)) + quarter
            writer.writerow([f"{number:07}", name, "Serum", "mg/dL", chance.choice(WORDS), f"{count:,}", "North"])


def _one_size(postgres: bool, rows: int) -> dict[str, float]:
    """A first import, then one again with every frequency and a name in a hundred changed."""
    figures: dict[str, float] = {}
    with homes.fresh(postgres) as variables:
        for quarter, step in enumerate(("first", "again")):
            write_codes(Path(variables["LEVERET_HOME"], "codes.csv"), rows, quarter)
            with timing.start(variables, f"{__name__}.review_until_told", step) as reviewer:
                assert reviewer.stdout
                reviewer.stdout.readline()
                figures |= timing.call(variables, f"{__name__}.import_codes", step) | timing.result(reviewer)
    return figures


def import_codes(label: str) -> dict[str, float]:
    from django.conf import settings

    from mapper.codelists import files
    from review.imports import codes, staging

    code_list, choices = staging.get_or_create_list("Large"), files.Choices(whole=True)

    def as_the_job_does() -> None:
        with staging.staging(code_list):
            file = files.read(choices.table(settings.LEVERET_HOME / "codes.csv"), choices, code_list)
            codes.file_import(code_list, file)

    return timing.spent(label, as_the_job_does)


def review_until_told(label: str) -> dict[str, float]:
    """Save about five answers a second on another list, until standard input closes."""
    from mapper.accounts.models import User
    from review.decisions import services
    from review.decisions.answers import Answer
    from review.decisions.selectors import states_of
    from review.imports import staging
    from review.models import Status

    user = User.objects.get_or_create(username="reviewer1", is_superuser=True)[0]
    state, waits = states_of(staging.load_sample_list())[0], list[float]()
    print("ready", flush=True)
    while len(waits) < 2 or not select([sys.stdin], [], [], 0.2)[0]:
        answer, start = Answer(Status.FLAGGED, comment=str(len(waits))), time.perf_counter()
        state = services.decide(state=state, user=user, answer=answer, version=state.version)
        waits.append(1000 * (time.perf_counter() - start))
    return {f"{label}_save_p95_ms": timing.p95(waits), f"{label}_save_worst_ms": max(waits)}
