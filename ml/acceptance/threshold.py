"""Where a list's threshold goes: confidences, corrected by what people have decided on that list.

The correction is a smooth curve added to the confidence's log odds. Its prior says how far confidence drifts between
institutions, so with no decisions the threshold is cautious, and each decision moves it towards what holds there.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]

# The margin: the estimated precision of the accepted codes must exceed the required one by this many standard errors.
MARGIN = 1.0
# The prior, in log odds. A new list is taken to be somewhat harder than its confidences say, and more so at the top.
DRIFT = -0.15
DRIFT_PER_LOG_ODDS = -0.05
# Standard deviations of the prior: for the whole curve, for its tilt, and for local bends. People answer mostly
# doubtful codes, which say little about the sure ones, so the bends get more room than the whole curve.
SPREAD_OF_LEVEL = 0.35
SPREAD_OF_SLOPE = 0.12
SPREAD_OF_SHAPE = 0.4
# Bends at confidences further apart than this, in log odds, have little to do with each other.
BEND_WIDTH = 2
# However much is known of the decided codes, those still waiting may differ from them by this much.
SPREAD_OF_WAITING = 0.15
# However sure the codes above it are, a code's own chance of being right must reach the required precision, and this.
# Letting weaker codes ride on the surer ones adds errors, and settles no more codes in the end.
LEAST_CHANCE = 0.7

# The fit stops when no part of the curve moves by more than the tolerance.
_MOST_STEPS, _TOLERANCE = 50, 1e-4
# The curve is straight between these log odds, which span confidences from 0.2% to 99.9%.
_KNOTS = np.linspace(-6, 7, 14)
_PRIOR_MEAN = DRIFT + DRIFT_PER_LOG_ODDS * np.maximum(_KNOTS, 0)
_PRIOR_PRECISION = np.linalg.inv(
    SPREAD_OF_LEVEL**2
    + SPREAD_OF_SLOPE**2 * np.outer(_KNOTS, _KNOTS)
    + SPREAD_OF_SHAPE**2 * np.exp(-np.abs(_KNOTS[:, None] - _KNOTS) / BEND_WIDTH)
)
# Five equally likely values of a standard normal.
_QUANTILES = np.array([NormalDist().inv_cdf(share) for share in (0.1, 0.3, 0.5, 0.7, 0.9)])


@dataclass(frozen=True)
class Curve:
    """Element i of `precision` and `spread` describes accepting the first i + 1 codes."""

    chance: Floats
    precision: Floats
    # The standard error of the log odds of `precision`.
    spread: Floats

    def cautious(self) -> Floats:
        return _chance(_log_odds(self.precision) - MARGIN * self.spread)

    def shifted(self, log_odds: float) -> "Curve":
        chance = _chance(_log_odds(self.chance) + log_odds)
        return Curve(chance, np.cumsum(chance) / np.arange(1, len(chance) + 1), self.spread)

    def error_rates(self, count: int) -> Floats:
        """Equally likely error rates of the first `count` codes."""
        return 1 - _chance(_log_odds(self.precision[count - 1]) + _QUANTILES * self.spread[count - 1])


class ListCorrection:
    """Fitted on confidences that were given without knowing the answers, and whether each proved right."""

    def __init__(self, confidences: ArrayLike = (), right: ArrayLike = ()) -> None:
        odds, outcome = _log_odds(confidences), np.asarray(right, dtype=float)
        basis = _basis(odds)

        def loss(shift: Floats) -> float:
            shifted, offset = odds + basis @ shift, shift - _PRIOR_MEAN
            return float((np.logaddexp(0, shifted) - outcome * shifted).sum() + offset @ _PRIOR_PRECISION @ offset / 2)

        shift = _PRIOR_MEAN
        for _ in range(_MOST_STEPS):  # Newton's method; a step that overshoots is halved.
            chance = _chance(odds + basis @ shift)
            curvature = _PRIOR_PRECISION + (basis.T * (chance * (1 - chance))) @ basis
            step = np.linalg.solve(curvature, basis.T @ (outcome - chance) - _PRIOR_PRECISION @ (shift - _PRIOR_MEAN))
            while np.abs(step).max() > _TOLERANCE and loss(shift + step) > loss(shift):
                step /= 2
            shift = shift + step
            if np.abs(step).max() <= _TOLERANCE:
                break
        self._shift, self._covariance = shift, np.linalg.inv(curvature)

    def curve(self, confidences: ArrayLike) -> Curve:
        """What to expect of accepting these codes, in the order given."""
        odds = _log_odds(confidences)
        basis, counts = _basis(odds), np.arange(1, len(odds) + 1)
        chance = _chance(odds + basis @ self._shift)
        precision = np.cumsum(chance) / counts
        slope = np.cumsum(basis * (chance * (1 - chance))[:, None], axis=0) / counts[:, None]
        error = np.sqrt(((slope @ self._covariance) * slope).sum(axis=1))
        return Curve(chance, precision, np.hypot(error / (precision * (1 - precision)), SPREAD_OF_WAITING))


def merged(curves: Sequence[Curve]) -> tuple[NDArray[np.intp], Curve]:
    """One curve for the codes of several lists, surest first, and where each of its codes is in the lists end to end.

    Each list's codes keep their order, so any leading part of the result is a leading part of every list.
    """
    order = np.argsort(-np.concatenate([np.minimum.accumulate(curve.chance) for curve in curves]), kind="stable")
    chance, counts = np.concatenate([curve.chance for curve in curves])[order], np.arange(1, len(order) + 1)
    return order, Curve(chance, np.cumsum(chance) / counts, np.concatenate([curve.spread for curve in curves])[order])


def how_many(confidences: ArrayLike, first: Curve, whole: Curve, precision: float) -> int:
    """How many of these codes to accept, surest first. Equal confidences stay together.

    Their `first` candidates must meet the precision with the margin, and their `whole` mappings must be expected to.
    """
    last_of_equals = np.diff(np.asarray(confidences, dtype=float), append=-1.0) != 0
    earned = _is_sure_enough(first, precision)
    enough = np.flatnonzero(last_of_equals & earned & (first.cautious() >= precision) & (whole.precision >= precision))
    return int(enough[-1]) + 1 if len(enough) else 0


def out_of_reach(first: ListCorrection, precision: float) -> float:
    """A confidence below which no code can be the last one accepted, whatever the others are."""
    confidences = np.linspace(0, 1, 501)
    sure = np.flatnonzero(_is_sure_enough(first.curve(confidences), precision))
    return float(confidences[max(sure[0] - 1, 0)]) if len(sure) else float(confidences[-2])


def _is_sure_enough(first: Curve, precision: float) -> NDArray[np.bool_]:
    return first.chance >= max(precision, LEAST_CHANCE)


def _log_odds(chance: ArrayLike) -> Floats:
    inside = np.clip(np.asarray(chance, dtype=float), 1e-12, 1 - 1e-12)
    return np.clip(np.log(inside / (1 - inside)), _KNOTS[0], _KNOTS[-1])


def _chance(log_odds: Floats) -> Floats:
    return 1 / (1 + np.exp(-log_odds))


def _basis(log_odds: Floats) -> Floats:
    """Each row shares a code between its two nearest knots."""
    return np.maximum(0, 1 - np.abs(log_odds[:, None] - _KNOTS) / (_KNOTS[1] - _KNOTS[0]))
