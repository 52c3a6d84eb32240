"""What can be done with a selection of codes: assigning with undo, adding a target, and statistics."""

import pytest
from django.urls import reverse
from playwright.sync_api import expect

from mapper import bulk
from mapper.codelists.models import Membership, Role
from mapper.vocabulary import sample
from review.decisions import services
from review.decisions.answers import Answer
from review.decisions.builders import Recorded
from review.decisions.targets import targets_for
from review.lists import members
from review.models import Batch, CodeState
from tests.review.decisions.helpers import give_codes
from tests.review.views.helpers import (
    BLOOD_GLUCOSE,
    SERUM_GLUCOSE,
    SODIUM,
    add_codes,
    answer,
    approved,
    confirmed,
    set_policy,
    state,
    stored,
)

pytestmark = pytest.mark.usefixtures("held_jobs")

UNIT = "milligram per deciliter"
WITH_UNIT = ("MAPS_TO_UNIT", UNIT)


@pytest.fixture
def assign(client, url, list_admin):
    """Call it to assign codes as the list's admin. It returns a function that undoes that."""

    def assign(ids, *people):
        client.force_login(list_admin)
        preview = client.post(url("bulk"), {"action": "assign", "code": ",".join(map(str, ids))})
        client.post(url("bulk"), confirmed(preview) | {"person": [person.pk for person in people]})
        undo = url("bulk-undo", Batch.objects.latest("pk").pk)
        assert undo in client.get(url("codes")).text
        return lambda: client.post(undo, follow=True).text

    return assign


def assignees(ids):
    return [state(pk).assignee for pk in ids]


def add(client, url, ids, name=UNIT, role=""):
    preview = client.post(url("bulk"), {"action": "add", "code": ids, "concept": sample.key(name), "role": role})
    return preview, client.post(url("bulk"), confirmed(preview), follow=True)


def test_an_assignment_is_counted_first_and_undone_in_one(
    client, url, code_list, assign, reviewer, reviewer2, run_jobs
):
    ids = add_codes(code_list, bulk.CHUNK_SIZE + 3, ranked=False)
    assign(ids[:2], reviewer2)
    preview = client.post(url("bulk"), {"action": "assign", "code": ids[:3]})
    assert "Assign or share out: 3 codes" in preview.text
    assert "replaces the assignee that 2 of them already have" in preview.text

    undo = assign(ids, reviewer, reviewer2)
    run_jobs()
    assert assignees(ids[-3:]) == [reviewer, reviewer2, reviewer]
    assert "Undo an assignment" in undo()
    run_jobs()
    assert dict(CodeState.objects.exclude(assignee=None).values_list("pk", "assignee")) == dict.fromkeys(
        ids[:2], reviewer2.pk
    )
    assert "This is already undone." in undo()


def test_undoing_an_assignment_leaves_later_ones_and_never_comes_back(
    code_list, assign, reviewer, reviewer2, list_admin
):
    ids = add_codes(code_list, 3)
    assign(ids, list_admin)
    undo_first = assign(ids, reviewer)
    undo_second = assign(ids[:2], reviewer, reviewer2)
    assert "Undone on 1 code. Later assignments were left alone." in undo_first()
    assert assignees(ids) == [reviewer, reviewer2, list_admin]
    undo_second()
    assert assignees(ids) == [list_admin] * 3


def test_an_undo_gives_nothing_back_to_someone_who_has_left(code_list, assign, reviewer, reviewer2, list_admin):
    ids = add_codes(code_list, 1)
    assign(ids, reviewer2)
    undo = assign(ids, reviewer)
    members.member_set(code_list, member=reviewer2, role=None, by=list_admin)
    undo()
    assert assignees(ids) == [None]


def test_only_an_admin_undoes_an_assignment(client, url, code_list, assign, reviewer, list_admin):
    ids = add_codes(code_list, 1)
    assign(ids, reviewer)
    Membership.objects.filter(user=list_admin).update(role=Role.REVIEWER)
    undo = url("bulk-undo", Batch.objects.latest("pk").pk)
    assert undo not in client.get(url("codes")).text
    assert client.post(undo).status_code == 403
    assert assignees(ids) == [reviewer]


def test_a_target_is_added_beside_what_each_code_has(client, url, code_list, reviewer2):
    ids = add_codes(code_list, 5)
    answer(reviewer2, ids[0], SODIUM, equivalence="WIDER", comment="Kept")
    answer(reviewer2, ids[1], BLOOD_GLUCOSE, status="flagged")
    answer(reviewer2, ids[2], status="flagged")
    answer(reviewer2, ids[3], status="no_match")
    before = [stored(pk) for pk in ids]

    preview, done = add(client, url, ids)
    assert "Add a target: 4 codes" in preview.text
    assert "also approves up to 1 undecided code," in preview.text
    assert "Added a target: 4 codes." in done.text
    assert [stored(pk) for pk in ids] == [
        ("approved", [("MAPS_TO", SODIUM), WITH_UNIT]),
        ("flagged", [("MAPS_TO", BLOOD_GLUCOSE), WITH_UNIT]),
        ("flagged", [WITH_UNIT]),
        ("no_match", []),
        ("approved", [("MAPS_TO", SERUM_GLUCOSE), WITH_UNIT]),
    ]
    assert (state(ids[0]).decision.equivalence, state(ids[0]).decision.comment) == ("WIDER", "Kept")
    client.post(url("bulk-undo", Batch.objects.get(kind="bulk").pk))
    assert [stored(pk) for pk in ids] == before


def test_adding_an_event_keeps_the_equivalence_and_never_doubles_a_target(client, url, code_list, reviewer2):
    ids = add_codes(code_list, 2)
    answer(reviewer2, ids[0], "Asthma", equivalence="WIDER")
    answer(reviewer2, ids[1], "Sepsis")
    _, done = add(client, url, ids, "Sepsis")
    assert "Left alone: 1 code" in done.text
    assert [stored(pk) for pk in ids] == [approved("Asthma", "Sepsis"), approved("Sepsis")]
    assert (state(ids[0]).decision.equivalence, state(ids[1]).decision.author) == ("WIDER", reviewer2)


def test_a_unit_alone_approves_nothing(client, url, code_list):
    ids = add_codes(code_list, 1, ranked=False)
    assert "Left alone: 1 code" in add(client, url, ids)[1].text
    assert stored(ids[0]) == ("not_reviewed", [])
    asked = {"action": "add", "code": ids, "concept": sample.key(UNIT), "role": "other"}
    assert client.post(url("bulk"), asked).status_code == 400


def test_adding_never_builds_on_a_blind_answer(client, url, code_list, reviewer2):
    set_policy(code_list, "dual")
    ids = add_codes(code_list, 1)
    answer(reviewer2, ids[0], "Sepsis")
    preview, _ = add(client, url, ids)
    assert "Sepsis" not in preview.text
    assert [target.name for target in state(ids[0]).rival.targets.order_by("pk")] == [SERUM_GLUCOSE, UNIT]


def test_statistics_of_a_view(client, url, code_list, reviewer, reviewer2, viewer, list_admin):
    ids = add_codes(code_list, 4, name="Wanted {}")
    answer(reviewer, ids[0], SODIUM, "Sepsis", equivalence="WIDER")
    answer(reviewer2, ids[1], SODIUM)
    answer(reviewer2, ids[2], status="no_match")
    give_codes(code_list, CodeState.objects.filter(pk=ids[3]), [reviewer], list_admin)
    client.force_login(viewer)
    page = client.post(url("codes-statistics", q="wanted"), {"scope": "all"})
    figures, records = page.context, [state(pk).frequency for pk in ids]

    whole = sum(CodeState.objects.values_list("frequency", flat=True))
    assert f"{sum(records):,}</strong>records, {sum(records) / whole:.1%} of" in page.text
    assert [(s.status, s.codes, s.records) for s in figures["summary"].statuses] == [
        ("not_reviewed", 1, records[3]),
        ("approved", 2, sum(records[:2])),
        ("no_match", 1, records[2]),
    ]
    assert figures["assignees"] == [("Unassigned", 3), ("reviewer1", 1)]
    assert figures["authors"] == [("reviewer2", 2), ("reviewer1", 1)]
    assert [(label[:5], codes) for label, codes in figures["equivalences"]] == [("Not s", 1), ("Wider", 1)]
    assert figures["sizes"] == [(1, 1), (2, 1)]


def test_statistics_tell_nothing_of_blind_answers_or_check_samples(client, url, code_list, reviewer2):
    set_policy(code_list, "dual")
    ids = add_codes(code_list, 3)
    answer(reviewer2, ids[0], SODIUM, equivalence="WIDER")
    answer(reviewer2, ids[1], SODIUM, status="flagged")
    batch = Batch.objects.create(code_list=code_list, kind=Batch.Kind.AUTO_ACCEPT)
    accepted = Answer("auto_accepted", targets_for([(sample.key(SODIUM), "MAPS_TO")]))
    services.record_many(batch=batch, rows=[Recorded(ids[2], accepted, machine=True)])
    services.check_draw(batch=batch, code_ids=ids[2:])
    figures = client.post(url("codes-statistics"), {"code": ids}).context
    assert [share.status for share in figures["summary"].statuses] == ["not_reviewed", "flagged", "proposed"]
    assert figures["authors"] == figures["equivalences"] == figures["sizes"] == []


def test_ticking_counts_records_and_a_concept_is_found_by_name(watched_page, code_list, reviewer):
    ids = add_codes(code_list, 3)
    page = watched_page(reviewer)
    page.goto(reverse("codes", args=[code_list.pk]))
    for box in page.locator("#codes [name=code]").all()[:2]:
        box.check()
    records = sum(state(pk).frequency for pk in ids[:2])
    whole = sum(CodeState.objects.values_list("frequency", flat=True))
    expect(page.locator("#ticked-records")).to_have_text(
        f"Ticked: {records:,} records, {records / whole:.1%} of the list's"
    )

    page.get_by_label("Bulk action").select_option("add")
    page.get_by_label("Concept name").fill("amoxicillin")
    page.get_by_label("Role of the added target").select_option("Value")
    page.get_by_label("Concept name").press("Enter")
    page.get_by_role("button", name="Preview with amoxicillin", exact=True).click()
    page.get_by_role("button", name="Change 2 codes").click()
    expect(page.locator("main")).to_contain_text("Added a target: 2 codes.")
    extended = ("approved", [("MAPS_TO", SERUM_GLUCOSE), ("MAPS_TO_VALUE", "amoxicillin")])
    assert [stored(pk) for pk in ids] == [extended, extended, ("not_reviewed", [])]


def test_adding_a_target_never_approves_what_the_preview_did_not_show(client, url, code_list, reviewer, reviewer2):
    undone, flagged = add_codes(code_list, 2)
    answer(reviewer2, undone, SODIUM)
    preview = client.post(url("bulk"), {"action": "add", "code": [undone], "concept": sample.key(UNIT)})
    services.undo(state=state(undone), user=reviewer2)
    assert "changed since the preview" in client.post(url("bulk"), confirmed(preview)).text

    (unranked,) = add_codes(code_list, 1, ranked=False)
    add(client, url, [unranked], "Asthma")
    set_policy(code_list, "dual")
    answer(reviewer2, flagged, BLOOD_GLUCOSE, status="flagged")
    add(client, url, [flagged])
    assert [state(pk).status for pk in (undone, unranked, flagged)] == ["not_reviewed", "not_reviewed", "flagged"]
