"""Precision against the share of a list accepted, as coordinates for an inline SVG."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from review.auto_accept.planning import AcceptancePlan
from review.decisions.selectors import states_of
from review.models import Status

LEFT, RIGHT, TOP, BOTTOM = 56, 700, 24, 260
POINTS = 200
# Reviewed codes are drawn only from thresholds that this many of them reach.
FEWEST_REVIEWED = 20


@dataclass(frozen=True)
class Plot:
    expected: str
    reviewed: str
    required_y: int
    threshold: float | None
    threshold_x: int
    accepted_share: float
    x_ticks: list[tuple[int, str]]
    y_ticks: list[tuple[int, str]]

    left, right, top, bottom = LEFT, RIGHT, TOP, BOTTOM


def of(plan: AcceptancePlan) -> Plot | None:
    """Shares are of the codes that people have not decided. On confidence, those already accepted are drawn too."""
    states = states_of(plan.code_list)
    rows = [(option.score, option.confidence) for option in plan.options.free]
    taken = [option.score for option in plan.accepted]
    total = states.filter(status=Status.NOT_REVIEWED).count()
    if plan.typed is None:
        # Codes that an admin accepted at a typed score say nothing about the list's own threshold.
        machine = states.filter(status=Status.AUTO_ACCEPTED, decision__batch__acceptance__ranker="")
        earlier = [then["confidence"] for then in machine.values_list("decision__seen__accepted", flat=True) if then]
        rows, taken, total = rows + [(value, value) for value in earlier], taken + earlier, total + len(earlier)
    if not rows:
        return None
    scores, confidences = np.array(sorted(rows, reverse=True)).T
    places = np.unique(np.linspace(0, len(rows) - 1, POINTS).astype(int))
    shares, expected = (places + 1) / total, plan.calibration.curve(confidences).precision[places]
    reached, observed = _reviewed_above(plan, scores[places])
    enough = reached >= FEWEST_REVIEWED

    lowest = min(plan.code_list.required_precision - 0.01, *expected, *observed[enough])
    step = next(step for step in (2, 5, 10, 20) if 100 * (1 - lowest) <= 5 * step)
    floor = 100 - step * math.ceil(100 * (1 - lowest) / step)

    def x(share: float) -> int:
        return round(LEFT + share * (RIGHT - LEFT))

    def y(precision: float) -> float:
        return round(TOP + (100 - 100 * precision) / (100 - floor) * (BOTTOM - TOP), 1)

    def line(along: NDArray[np.float64], heights: NDArray[np.float64]) -> str:
        return " ".join(f"{x(share)},{y(height)}" for share, height in zip(along, heights, strict=True))

    return Plot(
        expected=line(shares, expected),
        reviewed=line(shares[enough], observed[enough]),
        required_y=round(y(plan.code_list.required_precision)),
        threshold=plan.typed.threshold if plan.typed else min(taken, default=None),
        threshold_x=x(len(taken) / total),
        accepted_share=len(taken) / total,
        x_ticks=[(x(tick / 100), f"{tick}%") for tick in range(0, 101, 20)],
        y_ticks=[(round(y(tick / 100)), f"{tick}%") for tick in range(floor, 101, step)],
    )


def _reviewed_above(
    plan: AcceptancePlan, thresholds: NDArray[np.float64]
) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """How many reviewed codes reach each threshold, and the share of them that were right."""
    scores, right = np.array(sorted(plan.reviewed(), reverse=True), dtype=float).reshape(-1, 2).T
    reached = np.searchsorted(-scores, -thresholds, side="right")
    return reached, np.concatenate([[0], np.cumsum(right)])[reached] / np.maximum(reached, 1)
