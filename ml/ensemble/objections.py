"""Lets what a code says overrule what the ranker has learnt: a candidate that contradicts the code gives way."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from ml import arrays
from ml.arrays import Array
from ml.ensemble.ranker import KEPT, columns
from ml.knowledge import conflicts
from ml.retrieval.index import Index
from ml.types import Axes, Entry, Term

# A contradicted candidate keeps this share of its confidence.
DOUBT = 0.4
# Candidates within these log odds of the first are checked. The others have too little confidence to mislead.
NEAR = 3.0
# A rival takes a contradicted candidate's place, by this lead, if it has these log odds against "none is right".
# Where there is no such rival, the code's own unit or specimen is usually what is wrong.
LEAD, PLAUSIBLE = 1.0, -2.5
# It must also fit the code's words about as well: these features may be lower by this much.
SLACK = {"explains_name": 0.05, "best_match": 0.1}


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
            axes=axes if any(axes) else None,
            example_units=index.example_units[index.units[row]],
        )

    return entry


def apply(index: Index, term: Term, rows: Array, inputs: Array, logits: Array, settled: Array) -> tuple[Array, Array]:
    """The log odds once contradicted leaders have given way, and a factor for each candidate's confidence.

    `settled` marks the candidates that a person chose for this very name. They keep their place.
    """
    order = arrays.largest(logits, KEPT).tolist()
    first, entry, factors = order[0], _entries(index), np.ones(len(rows))

    def failed(at: int) -> set[str]:
        found = {conflict.id for conflict in conflicts.check(term, entry(int(rows[at])))}
        factors[at] = DOUBT if found else 1
        return found

    near = [failed(at) for at in order if logits[at] > logits[first] - NEAR]
    # "Suspected gout" is better served by gout, with a warning, than by the suspicion of another disease.
    if not near[0] - {"context"} or settled[first]:
        return logits, factors
    fit = inputs[:, [columns().at[name] for name in SLACK]]
    adequate = (fit >= fit[first] - list(SLACK.values())).all(axis=1) & (logits > PLAUSIBLE)
    for place, at in enumerate(order):
        if adequate[at] and not failed(at) - {"context"}:
            # Those ahead of it that do not fit the words go behind it too, in their order.
            logits = logits.copy()
            logits[order[:place]] -= logits[first] - logits[at] + LEAD
            break
    return logits, factors
