"""Applying another list's decisions, and what the ranker makes of a term that another list has approved."""

import io

import pytest
from django.core.management import call_command
from django.urls import reverse

from mapper.codelists.models import CodeList, Policy, Project, Role
from mapper.codelists.rows import CodeRow
from mapper.ranking.models import Candidates
from mapper.vocabulary import sample
from review.batches import reuse
from review.batches.undoing import take_back
from review.decisions import services
from review.decisions.copying import FOREIGN_CONCEPT
from review.learning import rank_jobs
from review.local_concepts.services import concept_add
from review.models import Batch, Status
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
    use_policy,
)
from tests.review.local_concepts.conftest import to_local


@pytest.fixture
def old(vocabulary):
    return new_list("Old", numbered(5))


@pytest.fixture
def new(vocabulary):
    return new_list("New", [CodeRow(f"N{n}", f"TEST  {n}", frequency=9 - n) for n in range(5)])


def kinds(new, old, user):
    return {offer.code.code: offer.kind for offer in reuse.preview(new[0], old[0], user).offers}


def take_all(new, old, user, **options):
    tokens = [offer.token for offer in reuse.preview(new[0], old[0], user).offers]
    return reuse.apply(new[0], old[0], user, tokens, **options)


def test_the_preview_sorts_the_codes_and_one_undo_takes_back_what_it_offered(old, new, site_admin):
    for pk, given in zip(
        old[1], (approval(A, comment="Private"), NO_MATCH, approval(A), approval(A), approval(A)), strict=True
    ):
        answer(pk, site_admin, given)
    for pk, given in zip(new[1][2:], (approval(A), approval(B), FLAG), strict=True):
        answer(pk, site_admin, given)
    assert kinds(new, old, site_admin) == {"N0": "open", "N1": "open", "N3": "disagrees", "N4": "doubtful"}
    assert reuse.preview(new[0], old[0], site_admin).agreeing == 1

    batch = take_all(new, old, site_admin)
    assert (batch.size, batch.skipped, batch.as_shown) == (4, 0, False)
    assert [names(state(pk).decision) for pk in new[1]] == [[A], [], [A], [A], [A]]
    assert state(new[1][0]).decision.comment == "" and not kinds(new, old, site_admin)
    assert take_back(batch, site_admin).count == 4
    assert [state(pk).status for pk in new[1]] == ["not_reviewed", "not_reviewed", "approved", "approved", "flagged"]
    assert names(state(new[1][3]).decision) == [B]


def test_only_terms_that_are_identical_and_answered_in_one_way_are_offered(vocabulary, site_admin):
    theirs = [
        CodeRow("1", "TSH", unit="mIU/L"),
        CodeRow("2", "Other"),
        CodeRow("3", "Other"),
        CodeRow("4", "Na", extra={"method": "ISE"}),
    ]
    ours = [
        *(
            CodeRow("a", "TSH", unit="MIU/L"),
            CodeRow("b", "TSH", unit="mIU/L", specimen="Urine"),
            CodeRow("c", "tsh", unit="mIU/L"),
        ),
        *(CodeRow("d", "Other"), CodeRow("3", "Other"), CodeRow("e", "Na", extra={"method": "Flame"})),
    ]
    old, new = new_list("Old", theirs), new_list("New", ours)
    for pk, name in zip(old[1], (A, A, B, C), strict=True):
        answer(pk, site_admin, approval(name))
    assert kinds(new, old, site_admin) == {"c": "open", "3": "open", "e": "doubtful"}
    assert reuse.preview(new[0], old[0], site_admin).left_alone == {reuse.NAME_ONLY: 2, reuse.SPLIT: 1}
    take_all(new, old, site_admin)
    assert names(state(new[1][4]).decision) == [B]


def test_nothing_unsettled_or_blind_is_offered_or_given_away(old, new, site_admin, project_admin):
    services.settle(batch=auto_accept(old[0], old[1][:1]))
    auto_accept(old[0], old[1][1:2])
    answer(old[1][2], site_admin, approval(A))
    for each in (old, new):
        use_policy(each[0], Policy.DUAL)
    answer(old[1][3], project_admin, approval(A))
    answer(new[1][2], project_admin, approval(B))
    assert kinds(new, old, site_admin) == {"N0": "doubtful", "N2": "open"}
    assert not any(offer.current for offer in reuse.preview(new[0], old[0], site_admin).offers)
    assert take_all(new, old, site_admin).proposed == 2
    assert [state(pk).status for pk in new[1][:3]] == [Status.PROPOSED, Status.NOT_REVIEWED, Status.DISPUTED]
    assert not kinds(new, old, site_admin)


def test_a_code_that_changed_on_either_list_since_the_preview_is_skipped(old, new, site_admin):
    for pk in old[1][:3]:
        answer(pk, site_admin, approval(A))
    tokens = [offer.token for offer in reuse.preview(new[0], old[0], site_admin).offers]
    answer(old[1][0], site_admin, approval(B))
    answer(new[1][1], site_admin, approval(C))
    batch = reuse.apply(new[0], old[0], site_admin, tokens, request_id="once")
    assert (batch.size, batch.skipped) == (1, 2)
    assert [state(pk).decision and names(state(pk).decision) for pk in new[1][:3]] == [None, [C], [A]]
    assert reuse.apply(new[0], old[0], site_admin, tokens, request_id="once") == batch


def test_a_local_concept_is_reused_only_inside_its_project(old, new, site_admin):
    other = Project.objects.create(name="Other")
    for project in (old[0].project, other):
        concept_id, _ = concept_add(project, user=site_admin, name=project.name, parents=[sample.key(A)])
    answer(old[1][0], site_admin, to_local(old[0].project, concept_id))
    elsewhere, _ = new_list("Elsewhere", numbered(1), project=other)
    assert reuse.preview(elsewhere, old[0], site_admin).left_alone == {FOREIGN_CONCEPT: 1}
    assert take_all(new, old, site_admin).size == 1


def test_the_api_and_the_page_need_a_role_on_the_other_list(old, new, site_admin, outsider, client):
    answer(old[1][0], site_admin, approval(A))
    new[0].memberships.create(user=outsider, role=Role.REVIEWER)
    client.force_login(outsider)
    url, source = reverse("api-reuse", args=[new[0].pk]), {"source_id": old[0].pk}
    assert client.get(url, source).status_code == 404
    assert client.get(reverse("reuse", args=[new[0].pk]), {"source": old[0].pk}).status_code == 404
    assert b">Old<" not in client.get(reverse("reuse", args=[new[0].pk])).content

    old[0].memberships.create(user=outsider, role=Role.VIEWER)
    (offer,) = client.get(url, source).json()["offers"]
    assert client.post(url, source | {"take": [offer["token"]]}, "application/json").json()["size"] == 1
    assert Batch.objects.get(code_list=new[0]).author == outsider


def test_a_term_that_one_list_approved_is_ranked_first_on_the_next(vocabulary, site_admin, held_jobs):
    """Even where its words alone point to another concept."""
    rows = [CodeRow(name, name) for name in ("Migraine", "Glucose", "Wheeze of ward 7")]
    for pk in new_list("Old", rows)[1]:
        answer(pk, site_admin, approval(C))
    own = CodeRow("own", "Wheeze of ward 7")
    code_list, ids = new_list("New", [*rows, CodeRow("urine", "Glucose", specimen="Urine"), own])
    answer(ids.pop(), site_admin, approval(A))
    rank_jobs.rank_list_now(code_list, ids)
    migraine, glucose, wheeze, urine = (Candidates.objects.get(pk=pk) for pk in ids)
    assert migraine.ranked[0][0] == glucose.ranked[0][0] == sample.key(C) != urine.ranked[0][0]
    assert "near_tie" in migraine.doubts
    assert wheeze.ranked[0][0] == sample.key(A)


def test_an_event_whose_value_comes_from_a_linked_list_is_not_ticked(vocabulary, site_admin):
    rows = [CodeRow("1", "Smoker", extra={"answer": "No"}), CodeRow("2", "Wheeze", extra={"answer": ""})]
    old, new = new_list("Old", rows), new_list("New", rows)
    CodeList.objects.update(extra_columns=["answer"])
    call_command("link_column", list="Old", column="answer", holds="answer", stdout=io.StringIO())
    answer(old[0].linked_lists.get().codes().get().pk, site_admin, approval("Negative"))
    for pk in old[1]:
        answer(pk, site_admin, approval(A))
    assert kinds(new, old, site_admin) == {"1": "doubtful", "2": "open"}
