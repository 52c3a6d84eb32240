"""What an evaluation runs, and how much work it may do."""

from typing import NamedTuple

from ml.toki.settings import TokiSettings
from ml.types import RANKERS

EXPERIMENTS = ("splits", "lists", "growth", "toki")


class EvaluationPlan(NamedTuple):
    experiments: tuple[str, ...] = EXPERIMENTS
    rankers: tuple[str, ...] = RANKERS
    splits: int = 5
    held_out_lists: int = 5  # the largest ones
    growth_steps: int = 12
    asked: int = 500  # the most codes ranked for one model
    random_negatives: tuple[int, ...] = (1, 50, 100, 150, 200, 250)
    hierarchy_negatives: tuple[int, ...] = (3, 6, 9, 12, 15)
    toki_pairs: int = TokiSettings().pairs
    seed: int = 0
