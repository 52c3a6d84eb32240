"""A sequential test of a batch's precision, from a sample drawn without replacement.

The test bets against the claim that the batch has too many errors. Under that claim its wealth is a supermartingale,
so by Ville's inequality it reaches 1 / RISK with probability at most RISK, however often anyone looks.

A batch that fails hands its losses to the next attempt as a smaller `stake`. The wealth over all attempts is then one
supermartingale, and the same bound holds for the next batch that passes, after any number of retries.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

RISK = 0.1
# The stake is split evenly over bets that the batch has these shares of the errors that would fail it.
BETS = np.array([0.1, 0.3, 0.5, 0.7])
# No bet keeps less than this share of its money after one error.
RESERVE = 0.1
# The test gives up when this share of its stake is left.
GIVE_UP = 0.1


@dataclass(frozen=True)
class Verdict:
    passed: bool
    failed: bool
    # What the next attempt may stake, should this one end here without passing.
    stake: float
    # The fewest further answers that could pass the batch.
    at_least: int


def failing_errors(size: int, precision: float) -> int:
    """The fewest errors that put a batch below the required precision."""
    return math.floor(size * (1 - precision) + 1e-9) + 1


def log_wealth(wrong: NDArray[np.float64], size: int, precision: float) -> NDArray[np.float64]:
    """The logarithm of what a stake of 1 has become after each answer. `wrong` is 1 for an error."""
    failing = failing_errors(size, precision)
    seen = np.cumsum(wrong) - wrong
    errors_left = np.maximum(failing - seen, 1e-9)
    claimed = np.minimum(errors_left / (size - np.arange(len(wrong))), 1 - 1e-12)
    kept = np.maximum((BETS[:, None] * failing - seen) / errors_left, RESERVE)
    steps = wrong * np.log(kept) + (1 - wrong) * (np.log1p(-kept * claimed) - np.log1p(-claimed))
    return np.logaddexp.reduce(np.cumsum(steps, axis=1), axis=0) - math.log(len(BETS))


def judge(right: Sequence[bool], size: int, precision: float, stake: float = 1.0) -> Verdict:
    """Judge a batch by the answers so far, which must be in the order in which they were drawn."""
    count = len(right)
    wrong = np.zeros(size)
    wrong[:count] = np.logical_not(right)
    wealth = log_wealth(wrong, size, precision)
    needed = _answers_to_pass(wrong, wealth, precision, stake)
    if needed <= count:
        return Verdict(passed=True, failed=False, stake=1.0, at_least=0)
    left = math.exp(min(wealth[count - 1], 0.0)) if count else 1.0
    failed = left <= GIVE_UP or needed > size
    return Verdict(passed=False, failed=failed, stake=stake * left, at_least=needed - count)


def checks_needed(size: int, error_rate: float, precision: float, stake: float = 1.0, right: Sequence[bool] = ()) -> int:
    """How many answers in all would pass the batch if errors came evenly at this rate after those in `right`.

    It is the whole batch if no sample would.
    """
    wrong = np.concatenate([np.logical_not(right), np.full(size - len(right), error_rate)])
    return min(size, _answers_to_pass(wrong, log_wealth(wrong, size, precision), precision, stake))


def _answers_to_pass(wrong: NDArray[np.float64], wealth: NDArray[np.float64], precision: float, stake: float) -> int:
    size = len(wrong)
    failing, errors = failing_errors(size, precision), np.cumsum(wrong)
    certain = errors + np.arange(size - 1, -1, -1) < failing  # Enough are right even if all the others are wrong.
    passing = np.flatnonzero(certain | (errors < failing) & (wealth >= -math.log(RISK * stake)))
    return int(passing[0]) + 1 if len(passing) else size + 1
