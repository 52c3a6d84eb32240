"""What it costs to import a folder of 100 Usagi files with 50,000 mappings into a project, and to import it again."""

import csv
from functools import partial
from pathlib import Path

from django.conf import settings

from benchmarks.speed import homes, timing

FILES, MAPPINGS = 100, 50_000
HEADERS = ("sourceCode", "sourceName", "sourceFrequency", "mappingStatus", "statusSetBy", "conceptId", "mappingType")


def measure(postgres: bool, files: int = FILES, mappings: int = MAPPINGS) -> dict[str, float]:
    with homes.fresh(postgres) as variables:
        timing.call(variables, f"{__name__}.write_files", files, mappings)
        first, again = (timing.call(variables, f"{__name__}.import_folder", step, files) for step in ("first", "again"))
    return first | again


def _folder() -> Path:
    return Path(settings.LEVERET_HOME, "mappings")


def write_files(files: int, mappings: int) -> None:
    """As in real conversions, a few files are large and most are small."""
    from mapper.vocabulary import sample

    concepts = [row for row in sample.rows().values() if row.standard == "S"]
    weights = [1 / rank for rank in range(1, files + 1)]
    sizes = [int(mappings * weight / sum(weights)) for weight in weights]
    sizes[0] += mappings - sum(sizes)
    _folder().mkdir()
    for number, size in enumerate(sizes):
        with (_folder() / f"field_{number}.csv").open("w", encoding="utf-8", newline="") as file:
            add = csv.writer(file).writerow
            add(HEADERS)
            for row in range(size):
                concept = concepts[(number + row) % len(concepts)]
                add((f"C{row:07}", f"{concept.name} {row}", size - row, "APPROVED", "reviewer1", concept.id, "MAPS_TO"))


def import_folder(label: str, files: int) -> dict[str, float]:
    from mapper.codelists import projects
    from review.imports import bundles
    from review.records.parsing import ImportOptions

    project = projects.named("Conversion")
    figures = timing.spent(label, partial(bundles.bring, [_folder()], project, ImportOptions()))
    if project.lists.count() != files:
        raise SystemExit("Not every file became one list.")
    return figures
