"""The scorer's protocols with held-out weights, plus calibration and the single rankers.

    python -m benchmarks.ranking.accuracy BENCH KEEP SUITE PROTOCOL [--rankers NAME ...] [--fifth N] [--codes N]

It drives the product's commands with BENCH/bench.py's own functions. Each half of the sets is ranked with the weights
that benchmarks.ranking.weights fitted on the other half. Further rankers reuse the ensemble's trained install.
"""

import argparse
import os
import shutil
import tempfile
from collections import defaultdict
from hashlib import sha256
from itertools import product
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


def sampled(rows: Rows, count: int | None) -> Rows:
    """The first codes in SHA-256 order, as in Usagi's sample."""
    codes = sorted({row["source_code"] for row in rows}, key=lambda code: sha256(code.encode()).digest())
    kept = set(codes[:count])
    return [row for row in rows if row["source_code"] in kept]


def learn(scorer: SimpleNamespace, home: Path, suite: str, known: dict[str, Rows]) -> None:
    for name, rows in known.items():
        for title, part, _ in scorer.lists(suite, name, rows):
            scorer.manage(home, "import_mappings", scorer.write(home.parent / "known.csv", part), "--list", title)
    if known:
        scorer.manage(home, "train")


def ask(
    scorer: SimpleNamespace, home: Path, lists: list[tuple[str, Rows, list[str]]], ranker: str
) -> tuple[Rows, float]:
    found, seconds, out = [], 0.0, home.parent / "out.csv"
    for title, rows, targets in lists:
        codes = scorer.write(home.parent / "codes.csv", scorer.questions(rows))
        options = ("--list", title, *targets, "--ranker", ranker, "--top", 100, "--out", out)
        seconds += scorer.manage(home, "map_codes", codes, *options)
        found += scorer.read(out)
    return found, seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("bench", type=Path)
    parser.add_argument("keep", type=Path)
    parser.add_argument("suite", choices=data.SUITES)
    parser.add_argument("protocol", choices=["cold", "start", "transfer", "resume"])
    parser.add_argument("--rankers", nargs="+", default=[])
    parser.add_argument("--fifth", type=int, choices=range(5), default=0, help="under resume, hold back another fifth")
    parser.add_argument("--codes", type=int, help="ask only this many codes of each set")
    args = parser.parse_args()
    scorer = data.scorer(args.bench)
    scorer.rounds.__globals__["is_held_back"] = lambda row: data.fifth_of(row["source_name"]) == args.fifth
    data.index_store(args.bench, args.keep, args.suite)
    sets, usagi = scorer.read_sets(args.bench / args.suite), data.usagi_ranks(args.bench, args.suite)
    results: dict[str, dict[str, dict[str, float]]] = defaultdict(dict)
    answers = []
    for which in (0, 1):
        os.environ["LEVERET_WEIGHTS"] = str((args.keep / f"half{which}.safetensors").resolve())
        asked = {name: rows for name, rows in sets.items() if data.half_of(args.bench, args.suite, name) != which}
        for known, unknown in scorer.rounds(args.protocol, sets, asked):
            with tempfile.TemporaryDirectory() as folder:
                home = shutil.copytree(args.keep / args.suite, Path(folder) / "home")
                learn(scorer, home, args.suite, known)
                for ranker, (name, rows) in product(("ensemble", *args.rankers), unknown.items()):
                    rows = sampled(rows, args.codes)
                    found, seconds = ask(scorer, home, scorer.lists(args.suite, name, rows), ranker)
                    results[ranker][name] = scorer.score(rows, found, usagi[name]) | {"seconds": seconds}
                    answers += first_answers(rows, found) if ranker == "ensemble" else []
    for ranker, by_set in results.items():
        print(f"\n{args.suite} {args.protocol} {ranker}")
        scorer.print_table(dict(sorted(by_set.items())) | {"all": scorer.summary(by_set)})
    print(f"\nThe ensemble's calibration error: {calibration_error(answers):.3f}")


if __name__ == "__main__":
    main()
