from dataclasses import replace

import pytest

from mapper.codelists.models import Policy
from mapper.vocabulary import sample
from review.browse import filters, queue, stats
from review.decisions import history, policy, services
from review.decisions.selectors import states_of
from review.learning import training_set
from review.models import Status
from tests.review.decisions.helpers import (
    FLAG,
    NO_MATCH,
    A,
    B,
    answer,
    approval,
    auto_accept,
    give_codes,
    names,
    shown,
    state,
    undo,
    use_policy,
)


@pytest.fixture
def dual(code_list):
    use_policy(code_list, Policy.DUAL)
    return code_list


def test_a_second_person_must_approve(code_list, ids, reviewer, reviewer2):
    use_policy(code_list, Policy.SECOND)
    answer(ids[0], reviewer, approval(B))
    answer(ids[0], reviewer, approval(A, equivalence="WIDER"))
    assert (state(ids[0]).status, state(ids[0]).settled, state(ids[0]).decision) == (Status.PROPOSED, False, None)
    assert names(shown(ids[0], reviewer2).answer) == [A]
    assert not training_set.examples()
    done = answer(ids[0], reviewer2, approval(A))
    assert (done.status, done.settled, done.decision.equivalence) == (Status.APPROVED, True, "WIDER")
    assert undo(ids[0], reviewer2).status == Status.PROPOSED


def test_a_second_persons_other_answer_needs_approval_in_turn(code_list, ids, reviewer, reviewer2):
    use_policy(code_list, Policy.SECOND)
    answer(ids[0], reviewer, approval(A))
    assert answer(ids[0], reviewer2, NO_MATCH).status == Status.PROPOSED
    assert answer(ids[0], reviewer, NO_MATCH).status == Status.NO_MATCH


def test_bulk_actions_obey_the_policy(dual, ids, reviewer, reviewer2):
    for user, status in ((reviewer, Status.PROPOSED), (reviewer, Status.PROPOSED), (reviewer2, Status.NO_MATCH)):
        services.decide_many(code_list=dual, states=states_of(dual), user=user, answer=NO_MATCH)
        assert {s.status for s in states_of(dual)} == {status}


def test_two_blind_answers_at_the_same_moment_both_count(dual, ids, reviewer, reviewer2):
    opened = state(ids[0])
    for user, given in ((reviewer, approval(A, B)), (reviewer2, approval(B, A))):
        services.decide(state=opened, user=user, answer=given, version=0)
    assert (state(ids[0]).status, state(ids[0]).settled) == (Status.APPROVED, True)


def test_a_disagreement_goes_to_a_third_person(dual, ids, reviewer, reviewer2, list_admin):
    answer(ids[0], reviewer, approval(A))
    assert answer(ids[0], reviewer2, approval(A, B)).status == Status.DISPUTED
    assert [names(p) for p in shown(ids[0], reviewer).proposals] == [[A]]
    assert not queue.disputes(dual, reviewer).exists()
    with pytest.raises(policy.NeedsThirdPerson):
        answer(ids[0], reviewer, approval(A, B))
    assert [s.pk for s in queue.disputes(dual, list_admin)] == ids[:1]
    assert [names(p) for p in shown(ids[0], list_admin).proposals] == [[A], [A, B]]
    assert answer(ids[0], list_admin, approval(B)).settled
    assert len(history.of_code(dual, reviewer, state(ids[0]))) == 3
    assert stats.dashboard(dual).agreement == [("reviewer1", "reviewer2", 1, 0)]


def test_opposite_equivalences_are_a_disagreement(dual, ids, reviewer, reviewer2):
    answer(ids[0], reviewer, approval(A, equivalence="WIDER"))
    assert answer(ids[0], reviewer2, approval(A, equivalence="NARROWER")).status == Status.DISPUTED


def test_a_flag_keeps_the_waiting_answer(dual, ids, reviewer, reviewer2):
    answer(ids[0], reviewer, approval(A))
    answer(ids[0], reviewer2, FLAG)
    assert answer(ids[0], reviewer2, approval(A)).status == Status.APPROVED


def test_a_proposal_can_be_completed_after_a_change_to_single_review(dual, ids, reviewer):
    answer(ids[0], reviewer, approval(A))
    use_policy(dual, Policy.SINGLE)
    assert answer(ids[0], reviewer, approval(A)).status == Status.APPROVED


@pytest.mark.parametrize("status", [Status.APPROVED, Status.FLAGGED])
def test_blind_hides_answers_comments_history_and_evidence(dual, ids, reviewer, reviewer2, site_admin, viewer, status):
    answer(ids[0], reviewer, replace(approval(A, comment="a hint"), status=status))
    services.comment_add(state=state(ids[0]), user=reviewer, text="another hint")
    for user in (reviewer2, site_admin, viewer):
        assert shown(ids[0], user).answer is None
        assert history.of_code(dual, user, state(ids[0])) == []
        assert training_set.evidence(user, state(ids[1]).code, [sample.key(A)]) == {}
        assert not filters.view_of(dual, user, {"q": "hint"}).qs.exists()
    assert names(shown(ids[0], reviewer).answer) == [A]
    assert [event.comment for event in history.of_code(dual, reviewer, state(ids[0]))] == ["another hint", "a hint"]


def test_neither_a_stale_save_nor_a_bulk_approval_reveals_a_blind_answer(dual, ids, reviewer, reviewer2):
    answer(ids[0], reviewer, approval(B))
    answer(ids[0], reviewer, approval(A))
    with pytest.raises(services.Stale, match="Someone") as stale:
        services.decide(state=state(ids[0]), user=reviewer2, answer=NO_MATCH, version=0)
    assert stale.value.decision is None
    assert not services.decide_many(code_list=dual, states=states_of(dual), user=reviewer2, answer=None).size


def test_a_check_sample_leads_the_queue_and_looks_undecided(code_list, ids, reviewer, reviewer2, list_admin):
    drawn, plain = ids[-1], ids[0]
    batch = auto_accept(code_list, ids[-3:])
    give_codes(code_list, states_of(code_list), [reviewer2], list_admin)
    assert stats.of_list(code_list).codes_done == 3
    services.check_draw(batch=batch, code_ids=[drawn])

    assert [s.pk for s in queue.upcoming(filters.view_of(code_list, reviewer))] == [drawn]
    assert replace(shown(drawn, reviewer), code=None) == replace(shown(plain, reviewer), code=None)
    assert history.of_code(code_list, reviewer, state(drawn)) == []
    assert filters.view_of(code_list, reviewer, {"status": ["not_reviewed"]}).qs.filter(pk=drawn).exists()
    assert filters.view_of(code_list, reviewer, {"status": ["auto_accepted"]}).qs.count() == 2
    assert stats.of_list(code_list).codes_done == 2

    assert not answer(drawn, reviewer, approval(B)).check_sample
    assert undo(drawn, reviewer).check_sample
    assert {event.status for event in history.of_code(code_list, reviewer, state(drawn))} == {
        "not_reviewed",
        "approved",
    }


def test_a_check_sample_stays_disguised_and_first_until_both_have_answered(dual, ids, reviewer, reviewer2):
    services.check_draw(batch=auto_accept(dual, ids[-1:]), code_ids=ids[-1:])
    answer(ids[-1], reviewer, approval(A))
    assert [event.machine for event in history.of_code(dual, reviewer, state(ids[-1]))] == [False]
    assert queue.upcoming(filters.view_of(dual, reviewer))[0].pk == ids[0]
    assert queue.upcoming(filters.view_of(dual, reviewer2))[0].pk == ids[-1]
