"""Ways to divide decisions into those that a model learns from and those that it is asked."""

import random
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from ml.text import words
from ml.types import Example

ASKED_SHARE = 0.2


class Division(NamedTuple):
    known: list[Example]
    asked: list[Example]


def by_name(examples: Sequence[Example]) -> list[list[Example]]:
    """Decisions grouped by the words of their names."""
    twins = defaultdict(list)
    for example in examples:
        twins[tuple(words(example.term.name))].append(example)
    return [twins[name] for name in sorted(twins)]


def random_split(examples: Sequence[Example], seed: int) -> Division:
    """Four names in five against the fifth. Equal names stay together, so that none is answered by its twin."""
    names = by_name(examples)
    random.Random(seed).shuffle(names)
    cut = max(1, round(ASKED_SHARE * len(names)))
    return Division([one for name in names[cut:] for one in name], [one for name in names[:cut] for one in name])


def list_held_out(examples: Sequence[Example], group: int) -> Division:
    return Division([one for one in examples if one.group != group], [one for one in examples if one.group == group])


def growth(known: Sequence[Example], steps: int) -> list[list[Example]]:
    """The corpus as it grew, from nothing to all of it in equal steps."""
    ordered = sorted(known, key=lambda example: (example.time, example.id))
    return [ordered[:size] for size in sorted({len(ordered) * step // steps for step in range(steps + 1)})]


def sample(examples: Sequence[Example], count: int, seed: int) -> list[Example]:
    """At most `count` of them, in their order."""
    chosen = random.Random(seed).sample(range(len(examples)), min(count, len(examples)))
    return [examples[position] for position in sorted(chosen)]
