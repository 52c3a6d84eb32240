"""Scores decisions with models that did not see them, and learns from that how to rank and trust each list."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean

import numpy as np

from ml import arrays
from ml.ensemble.calibration import Calibration
from ml.ensemble.candidates import Setting
from ml.ensemble.engine import Engine
from ml.ensemble.model import Model
from ml.ensemble.ranker import KEPT, Ranker
from ml.ensemble.scoring import Judge, Sheet
from ml.ensemble.training import fitting, networks
from ml.ensemble.training.fitting import Answer
from ml.ensemble.training.networks import Question
from ml.indexes import Library
from ml.progress import Progress, silent
from ml.types import Example

FOLDS, PARTS = 5, 3
# Out-of-fold answers are wanted for about this many decisions, and for at least this many of each list.
IN_ALL, PER_LIST = 10_000, 200
# With fewer decisions than these, in all and in one list, the shipped ranker stays as it is.
LEAST_IN_ALL, LEAST_IN_LIST = 300, 50
# It also stays unless adapting adds this much to the mean reciprocal rank. Less than that is chance.
LEAST_GAIN = 0.005

Scored = tuple[Example, Sheet]
Judged = tuple[Example, Sheet, Ranker]  # with a ranker that has not seen it


def folds(examples: Sequence[Example]) -> Iterator[tuple[list[Example], list[Example]]]:
    """(known, asked) for each fold. Large lists are asked only in part."""
    sizes = Counter(example.group for example in examples)
    quota = max(sizes.values(), default=0)
    while quota > PER_LIST and sum(min(size, quota) for size in sizes.values()) > IN_ALL:
        quota = int(0.9 * quota)
    places = [(example, *divmod(FOLDS * fitting.draw(example), 1)) for example in examples]
    for fold in range(FOLDS):
        if asked := [e for e, own, rest in places if own == fold and rest * sizes[e.group] < quota]:
            yield [example for example, own, _ in places if own != fold], asked


def _score(engine: Engine, asked: Sequence[Example], settings: Mapping[int, Setting]) -> Iterator[Scored]:
    """Each sheet is cut to the ranker's favourites and each single ranker's first."""
    for setting, own in fitting.by_list(asked, settings):
        for example, sheet in zip(own, engine.sheets([e.term for e in own], setting, engine.weights), strict=True):
            if len(sheet.rows):
                logits = sheet.logits(engine.weights, 0)
                logits[[scores.argmax() for scores in sheet.singles.values()]] += 1e3
                logits[np.isin(sheet.rows, engine.library.index.rows(example.concepts))] += 1e3
                yield example, sheet.take(arrays.largest(logits, KEPT))


def _adapted(library: Library, weights: Ranker, scored: Sequence[Scored]) -> Ranker:
    rights = (np.isin(sheet.rows, library.index.rows(example.concepts)) for example, sheet in scored)
    questions = [Question(s.inputs, right, e.group, s.rules) for (e, s), right in zip(scored, rights, strict=True)]
    return networks.adapt(weights, questions) if questions else weights


def _crossed(library: Library, weights: Ranker, scored: Sequence[Scored]) -> list[Judged]:
    """Each decision with a ranker that was adapted to the other parts."""
    parts = [(int(1000 * fitting.draw(pair[0])) % PARTS, pair) for pair in scored]
    rankers = [_adapted(library, weights, [pair for part, pair in parts if part != own]) for own in range(PARTS)]
    return [(*pair, rankers[part]) for part, pair in parts]


def _answers(library: Library, judged: Sequence[Judged], calibration: Calibration) -> list[Answer]:
    return [(e, Judge(library.index, w, calibration, e.group).order(sheet, "ensemble", 10)) for e, sheet, w in judged]


def _quality(library: Library, judged: Sequence[Judged]) -> float:
    return fmean(map(fitting.reciprocal_rank, _answers(library, judged, Calibration())))


def adapt(
    library: Library,
    model: Model,
    examples: Sequence[Example],
    settings: Mapping[int, Setting],
    weights: Ranker,
    progress: Progress = silent,
) -> list[Answer]:
    """Gives the model its calibration, and its own ranker if that does better. Returns the out-of-fold answers."""
    scored: list[Scored] = []
    for fold, (known, asked) in enumerate(folds(examples)):
        progress(fold, FOLDS + 1, "Scoring decisions out of fold")
        scored += _score(Engine(library, fitting.fit(library, known, toki=None), known, weights), asked, settings)
    sizes = Counter(example.group for example, _ in scored)
    large = [pair for pair in scored if sizes[pair[0].group] >= LEAST_IN_LIST]
    judged = [(*pair, weights) for pair in large]
    if len(large) >= LEAST_IN_ALL:
        progress(FOLDS, FOLDS + 1, "Adapting the ranker to these lists")
        crossed = _crossed(library, weights, large)
        if _quality(library, crossed) > _quality(library, judged) + LEAST_GAIN:
            judged, model.ranker = crossed, _adapted(library, weights, large)
    judged += [(*pair, weights) for pair in scored if sizes[pair[0].group] < LEAST_IN_LIST]
    found = _answers(library, judged, Calibration())
    if not found:
        return []
    logits, signs, clues = (
        np.array([getattr(ranked, part) for _, ranked in found]) for part in ("logit", "signs", "clues")
    )
    groups, right = np.array([e.group for e, _ in found]), np.array([r.keys[0] in e.concepts for e, r in found])
    model.calibration.fit_right(logits, signs, right, groups)
    several = np.array([len(example.targets) > 1 for example, _ in found])
    model.calibration.fit_several(clues[right], several[right], groups[right])
    return _answers(library, judged, model.calibration)
