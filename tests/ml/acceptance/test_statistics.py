from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.check_cost import check_lists, ever_passes, just_failing, passes_falsely, spread_out
from ml.acceptance import sequential, shared, stages, threshold
from ml.acceptance.sequential import Sample

RISK = sequential.risk_after(0)


def chance(log_odds):
    return 1 / (1 + np.exp(-log_odds))


def test_retries_share_one_budget_of_risk():
    assert 0.0999 < sum(map(sequential.risk_after, range(10_000))) <= 0.1


@given(st.integers(0, 400), st.sampled_from([RISK, 1e-4]))
def test_the_exposure_needed_is_where_the_wealth_reaches_its_goal(errors, risk):
    total = sequential.exposure_needed(errors, risk)
    wealth = np.exp(sequential.BETS * total + errors * np.log1p(-sequential.BETS)).mean()
    assert 1 - 1e-9 <= wealth * risk < 1.001


def answered(tickets, exposures, wrong):
    drawn = tickets <= exposures
    return Sample(tickets, exposures, drawn, drawn & wrong)


def test_looking_at_every_part_after_every_answer_keeps_to_the_risk():
    """The worst case: every part is just too low, and the check may stop at any moment with any of them."""
    random, wrong = np.random.default_rng(0), just_failing(120)
    assert 0.04 < np.mean([ever_passes(wrong, random) for _ in range(2000)]) <= 0.1


@pytest.mark.parametrize(("lists", "attempts"), [(1, 2), (3, 1)])
def test_retries_and_shared_checks_do_not_get_a_bad_batch_through(lists, attempts, monkeypatch):
    monkeypatch.setattr(stages, "MOST_STAGES", 4)
    random, wrong = np.random.default_rng(0), np.tile(just_failing(120 // lists), lists)
    assert np.mean([passes_falsely(wrong, lists, random, attempts) for _ in range(60)]) <= 0.1


def test_a_batch_that_is_97_percent_right_usually_passes_despite_its_errors():
    random = np.random.default_rng(0)
    results = [check_lists(spread_out(1000, 30), 1, random) for _ in range(10)]
    assert np.median([(confirmed & ~seen).sum() for confirmed, seen in results]) > 550


def test_a_bad_batch_fails_quickly():
    confirmed, seen = check_lists(spread_out(1000, 330), 1, np.random.default_rng(0))
    assert not confirmed.any()
    assert seen.sum() < 150


def test_a_check_falls_back_to_the_surest_part_when_the_rest_is_bad():
    random, wrong = np.random.default_rng(0), np.pad(spread_out(200, 50), (600, 0))
    results = [check_lists(wrong, 1, random) for _ in range(10)]
    assert np.median([(confirmed & ~seen).sum() for confirmed, seen in results]) > 200
    assert np.median([confirmed.sum() for confirmed, _ in results]) < 780


def test_answers_on_codes_of_a_reviewers_own_choice_never_help_but_their_errors_count():
    tickets = np.random.default_rng(0).exponential(size=500)
    chosen = replace(Sample.undrawn(tickets), answered=np.arange(500) < 400)
    assert not sequential.passes(chosen, 500, 0.95, RISK)
    clean = answered(tickets, np.full(500, 0.3), np.zeros(500, bool))
    assert sequential.passes(clean, 500, 0.95, RISK)
    wrong = np.isin(np.arange(500), np.flatnonzero(~clean.drawn)[:26])
    assert not sequential.passes(replace(clean, answered=clean.drawn | wrong, wrong=wrong), 500, 0.95, RISK)


def test_a_drawn_code_counts_as_wrong_until_it_is_answered():
    sample = answered(np.random.default_rng(0).exponential(size=500), np.full(500, 0.16), np.zeros(500, bool))
    assert sequential.passes(sample, 500, 0.95, RISK)
    late = sample.drawn & (sample.drawn.cumsum() > 3)
    assert not sequential.passes(replace(sample, answered=late), 500, 0.95, RISK)


def test_a_skip_never_turns_a_failure_into_a_pass():
    tickets, exposures = np.array([8.0] + [99.0] * 99), np.array([9.0] + [0.1] * 99)
    right, skipped = (answered(tickets, exposures, np.arange(100) < count) for count in (0, 1))
    assert [sequential.passes(sample, 100, 0.95, RISK) for sample in (right, skipped)] == [False, False]


def test_good_lists_do_not_carry_one_whose_own_sample_is_plainly_bad():
    """The two together are 99% right, and the bad list's confidences go on claiming that it is the better one."""
    curves = [threshold.ListCorrection().curve(sure) for sure in ([0.999] * 20, [0.99] * 980)]
    tickets = np.random.default_rng(0).exponential(size=1000)
    tickets[:4], wrong = 1e-6, np.arange(1000) < 10
    sample = Sample.undrawn(tickets)
    while (step := shared.advance(sample, curves, 0.95, RISK)).sample.waiting.any():
        sample = answered(tickets, step.sample.exposures, wrong)
    assert (step.confirmed[:20].any(), step.confirmed[20:].all()) == (False, True)


def test_codes_that_were_never_open_to_the_draw_do_not_ride_on_the_others():
    tickets, exposures = np.random.default_rng(0).exponential(size=600), np.repeat([1.0, 0.0], [500, 100])
    sample = answered(tickets, exposures, np.zeros(600, bool))
    assert [sequential.passes(sample, size, 0.95, RISK) for size in (500, 600)] == [True, False]


@given(
    st.lists(st.booleans(), min_size=1, max_size=40), st.sampled_from([0.5, 0.95, 0.999]), st.sampled_from([0, 0.99])
)
def test_every_check_ends_and_never_confirms_what_it_knows_to_be_too_low(wrong, precision, confidence):
    wrong, curve = np.array(wrong), threshold.ListCorrection().curve([confidence] * len(wrong))
    sample = Sample.undrawn(np.random.default_rng(0).exponential(size=len(wrong)))
    while (step := stages.advance(sample, curve, precision, RISK)).sample.waiting.any():
        sample = answered(sample.tickets, step.sample.exposures, wrong)
    assert sample.wrong[: step.confirmed].sum() < sequential.failing_errors(step.confirmed, precision)
    assert wrong.any() or step.confirmed


def test_only_a_batch_large_enough_is_worth_checking():
    small, large = (stages.outlook(threshold.ListCorrection().curve([0.995] * n), 0.95, RISK) for n in (20, 1000))
    assert (small.worthwhile, large.worthwhile, large.size) == (False, True, 1000)
    assert [stages.may_be_worthwhile(count, 0.95, RISK) for count in (20, 1000)] == [False, True]
    assert 45 < large.checks < 130


def test_merged_lists_keep_their_own_order_and_a_list_that_proves_worse_comes_last():
    good, bad = threshold.ListCorrection(), threshold.ListCorrection([0.99] * 50, [True, False] * 25)
    order, curve = threshold.merged([bad.curve([0.995, 0.99]), good.curve([0.98, 0.97])])
    assert order.tolist() == [2, 3, 0, 1]
    assert curve.precision[-1] == pytest.approx(curve.chance.mean())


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
    assert runs[:, 0].mean() > 1.15 * accepted(0, 0)[0]
    assert runs[:, 1].min() > 0.95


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
    calibration = threshold.ListCorrection([0.999] * 1000 + [0.93] * 1000, [True] * 1930 + [False] * 70)
    assert how_many([0.999] * 1000 + [0.93] * 10, calibration) == 1000


def test_a_low_required_precision_still_accepts_no_mere_guess():
    confidences = [0.9] * 100 + [0.65] * 10
    curve = threshold.ListCorrection().curve(confidences)
    assert curve.chance[-1] > 0.5
    assert threshold.how_many(confidences, curve, curve, 0.5) == 100


def test_right_first_candidates_are_not_enough_where_mappings_prove_incomplete():
    sure = [0.99] * 500
    first, whole = (
        threshold.ListCorrection(sure, [True] * 500),
        threshold.ListCorrection(sure, [True] * 450 + [False] * 50),
    )
    assert how_many(sure, first) == 500
    assert how_many(sure, first, whole) == 0
