"""The overview and the queue of a project."""

import random

import pytest
from django.urls import reverse
from playwright.sync_api import expect

from mapper import gate
from mapper.codelists.models import Policy, Role
from mapper.codelists.rows import CodeRow
from review.browse import filters, project_queue, queue
from review.models import Claim, CodeState, Status
from tests.review.decisions.helpers import NO_MATCH, A, answer, approval, auto_accept, new_list, state, use_policy


def counted(project, name, *frequencies):
    rows = [CodeRow(f"C{n}", f"{name} {n}", frequency=frequency) for n, frequency in enumerate(frequencies)]
    return new_list(name, rows, project=project)


def waiting(user, project, **options):
    lists = gate.lists_for(user, Role.REVIEWER).filter(project=project)
    return [each.pk for each in project_queue.upcoming(lists, user, **options)]


def test_the_overview_adds_up_the_lists_that_one_can_open(client, north, south, mapper, outsider, held_jobs):
    labs, (mapped, unmatched, accepted, _) = counted(north, "Labs", 1000, 200, 30, 4)
    counted(north, "Wards", 50, 10)
    counted(south, "Elsewhere", 7)
    answer(mapped, mapper, approval(A))
    answer(unmatched, mapper, NO_MATCH)
    auto_accept(labs, [accepted])
    labs.memberships.create(user=outsider, role=Role.VIEWER)

    def figures(user):
        client.force_login(user)
        reply = client.get(reverse("api-project-overview", args=[north.pk])).json()
        parts = [reply["total"][part]["records"] for part in ("left", "mapped", "no_match", "awaiting_check")]
        return [each["name"] for each in reply["lists"]], parts

    assert figures(outsider) == (["Labs"], [4, 1000, 200, 30])
    assert figures(mapper) == (["Wards", "Labs"], [64, 1000, 200, 30])
    assert "64 of 1,294 records" in client.get(reverse("home")).text


@pytest.mark.parametrize("limit", [1, 3, 14])
def test_the_queue_is_what_each_list_would_give_with_the_most_records_first(north, mapper, lead, held_jobs, limit):
    draw, lists = random.Random(limit), []
    for number, policy in enumerate([*Policy, *Policy]):
        code_list, ids = counted(
            north, f"List {number}", *(draw.choice((None, 5, draw.randrange(99))) for _ in range(6))
        )
        use_policy(code_list, policy)
        answer(ids[0], mapper, approval(A))
        answer(ids[1], lead, approval(A))
        CodeState.objects.filter(pk=ids[2]).update(assignee=lead)
        queue.claim(code_list, lead, [ids[3]])
        lists.append(code_list)
    each = [one for code_list in lists for one in queue.upcoming(filters.view_of(code_list, mapper), hold=0)]
    found = waiting(mapper, north, limit=limit)
    assert len(each) == 16 and set(found) <= {one.pk for one in each}
    assert [state(pk).frequency for pk in found] == sorted((one.frequency for one in each), reverse=True)[:limit]


def test_checks_and_ones_own_codes_lead_and_colleagues_get_different_codes(north, mapper, lead, held_jobs):
    labs, (large, drawn) = counted(north, "Labs", 900, 1)
    _, (second, own) = counted(north, "Wards", 800, 2)
    auto_accept(labs, [drawn])
    CodeState.objects.filter(pk=drawn).update(check_sample=True)
    CodeState.objects.filter(pk=own).update(assignee=mapper)
    assert waiting(mapper, north) == [drawn, own, large, second]
    assert waiting(lead, north) == [large, second]
    assert waiting(mapper, north, exclude=[drawn]) == [own, second]
    assert list(Claim.objects.filter(user=mapper).values_list("pk", flat=True)) == [own]


def test_the_queue_keeps_to_reviewable_lists_and_hides_blind_answers(client, north, mapper, outsider, held_jobs):
    blind, (code,) = counted(north, "Blind", 1)
    counted(north, "Viewed", 50)[0].memberships.create(user=outsider, role=Role.VIEWER)
    blind.memberships.create(user=outsider, role=Role.REVIEWER)
    use_policy(blind, Policy.DUAL)
    answer(code, mapper, approval(A, comment="my reason"))
    client.force_login(outsider)
    listed = client.get(reverse("api-project-queue", args=[north.pk]))
    screen = client.post(reverse("project-review-next", args=[north.pk]))
    assert [(each["id"], each["list_id"]) for each in listed.json()] == [(code, blind.pk)]
    assert "Blind 0" in screen.text
    assert not any(secret in reply.text for reply in (listed, screen) for secret in ("my reason", A, "Viewed"))


def test_a_mapper_works_through_two_lists_and_undoes_across_them(new_page, north, mapper, held_jobs):
    (_, (first, third)), (_, (second,)) = counted(north, "Labs", 30, 10), counted(north, "Wards", 20)
    page = new_page(mapper)
    page.goto("/")
    page.get_by_label("This project").get_by_text("Review").click()

    def press(key, on):
        expect(page.locator("#code h2")).to_have_text(on)
        page.wait_for_selector("#bench[data-ready]:not([aria-busy])")
        page.keyboard.press(key)

    for key, on in (("n", "Labs 0"), ("x", "Wards 0"), ("u", "Labs 1"), ("f", "Wards 0"), ("s", "Labs 1")):
        press(key, on)
    expect(page.locator("#code h2")).to_have_text("Nothing is waiting for you")
    assert [state(pk).status for pk in (first, second, third)] == [Status.NO_MATCH, Status.FLAGGED, Status.NOT_REVIEWED]
