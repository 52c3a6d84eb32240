import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.check_cost import check, passes_within
from ml.acceptance import sequential, stages, threshold

RISK = sequential.risk_after(0)


def chance(log_odds):
    return 1 / (1 + np.exp(-log_odds))


def test_retries_share_one_budget_of_risk():
    assert 0.0999 < sum(map(sequential.risk_after, range(10_000))) <= 0.1


@pytest.mark.parametrize(("size", "precision"), [(30, 0.9), (16, 0.75), (41, 0.95)])
def test_a_batch_with_one_error_too_many_rarely_passes_in_any_order(size, precision):
    """Exact: every order of the batch, looking after every answer."""
    orders = list(itertools.combinations(range(size), sequential.failing_errors(size, precision)))
    passed = sum(
        sequential.judge([p not in wrong for p in range(size)], size, precision, RISK).passed for wrong in orders
    )
    assert 0 < passed / len(orders) <= RISK


def test_retrying_a_bad_batch_does_not_get_it_through():
    random = np.random.default_rng(0)
    assert np.mean([passes_within(6, 300, 18, random) for _ in range(200)]) <= 0.1


def test_a_batch_that_is_97_percent_right_usually_passes_despite_its_errors():
    random = np.random.default_rng(0)
    passed, seen = np.array([check(1000, 30, 0, random) for _ in range(100)]).T
    assert passed.mean() > 0.9
    assert np.median(seen) < 350


def test_a_bad_batch_fails_quickly():
    assert sequential.judge([True, True, False] * 7, 1000, 0.95, RISK).failed


@given(st.integers(1, 300), st.lists(st.booleans(), max_size=6), st.sampled_from([0.5, 0.9, 0.95, 0.999, 1.0]))
def test_the_fewest_further_answers_are_exactly_enough(size, begun, precision):
    right = begun[:size]
    verdict = sequential.judge(right, size, precision, RISK)
    if not verdict.passed and not verdict.failed:
        assert sequential.judge(right + [True] * verdict.at_least, size, precision, RISK).passed
        assert not sequential.judge(right + [True] * (verdict.at_least - 1), size, precision, RISK).passed


def test_answers_after_a_gap_do_not_count():
    order = list(range(500))
    step = stages.advance(order, dict.fromkeys(order[1:200], True), [500], [0.01], 0.95, RISK)
    assert (step.confirmed, step.ask) == (0, (0,))


def run_check(right, sizes, error_rates):
    order, answers = np.random.default_rng(0).permutation(len(right)).tolist(), {}
    while (step := stages.advance(order, answers, sizes, error_rates, 0.95, RISK)).ask:
        answers |= {place: right[place] for place in step.ask}
    return step.confirmed, len(answers)


def test_a_wider_stage_reuses_the_answers_of_the_first():
    confirmed, asked = run_check([True] * 1000, [600, 800, 1000], [0.01] * 3)
    assert confirmed == 1000
    assert asked < 1.8 * run_check([True] * 1000, [1000], [0.01])[1]


def test_the_surest_part_is_confirmed_when_the_rest_is_bad():
    assert run_check([True] * 600 + [False] * 400, [600, 1000], [0.01, 0.03])[0] == 600


def test_only_a_batch_large_enough_is_worth_checking():
    curve = threshold.ListCorrection().curve([0.995] * 1000)
    assert not stages.outlook(curve, 20, 0.95, RISK).worthwhile
    large = stages.outlook(curve, 1000, 0.95, RISK)
    assert large.worthwhile
    assert 45 < large.checks < 130
    assert large.sizes[-1] == 1000


def how_many(confidences, calibration, whole=None):
    return threshold.how_many(confidences, *(c.curve(confidences) for c in (calibration, whole or calibration)), 0.95)


def accepted(drift, decisions, seed=0):
    """The share accepted and its true precision, on a list whose confidences are off by `drift` in log odds."""
    random = np.random.default_rng(seed)
    past, waiting = random.normal(2, 2, decisions), -np.sort(-random.normal(2, 2, 2000))
    calibration = threshold.ListCorrection(chance(past), random.random(decisions) < chance(past + drift))
    count = how_many(chance(waiting), calibration)
    return count / 2000, chance(waiting[:count] + drift).mean() if count else 1.0


def test_the_cold_threshold_survives_a_harder_institution():
    share, precision = accepted(drift=-0.8, decisions=0)
    assert share > 0.15
    assert precision >= 0.95


def test_evidence_wins_coverage_without_losing_precision():
    runs = np.array([accepted(0, 2000, seed) for seed in range(10)])
    assert runs[:, 0].min() > accepted(0, 0)[0] + 0.1
    assert 0.95 < runs[:, 1].mean() < 0.97


def test_evidence_of_overconfidence_raises_the_threshold():
    share, precision = accepted(drift=-2, decisions=1000)
    assert share < accepted(-2, 0)[0] / 2
    assert precision > 0.94


def test_certain_confidences_that_prove_wrong_accept_nothing():
    calibration = threshold.ListCorrection([1.0] * 200, [False] * 200)
    assert how_many([1.0] * 50, calibration) == 0


def test_equal_confidences_stay_together_and_no_codes_is_fine():
    confidences = [0.999] * 100 + [0.85] * 1000
    assert how_many(confidences, threshold.ListCorrection()) == 100
    assert how_many([], threshold.ListCorrection()) == 0


def test_a_doubtful_code_does_not_ride_on_the_sure_ones():
    calibration = threshold.ListCorrection([0.999] * 1000 + [0.85] * 1000, [True] * 1850 + [False] * 150)
    assert how_many([0.999] * 1000 + [0.85] * 10, calibration) == 1000


def test_right_first_candidates_are_not_enough_where_mappings_prove_incomplete():
    sure = [0.99] * 500
    first, whole = (
        threshold.ListCorrection(sure, [True] * 500),
        threshold.ListCorrection(sure, [True] * 450 + [False] * 50),
    )
    assert how_many(sure, first) == 500
    assert how_many(sure, first, whole) == 0
