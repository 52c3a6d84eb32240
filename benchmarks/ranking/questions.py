"""Training rows for the default ranker: the features of each code's candidates, in every situation that a site meets.

A question's corpus features always come from a corpus and a model that lack its own decision.
"""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.ranking.data import Sets, fifth, sample
from ml import arrays
from ml.arrays import Array
from ml.domains.labs import SCALE
from ml.ensemble.candidates import CandidateFinder
from ml.ensemble.memory import Memory
from ml.ensemble.model import Model
from ml.ensemble.search import ListProfile, Search
from ml.ensemble.training import fitting
from ml.indexes import Indexes
from ml.types import Example, Term

# Shares of the questions whose concept is taken out of the vocabulary, and that are given example results.
UNANSWERABLE, WITH_RESULTS = 0.07, 0.08
RESULTS = {"Qn": "4.2; 13", "Ord": "negative; positive", "SemiQn": "1:40", "Nom": "yellow; amber"}

# The situation's name, the indexes, the corpus, whether a model is trained on it, and the questions by set.
Situation = tuple[str, Indexes, list[Example], bool, Sets]


class Hiding(CandidateFinder):
    """Ranks some terms as if the vocabulary lacked their concepts."""

    hidden: dict[Term, Array]

    def _choose(self, search: Search, *args: Any) -> Array:
        return np.setdiff1d(super()._choose(search, *args), self.hidden.get(search.query.term, arrays.NO_ROWS))


def situations(indexes: Indexes, sets: Sets) -> Iterator[Situation]:
    def some(count: int, salt: str, part: int | None = None) -> Sets:
        return {n: sample([e for e in own if part in (None, fifth(e))], count, salt) for n, own in sets.items()}

    everything = [example for own in sets.values() for example in own]
    yield "cold", indexes, [], False, some(1500 if len(sets) < 3 else 900, "")
    if indexes.sentences:
        yield "offline", replace(indexes, sentences=None), [], False, some(250, "offline")
    for part in range(5 if len(sets) < 3 else 3):
        yield f"resume{part}", indexes, [e for e in everything if fifth(e) != part], True, some(400, "", part)
    plain = replace(indexes, sentences=None)
    yield "untrained", plain, [e for e in everything if fifth(e) != 3], False, some(120, "", 3)
    for name, own in sets.items():
        others = [example for example in everything if example.group != own[0].group]
        yield "transfer", indexes, others, True, {name: sample(own, 1500 if len(sets) < 3 else 600, "transfer")}
        for size, trained in ((30, False), (250, True)):
            first = sample(own, size, "early")
            rest = sample([example for example in own if example not in first], 120, str(size))
            yield f"early{size}", indexes, first, trained, {name: rest}


def _with_results(indexes: Indexes, example: Example, random: np.random.Generator) -> Term:
    """No set has example results, so they are made up from the target's scale, and one time in ten at random."""
    index = indexes.index
    scale = index.axis_values[SCALE][index.axes[index.rows(example.concepts)[0], SCALE]]
    return example.term._replace(
        examples=RESULTS.get(random.choice(list(RESULTS)) if random.random() < 0.1 else scale, "")
    )


def write(situation: Situation, sets: Sets, folder: Path) -> None:
    name, indexes, corpus, trained, asked = situation
    model = fitting.fit(indexes, corpus, toki=None) if trained else Model()
    finder, random = Hiding(indexes, model, Memory(indexes, corpus)), np.random.default_rng(0)
    for set_name, examples in asked.items():
        draws = random.random(len(examples))
        hide, results = draws < UNANSWERABLE, (draws > 1 - WITH_RESULTS) & bool(indexes.index.axes.any())
        terms = [_with_results(indexes, e, random) if r else e.term for e, r in zip(examples, results, strict=True)]
        targets = [indexes.index.rows(example.concepts) for example in examples]
        finder.hidden = {term: rows for term, rows, h in zip(terms, targets, hide, strict=True) if h}
        profile = ListProfile.of(examples[0].group, [example.term for example in sets[set_name]])
        searches = list(finder.find(terms, profile))
        names = {name: at for at, name in enumerate(sorted({name for s in searches for name in s.features}))}
        ptr = arrays.pointers(len(search.rows) for search in searches)
        values = np.zeros((len(names), ptr[-1]), np.float16)
        for search, start, stop in zip(searches, ptr, ptr[1:], strict=False):
            for feature, column in search.features.items():
                values[names[feature], start:stop] = column
        right = np.concatenate([np.isin(s.rows, rows) for s, rows in zip(searches, targets, strict=True)])
        data = {"values": values, "ptr": ptr, "right": right, "plain": ~hide & ~results}
        arrays.save(folder / f"{set_name}.{name}", data, features=list(names))
