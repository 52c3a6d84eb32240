"""Mines a site's own abbreviations from its decisions, by aligning local words with concept names (IBM model 1)."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from ml import arrays
from ml.arrays import Array
from ml.retrieval.index import Index
from ml.retrieval.lexicon import How, Sense

# Chosen on the benchmark's lab sets: the least rate at which a word must produce another, and the prior odds that a
# concept's word comes from the same local word, or from none.
ROUNDS, FLOOR, PRIOR_ITSELF, PRIOR_NONE = 4, 0.22, 30.0, 4.0
# Counts that are added to a local word's, so that one decision proves little.
SMOOTHING, RATE_SMOOTHING = 3, 0.7
# A produced word must be this rare, and counts in full from the second. A phrase has the words near the best's rate.
LEAST_RARITY, FULL_RARITY, PHRASE_SHARE = 0.2, 0.3, 0.6
# A learnt reading's strength starts here and rises with its rate, for a phrase and for a further word, to a limit.
BASE, PHRASE_SLOPE, WORD_SLOPE, STRONGEST = 0.25, 0.75, 0.6, 0.88


def learn(index: Index, names: Sequence[Sequence[str]], rows: Array) -> tuple[dict[str, list[Sense]], dict[str, float]]:
    """For each local word, the words of concept names that it tends to produce, and how often it produces any."""
    numbers: dict[str, int] = {"": 0}  # The empty word produces what no local word does.
    ptr, local = arrays.ragged([[0, *(numbers.setdefault(w, len(numbers)) for w in dict.fromkeys(n))] for n in names])
    at, lengths = arrays.gather(index.word_ptr, index.text_ptr[rows])
    sources, choices = arrays.gather(ptr, arrays.owners(lengths))
    slot, size = arrays.owners(choices), len(index.words)
    cells, cell = np.unique(local[sources] * size + index.text_words[at][slot], return_inverse=True)
    word, target = np.divmod(cells, size)
    itself = np.array([index.word_ids.get(text, -1) for text in numbers])[word] == target
    chance = prior = np.where(itself, PRIOR_ITSELF, np.where(word == 0, PRIOR_NONE, 1.0))
    for _ in range(ROUNDS):
        share = chance[cell]
        counts = np.bincount(cell, share / np.bincount(slot, share)[slot], len(cells))
        chance = prior * counts / (np.bincount(word, counts)[word] + SMOOTHING)
    rate = counts / (np.bincount(local)[word] + RATE_SMOOTHING)
    kept = np.flatnonzero((rate > FLOOR) & (word > 0) & (index.idf[target] > LEAST_RARITY))
    produced = defaultdict(list)
    for number, found, value in zip(word[kept].tolist(), target[kept].tolist(), rate[kept].tolist(), strict=True):
        produced[number].append((value, found))
    senses = {}
    for text, number in numbers.items():
        if best := sorted(produced.get(number, ()), reverse=True)[:4]:
            phrase = tuple(found for value, found in best if value > PHRASE_SHARE * best[0][0])
            senses[text] = [Sense(phrase, min(STRONGEST, BASE + best[0][0] * PHRASE_SLOPE), How.LEARNT)]
            senses[text] += [
                Sense((found,), BASE + value * WORD_SLOPE, How.LEARNT) for value, found in best[len(phrase) :]
            ]
    yields = np.bincount(word, counts * np.minimum(index.idf[target] / FULL_RARITY, 1), len(numbers))
    return senses, dict(zip(numbers, np.minimum((yields + 1) / (np.bincount(local) + 1), 1).tolist(), strict=True))
