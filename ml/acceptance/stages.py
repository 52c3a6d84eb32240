"""How a frozen batch is checked: its surest codes first, then wider parts of it for as long as that saves work.

Each stage includes the one before, and is tested only if that one passed. Testing in a fixed sequence costs no extra
risk, and one random order of the whole batch gives every stage its sample, so no answer is wasted.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ml.acceptance import sequential
from ml.acceptance.threshold import Curve

# Each stage is this many times the size of the one before, and a check has up to this many stages.
GROWTH, MOST_STAGES = 1.25, 8
# In estimating how many more answers a check needs, the expected error rate counts as much as this many answers.
EXPECTATION_WEIGHT = 100
# A batch is pooled with later ones until its check is expected to spare people this share of its first stage.
# Every check has a fixed cost, so one large batch settles more codes than two small ones.
WORTHWHILE = 0.85


@dataclass(frozen=True)
class Outlook:
    """The stages, as counts of the surest codes, with each one's likely error rate, and what the first will cost."""

    sizes: list[int]
    error_rates: list[float]
    checks: int
    worthwhile: bool


@dataclass(frozen=True)
class CheckStep:
    """Where a check stands. With nothing to `ask` it is over, and the first `confirmed` codes may settle."""

    confirmed: int
    ask: tuple[int, ...] = ()
    # The stage under test, and about how many more answers it needs.
    size: int = 0
    checks: int = 0


def outlook(curve: Curve, count: int, precision: float, risk: float) -> Outlook:
    """Plan the check of the first `count` codes of the curve. It starts with the stage that should save most work."""
    sizes = sorted({math.ceil(count / GROWTH**step) for step in range(MOST_STAGES)})
    saved = [
        size - np.mean([sequential.checks_needed(size, rate, precision, risk) for rate in curve.error_rates(size)])
        for size in sizes
    ]
    first = int(np.argmax(saved))
    worthwhile = bool(saved[first] >= WORTHWHILE * sizes[first])
    sizes = sizes[first:] if max(saved) > 0 else [count]
    rates = [float(1 - curve.precision[size - 1]) for size in sizes]
    return Outlook(sizes, rates, sequential.checks_needed(sizes[0], rates[0], precision, risk), worthwhile)


def advance(
    order: Sequence[int],
    answers: dict[int, bool],
    sizes: Sequence[int],
    error_rates: Sequence[float],
    precision: float,
    risk: float,
) -> CheckStep:
    """Codes are named by their place in the batch, surest first; `order` is the random order of drawing.

    Answers count only as far as the first code that still waits, so it does not matter that easy ones come back first.
    """
    confirmed = 0
    for size, error_rate in zip(sizes, error_rates, strict=True):
        drawn = [place for place in order if place < size]
        answered = next((count for count, place in enumerate(drawn) if place not in answers), size)
        right = [answers[place] for place in drawn[:answered]]
        verdict = sequential.judge(right, size, precision, risk)
        if verdict.passed:
            confirmed = size
            continue
        needed = sequential.checks_needed(size, _blend(error_rate, right), precision, risk, right)
        checks = sum(place not in answers for place in drawn[:needed])
        unseen = sum(place not in answers for place in range(confirmed, size))
        if verdict.failed or (confirmed and checks >= unseen):
            return CheckStep(confirmed)
        ask = tuple(place for place in drawn[answered : answered + verdict.at_least] if place not in answers)
        return CheckStep(confirmed, ask, size, max(checks, len(ask)))
    return CheckStep(confirmed)


def _blend(expected: float, right: Sequence[bool]) -> float:
    """The error rate to plan on: a weighted mean of the expected one and that of the answers so far."""
    return (expected * EXPECTATION_WEIGHT + len(right) - sum(right)) / (EXPECTATION_WEIGHT + len(right))
