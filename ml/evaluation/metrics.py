"""How well ranked candidates match people's decisions."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

CUTOFFS = (1, 5, 10, 20, 50, 100)
DEPTH = CUTOFFS[-1]
TOP_NAMES = tuple(f"Top {k}" for k in CUTOFFS)
NAMES = (*TOP_NAMES, *(f"{name} at {k}" for k in (1, DEPTH) for name in ("Precision", "Recall", "F1")))


class RankingOutcome(NamedTuple):
    """How one decided code was ranked."""

    ranks: tuple[int, ...]  # of the targets that were among the candidates, from 1
    targets: int
    candidates: int
    score: float  # of the first candidate

    @classmethod
    def of(cls, keys: Sequence[int], scores: Sequence[float], targets: Collection[int]) -> "RankingOutcome":
        ranks = tuple(rank for rank, key in enumerate(keys, 1) if key in targets)
        return cls(ranks, len(set(targets)), len(keys), scores[0] if scores else 0.0)

    def found(self, k: int) -> int:
        return sum(rank <= k for rank in self.ranks)


def top(outcomes: Sequence[RankingOutcome], k: int) -> float:
    """The percentage of codes with any target among the first `k` candidates."""
    return _percent(sum(outcome.found(k) > 0 for outcome in outcomes), len(outcomes))


def precision_recall_f1(outcomes: Sequence[RankingOutcome], k: int) -> tuple[float, float, float]:
    """Percentages over (code, concept) pairs: the first `k` candidates against all the targets."""
    found = sum(outcome.found(k) for outcome in outcomes)
    proposed = sum(min(k, outcome.candidates) for outcome in outcomes)
    targets = sum(outcome.targets for outcome in outcomes)
    return _percent(found, proposed), _percent(found, targets), _percent(2 * found, proposed + targets)


def figures(outcomes: Sequence[RankingOutcome]) -> list[float]:
    """In the order of `NAMES`."""
    return [
        *(top(outcomes, k) for k in CUTOFFS),
        *precision_recall_f1(outcomes, 1),
        *precision_recall_f1(outcomes, DEPTH),
    ]


def above(outcomes: Sequence[RankingOutcome], threshold: float) -> tuple[float, float | None]:
    """The percentage of codes whose first score reaches the threshold, and of those the percentage that is right."""
    reached = [outcome for outcome in outcomes if outcome.candidates and outcome.score >= threshold]
    return _percent(len(reached), len(outcomes)), top(reached, 1) if reached else None


def lowest_threshold(outcomes: Sequence[RankingOutcome], precision: float) -> float | None:
    """With hindsight, the lowest score from which first candidates are right for this percentage of codes."""
    ordered = sorted((outcome for outcome in outcomes if outcome.candidates), key=lambda outcome: -outcome.score)
    right, lowest = 0, None
    for count, outcome in enumerate(ordered, 1):
        right += outcome.found(1)
        last_of_its_score = count == len(ordered) or ordered[count].score < outcome.score
        if last_of_its_score and 100 * right >= precision * count:
            lowest = outcome.score
    return lowest


def _percent(part: int, whole: int) -> float:
    return 100 * part / whole if whole else 0.0
