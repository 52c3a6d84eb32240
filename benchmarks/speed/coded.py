"""How long `map_codes --coded-in` takes on a file of codes and counts, up to and including its `--out` file."""

import csv
import sys
import tempfile
from pathlib import Path

from django.core.management import call_command

from benchmarks.speed import homes, timing


def measure(postgres: bool, codes: int = 100_000) -> dict[str, float]:
    with homes.fresh(postgres) as variables, tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        timing.call(variables, f"{__name__}.write_inputs", name, codes)
        timing.call(variables, f"{__name__}.run", "load", "load_vocabulary", str(folder / "athena"))
        command = ("map_codes", str(folder / "codes.csv"), "--list", "Coded", "--coded-in", "ICD10")
        figures = timing.call(variables, f"{__name__}.run", "first", *command, "--out", str(folder / "out.csv"))
        figures |= timing.call(variables, f"{__name__}.run", "again", *command)
        with (folder / "out.csv").open(encoding="utf-8-sig", newline="") as file:
            settled = {row["source_code"] for row in csv.DictReader(file) if row["settled_by"]}
    return dict(figures, codes_settled=len(settled))


def write_inputs(name: str, codes: int) -> dict[str, float]:
    """Four codes share a target, and one in ten has a second. Every other code is written without its point."""
    # These need Django, which is set up only in the process that this runs in.
    from mapper.vocabulary import sample
    from mapper.vocabulary.sample import SampleConcept

    folder = Path(name)
    rows = {
        f"T{n}": SampleConcept(1 + n, f"Disease {n}", f"S{n}", *sample.KINDS["condition"])
        for n in range(codes // 4 + 2)
    }
    lines = ["code,count"]
    for n in range(codes):
        code = f"{chr(ord('A') + n % 26)}{n // 26 % 100:02}.{n // 2600}"
        links = [("Maps to", f"T{n // 4 + extra}") for extra in range(1 + (n % 10 == 0))]
        rows[code] = SampleConcept(codes + n, f"Diagnosis {n}", code, *sample.KINDS["diagnosis code"], links=links)
        lines.append(f"{code.replace('.', '') if n % 2 else code},{codes // (n + 1)}")
    sample.write_athena(folder / "athena", rows)
    (folder / "codes.csv").write_text("\n".join(lines), encoding="utf-8")
    return {}


def run(label: str, *command: str) -> dict[str, float]:
    return timing.spent(label, lambda: call_command(*command, stdout=sys.stderr))
