"""Lets what a code says overrule what the ranker has learnt: a candidate that contradicts the code gives way."""

from collections.abc import Callable
from functools import cache, lru_cache

import numpy as np

from ml import arrays
from ml.arrays import Array
from ml.ensemble.ranker import KEPT, columns
from ml.knowledge import conflicts
from ml.retrieval.index import Index
from ml.types import Axes, Entry, Term

# A contradicted candidate keeps this share of its confidence.
DOUBT = 0.4
# This many candidates are checked, if within these log odds of the first. Others have too little confidence to mislead.
CHECKED, NEAR = 8, 3.0
# A rival takes a contradicted candidate's place, by this lead, if it has these log odds against "none is right".
# Where there is no such rival, the code's own unit or specimen is usually what is wrong.
LEAD, PLAUSIBLE = 1.0, -2.5
# It must also fit the code's words about as well: these features may be lower by this much. A rival that is
# within CLOSE log odds need not, since the ranker already finds it nearly as good.
SLACK, CLOSE = {"explains_name": 0.05, "best_match": 0.1}, 2.5


@lru_cache(maxsize=2)
def _entries(index: Index) -> Callable[[int], Entry]:
    @lru_cache(maxsize=50_000)
    def entry(row: int) -> Entry:
        """As much of a concept as the index keeps, which is what the checks read."""
        partition = index.partitions[index.partition_of(np.array([row]))[0]]
        axes = Axes(*(values[at] for values, at in zip(index.axis_values, index.axes[row].tolist(), strict=True)))
        return Entry(
            int(index.keys[row]),
            index.strings(index.text_ptr[row : row + 1])[0],
            partition.domain,
            partition.vocabulary,
            index.label("class").values[index.label("class").of_row[row]],
            axes=axes if any(axes) else None,
            example_units=index.example_units[index.units[row]],
        )

    return entry


def apply(index: Index, term: Term, rows: Array, inputs: Array, logits: Array, settled: Array) -> tuple[Array, Array]:
    """The log odds once contradicted leaders have given way, and a factor for each candidate's confidence.

    `settled` marks the candidates that a person chose for this very name. They keep their place.
    """
    entry, first = _entries(index), int(logits.argmax())

    @cache
    def failed(at: int) -> set[str]:
        return {conflict.id for conflict in conflicts.check(term, entry(int(rows[at])))}

    # "Suspected gout" is better served by gout, with a warning, than by the suspicion of another disease.
    if failed(first) - {"context"} and not settled[first]:
        fit = inputs[:, [columns().at[name] for name in SLACK]]
        fits = (fit >= fit[first] - list(SLACK.values())).all(axis=1) | (logits > logits[first] - CLOSE)
        # Any LOINC term for the same analyte fits well enough.
        components = index.axes[rows, 0]
        fits |= (components == components[first]) & (components > 0)
        order = arrays.largest(logits, KEPT).tolist()
        rivals = (at for at in order if fits[at] and logits[at] > PLAUSIBLE and not failed(at) - {"context"})
        if (rival := next(rivals, None)) is not None:
            # All that were ahead of the rival go behind it, in their order.
            ahead = np.isin(np.arange(len(rows)), order[: order.index(rival)])
            logits = logits - ahead * (logits[first] - logits[rival] + LEAD)
    factors = np.ones(len(rows))
    for at in arrays.largest(logits, CHECKED).tolist():
        if logits[at] > logits.max() - NEAR and failed(at):
            factors[at] = DOUBT
    return logits, factors
