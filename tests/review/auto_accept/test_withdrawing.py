"""Auto-accepts that rested on answers which were taken back."""

import pytest

from mapper.codelists.rows import CodeRow
from mapper.jobs.models import Job, JobStatus
from mapper.ranking.models import Candidates
from mapper.vocabulary import sample
from review.auto_accept import accepting, planning
from review.auto_accept.eligibility import Typed
from review.batches.undoing import take_back
from review.decisions import services
from review.decisions.selectors import states_of
from review.glossary import editing
from review.imports import staging
from review.learning import rank_jobs, taken_back
from review.models import CodeState, Decision, Phase, Status


@pytest.fixture
def learn(run_jobs, django_capture_on_commit_callbacks):
    """Do something, and then all the background work that it leads to."""

    def run(action):
        with django_capture_on_commit_callbacks(execute=True):
            result = action()
        while Job.objects.filter(status=JobStatus.WAITING).exists():
            run_jobs()
        assert not Job.objects.filter(status=JobStatus.FAILED).exists()
        return result

    return run


def undo(ranked, code_id):
    services.undo(state=CodeState.objects.get(pk=code_id), user=ranked.reviewer)


def suspects():
    return {pk for job in Job.objects.filter(kind="reconsider") for pk in job.chunks.get().payload}


def test_codes_accepted_on_an_undone_bulk_answer_return_by_themselves(ranked, learn, monkeypatch):
    """This one ranks for real, so it asks for little confidence: the shipped weights may change."""
    monkeypatch.setattr("ml.acceptance.threshold.LEAST_CHANCE", 0.5)
    rows = [CodeRow(f"Z{n}", "Zorblat quux") for n in range(30)] + [CodeRow("OTHER", "Wibble")]
    ids = staging.codes_add(ranked.list, rows)
    rank_jobs.rank_list_now(ranked.list, ids)
    ranked.set(required_precision=0.5)
    batch = learn(lambda: ranked.answer_in_bulk(ids[:3], sample.key("Sepsis")))
    assert ranked.accepted() == set(ids[3:30])
    learn(lambda: take_back(batch, ranked.admin))
    assert ranked.ids(status=Status.NOT_REVIEWED) == set(ids)


def test_codes_accepted_on_a_removed_glossary_entry_return_and_others_stay(ranked, learn, site_admin):
    """This one ranks for real."""
    ids = staging.codes_add(ranked.list, [CodeRow("A", "Qzwv"), CodeRow("B", "Asthma"), CodeRow("C", "Wibble")])
    ranked.set(required_precision=0.6)
    entry = editing.add(ranked.list.project, "qzwv", "sepsis", user=site_admin)
    learn(lambda: rank_jobs.rank_list_now(ranked.list, ids))
    assert ranked.accepted() == set(ids[:2])
    learn(lambda: editing.remove(ranked.list.project, entry.pk, entry.version, user=site_admin))
    assert ranked.accepted() == {ids[1]}


def test_a_bulk_answer_does_not_draw_unrelated_codes_to_its_concept(code_list, site_admin, learn, ranked):
    """This one ranks for real."""
    ranked.list, ranked.admin = code_list, site_admin
    names = list(code_list.codes().values_list("name", flat=True))
    mapped = staging.codes_add(code_list, [CodeRow(f"B{n}", f"{name} old") for n, name in enumerate(names)])
    rank_jobs.rank_list_now(code_list, list(code_list.codes().values_list("pk", flat=True)))
    learn(lambda: ranked.answer_in_bulk(mapped, ranked.first))
    accepted = states_of(code_list).filter(status=Status.AUTO_ACCEPTED)
    assert accepted.exists()
    assert not accepted.filter(decision__targets__concept_id=ranked.first).exists()


def test_one_undone_answer_puts_only_later_accepts_of_its_concept_in_question(ranked, held_jobs):
    answered, _ = ranked.add(2, 0.2), ranked.add(3)
    ranked.follow()
    ranked.answer(answered[:1], ranked.first)
    later, _ = ranked.add(3), ranked.add(3, mapping=[[ranked.other, "MAPS_TO"]])
    ranked.follow()
    assert len(ranked.accepted()) == 9
    undo(ranked, answered[0])
    taken_back.reconsider(taken_back.answers_ended_by(Decision.objects.all()))
    assert suspects() == set(later)
    assert rank_jobs.is_ranking(ranked.list)


def test_codes_return_when_the_decisions_that_lowered_the_threshold_are_gone(ranked, held_jobs):
    reviewed = ranked.add(120, 0.965)
    ranked.answer(reviewed, ranked.first)
    ranked.add(1, 0.2)
    weak = ranked.add(20, 0.965, mapping=[[ranked.other, "MAPS_TO"]])
    assert ranked.follow() == 20
    assert accepting.withdraw(ranked.list, weak) == 0
    for code_id in reviewed:
        undo(ranked, code_id)
    taken_back.reconsider(taken_back.answers_ended_by(Decision.objects.all()))
    assert suspects() == set(weak)
    assert accepting.withdraw(ranked.list, weak) == 20
    assert ranked.accepted() == set()


def test_a_repeated_name_returns_when_the_answer_that_vouched_for_it_is_undone(ranked):
    first, *others = ranked.add(6, name="Result")
    ranked.add(1, 0.2)
    ranked.answer([first], ranked.first)
    assert ranked.follow() == 5
    undo(ranked, first)
    assert accepting.withdraw(ranked.list, others) == 5


def test_a_waived_accept_returns_when_its_ranker_no_longer_backs_it(ranked):
    lower, other, kept = ids = ranked.add(3, 0.6)
    accepting.accept(code_list=ranked.list, user=ranked.admin, typed=Typed("maxent", 0.5), waive=True)
    Candidates.objects.filter(pk=lower).update(firsts={"maxent": [ranked.first, 0.4]})
    Candidates.objects.filter(pk=other).update(
        firsts={"maxent": [ranked.other, 0.6]}, mapping=[[ranked.other, "MAPS_TO"]]
    )
    accepting.withdraw(ranked.list, ids)
    assert ranked.accepted(settled=True) == {kept}


@pytest.mark.parametrize(("doubted", "phase"), [(1, Phase.CHECKING), (40, Phase.CLOSED)])
def test_a_check_goes_on_unless_too_many_of_its_codes_return(ranked, doubted, phase):
    ids = ranked.add(300)
    ranked.follow()
    Candidates.objects.filter(pk__in=ids[:doubted]).update(doubts=["near_tie"])
    assert accepting.withdraw(ranked.list, ids) == doubted
    assert ranked.batch().phase == phase
    assert len(ranked.accepted()) == (300 - doubted if phase == Phase.CHECKING else 0)
    assert planning.raised_to(ranked.list) == 0


def test_a_batch_that_settled_on_an_undone_bulk_answer_returns(ranked):
    ids = ranked.add(300)
    ranked.follow()
    answers = ranked.answer_in_bulk(ranked.sample(), ranked.first)
    ranked.follow()
    ranked.finish_check()
    settled = ranked.batch()
    assert ranked.accepted(settled=True)
    take_back(answers, ranked.admin)
    accepting.follow(ranked.list, accept=False)
    settled.refresh_from_db()
    assert ranked.ids(status=Status.NOT_REVIEWED, settled=False) == set(ids) - ranked.ids(status=Status.APPROVED)
    assert settled.outcome == "Returned to the queue"
