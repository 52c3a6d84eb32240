"""Trains a model on decisions, and scores decisions with models that did not see them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from hashlib import blake2b

import numpy as np

from ml.arrays import Progress, silent
from ml.corpus.maxent import Maxent
from ml.corpus.tfidf import TfIdf
from ml.ensemble import tuning
from ml.ensemble.confidence import Calibration
from ml.ensemble.engine import Engine, Ranked
from ml.ensemble.model import Model
from ml.ensemble.shortlist import Setting, corpus_tokens
from ml.library import Library
from ml.text import words
from ml.toki import training
from ml.toki.settings import TokiSettings
from ml.types import Example

FOLDS = 5
# Out-of-fold answers are wanted for this many decisions of a list, and of all lists together.
PER_LIST, IN_ALL = 1500, 9000

Answer = tuple[Example, Ranked]


def fit(
    library: Library,
    examples: Sequence[Example],
    toki: TokiSettings | None = TokiSettings(),  # noqa: B008
    seed: int = 0,
    progress: Progress = silent,
) -> Model:
    """With `toki=None` the model keeps the library's heads, which saves most of the time."""
    events = [(corpus_tokens(example.term), key) for example in examples for key in example.concepts]
    token_lists, outcomes = [tokens for tokens, _ in events], [key for _, key in events]
    progress(0, 1, "Training Maxent, Whoosh and the encoder")
    return Model(
        Maxent.fit(token_lists, outcomes),
        TfIdf.fit(token_lists, outcomes),
        tuning.fit(library, examples, seed),
        training.train(library, examples, toki, seed, progress) if toki else {},
    )


def draw(example: Example) -> float:
    """A fixed number in [0, 1). Equal names get the same, so that no decision is answered by its twin."""
    return int.from_bytes(blake2b(" ".join(words(example.term.name)).encode(), digest_size=6).digest()) / 2**48


def answers(engine: Engine, examples: Sequence[Example], settings: Mapping[int, Setting]) -> Iterator[Answer]:
    by_group = defaultdict(list)
    for example in examples:
        by_group[example.group].append(example)
    for group, own in by_group.items():
        ranked = engine.rank([example.term for example in own], top=10, setting=settings.get(group, Setting(group)))
        yield from zip(own, ranked, strict=True)


def reciprocal_rank(answer: Answer) -> float:
    example, ranked = answer
    return next((1 / rank for rank, key in enumerate(ranked.keys, 1) if key in example.concepts), 0.0)


def folds(examples: Sequence[Example]) -> Iterator[tuple[list[Example], list[Example]]]:
    """(known, asked) for each fold. A large list is asked only in part."""
    sizes: dict[int, int] = defaultdict(int)
    for example in examples:
        sizes[example.group] += 1
    quota = min(PER_LIST, max(200, IN_ALL // max(1, len(sizes))))
    places = [divmod(FOLDS * draw(example), 1) for example in examples]
    for fold in range(FOLDS):
        pairs = list(zip(examples, places, strict=True))
        known = [example for example, (own, _) in pairs if own != fold]
        if asked := [example for example, (own, rest) in pairs if own == fold and rest * sizes[example.group] < quota]:
            yield known, asked


def calibrate(found: Sequence[Answer]) -> Calibration:
    found = [(example, ranked) for example, ranked in found if ranked.keys]
    if not found:
        return Calibration()
    return Calibration.fit(
        np.array([ranked.logit for _, ranked in found]),
        np.array([ranked.signs for _, ranked in found]),
        np.array([ranked.keys[0] in example.concepts for example, ranked in found]),
        np.array([example.group for example, _ in found]),
    )
