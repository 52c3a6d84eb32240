import pytest

from mapper.codelists.models import Policy
from mapper.ranking.models import Candidates
from review.auto_accept import accepting, checking, planning, plot
from review.browse import filters, queue
from review.decisions import bulk_actions, services, sheets, visibility
from review.decisions.answers import Answer
from review.decisions.selectors import states_sync
from review.decisions.targets import targets_for
from review.learning import rank_jobs
from review.models import CodeState, Phase, Status
from review.records import snapshot


@pytest.fixture(autouse=True)
def small_batches_are_checked(monkeypatch):
    """By default a batch waits until it has many hundreds of codes."""
    monkeypatch.setattr("ml.acceptance.stages.WORTHWHILE", 0.6)


def test_the_sample_leads_the_queue_and_looks_undecided(ranked):
    ranked.add(5, 0.3, frequency=1000), ranked.add(300, frequency=1)
    ranked.follow()
    sample = ranked.sample()
    assert 12 <= len(sample) <= 45
    assert sample != sorted(ranked.accepted())[: len(sample)]
    first = queue.upcoming(filters.view_of(ranked.list, ranked.reviewer), limit=12, hold=0)
    assert {state.pk for state in first} <= set(sample)
    shown = visibility.show(ranked.list, ranked.reviewer, first)
    assert {(code.status, code.answer) for code in shown} == {(Status.NOT_REVIEWED, None)}


def test_a_clean_sample_settles_the_batch_and_not_before(ranked):
    ranked.add(300)
    ranked.follow()
    answered = 0
    while sample := ranked.sample():
        ranked.answer(sample[:-1], ranked.first)
        ranked.follow()
        assert (ranked.accepted(settled=True), ranked.sample()) == (set(), sample[-1:])
        ranked.answer(sample[-1:], ranked.first)
        ranked.follow()
        answered += len(sample)
    assert 35 <= answered <= 85
    assert len(ranked.accepted(settled=True)) == ranked.batch().settled == 300 - answered
    assert ranked.batch().outcome == "Settled"


def test_an_error_asks_for_more_and_the_batch_still_settles(ranked):
    ranked.add(300)
    ranked.follow()
    sample = ranked.sample()
    ranked.finish_check(wrong=sample[:1])
    batch = ranked.batch()
    assert (batch.wrong, batch.outcome) == (1, "Settled")
    assert len(sample) < batch.checked < 150


def test_a_failure_returns_the_rest_raises_the_threshold_and_spends_risk(ranked):
    ids = ranked.add(300)
    ranked.follow()
    first_risk = ranked.batch().risk
    ranked.finish_check(wrong=ids[::3])
    assert ranked.batch().outcome == "Returned to the queue"
    assert ranked.accepted() == set()
    assert len(ranked.ids(status=Status.NOT_REVIEWED)) == 300 - ranked.batch().checked
    assert planning.raised_to(ranked.list) == 0.997
    assert ranked.follow() == 0
    assert planning.risk(ranked.list) + first_risk < 0.1


def test_the_surest_part_settles_when_the_rest_is_bad(ranked):
    sure, doubtful = ranked.add(480, 0.999), ranked.add(120, 0.965)
    ranked.follow()
    assert ranked.accepted() == {*sure, *doubtful}
    ranked.finish_check(wrong=doubtful)
    assert ranked.batch().outcome == "Settled in part"
    assert ranked.accepted() == ranked.accepted(settled=True)
    assert len(ranked.accepted() & set(sure)) > len(sure) / 3
    assert len(ranked.accepted() & set(doubtful)) <= 0.05 * ranked.batch().confirmed
    assert ranked.follow() == 0


@pytest.mark.parametrize("how", ["more targets", "flag", "no match", "skip", "bulk"])
def test_only_the_same_whole_answer_is_right(ranked, how):
    ranked.add(200)
    ranked.follow()
    code = ranked.sample()[:1]
    if how == "more targets":
        ranked.answer(code, ranked.first, ranked.other)
    elif how == "skip":
        checking.skip(code[0])
    elif how == "bulk":
        states = CodeState.objects.filter(pk__in=code)
        services.decide_many(code_list=ranked.list, states=states, user=ranked.reviewer, answer=None)
    else:
        ranked.answer(code, ranked.first, status=Status.FLAGGED if how == "flag" else Status.NO_MATCH)
    ranked.follow()
    assert (ranked.batch().checked, ranked.batch().wrong) == (1, 1)


def test_a_skip_stops_counting_against_the_machine_once_somebody_gives_its_answer(ranked):
    ranked.add(200)
    ranked.follow()
    right, wrong = ranked.sample()[:2]
    checking.skip(right), checking.skip(wrong)
    ranked.answer([right], ranked.first), ranked.answer([wrong], ranked.other)
    ranked.follow()
    assert (ranked.batch().checked, ranked.batch().wrong) == (2, 1)


def test_a_skipped_code_is_left_to_people(ranked):
    ranked.add(300)
    ranked.follow()
    code = ranked.sample()[0]
    checking.skip(code)
    ranked.finish_check()
    ranked.follow()
    assert ranked.ids(status=Status.NOT_REVIEWED) == {code}


def test_an_undone_answer_is_asked_again_even_after_the_verdict(ranked):
    ranked.add(200)
    ranked.follow()
    code = ranked.sample()[0]
    ranked.answer([code], ranked.other)
    ranked.follow()
    services.undo(state=CodeState.objects.get(pk=code), user=ranked.reviewer)
    ranked.follow()
    assert code in ranked.sample()
    assert ranked.batch().wrong == 0
    ranked.finish_check()
    services.undo(state=CodeState.objects.get(pk=code), user=ranked.reviewer)
    ranked.follow()
    assert ranked.ids(status=Status.NOT_REVIEWED) == {code}


@pytest.mark.parametrize(("undone", "stands"), [(2, True), (12, False)])
def test_a_verdict_falls_when_many_of_its_answers_are_undone_one_by_one(ranked, undone, stands):
    ranked.add(300)
    ranked.follow()
    ranked.finish_check()
    for code in sorted(ranked.ids(status=Status.APPROVED))[:undone]:
        services.undo(state=CodeState.objects.get(pk=code), user=ranked.reviewer)
        accepting.follow(ranked.list, accept=False)
    assert bool(ranked.accepted(settled=True)) == stands


@pytest.mark.parametrize("pre_ticked", [True, False])
def test_a_tick_that_a_sheet_set_does_not_make_a_returned_code_right(ranked, pre_ticked):
    ranked.add(300)
    ranked.follow()
    code = ranked.sample()[0]
    services.answers_undo(ranked.batch().batch, among=[code])
    answer = Answer(Status.APPROVED, targets_for([(ranked.first, "MAPS_TO")]))
    row = sheets.RowAnswer({code: CodeState.objects.get(pk=code).version}, answer, pre_ticked)
    assert sheets.approve(code_list=ranked.list, user=ranked.reviewer, rows=[row]).left == {}
    ranked.follow()
    assert (ranked.batch().checked, ranked.batch().wrong) == (1, pre_ticked)


@pytest.mark.parametrize("policy", [Policy.SECOND, Policy.DUAL])
def test_under_second_review_the_sample_needs_two_people(ranked, reviewer2, policy):
    ranked.add(150)
    ranked.set(policy=policy)
    ranked.follow()
    checked = 0
    while sample := ranked.sample():
        ranked.answer(sample, ranked.first)
        ranked.follow()
        assert (ranked.batch().checked, ranked.accepted(settled=True)) == (checked, set())
        ranked.answer(sample, ranked.first, user=reviewer2)
        ranked.follow()
        checked += len(sample)
    assert len(ranked.accepted(settled=True)) == 150 - checked > 50


def test_small_batches_pool_until_checking_saves_work(ranked):
    ranked.add(1, 0.2), ranked.add(30)
    ranked.follow()
    assert (ranked.batch().phase, ranked.sample()) == (Phase.POOLING, [])
    ranked.add(170)
    ranked.follow()
    assert ranked.list.acceptances.count() == 1
    assert len(ranked.batch().members) == 200


def test_a_sure_pool_carries_codes_that_would_not_do_alone(ranked):
    ranked.add(1, 0.2)
    weaker = ranked.add(5, 0.965)
    assert ranked.follow() == 0
    ranked.add(3, 0.9995)
    assert ranked.follow() == 3
    ranked.add(3, 0.9995)
    ranked.follow()
    assert ranked.accepted() >= set(weaker)


def test_a_pool_is_checked_when_the_queue_empties_or_an_admin_says_so(ranked):
    hard, _ = ranked.add(1, 0.2), ranked.add(10)
    ranked.follow()
    ranked.answer(hard, ranked.other)
    ranked.follow()
    assert ranked.sample()
    ranked.finish_check()
    ranked.add(1, 0.2), ranked.add(10)
    ranked.follow()
    assert not ranked.sample()
    accepting.check_now(acceptance=ranked.batch(), user=ranked.admin)
    assert ranked.sample()


def test_a_frozen_batch_takes_no_more_codes_and_they_do_not_ride_on_its_check(ranked):
    ranked.add(1, 0.2), ranked.add(200)
    ranked.follow()
    later = ranked.add(20)
    ranked.follow()
    ranked.finish_check()
    assert ranked.accepted(settled=False) == set(later)


def test_a_check_moves_on_by_itself(ranked, run_jobs, django_capture_on_commit_callbacks):
    ranked.add(150)
    ranked.follow()
    ranked.set(trains=False)
    for _ in range(5):
        with django_capture_on_commit_callbacks(execute=True):
            ranked.answer(ranked.sample(), ranked.first)
        run_jobs()
    assert ranked.batch().outcome == "Settled"


def test_a_pooled_code_that_a_newer_ranking_doubts_stays_until_the_check_and_never_settles(ranked, monkeypatch):
    monkeypatch.setattr("ml.acceptance.stages.WORTHWHILE", 1.0)
    ranked.add(1, 0.2)
    doubted, sure = ranked.add(4, 0.999), ranked.add(300)
    ranked.follow()
    assert set(rank_jobs.rerankable(ranked.list).values_list("pk", flat=True)) >= {*doubted, *sure}
    Candidates.objects.filter(pk__in=doubted[:2]).update(mapping=[[ranked.other, "MAPS_TO"]], confidence=0.5)
    Candidates.objects.filter(pk__in=doubted[2:]).update(conflicts=["unit"])
    states_sync(doubted)
    ranked.follow()
    assert ranked.accepted() == {*doubted, *sure}
    assert {record.score for record in snapshot.records(ranked.list) if record.id in doubted} == {0.999}
    assert plot.of(planning.plan(ranked.list)).threshold == 0.997

    accepting.check_now(acceptance=ranked.batch(), user=ranked.admin)
    assert ranked.accepted() == set(sure)
    assert not rank_jobs.rerankable(ranked.list).filter(status=Status.AUTO_ACCEPTED).exists()
    ranked.finish_check()
    assert len(ranked.accepted(settled=True)) > 200


def test_a_precision_that_is_raised_during_a_check_applies_to_it(ranked):
    ranked.add(300)
    ranked.follow()
    ranked.set(required_precision=0.98)
    ranked.finish_check()
    assert ranked.batch().precision == 0.98
    assert ranked.batch().checked > 100


def test_a_check_finishes_without_its_archived_and_deleted_codes_and_never_settles_them(ranked):
    def move(action, code_ids):
        states = CodeState.objects.filter(pk__in=code_ids)
        bulk_actions.start(ranked.list, states, ranked.admin, bulk_actions.BulkAction(move=action))

    ranked.add(600)
    ranked.follow()
    archived, deleted = ranked.sample()[:2]
    move("archive", [archived, deleted])
    move("delete", [deleted])
    ranked.finish_check()
    assert ranked.batch().wrong == 2
    assert ranked.accepted(settled=True)
    move("bring_back", [archived])
    accepting.follow(ranked.list, accept=False)
    assert archived in ranked.ids(status=Status.NOT_REVIEWED)
