"""The error rate and cost of the check that settles a batch, by seeded simulation.

python -m benchmarks.check_cost [RUNS]
"""

import sys

import numpy as np

from ml.acceptance import sequential

PRECISION = 0.95


def check(size: int, errors: int, failures: int, random: np.random.Generator) -> tuple[bool, int]:
    """Check one batch: whether it passed, and how many codes people saw."""
    right = (random.permutation(size) >= errors).tolist()
    seen = 0
    while True:
        verdict = sequential.judge(right[:seen], size, PRECISION, sequential.risk_after(failures))
        if verdict.passed or verdict.failed:
            return verdict.passed, seen
        seen += verdict.at_least


def passes_within(attempts: int, size: int, errors: int, random: np.random.Generator) -> bool:
    return any(check(size, errors, failures, random)[0] for failures in range(attempts))


def main(runs: int = 1000) -> None:
    random = np.random.default_rng(0)
    print("| Batch | Truly right | Passes | Codes checked, median |\n|---|---|---|---|")
    for size in (200, 1000, 5000):
        failing = sequential.failing_errors(size, PRECISION)
        for errors in (0, size // 100, size // 50, size * 3 // 100, size // 25, failing, size // 10):
            passed, seen = np.array([check(size, errors, 0, random) for _ in range(runs)]).T
            print(f"| {size:,} | {1 - errors / size:.2%} | {passed.mean():.1%} | {np.median(seen):.0f} |")
    failing = sequential.failing_errors(1000, PRECISION)
    share = np.mean([passes_within(10, 1000, failing, random) for _ in range(runs)])
    print(f"\nOne of ten attempts passes a batch of 1,000 with one error too many: {share:.1%}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
