"""How importing mappings, each export, a bulk action and its undo grow with ten times the rows."""

import csv
from functools import partial
from pathlib import Path

from django.conf import settings

from benchmarks.speed import homes, timing

STEPS = ("import_table", "export_all", "import_usagi", "act_in_bulk")


def measure(postgres: bool, rows: int = 4_000) -> dict[str, float]:
    return timing.growth(partial(_one_size, postgres), rows)


def _one_size(postgres: bool, rows: int) -> dict[str, float]:
    """Each step has a process of its own, so that the peak memory is its own. Start-up is not timed."""
    figures: dict[str, float] = {}
    with homes.fresh(postgres) as variables:
        timing.call(variables, f"{__name__}.write_mappings", rows)
        for step in STEPS:
            figures |= timing.call(variables, f"{__name__}.{step}")
    return figures


def _path(name: str) -> Path:
    return Path(settings.LEVERET_HOME, name)


def write_mappings(size: int) -> None:
    """A table in which one code in ten has two targets."""
    from mapper.vocabulary import sample

    concepts = [row for row in sample.rows().values() if row.standard == "S"]
    with _path("table.csv").open("w", encoding="utf-8", newline="") as file:
        add = csv.writer(file).writerow
        add(("source_code", "source_name", "unit", "frequency", "ward", "target_concept_id", "comment"))
        for row in range(size):
            code = row - (row % 11 == 10)
            name = f"{concepts[code % len(concepts)].name} {code}"
            add((f"C{code:07}", name, "mg/dL", size // (code + 1), "East", concepts[row % len(concepts)].id, "Agreed"))


def _import(label: str, file: str) -> dict[str, float]:
    from review.imports import mappings, staging

    code_list = staging.get_or_create_list(label)
    return timing.spent(label, partial(mappings.import_mappings, path=_path(file), code_list=code_list))


def import_table() -> dict[str, float]:
    return _import("import_table", "table.csv")


def import_usagi() -> dict[str, float]:
    return _import("import_usagi", "usagi")


def export_all() -> dict[str, float]:
    from mapper.codelists.models import CodeList
    from review.exports import export, releases

    code_list, figures = CodeList.objects.get(), dict[str, float]()
    for format in export.FORMATS:
        work = partial(export.export_to_path, subject=code_list, format=format, path=_path(format))
        figures |= timing.spent(f"export_{format}", work)
    return figures | timing.spent("freeze", partial(releases.freeze, subject=code_list, name="v1"))


def act_in_bulk() -> dict[str, float]:
    """Gives every code of a list one target, and takes that back."""
    from mapper.accounts.models import User
    from mapper.codelists.models import CodeList
    from mapper.vocabulary import sample
    from review.batches.undoing import take_back
    from review.decisions import services
    from review.decisions.answers import Answer
    from review.decisions.selectors import states_of
    from review.decisions.targets import TargetSpec
    from review.models import Status

    code_list, user = CodeList.objects.earliest("pk"), User.objects.create(username="admin1", is_superuser=True)
    answer = Answer(Status.APPROVED, (TargetSpec(concept_id=sample.key("Sepsis")),))
    states = states_of(code_list)
    approve = partial(services.decide_many, code_list=code_list, states=states, user=user, answer=answer)
    figures = timing.spent("bulk", approve)
    return figures | timing.spent("undo", partial(take_back, code_list.batches.latest("pk"), user, wait=True))
