"""On a blind list, nobody learns an answer early or destroys one that they cannot see."""

import pytest
from django.urls import reverse

from mapper.codelists.models import Membership, Policy, Role
from review.batches.undoing import take_back
from review.browse import stats
from review.decisions import policy, services, visibility
from review.decisions.answers import Answer
from review.decisions.selectors import states_of
from review.models import Status
from tests.review.decisions.helpers import (
    FLAG,
    NO_MATCH,
    A,
    B,
    answer,
    approval,
    auto_accept,
    bulk,
    names,
    new_list,
    numbered,
    shown,
    state,
    undo,
    use_policy,
)

CLEAR = Answer(Status.NOT_REVIEWED)
SECRETS = (A, B, "first thought", "second thought", "an aside", "a doubt")


@pytest.fixture
def blind(code_list, reviewer, reviewer2, list_admin, viewer):
    """A list without candidates, so that a concept's name on a page can only come from an answer."""
    made, ids = new_list("Blind", numbered(4), code_list)
    use_policy(made, Policy.DUAL)
    return made, ids


@pytest.fixture
def disputed(blind, reviewer, reviewer2):
    pk = blind[1][0]
    answer(pk, reviewer, approval(A, comment="first thought"))
    answer(pk, reviewer2, approval(B, comment="second thought"))
    return pk


def everything(client, user, code_list, ids):
    """The text of each page, endpoint and export that says anything about these codes."""
    client.force_login(user)
    pages = [[name] for name in ("codes", "dashboard", "api-codes", "api-progress")]
    pages += [[name, pk] for name in ("api-code", "api-history") for pk in ids]
    pages += [["api-export", name] for name in ("table", "usagi")]
    replies = [client.get(reverse(name, args=[code_list.pk, *rest])) for name, *rest in pages]
    replies += [client.post(reverse("workbench-next", args=[code_list.pk]), {"code": pk}) for pk in ids]
    assert {reply.status_code for reply in replies} == {200}
    return "".join(reply.getvalue().decode() for reply in replies)


def test_a_viewer_sees_nothing_that_waits(client, blind, disputed, reviewer, viewer, list_admin):
    code_list, ids = blind
    answer(ids[1], reviewer, approval(A, comment="first thought"))
    answer(ids[2], reviewer, Answer(Status.FLAGGED, approval(B).targets, comment="a doubt"))
    services.comment_add(state=state(disputed), user=reviewer, text="an aside")
    text = everything(client, viewer, code_list, ids[:3])
    assert [secret for secret in SECRETS if secret in text] == []
    reconciling = everything(client, list_admin, code_list, ids[:3])
    assert [secret for secret in SECRETS if secret not in reconciling] == ["a doubt"]

    Membership.objects.filter(user=list_admin).update(role=Role.VIEWER)
    assert shown(disputed, list_admin).proposals == ()


def test_only_its_author_reads_what_a_bulk_answer_was(client, blind, reviewer, list_admin):
    code_list, ids = blind
    batch = bulk(code_list, ids[:1], reviewer, NO_MATCH)
    for user, told in ((reviewer, True), (list_admin, False)):
        client.force_login(user)
        for name, *rest in (["codes"], ["batches"], ["batch-undo", batch.pk]):
            page = client.get(reverse(name, args=[code_list.pk, *rest])).text
            assert ("Proposed (no match): 1 code" in page, "Proposed (answered in bulk)" in page) == (told, not told)


@pytest.mark.parametrize("in_bulk", [False, True])
def test_undoing_and_trying_again_is_no_agreement(client, blind, reviewer, reviewer2, list_admin, in_bulk):
    code_list, (pk, *_) = blind
    answer(pk, reviewer, approval(A))
    if in_bulk:
        take_back(bulk(code_list, [pk], reviewer2, approval(B)), reviewer2)
    else:
        answer(pk, reviewer2, approval(B))
        undo(pk, reviewer2)
    assert answer(pk, reviewer2, approval(A)).status == Status.DISPUTED
    assert [(pair.compared, pair.agreed) for pair in stats.dashboard(code_list).agreement] == [(1, 0)]
    client.force_login(list_admin)
    assert "after a disagreement was undone" in client.get(reverse("reconcile", args=[code_list.pk])).text
    assert answer(pk, list_admin, approval(A)).settled


def test_correcting_a_first_answer_leaves_the_second_blind(blind, reviewer, reviewer2):
    pk = blind[1][0]
    answer(pk, reviewer, approval(B))
    undo(pk, reviewer)
    answer(pk, reviewer, approval(A))
    assert answer(pk, reviewer2, approval(A)).settled


def test_clear_takes_only_ones_own_blind_answer(blind, disputed, reviewer, reviewer2, list_admin):
    code_list, ids = blind
    answer(ids[1], reviewer, approval(A))
    answer(ids[2], reviewer2, approval(B))
    assert bulk(code_list, ids, list_admin, CLEAR).size == 0
    assert bulk(code_list, ids, reviewer2, CLEAR).size == 1
    assert [state(pk).status for pk in ids[:3]] == [Status.DISPUTED, Status.PROPOSED, Status.NOT_REVIEWED]
    assert names(state(ids[1]).proposal) == [A]
    with pytest.raises(policy.NotYoursToClear):
        answer(ids[1], reviewer2, CLEAR)


def test_a_flagged_dispute_stays_in_reconcile(client, blind, disputed, list_admin):
    answer(disputed, list_admin, Answer(Status.FLAGGED, comment="Ask the laboratory"))
    client.force_login(list_admin)
    url = reverse("reconcile", args=[blind[0].pk])
    assert "Ask the laboratory" in client.get(url).text
    now = state(disputed)
    client.post(url, {"code": disputed, "version": now.version, "side": now.rival_id})
    chosen = state(disputed).decision
    assert (names(chosen), chosen.comment, chosen.comment_by) == ([B], "second thought", "reviewer2")


def test_the_settings_page_warns_before_it_reveals_answers(client, blind, disputed, reviewer, list_admin, viewer):
    code_list, ids = blind
    services.comment_add(state=state(ids[1]), user=reviewer, text="an aside")
    client.force_login(list_admin)
    url = reverse("list-settings", args=[code_list.pk])
    form = {"name": "Blind", "source_vocabulary_id": "Blind", "ranker": "ensemble", "policy": "second"}
    assert "answers and comments on 2 unfinished codes" in client.post(url, form).text
    assert shown(disputed, viewer).proposals == ()
    assert client.post(url, form | {"reveal": "on"}).status_code == 302
    assert len(shown(disputed, viewer).proposals) == 2
    reconcile = reverse("reconcile", args=[code_list.pk])
    assert reconcile in client.get(url).text
    answer(disputed, list_admin, approval(A))
    assert reconcile not in client.get(url).text


def test_the_api_warns_before_it_reveals_answers(client, blind, disputed, list_admin):
    def patch(**body):
        return client.patch(reverse("api-list", args=[blind[0].pk]), body, content_type="application/json")

    client.force_login(list_admin)
    refused = patch(policy="single")
    assert refused.status_code == 400 and "1 unfinished code," in refused.text
    assert patch(name="Renamed").json()["policy"] == "dual"
    assert patch(policy="single", reveal=True).json()["policy"] == "single"


@pytest.mark.parametrize("chosen", Policy.values)
def test_the_query_and_the_function_agree_on_what_is_secret(blind, disputed, reviewer, chosen):
    code_list, ids = blind
    answer(ids[1], reviewer, FLAG)
    auto_accept(code_list, ids[2:3])
    use_policy(code_list, chosen)
    secret = {each.pk for each in states_of(code_list) if visibility.is_secret(code_list, each.shown)}
    assert secret == {each.pk for each in states_of(code_list).exclude(visibility.in_the_open(code_list))}
    assert secret == ({ids[0], ids[1], ids[3]} if chosen == Policy.DUAL else set())
