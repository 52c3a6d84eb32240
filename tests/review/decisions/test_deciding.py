from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from django.core.exceptions import PermissionDenied
from django.db import connection

from mapper.errors import UserError
from mapper.ranking.models import Candidates
from mapper.vocabulary import loading, sample
from review.batches.undoing import take_back
from review.browse import stats
from review.decisions import history, services
from review.decisions.answers import Answer
from review.decisions.builders import Recorded
from review.decisions.selectors import states_of
from review.decisions.signals import decided
from review.decisions.targets import TargetSpec, targets_for
from review.learning import training_set
from review.models import Batch, Decision, Status
from tests.review.decisions.helpers import (
    FLAG,
    NO_MATCH,
    A,
    B,
    C,
    answer,
    approval,
    auto_accept,
    names,
    new_list,
    numbered,
    state,
    undo,
)


def test_a_decision_keeps_its_author_release_and_what_was_on_screen(ids, reviewer, vocabulary):
    Candidates.objects.create(code_id=ids[0], firsts={"maxent": [7, 0.5]}, confidence=0.8)
    answer(ids[0], reviewer, approval(A, B, equivalence="WIDER", comment=" uphill "))
    now = state(ids[0])
    assert (now.status, now.settled, now.version) == (Status.APPROVED, True, 1)
    row = now.decision
    assert (row.author, row.author_name, row.equivalence, row.comment) == (reviewer, "reviewer1", "WIDER", "uphill")
    assert names(row) == [A, B]
    assert row.vocabulary_release == vocabulary.label
    assert (row.seen["name"], row.seen["firsts"]) == (now.code.name, {"maxent": [7, 0.5]})


@pytest.mark.parametrize("name", ["Chronic renal impairment", "Kahler disease", "Sugar-lowering biguanides"])
def test_only_a_valid_standard_concept_can_be_approved(ids, reviewer, name):
    with pytest.raises(UserError, match="not a valid standard concept"):
        answer(ids[0], reviewer, approval(A, name))
    assert not Decision.objects.exists()


def test_bad_answers_are_refused_with_the_cause(ids, reviewer):
    (target,) = approval(A).targets
    refused = {
        "no concept 5": Answer(Status.APPROVED, (TargetSpec(concept_id=5),)),
        "role Event": Answer(Status.APPROVED, (target._replace(role="MAPS_TO_UNIT"),)),
        "role must be": Answer(Status.APPROVED, (target._replace(role="X"),)),
        "An answer must be": Answer(Status.AUTO_ACCEPTED, (target,)),
        "equivalence must be": approval(A, equivalence="SAME"),
        "cannot be unmatched": approval(A, equivalence="UNMATCHED"),
        "NUL": approval(A, comment="a\0"),
        "5,000 characters": approval(A, comment="x" * 5001),
    }
    for cause, given in refused.items():
        with pytest.raises(UserError, match=cause):
            answer(ids[0], reviewer, given)
    with pytest.raises(UserError, match="no concept"):
        targets_for([(10**30, "MAPS_TO")])
    assert not Decision.objects.exists()


def test_equivalence_never_carries_over_to_another_code(ids, reviewer):
    answer(ids[0], reviewer, approval(A, equivalence="WIDER"))
    answer(ids[1], reviewer, approval(B))
    answer(ids[2], reviewer, replace(approval(A, equivalence="WIDER"), status=Status.FLAGGED))
    assert [state(pk).decision.equivalence for pk in ids[:3]] == ["WIDER", "", "WIDER"]
    assert not state(ids[2]).settled


def test_viewers_and_outsiders_change_nothing(ids, viewer, outsider):
    for user in (viewer, outsider):
        with pytest.raises(PermissionDenied):
            answer(ids[0], user, NO_MATCH)
        with pytest.raises(PermissionDenied):
            services.comment_add(state=state(ids[0]), user=user, text="x")


def test_a_stale_save_shows_the_colleagues_decision_and_overwrites_nothing(ids, reviewer, reviewer2):
    opened = state(ids[0])
    answer(ids[0], reviewer2, approval(B))
    with pytest.raises(services.Stale, match="reviewer2") as stale:
        services.decide(state=opened, user=reviewer, answer=approval(A), version=opened.version)
    assert names(stale.value.decision) == names(state(ids[0]).decision) == [B]
    assert stale.value.shown.version == 1


def test_a_repeated_save_is_stored_once(ids, reviewer, reviewer2):
    save = {"state": state(ids[0]), "user": reviewer, "answer": approval(A), "version": 0}
    services.decide(**save, request_id="one")
    services.decide(**save)
    assert Decision.objects.count() == 1
    answer(ids[0], reviewer2, approval(B))
    services.decide(**save, request_id="one")
    assert names(state(ids[0]).decision) == [B]


def test_of_saves_at_the_same_moment_one_wins(transactional_db, ids, reviewer, reviewer2, list_admin, code_list):
    opened = state(ids[0])
    stats.of_list(code_list)

    def save(user, given):
        try:
            return bool(services.decide(state=opened, user=user, answer=given, version=0))
        except services.Stale:
            return False
        finally:
            connection.close()

    with ThreadPoolExecutor(3) as pool:
        stored = list(pool.map(save, (reviewer, reviewer2, list_admin), map(approval, (A, B, C))))
    assert sum(stored) == Decision.objects.count() == stats.of_list(code_list).codes_done == 1


def test_undo_steps_back_one_answer_at_a_time_and_adds_rows(ids, reviewer, code_list):
    answer(ids[0], reviewer, approval(A))
    answer(ids[0], reviewer, approval(B))
    for _ in range(2):
        services.undo(state=state(ids[0]), user=reviewer, version=2)
    assert (names(state(ids[0]).decision), state(ids[0]).settled) == ([A], True)
    undo(ids[0], reviewer)
    assert (state(ids[0]).status, state(ids[0]).decision) == (Status.NOT_REVIEWED, None)
    with pytest.raises(UserError, match="no answer to undo"):
        undo(ids[0], reviewer)
    events = history.of_code(code_list, reviewer, state(ids[0]))
    assert [(e.kind, e.undone) for e in events] == [("undo", False)] * 2 + [("decision", True)] * 2


def test_only_the_author_or_an_admin_undoes(ids, reviewer, reviewer2, list_admin):
    answer(ids[0], reviewer, NO_MATCH)
    with pytest.raises(UserError, match="Only its author"):
        undo(ids[0], reviewer2)
    assert undo(ids[0], list_admin).status == Status.NOT_REVIEWED


def test_undo_never_settles_a_target_that_was_retired_meanwhile(ids, reviewer, tmp_path):
    answer(ids[0], reviewer, approval(A))
    answer(ids[0], reviewer, FLAG)
    rows = sample.rows()
    rows[A].standard, rows[A].invalid_reason = "", "U"
    loading.load([sample.write_athena(tmp_path, rows)])
    back = undo(ids[0], reviewer)
    assert (back.status, back.settled) == (Status.INVALID_TARGET, False)


def test_flagging_a_whole_filter_changes_every_code_and_one_undo_restores_them(code_list, reviewer):
    big, ids = new_list("Big", numbered(120), code_list)
    answer(ids[0], reviewer, approval(A))
    batch = services.decide_many(code_list=big, states=states_of(big), user=reviewer, answer=FLAG)
    assert batch.size == states_of(big).filter(status=Status.FLAGGED).count() == 120
    assert take_back(batch, reviewer).count == 120
    assert [state(pk).status for pk in ids[:2]] == [Status.APPROVED, Status.NOT_REVIEWED]
    assert take_back(batch, reviewer).count == 0


def test_a_batch_undo_leaves_later_decisions_alone_and_the_batch_never_returns(code_list, ids, reviewer, reviewer2):
    batch = services.decide_many(code_list=code_list, states=states_of(code_list), user=reviewer, answer=FLAG)
    answer(ids[0], reviewer2, approval(A))
    with pytest.raises(PermissionDenied):
        take_back(batch, reviewer2)
    assert take_back(batch, reviewer).count == len(ids) - 1
    assert state(ids[0]).status == Status.APPROVED
    assert undo(ids[0], reviewer2).status == Status.NOT_REVIEWED


@pytest.mark.parametrize("guard", ["as_of", "versions"])
def test_a_bulk_action_skips_what_changed_after_its_count(code_list, ids, reviewer, reviewer2, guard):
    seen = {guard: services.mark() if guard == "as_of" else dict.fromkeys(ids, 0)}
    answer(ids[0], reviewer2, approval(A))
    everything = states_of(code_list)
    batch = services.decide_many(code_list=code_list, states=everything, user=reviewer, answer=NO_MATCH, **seen)
    assert (batch.size, batch.skipped, state(ids[0]).status) == (len(ids) - 1, 1, Status.APPROVED)


def test_a_bulk_action_cannot_reach_another_list(code_list, reviewer):
    other, ids = new_list("Other", numbered(1))
    services.decide_many(code_list=code_list, states=states_of(other), user=reviewer, answer=FLAG)
    assert state(ids[0]).status == Status.NOT_REVIEWED


def test_approving_as_shown_takes_the_targets_else_the_whole_first_candidate(code_list, ids, reviewer):
    auto_accept(code_list, ids[:1], C)
    Candidates.objects.create(code_id=ids[1], mapping=[[sample.key(A), "MAPS_TO"], [sample.key(B), "MAPS_TO_VALUE"]])
    batch = services.decide_many(code_list=code_list, states=states_of(code_list), user=reviewer, answer=None)
    assert (batch.size, batch.skipped) == (2, len(ids) - 2)
    assert [names(state(pk).decision) for pk in ids[:2]] == [[C], [A, B]]


def test_the_machine_takes_only_unreviewed_codes_and_never_makes_a_save_stale(code_list, ids, reviewer):
    answer(ids[0], reviewer, FLAG)
    opened = state(ids[1])
    batch = auto_accept(code_list, ids[:3])
    assert (batch.size, state(ids[0]).status, state(ids[2]).settled) == (2, Status.FLAGGED, False)
    services.decide(state=opened, user=reviewer, answer=approval(B), version=opened.version)
    assert services.settle(batch=batch) == 1
    assert state(ids[2]).settled


def test_recorded_rows_keep_their_author_and_skip_stale_codes(code_list, ids, reviewer):
    answer(ids[0], reviewer, FLAG)
    batch = Batch.objects.create(code_list=code_list, kind=Batch.Kind.IMPORT)
    rows = [Recorded(pk, approval(A), author_name="reviewer9", version=0) for pk in ids[:2]]
    assert services.record_many(batch=batch, rows=rows) == ids[:1]
    assert (state(ids[1]).decision.author_name, state(ids[1]).settled) == ("reviewer9", True)


def test_the_signal_follows_peoples_answers_only(code_list, ids, reviewer, django_capture_on_commit_callbacks):
    heard = []

    def listen(code_list_id, code_ids, **kwargs):
        heard.append((code_list_id, code_ids))

    decided.connect(listen)
    with django_capture_on_commit_callbacks(execute=True):
        auto_accept(code_list, ids[1:3])
        answer(ids[0], reviewer, approval(A))
        undo(ids[0], reviewer)
        assert not heard
    assert heard == [(code_list.pk, ids[:1])] * 2


def test_the_corpus_is_peoples_current_approvals_on_lists_that_train(code_list, ids, reviewer):
    empty = training_set.revisions([code_list.pk])
    auto_accept(code_list, ids[3:5])
    answer(ids[2], reviewer, NO_MATCH)
    assert training_set.revisions([code_list.pk]) == empty
    answer(ids[0], reviewer, approval(A, B))
    answer(ids[1], reviewer, approval(C))
    both = training_set.revisions([code_list.pk])
    undo(ids[1], reviewer)
    (example,) = training_set.examples()
    assert (example.id, example.group, example.term) == (ids[0], code_list.pk, state(ids[0]).code.term())
    assert example.concepts == (sample.key(A), sample.key(B))
    assert empty != both != training_set.revisions([code_list.pk]) != empty
    code_list.trains = False
    code_list.save()
    assert training_set.examples() == []


def test_evidence_comes_only_from_approvals_on_lists_that_the_user_can_open(code_list, ids, reviewer, site_admin):
    _, secret = new_list("Secret", numbered(1))
    answer(secret[0], site_admin, approval(A))
    answer(ids[1], reviewer, approval(A))
    answer(ids[2], reviewer, approval(A))
    undo(ids[2], reviewer)
    auto_accept(code_list, ids[3:4])

    def seen_by(user):
        found = training_set.evidence(user, state(ids[0]).code, [sample.key(A), sample.key(B)])
        return {key: {item.code_id for item in items} for key, items in found.items()}

    assert seen_by(reviewer) == {sample.key(A): {ids[1]}}
    assert seen_by(site_admin) == {sample.key(A): {ids[1], secret[0]}}
