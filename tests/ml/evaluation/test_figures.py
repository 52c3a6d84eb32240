import pytest

from ml.evaluation import metrics, protocols
from ml.evaluation.experiments import toki_variants
from ml.evaluation.metrics import RankingOutcome
from ml.evaluation.plan import EvaluationPlan
from ml.types import Example, Link, Term

OUTCOMES = [
    RankingOutcome.of([1, 2, 3], [0.9, 0.1, 0.0], [1, 3]),
    RankingOutcome.of([4, 5], [0.6, 0.4], [5]),
    RankingOutcome.of([6], [0.6], [6]),
    RankingOutcome.of([], [], [7]),
]
EXAMPLES = [
    Example(Term(name), (Link(number),), group, 2 * number + group, time=-number)
    for number in range(50)
    for group, name in enumerate((f"Test {number}", f"TEST-{number}"))
]


def test_a_code_counts_when_any_target_is_found():
    assert [metrics.top(OUTCOMES, k) for k in (1, 2, 100)] == [50, 75, 75]


def test_precision_and_recall_count_pairs():
    assert metrics.precision_recall_f1(OUTCOMES, 1) == pytest.approx((100 * 2 / 3, 100 * 2 / 5, 50))
    assert metrics.precision_recall_f1(OUTCOMES, 100) == pytest.approx((100 * 4 / 6, 80, 100 * 8 / 11))
    assert metrics.figures([]) == [0] * len(metrics.NAMES)


def test_a_threshold_cannot_part_equal_scores():
    assert metrics.lowest_threshold(OUTCOMES[::-1], 100) == 0.9
    assert metrics.lowest_threshold(OUTCOMES, 60) == 0.6
    assert metrics.lowest_threshold(OUTCOMES[1:2], 60) is None
    assert metrics.above(OUTCOMES, 0.6) == pytest.approx((75, 100 * 2 / 3))
    assert metrics.above(OUTCOMES, 0.95) == (0, None)


def test_a_split_keeps_equal_names_together_and_follows_its_seed():
    known, asked = protocols.random_split(EXAMPLES, 3)
    assert (len(known), len(asked)) == (80, 20)
    assert not {example.concepts for example in known} & {example.concepts for example in asked}
    assert protocols.random_split(EXAMPLES, 3).asked == asked != protocols.random_split(EXAMPLES, 4).asked


def test_the_corpus_grows_in_time_order():
    steps = protocols.growth(EXAMPLES, 4)
    assert [len(step) for step in steps] == [0, 25, 50, 75, 100]
    assert steps[1][0].term.name == "Test 49"
    assert [len(step) for step in protocols.growth(EXAMPLES[:2], 12)] == [0, 1, 2]


def test_tokis_variants_are_the_papers():
    variants = dict(toki_variants(EvaluationPlan()))
    assert [v.random for v in variants.values() if v.stages == ("random",)] == [1, 50, 100, 150, 200, 250]
    full = variants["150 random + false positives + 9 hierarchy"]
    assert (full.random, full.false_positives, full.hierarchy, len(full.stages)) == (150, 50, 9, 3)
    assert variants["150 random + 3 hierarchy"].stages == ("random", "hierarchy")
