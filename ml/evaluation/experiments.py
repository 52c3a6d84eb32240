"""The experiments of the two papers, on a site's own decisions."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ml.baselines.tokens import tokens
from ml.ensemble.engine import Engine
from ml.ensemble.model import Model
from ml.ensemble.ranker import Ranker
from ml.ensemble.search import ListProfile
from ml.ensemble.training import fitting
from ml.evaluation import protocols
from ml.evaluation.metrics import DEPTH, RankingOutcome
from ml.evaluation.plan import EvaluationPlan
from ml.indexes import Indexes
from ml.progress import Progress, silent
from ml.toki import training
from ml.toki.settings import STAGES, TokiSettings
from ml.types import Example

RANDOM, FALSE_POSITIVES, HIERARCHY = STAGES
PUBLISHED_RANDOM, PUBLISHED_FALSE_POSITIVES = 150, 50


class Trial(NamedTuple):
    """One model: what it learnt from, and how each ranker did with it."""

    decisions: int
    concepts: int
    words: int
    outcomes: dict[str, list[RankingOutcome]]


class TokiTrial(NamedTuple):
    label: str
    settings: TokiSettings
    outcomes: list[RankingOutcome]


@dataclass
class Results:
    plan: EvaluationPlan
    splits: list[Trial] = field(default_factory=list)
    lists: dict[int, Trial] = field(default_factory=dict)  # by the group held out
    growth: list[Trial] = field(default_factory=list)
    toki: list[TokiTrial] = field(default_factory=list)


@dataclass
class Evaluation:
    """Trains models of its own, and changes nothing in the indexes."""

    indexes: Indexes
    weights: Ranker
    profiles: Mapping[int, ListProfile]
    plan: EvaluationPlan
    progress: Progress = silent

    def run(self, examples: Sequence[Example]) -> Results:
        plan, results = self.plan, Results(self.plan)
        known, asked = protocols.random_split(examples, plan.seed)
        if "splits" in plan.experiments:
            for number in self._counted(plan.splits, "Random splits"):
                results.splits.append(self._trial(*protocols.random_split(examples, plan.seed + number)))
        groups = [group for group, _ in Counter(example.group for example in examples).most_common()]
        if "lists" in plan.experiments and len(groups) > 1:
            for number in self._counted(min(plan.held_out_lists, len(groups)), "Holding out whole lists"):
                results.lists[groups[number]] = self._trial(*protocols.list_held_out(examples, groups[number]))
        if "growth" in plan.experiments:
            corpora = protocols.growth(known, plan.growth_steps)
            results.growth = [
                self._trial(corpora[step], asked) for step in self._counted(len(corpora), "Corpus growth")
            ]
        if "toki" in plan.experiments:
            results.toki = self._toki(known, asked)
        return results

    def _counted(self, total: int, message: str) -> Iterator[int]:
        for number in range(total):
            self.progress(number, total, message)
            yield number

    def _trial(self, known: list[Example], asked: list[Example]) -> Trial:
        plan = self.plan
        toki = TokiSettings(pairs=plan.toki_pairs) if {"toki", "ensemble"} & set(plan.rankers) else None
        model = fitting.fit(self.indexes, known, toki, plan.seed) if known else Model()
        engine = Engine(self.indexes, model, known, self.weights)
        return Trial(
            len(known),
            len({key for example in known for key in example.concepts}),
            len({token for example in known for token in tokens(example.term.name)}),
            {ranker: self._ask(engine, asked, ranker) for ranker in plan.rankers},
        )

    def _toki(self, known: list[Example], asked: list[Example]) -> list[TokiTrial]:
        model = fitting.fit(self.indexes, known, None, self.plan.seed)
        variants, trials = list(toki_variants(self.plan)), []
        for number in self._counted(len(variants), "TOKI's stages and negatives"):
            label, settings = variants[number]
            heads = training.train(self.indexes, known, settings, self.plan.seed)
            engine = Engine(self.indexes, replace(model, heads=heads), known, self.weights)
            trials.append(TokiTrial(label, settings, self._ask(engine, asked, "toki")))
        return trials

    def _ask(self, engine: Engine, asked: list[Example], ranker: str) -> list[RankingOutcome]:
        chosen = protocols.sample(asked, self.plan.asked, self.plan.seed)
        found = fitting.answers(engine, chosen, self.profiles, ranker, DEPTH)
        return [RankingOutcome.of(ranked.keys, ranked.scores, example.concepts) for example, ranked in found]


def toki_variants(plan: EvaluationPlan) -> Iterator[tuple[str, TokiSettings]]:
    """Later stages build on the count of random negatives that is nearest to the paper's."""
    default = TokiSettings(pairs=plan.toki_pairs)
    yield "Untrained", default._replace(stages=())
    for count in plan.random_negatives:
        yield f"{count} random", default._replace(stages=(RANDOM,), random=count)
    kept = min(plan.random_negatives, key=lambda count: abs(count - PUBLISHED_RANDOM))
    base = default._replace(random=kept, false_positives=PUBLISHED_FALSE_POSITIVES)
    yield f"{kept} random + false positives", base._replace(stages=(RANDOM, FALSE_POSITIVES))
    for count in plan.hierarchy_negatives:
        yield f"{kept} random + false positives + {count} hierarchy", base._replace(hierarchy=count)
    fewest = min(plan.hierarchy_negatives)
    yield f"{kept} random + {fewest} hierarchy", base._replace(stages=(RANDOM, HIERARCHY), hierarchy=fewest)
    yield "Default settings", default
