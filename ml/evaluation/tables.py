"""An evaluation's results as tables, for the CSV files and the report alike."""

from collections.abc import Mapping, Sequence
from statistics import fmean, stdev
from typing import NamedTuple

from ml.evaluation import metrics
from ml.evaluation.experiments import Results, Trial
from ml.evaluation.metrics import RankingOutcome

PUBLISHED_THRESHOLD = 0.46
PRECISIONS = (100, 95, 90)

Cell = str | int | float | None


class ResultTable(NamedTuple):
    """A float is a percentage, and None a figure that does not exist."""

    header: tuple[str, ...]
    rows: list[list[Cell]]


def text(cell: Cell) -> str:
    return "" if cell is None else f"{cell:.1f}" if isinstance(cell, float) else str(cell)


def of(results: Results, list_names: Mapping[int, str]) -> dict[str, ResultTable]:
    """By file name. An experiment that did not run has no table."""
    held_out = [(list_names.get(group, str(group)), trial) for group, trial in results.lists.items()]
    scored = pooled(results)
    tables = {
        "summary": _summary(results.splits),
        "splits": _trials("Split", list(enumerate(results.splits, 1))),
        "lists": _trials("List held out", held_out),
        "growth": _trials("Step", list(enumerate(results.growth))),
        "thresholds": _thresholds(scored),
        "rank_against_score": ResultTable(
            ("Ranker", "Score of the first candidate", "Rank of the target"),
            [[ranker, f"{one.score:.4f}", min(one.ranks, default=None)] for ranker in scored for one in scored[ranker]],
        ),
        "toki": ResultTable(
            ("Negatives", "Asked", *metrics.NAMES),
            [[trial.label, len(trial.outcomes), *metrics.figures(trial.outcomes)] for trial in results.toki],
        ),
    }
    return {name: table for name, table in tables.items() if table.rows}


def pooled(results: Results) -> dict[str, list[RankingOutcome]]:
    """Each ranker's outcomes over all the random splits."""
    rankers = results.plan.rankers if results.splits else ()
    return {ranker: [outcome for trial in results.splits for outcome in trial.outcomes[ranker]] for ranker in rankers}


def _summary(splits: Sequence[Trial]) -> ResultTable:
    rows: list[list[Cell]] = []
    for ranker in splits[0].outcomes if splits else ():
        columns = list(zip(*(metrics.figures(trial.outcomes[ranker]) for trial in splits), strict=True))
        rows.append([ranker, *map(fmean, columns), stdev(columns[0]) if len(splits) > 1 else None])
    return ResultTable(("Ranker", *metrics.NAMES, "SD of top 1"), rows)


def _trials(label: str, trials: Sequence[tuple[Cell, Trial]]) -> ResultTable:
    return ResultTable(
        (label, "Ranker", "Decisions learnt", "Concepts", "Words", "Asked", *metrics.NAMES),
        [
            [name, ranker, trial.decisions, trial.concepts, trial.words, len(outcomes), *metrics.figures(outcomes)]
            for name, trial in trials
            for ranker, outcomes in trial.outcomes.items()
        ],
    )


def _thresholds(scored: Mapping[str, list[RankingOutcome]]) -> ResultTable:
    rows: list[list[Cell]] = []
    for ranker, outcomes in scored.items():
        thresholds = {f"Lowest that is {p}% right": metrics.lowest_threshold(outcomes, p) for p in PRECISIONS}
        if ranker == "maxent":
            thresholds["The paper's"] = PUBLISHED_THRESHOLD
        for label, score in thresholds.items():
            found = (None, 0.0, None) if score is None else (f"{score:.4f}", *metrics.above(outcomes, score))
            rows.append([ranker, label, *found])
    return ResultTable(("Ranker", "Threshold", "Score", "Codes at or above it", "Right among them"), rows)
