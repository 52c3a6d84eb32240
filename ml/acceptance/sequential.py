"""A sequential test of a batch's precision, from a sample drawn without replacement.

The test bets against the claim that the batch has too many errors. Under that claim its wealth is a supermartingale,
so by Ville's inequality it reaches 1 / risk with probability at most risk, however often anyone looks.

Retries share one budget of risk, so the bound holds for the next batch that passes, after any number that failed.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

# The greatest chance that a batch below the required precision passes: the manual's "90% confidence".
RISK = 0.1
# The share of that risk that a first attempt may take. Most batches pass at once, so it gets most of it.
FIRST_ATTEMPT = 0.85
# The stake is split evenly over bets that the batch has these shares of the errors that would fail it.
BETS = np.array([0.2, 0.4, 0.6])
# A bet keeps at least this share of its money after an error, so that one error cannot end the test.
RESERVE = 0.1
# The test gives up when this share of its stake is left. Giving up sooner would fail good batches that start badly.
GIVE_UP = 0.02
# These only absorb rounding, and keep divisions and logarithms finite.
_TINY, _ALMOST_ONE = 1e-9, 1 - 1e-12


@dataclass(frozen=True)
class Verdict:
    passed: bool
    failed: bool
    # The fewest further answers that could pass the batch.
    at_least: int


def risk_after(failures: int) -> float:
    """The part of RISK that an attempt may spend. The parts add up to RISK over any number of attempts."""
    return RISK * ((1 - FIRST_ATTEMPT) / (failures * (failures + 1)) if failures else FIRST_ATTEMPT)


def failing_errors(size: int, precision: float) -> int:
    """The fewest errors that put a batch below the required precision."""
    return math.floor(size * (1 - precision) + _TINY) + 1


def log_wealth(wrong: NDArray[np.float64], size: int, precision: float) -> NDArray[np.float64]:
    """The logarithm of what a stake of 1 has become after each answer. `wrong` is 1 for an error."""
    failing = failing_errors(size, precision)
    seen = np.cumsum(wrong) - wrong
    errors_left = np.maximum(failing - seen, _TINY)
    claimed = np.minimum(errors_left / (size - np.arange(len(wrong))), _ALMOST_ONE)
    kept = np.maximum((BETS[:, None] * failing - seen) / errors_left, RESERVE)
    steps = wrong * np.log(kept) + (1 - wrong) * (np.log1p(-kept * claimed) - np.log1p(-claimed))
    return np.logaddexp.reduce(np.cumsum(steps, axis=1), axis=0) - math.log(len(BETS))


def judge(right: Sequence[bool], size: int, precision: float, risk: float) -> Verdict:
    """Judge a batch by the answers so far, which must be in the order in which they were drawn."""
    count = len(right)
    wrong = np.zeros(size)
    wrong[:count] = np.logical_not(right)
    wealth = log_wealth(wrong, size, precision)
    needed = _answers_to_pass(wrong, wealth, precision, risk)
    if needed <= count:
        return Verdict(passed=True, failed=False, at_least=0)
    failed = needed > size or (count > 0 and bool(wealth[count - 1] <= math.log(GIVE_UP)))
    return Verdict(passed=False, failed=failed, at_least=needed - count)


def checks_needed(size: int, error_rate: float, precision: float, risk: float, right: Sequence[bool] = ()) -> int:
    """How many answers in all would pass the batch if errors came evenly at this rate after those in `right`.

    It is the whole batch if no sample would.
    """
    wrong = np.concatenate([np.logical_not(right), np.full(size - len(right), error_rate)])
    return min(size, _answers_to_pass(wrong, log_wealth(wrong, size, precision), precision, risk))


def _answers_to_pass(wrong: NDArray[np.float64], wealth: NDArray[np.float64], precision: float, risk: float) -> int:
    size = len(wrong)
    failing, errors = failing_errors(size, precision), np.cumsum(wrong)
    certain = errors + np.arange(size - 1, -1, -1) < failing  # Enough are right even if all the others are wrong.
    passing = np.flatnonzero(certain | (errors < failing) & (wealth >= -math.log(risk)))
    return int(passing[0]) + 1 if len(passing) else size + 1
