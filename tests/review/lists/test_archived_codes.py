"""Archiving single codes, bringing them back, and deleting them."""

import pytest
from django.core.exceptions import PermissionDenied
from django.urls import reverse

from mapper import bulk
from mapper.codelists.models import Membership, Role, SourceCode
from mapper.errors import UserError
from review.batches import listing
from review.batches.undoing import take_back
from review.browse import filters, queue, stats
from review.decisions import bulk_actions, counters, history
from review.decisions.selectors import half_applied, states_of
from review.learning import training_set
from review.models import Decision, Ledger, Status
from tests.review.decisions.helpers import answer, approval, new_list, numbered, state, undo, use_policy


class Ward:
    """Six codes, of which the first two are approved."""

    def __init__(self, client, members_of, admin, reviewer):
        self.client, self.admin = client, admin
        self.list, self.ids = new_list("Ward", numbered(6), members_of)
        for pk in self.ids[:2]:
            answer(pk, reviewer, approval("Sepsis", comment="Asked the ward."))
        client.force_login(admin)

    def api(self, action, codes):
        url = reverse("api-codes-archive", args=[self.list.pk])
        return self.client.post(url, {"action": action, "codes": codes}, content_type="application/json")

    def on_page(self, action, codes):
        """The preview, and the page that follows its confirmation."""
        url = reverse("bulk", args=[self.list.pk])
        preview = self.client.post(url, {"action": action, "code": codes})
        return preview.text, self.client.post(url, preview.context["kept"], follow=True).text

    def export(self, name="usagi"):
        return self.client.get(reverse("api-export", args=[self.list.pk, name])).getvalue().decode()


@pytest.fixture
def ward(client, code_list, list_admin, reviewer, held_jobs):
    return Ward(client, code_list, list_admin, reviewer)


def test_an_archived_code_leaves_the_work_and_comes_back_as_it_was(ward, reviewer):
    before, chosen = (ward.export(), ward.export("stcm")), [ward.ids[0], ward.ids[2]]
    preview, page = ward.on_page("archive", chosen)
    assert "1 of them is approved" in preview
    assert "Archived: 2 codes" in page
    assert "Test 0" not in ward.export() + ward.export("stcm")
    assert stats.of_list(ward.list).codes == 4
    assert [example.id for example in training_set.examples()] == [ward.ids[1]]
    waiting = queue.upcoming(filters.view_of(ward.list, reviewer), limit=10)
    assert [each.pk for each in waiting] == ward.ids[3:]
    titles = [event.title for event in history.of_code(ward.list, reviewer, state(chosen[0]))]
    assert titles == ["Archived", "Approved"]
    for change in (lambda: answer(chosen[0], reviewer, approval("Asthma")), lambda: undo(chosen[0], ward.admin)):
        with pytest.raises(UserError, match="archived"):
            change()

    assert "Brought back: 2 codes" in ward.on_page("bring_back", ward.ids)[1]
    assert (ward.export(), ward.export("stcm")) == before
    assert len(training_set.examples()) == 2


def test_only_archiving_has_an_undo(ward):
    before = ward.export()
    ward.api("archive", ward.ids[:3])
    ward.api("bring_back", ward.ids[:1])
    archived, brought_back = ward.list.batches.order_by("pk")
    assert list(listing.undoable_by(ward.list, ward.admin)) == [archived]
    with pytest.raises(UserError, match="only archiving"):
        take_back(brought_back, ward.admin)
    assert take_back(archived, ward.admin).count == 2
    assert ward.export() == before


def test_only_archived_codes_are_deleted_and_the_totals_follow(ward):
    ward.api("archive", ward.ids[:1])
    preview, page = ward.on_page("delete", ward.ids[:3])
    assert "cannot be undone" in preview
    assert "2 not archived" in preview
    assert "of the list's records" not in preview  # Archived codes are no part of them.
    assert "Deleted: 1 code" in page
    assert set(ward.list.codes().values_list("pk", flat=True)) == set(ward.ids[1:])
    assert not Decision.objects.filter(code_id=ward.ids[0]).exists()
    running = stats.dashboard(ward.list)
    Ledger.objects.filter(pk=ward.list.pk).delete()
    assert stats.dashboard(ward.list) == running


def test_the_preview_of_a_deletion_does_not_count_archiving_as_an_answer(ward):
    ward.api("archive", ward.ids)
    assert "answers on 2 of them" in ward.on_page("delete", ward.ids)[0]


def test_a_code_that_was_renamed_in_the_archive_comes_back_reopened(ward):
    ward.api("archive", ward.ids[:3])
    for pk, name in zip(ward.ids, ("Sprained ankle", "TEST 1", "Sore throat"), strict=False):
        SourceCode.objects.filter(pk=pk).update(name=name)
    ward.api("bring_back", ward.ids[:3])
    assert [state(pk).status for pk in ward.ids[:3]] == [Status.REOPENED, Status.APPROVED, Status.NOT_REVIEWED]
    assert "Sprained ankle" not in ward.export("stcm")


def test_a_blind_answer_stays_hidden_in_the_archive_and_still_counts_afterwards(ward, reviewer, reviewer2):
    use_policy(ward.list, "dual")
    Membership.objects.get_or_create(code_list=ward.list, user=reviewer2, role=Role.REVIEWER)
    answer(ward.ids[2], reviewer, approval("Migraine"))
    ward.api("archive", ward.ids[2:3])
    assert not any(event.targets for event in history.of_code(ward.list, reviewer2, state(ward.ids[2])))
    ward.api("bring_back", ward.ids[2:3])
    assert answer(ward.ids[2], reviewer2, approval("Migraine")).status == Status.APPROVED


def test_a_large_archiving_is_a_job_that_holds_exports_back(ward, monkeypatch, run_jobs):
    monkeypatch.setattr(bulk, "CHUNK_SIZE", 2)
    bulk_actions.start(ward.list, states_of(ward.list), ward.admin, bulk_actions.BulkAction(move="archive"), wait=False)
    assert half_applied(ward.list).exists()
    run_jobs()
    assert not half_applied(ward.list).exists()
    assert sum(codes for codes, _ in counters.current(ward.list).bands["archived"].values()) == 6


def test_a_reviewer_cannot_archive_and_another_lists_code_is_refused(ward, reviewer, code_list):
    with pytest.raises(PermissionDenied):
        bulk_actions.start(ward.list, states_of(ward.list), reviewer, bulk_actions.BulkAction(move="archive"))
    assert ward.api("archive", [ward.ids[0], code_list.codes().first().pk]).status_code == 400
    assert not Decision.objects.filter(status=Status.ARCHIVED).exists()


@pytest.mark.parametrize(
    ("back", "said"),
    [(1, "1 code brought back. 1 code had already been"), (2, "Nothing was left to undo. 2 codes had already been")],
)
def test_undoing_an_archiving_says_what_became_of_its_codes(ward, back, said):
    ward.api("archive", ward.ids[:2])
    batch = ward.list.batches.latest("pk")
    ward.api("bring_back", ward.ids[:back])
    assert said in ward.client.post(reverse("batch-undo", args=[ward.list.pk, batch.pk]), follow=True).text


def test_statistics_give_archived_codes_no_share_of_a_total_that_lacks_them(ward):
    ward.api("archive", ward.ids[:4])
    url = reverse("codes-statistics", args=[ward.list.pk])
    assert "of the list's" in ward.client.post(url, {"code": ward.ids[4:]}).text
    page = ward.client.post(f"{url}?status=archived", {"code": ward.ids[:4]}).text
    assert "<strong>4</strong>codes" in page and "of the list's" not in page
