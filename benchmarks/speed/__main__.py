"""Prints the speed figures of docs/performance.md.

    python -m benchmarks.speed BENCH KEEP [PART ...] [--postgres]

KEEP holds prepared vocabularies, lists and the generated full-size download between runs. Leave the machine idle.
"""

import argparse
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

from benchmarks import full_athena
from benchmarks.ranking import data
from benchmarks.speed import formats, intake, ranking, review, vocabulary

Figures = dict[str, float]


def _install(bench: Path, keep: Path, suite: str, folder: str) -> Path:
    data.shelf(bench, keep, suite)
    return shutil.copytree(keep / suite, Path(folder) / suite)


def _ranking(bench: Path, keep: Path) -> Figures:
    figures: Figures = {}
    for suite in ("labs", "conditions"):
        with tempfile.TemporaryDirectory() as folder:
            home, examples = _install(bench, keep, suite, folder), ranking.everything(bench, suite)
            figures |= ranking.map_codes(suite, home, examples, one_core=True)
            figures |= ranking.map_codes(f"{suite}_100", home, data.sample(examples, 100), one_core=True)
    return figures


def _training(bench: Path, keep: Path) -> Figures:
    with tempfile.TemporaryDirectory() as folder:
        return ranking.train(_install(bench, keep, "labs", folder), bench)


def _loading(bench: Path, keep: Path) -> Figures:
    with tempfile.TemporaryDirectory() as home:
        return vocabulary.measure(Path(home), [bench / "vocabularies" / "loinc.zip"])


def _full_loading(bench: Path, keep: Path) -> Figures:
    if not (keep / "athena").exists():
        full_athena.generate(keep / "athena", bench / "vocabularies")
    shutil.rmtree(keep / "full", ignore_errors=True)
    return vocabulary.measure(keep / "full", [keep / "athena", bench / "vocabularies" / "Loinc_table.zip"])


def _full_ranking(bench: Path, keep: Path) -> Figures:
    """Needs `full-loading` first. The first two steps are the preparation, which a later run finds done."""
    home, labs, conditions = keep / "full", ranking.everything(bench, "labs"), ranking.everything(bench, "conditions")
    lab, condition = ("--domain", "Measurement", "Observation", "--vocabulary", "LOINC"), ("--domain", "Condition")
    return (
        ranking.map_codes("prepare_core", home, labs[:1], *lab)
        | ranking.map_codes("prepare_conditions", home, conditions[:1], *condition)
        | ranking.map_codes("first_25", home, labs[:25], *lab)
        | ranking.map_codes("conditions", home, data.sample(conditions, 2000), *condition)
        | ranking.map_codes("untargeted", home, data.sample(labs, 1000))
        | ranking.map_codes("labs_83000", home, labs, *lab, count=83_000)
    )


PARTS: dict[str, Callable[[Path, Path], Figures]] = {
    "ranking": _ranking,
    "training": _training,
    "loading": _loading,
    "full-loading": _full_loading,
    "full-ranking": _full_ranking,
}
ON_EITHER_DATABASE: dict[str, Callable[[Path, bool], Figures]] = {
    "pages": review.measure,
    "intake": lambda keep, postgres: intake.measure(postgres),
    "formats": lambda keep, postgres: formats.measure(postgres),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("bench", type=Path)
    parser.add_argument("keep", type=Path)
    names = [*ON_EITHER_DATABASE, *PARTS]
    parser.add_argument("parts", nargs="*", default=names, help=f"any of {', '.join(names)}")
    parser.add_argument("--postgres", action="store_true", help=f"for {', '.join(ON_EITHER_DATABASE)}: start one")
    args = parser.parse_args()
    if unknown := set(args.parts) - set(names):
        parser.error(f"No such part: {', '.join(unknown)}")
    bench, keep = args.bench.resolve(), args.keep.resolve()
    for part in args.parts:
        figures = PARTS[part](bench, keep) if part in PARTS else ON_EITHER_DATABASE[part](keep, args.postgres)
        for label, value in figures.items():
            print(f"{part:14}{label:52}{value:12,.2f}", flush=True)


if __name__ == "__main__":
    main()
