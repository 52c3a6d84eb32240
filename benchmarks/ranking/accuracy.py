"""The scorer's protocols with held-out weights, plus calibration and the single rankers.

    python -m benchmarks.ranking.accuracy BENCH KEEP SUITE PROTOCOL [--rankers NAME ...] [--fifth N]

It drives the product's commands with BENCH/bench.py's own functions. Each half of the sets is ranked with the weights
that benchmarks.ranking.weights fitted on the other half. Further rankers reuse the ensemble's trained install.
"""

import argparse
import os
import runpy
import shutil
import tempfile
from collections import defaultdict
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from benchmarks.ranking import data

BINS = 10
Rows = list[dict[str, str]]


def first_answers(rows: Rows, candidates: Rows) -> list[tuple[float, bool]]:
    right = {(row["source_code"], row["target_concept_id"]) for row in rows}
    firsts = (candidate for candidate in candidates if candidate["rank"] == "1")
    return [(float(first["confidence"]), (first["source_code"], first["concept_id"]) in right) for first in firsts]


def calibration_error(answers: list[tuple[float, bool]]) -> float:
    confidence, right = np.array(answers).T
    bins = np.minimum(confidence * BINS, BINS - 1).astype(int)
    return float(np.abs(np.bincount(bins, confidence - right)).sum() / len(answers))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("bench", type=Path)
    parser.add_argument("keep", type=Path)
    parser.add_argument("suite", choices=data.SUITES)
    parser.add_argument("protocol", choices=["cold", "transfer", "resume"])
    parser.add_argument("--rankers", nargs="+", default=[])
    parser.add_argument("--fifth", type=int, choices=range(5), default=0, help="under resume, hold back another fifth")
    args = parser.parse_args()
    scorer = SimpleNamespace(**runpy.run_path(str(args.bench / "bench.py")))
    scorer.rounds.__globals__["is_held_back"] = lambda row: data.fifth_of(row["source_name"]) == args.fifth
    data.index_store(args.bench, args.keep, args.suite)
    sets, usagi = scorer.read_sets(args.bench / args.suite), data.usagi_ranks(args.bench, args.suite)
    results: dict[str, dict[str, dict[str, float]]] = defaultdict(dict)
    answers = []
    for which in (0, 1):
        os.environ["LEVERET_WEIGHTS"] = str((args.keep / f"half{which}.safetensors").resolve())
        asked = {name: rows for name, rows in sets.items() if name not in data.half(args.bench, which)}
        for known, unknown in scorer.rounds(args.protocol, sets, asked):
            with tempfile.TemporaryDirectory() as folder:
                home, given, out = (Path(folder) / name for name in ("home", "given.csv", "out.csv"))
                shutil.copytree(args.keep / args.suite, home)
                for name, rows in known.items():
                    scorer.manage(home, "import_mappings", scorer.write(given, rows), "--list", name)
                if known:
                    scorer.manage(home, "train")
                for ranker in ("ensemble", *args.rankers):
                    for name, rows in unknown.items():
                        options = ("--list", name, "--ranker", ranker, "--top", 100, "--out", out)
                        seconds = scorer.manage(
                            home, "map_codes", scorer.write(given, scorer.questions(rows)), *options
                        )
                        found = scorer.read(out)
                        results[ranker][name] = scorer.score(rows, found, usagi[name]) | {"seconds": seconds}
                        answers += first_answers(rows, found) if ranker == "ensemble" else []
    for ranker, by_set in results.items():
        print(f"\n{args.suite} {args.protocol} {ranker}")
        scorer.print_table(dict(sorted(by_set.items())) | {"all": scorer.summary(by_set)})
    print(f"\nThe ensemble's calibration error: {calibration_error(answers):.3f}")


if __name__ == "__main__":
    main()
