"""An edit keeps what it does not change, and confirming an answer changes nothing."""

import pytest
from django.urls import reverse

from mapper.codelists.models import Policy
from mapper.vocabulary import loading, sample
from review.decisions import services
from review.decisions.answers import Answer
from review.decisions.builders import Recorded
from review.models import Batch, Decision, Status
from review.records import snapshot
from tests.review.decisions.helpers import FLAG, A, B, answer, approval, bulk, names, shown, state, use_policy

NOTED = {"equivalence": "WIDER", "comment": "Checked with the ward"}
KEPT = tuple(NOTED.values())


@pytest.fixture
def pk(ids, reviewer):
    answer(ids[0], reviewer, approval(A, **NOTED))
    return ids[0]


def stored(pk):
    decision = state(pk).decision
    return names(decision), decision.equivalence, decision.comment


def exported(code_list, pk):
    return next(record for record in snapshot.records(code_list) if record.id == pk)


def test_adding_a_target_keeps_the_rest(code_list, pk, reviewer2):
    bulk(code_list, [pk], reviewer2, None, adding=approval(B).targets[0])
    assert stored(pk) == ([A, B], *KEPT)
    assert (state(pk).decision.author, state(pk).decision.comment_by) == (reviewer2, "reviewer1")


def test_the_equivalence_and_the_comment_each_change_alone(pk, reviewer):
    answer(pk, reviewer, approval(A, equivalence="EQUAL"))
    assert stored(pk) == ([A], "EQUAL", NOTED["comment"])
    answer(pk, reviewer, approval(A, comment="Checked twice"))
    assert stored(pk) == ([A], "EQUAL", "Checked twice")


def test_the_api_keeps_a_field_left_out_and_erases_one_sent_empty(client, code_list, pk, reviewer):
    client.force_login(reviewer)
    body = {"status": "approved", "targets": [{"concept_id": sample.key(A)}], "comment": "", "version": 1}
    client.post(reverse("api-decide", args=[code_list.pk, pk]), body, content_type="application/json")
    assert stored(pk) == ([A], "WIDER", "")


def test_another_concept_inherits_nothing(pk, reviewer):
    answer(pk, reviewer, approval(B))
    assert stored(pk) == ([B], "", "")


def test_a_bulk_flag_and_its_approval_keep_everything(code_list, pk, reviewer):
    bulk(code_list, [pk], reviewer, FLAG)
    assert (state(pk).status, stored(pk)) == (Status.FLAGGED, ([A], *KEPT))
    bulk(code_list, [pk], reviewer, None)
    assert (state(pk).status, stored(pk)) == (Status.APPROVED, ([A], *KEPT))


def test_approve_as_shown_leaves_a_colleagues_flag(code_list, pk, reviewer, reviewer2):
    answer(pk, reviewer2, Answer(Status.FLAGGED, comment="Wrong specimen?"))
    assert (bulk(code_list, [pk], reviewer, None).skipped, state(pk).status) == (1, Status.FLAGGED)


def test_a_code_reopened_by_an_upload_keeps_its_notes_for_the_next_approval(code_list, pk, reviewer):
    upload = Batch.objects.create(code_list=code_list, kind=Batch.Kind.UPLOAD)
    reopening = Answer(Status.REOPENED, approval(A).targets, comment="The name changed.")
    services.record_many(batch=upload, rows=[Recorded(pk, reopening, machine=True)])
    assert (shown(pk, reviewer).why_reopened, stored(pk)) == ("The name changed.", ([A], *KEPT))
    assert answer(pk, reviewer, approval(A)).settled and stored(pk) == ([A], *KEPT)


def test_a_retired_target_keeps_its_reviewer_and_its_successor_keeps_the_notes(code_list, pk, reviewer2, tmp_path):
    rows = sample.rows()
    rows[A].standard, rows[A].invalid_reason, rows[A].links = "", "U", [("Concept replaced by", B)]
    loading.load([sample.write_athena(tmp_path, rows)])
    record = exported(code_list, pk)
    assert (record.status, record.author, record.machine) == (Status.INVALID_TARGET, "reviewer1", False)
    answer(pk, reviewer2, approval(B))
    assert stored(pk) == ([B], *KEPT)


@pytest.mark.parametrize("chosen", Policy.values)
def test_confirming_an_approved_code_changes_nothing(code_list, pk, reviewer, reviewer2, chosen):
    use_policy(code_list, chosen)
    for user, given in ((reviewer, approval(A)), (reviewer2, approval(A, **NOTED))):
        answer(pk, user, given)
    assert (Decision.objects.count(), state(pk).settled) == (1, True)


def test_a_new_comment_needs_no_second_person_but_a_new_equivalence_does(code_list, pk, reviewer2):
    use_policy(code_list, Policy.SECOND)
    assert answer(pk, reviewer2, approval(A, comment="Still right")).settled
    assert answer(pk, reviewer2, approval(A, equivalence="EQUAL")).status == Status.PROPOSED


@pytest.mark.parametrize("chosen", [Policy.SECOND, Policy.DUAL])
@pytest.mark.parametrize("own, expected", [("", "reviewer1: Seen it"), ("Agreed", "Agreed\nreviewer1: Seen it")])
def test_when_two_agree_each_comment_keeps_its_writer(code_list, ids, reviewer, reviewer2, chosen, own, expected):
    use_policy(code_list, chosen)
    answer(ids[0], reviewer, approval(A, comment="Seen it"))
    answer(ids[0], reviewer2, approval(A, comment=own))
    record = exported(code_list, ids[0])
    assert (record.author, record.comment) == ("reviewer2", expected)


def test_an_admins_undo_key_never_takes_a_colleagues_answer(client, code_list, pk, list_admin):
    client.force_login(list_admin)
    reply = client.post(reverse("workbench-undo", args=[code_list.pk, pk]), {"version": state(pk).version})
    assert (reply.status_code, state(pk).status) == (400, Status.APPROVED)
