"""What a list's decisions have in common, whatever their subject. A few dozen decisions are enough to show it."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from ml import arrays
from ml.arrays import Array
from ml.ensemble.search import Search
from ml.plugins import FeatureNames, Features, Plugin
from ml.retrieval.index import FACT
from ml.text import MAX_CHARACTERS, words

LATEST = 1000  # Conventions are read from this many of a list's latest decisions.
# With this many decisions, a list's averages are half believed.
HALF_BELIEVED = 10
# How general a concept is shows in these facts.
GENERALITY = ("length", "children", "rarest_word")

Counts = tuple[Array, Array]  # sorted values, and how often each occurs


class _Habits(NamedTuple):
    size: int
    classes: Counts
    partitions: Counts
    added: Counts  # the words that a target's name has and its code lacks
    generality: Array
    centre: Array


class Conventions(Plugin):
    names = FeatureNames(
        "decided_in_list class_habit vocabulary_habit list_centre "
        + " ".join(f"usual_{fact} beyond_usual_{fact}" for fact in GENERALITY),
        relative="adds_usual adds_unusual adds_rarest",
    )

    def __init__(self, *sources: Any) -> None:
        super().__init__(*sources)
        self.habits = lru_cache(100)(self._habits)

    def _generality(self, rows: Array) -> Array:
        return self.index.facts[rows][:, [FACT[fact] for fact in GENERALITY]]

    def _habits(self, group: int) -> _Habits | None:
        index, memory = self.index, self.memory
        latest = sorted(np.flatnonzero(memory.groups == group).tolist(), key=lambda at: memory.examples[at].time)
        if not (latest := latest[-LATEST:]):
            return None
        rows = memory.rows[latest]
        typed = [set(words(memory.examples[at].term.name[:MAX_CHARACTERS])) for at in latest]
        found, counts = index.name_words(rows)
        pairs = zip(found.tolist(), arrays.owners(counts).tolist(), strict=True)
        added = np.array([word for word, at in pairs if index.words[word] not in typed[at]], int)
        return _Habits(
            len(rows),
            np.unique(index.label("class").of_row[rows], return_counts=True),
            np.unique(index.partition_of(rows), return_counts=True),
            np.unique(added, return_counts=True),
            self._generality(rows).mean(axis=0),
            arrays.unit_length(self.indexes.subword.vectors[rows].mean(axis=0)),
        )

    def describe(self, search: Search, rows: Array) -> Features:
        if not (habits := self.habits(search.profile.group)):
            return {}
        index, belief = self.index, habits.size / (habits.size + HALF_BELIEVED)

        def rarity(counts: Counts, values: Array) -> Array:
            """From 0 for what the list always does, to nearly 1 for what it has not done in a thousand decisions."""
            return np.log((habits.size + 1) / (arrays.look_up(*counts, values) + 1)) / np.log(LATEST)

        found, counts = index.name_words(rows)
        meant = np.array([word for piece in search.query.pieces for sense in piece.senses for word in sense.words])
        unsaid, first = ~np.isin(found, meant), arrays.pointers(counts)[:-1]
        uses, unusual = arrays.look_up(*habits.added, found), rarity(habits.added, found) * unsaid
        features: Features = {
            "decided_in_list": belief,
            "class_habit": rarity(habits.classes, index.label("class").of_row[rows]),
            "vocabulary_habit": rarity(habits.partitions, index.partition_of(rows)),
            "list_centre": self.indexes.subword.vectors[rows] @ habits.centre * belief,
            "adds_usual": np.add.reduceat(np.sqrt(uses / (habits.size + HALF_BELIEVED)) * unsaid, first),
            "adds_unusual": -np.log1p(np.add.reduceat(unusual, first)),
            "adds_rarest": -np.maximum.reduceat(unusual, first),
        }
        for fact, usual, own in zip(GENERALITY, habits.generality, self._generality(rows).T, strict=True):
            features |= {f"usual_{fact}": usual * belief, f"beyond_usual_{fact}": (own - usual) * belief}
        return features
