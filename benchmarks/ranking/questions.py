"""Training rows for the default ranker: the features of each code's candidates, in every situation that a site meets.

A question's corpus features always come from a corpus and a model that lack its own decision.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.ranking.data import Sets, fifth, sample
from ml import arrays
from ml.arrays import Array
from ml.domains.labs import SCALE
from ml.ensemble.candidates import CandidateFinder
from ml.ensemble.memory import Memory
from ml.ensemble.model import Model
from ml.ensemble.ranker import columns
from ml.ensemble.search import ListProfile, Search
from ml.ensemble.training import fitting
from ml.indexes import Indexes
from ml.retrieval import drug_table
from ml.retrieval.index import Scope
from ml.types import DRUG_LEVELS, Example, Link, Term

# Shares of the questions whose concept is taken out of the vocabulary, and that are given example results.
UNANSWERABLE, WITH_RESULTS = 0.07, 0.08
RESULTS = {"Qn": "4.2; 13", "Ord": "negative; positive", "SemiQn": "1:40", "Nom": "yellow; amber"}

# How many questions a set gives in each situation. A suite of fewer than three sets gives twice as many.
COLD, OFFLINE, RESUME, UNTRAINED, TRANSFER, EARLY, OTHER_LEVEL = 800, 120, 300, 80, 300, 140, 60
# The decisions that a young list has, and whether a model has been trained on them.
YOUNG = (("early", 12, False), ("start0", 50, True), ("start1", 50, True), ("early250", 250, True))
# No public set maps detailed names to ingredients, or keeps to another level throughout, so sets are relabelled.
LEVELS = DRUG_LEVELS | {"component": ("strength",)}


class Situation(NamedTuple):
    name: str
    indexes: Indexes
    corpus: list[Example]
    trained: bool
    asked: Sets
    drug_level: str = ""


class Hiding(CandidateFinder):
    """Ranks some terms as if the vocabulary lacked their concepts."""

    hidden: dict[Term, Array]

    def _choose(self, search: Search, *args: Any) -> Array:
        return np.setdiff1d(super()._choose(search, *args), self.hidden.get(search.query.term, arrays.NO_ROWS))


def situations(indexes: Indexes, sets: Sets) -> Iterator[Situation]:
    def some(count: int, salt: str, part: int | None = None) -> Sets:
        count *= 2 if len(sets) < 3 else 1
        return {n: sample([e for e in own if part in (None, fifth(e))], count, salt) for n, own in sets.items()}

    everything = [example for own in sets.values() for example in own]
    plain = replace(indexes, sentences=None)
    yield Situation("cold", indexes, [], False, some(COLD, ""))
    if indexes.sentences:
        yield Situation("offline", plain, [], False, some(OFFLINE, "offline"))
    for part in range(2):
        corpus = [example for example in everything if fifth(example) != part]
        yield Situation(f"resume{part}", indexes, corpus, True, some(RESUME, "", part))
    yield Situation("untrained", plain, [e for e in everything if fifth(e) != 3], False, some(UNTRAINED, "", 3))
    for which in (0, 1):
        asked = dict(list(some(TRANSFER, "transfer").items())[which::2])
        yield Situation("transfer", indexes, [e for n in sets if n not in asked for e in sets[n]], True, asked)
    for name, own in sets.items():
        for title, size, trained in YOUNG:
            first, rest = _split(own, size, EARLY, title)
            yield Situation(title, indexes, first, trained, {name: rest})


def _split(examples: list[Example], known: int, asked: int, salt: str) -> tuple[list[Example], list[Example]]:
    shuffled = sample(examples, len(examples), salt)
    names = {example.term.name.casefold() for example in shuffled[:known]}
    return shuffled[:known], [example for example in shuffled if example.term.name.casefold() not in names][:asked]


def other_levels(indexes: Indexes, sets: Sets) -> Iterator[Situation]:
    """Drug lists as a team would map them that wants one level throughout, by its decisions or by the setting."""
    for level, parts in LEVELS.items():
        for name, own in relabelled(indexes, sets, parts).items():
            for title, size, trained in YOUNG[:2] + YOUNG[3:] * (level == "ingredient"):
                first, rest = _split(own, size, OTHER_LEVEL, level + title)
                yield Situation(f"{level}_{title}", indexes, first, trained, {name: rest})
            if level in DRUG_LEVELS:
                yield Situation(f"{level}_set", indexes, [], False, {name: sample(own, OTHER_LEVEL, level)}, level)


def relabelled(indexes: Indexes, sets: Sets, parts: Sequence[str]) -> Sets:
    """Each target with only these of its parts. A code is dropped if the vocabulary has no such concept."""
    index, table = indexes.index, drug_table.table_of(indexes.index)

    def identity(row: int, kept: Sequence[str]) -> tuple[frozenset[int], list[int]]:
        values = [table.parts[part].of_row[row] * (part in kept) for part in drug_table.PARTS]
        return frozenset(table.ingredients_in(np.array([row])).tolist()), values

    allowed = np.array([part in parts for part in drug_table.PARTS])
    rows = np.flatnonzero(~table.has(np.arange(len(index)))[~allowed].any(axis=0))
    is_ingredient = np.array(index.label("class").values)[index.label("class").of_row[rows]] == "Ingredient"
    known = {}
    for row in rows[is_ingredient | table.has(rows).any(axis=0)].tolist():
        ingredients, values = identity(row, parts)
        known[ingredients, *values] = Link(int(index.keys[row]))

    def targets(example: Example) -> tuple[Link, ...]:
        wanted = [
            (own, *values)
            for ingredients, values in (identity(row, parts) for row in index.rows(example.concepts))
            for own in ([ingredients] if any(values) else [frozenset([one]) for one in ingredients])
        ]
        return tuple(known[one] for one in wanted) if known.keys() >= set(wanted) else ()

    found = {name: [e._replace(targets=targets(e)) for e in own] for name, own in sets.items()}
    return {name: [e for e in own if e.targets] for name, own in found.items()}


def _with_results(indexes: Indexes, example: Example, random: np.random.Generator) -> Term:
    """No set has example results, so they are made up from the target's scale, and one time in ten at random."""
    index = indexes.index
    scale = index.axis_values[SCALE][index.axes[index.rows(example.concepts)[0], SCALE]]
    return example.term._replace(
        examples=RESULTS.get(random.choice(list(RESULTS)) if random.random() < 0.1 else scale, "")
    )


def write(situation: Situation, sets: Sets, scopes: Mapping[int, Scope], folder: Path) -> None:
    indexes, corpus = situation.indexes, situation.corpus
    model = fitting.fit(indexes, corpus, toki=None) if situation.trained else Model()
    finder, random = Hiding(indexes, model, Memory(indexes, corpus)), np.random.default_rng(0)
    for set_name, examples in situation.asked.items():
        inputs, right, rules, plain = [], [], [], []
        for group in sorted({example.group for example in examples}):
            own = [example for example in examples if example.group == group]
            targets = [indexes.index.rows(example.concepts) for example in own]
            draws, has_axes = random.random(len(own)), [indexes.index.axes[rows[0]].any() for rows in targets]
            hide, results = draws < UNANSWERABLE, (draws > 1 - WITH_RESULTS) & has_axes
            terms = [_with_results(indexes, e, random) if r else e.term for e, r in zip(own, results, strict=True)]
            finder.hidden = {term: rows for term, rows, h in zip(terms, targets, hide, strict=True) if h}
            scope = scopes.get(group, Scope())._replace(drug_level=situation.drug_level)
            profile = ListProfile.of(group, [e.term for e in sets[set_name] if e.group == group], scope)
            for search, rows, is_plain in zip(finder.find(terms, profile), targets, ~hide & ~results, strict=True):
                if size := len(search.rows):
                    inputs.append(columns().matrix(search.features, size).astype(np.float16))
                    right.append(np.isin(search.rows, rows))
                    rules.append(sum((plugin.rules(search.features) for plugin in finder.plugins), np.zeros(size)))
                    plain.append(is_plain)
        if inputs:
            values = np.concatenate(inputs)
            used = np.flatnonzero(values.view(np.uint16).any(axis=0))
            data = {"values": np.ascontiguousarray(values[:, used]), "ptr": arrays.pointers(map(len, right))}
            data |= {"right": np.concatenate(right), "rules": np.concatenate(rules), "plain": np.array(plain)}
            arrays.save(folder / f"{set_name}.{situation.name}", data, columns=[columns().names[at] for at in used])
