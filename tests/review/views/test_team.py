"""Several browsers on one list, and what happens when the server or the sign-in goes away."""

import pytest
from django.contrib.sessions.models import Session
from django.urls import reverse
from playwright.sync_api import expect

from review.models import Decision
from tests.review.views.helpers import (
    BLOOD_GLUCOSE,
    MOLAR_GLUCOSE,
    SERUM_GLUCOSE,
    add_codes,
    approved,
    set_policy,
    state,
    stored,
)


def test_two_browsers_collide_on_one_code(bench, code_list, reviewer2):
    ids = add_codes(code_list, 3)
    one, two = bench(), bench(reviewer2)
    one.shows(ids[0])
    two.shows(ids[1])

    two = bench(reviewer2, f"?code={ids[0]}")
    expect(two.page.locator("#code")).to_contain_text("A colleague has this code open")
    two.press("3", "e")
    two.comment("Whole blood, I think")
    one.answer()
    two.answer()
    expect(two.problem).to_contain_text("reviewer1 changed this code")
    expect(two.page.locator("#code .notice")).to_contain_text(SERUM_GLUCOSE)
    expect(two.selected).to_have_text(BLOOD_GLUCOSE)
    expect(two.page.locator("#comment")).to_have_value("Whole blood, I think")
    assert stored(ids[0]) == approved(SERUM_GLUCOSE)

    two.answer()
    assert stored(ids[0]) == approved(BLOOD_GLUCOSE)
    assert (state(ids[0]).decision.equivalence, state(ids[0]).decision.comment) == ("EQUAL", "Whole blood, I think")


def test_a_second_person_approves_a_proposal_with_one_key(bench, code_list, reviewer2):
    set_policy(code_list, "second")
    ids = add_codes(code_list, 2)
    one = bench()
    one.press("3", "e")
    one.answer()
    assert state(ids[0]).status == "proposed"
    two = bench(reviewer2)
    expect(two.page.locator("#code")).to_contain_text("reviewer1 proposed")
    two.answer()
    assert (stored(ids[0]), state(ids[0]).decision.equivalence) == (approved(BLOOD_GLUCOSE), "EQUAL")


def test_blind_dual_review_through_reconciliation(bench, watched_page, code_list, reviewer2, list_admin):
    set_policy(code_list, "dual")
    agreed, disputed = add_codes(code_list, 2)
    one = bench()
    one.answer()
    one.press("3")
    one.comment("A private thought")
    one.answer()

    two = bench(reviewer2)
    two.shows(agreed)
    two.answer()
    two.shows(disputed)
    expect(two.selected).to_have_text(SERUM_GLUCOSE)
    assert not any(secret in two.page.content() for secret in ("reviewer1", "A private thought"))
    two.press("2")
    two.answer()
    assert (stored(agreed), stored(disputed)) == (approved(SERUM_GLUCOSE), ("disputed", []))

    url = reverse("reconcile", args=[code_list.pk])
    two.page.goto(url)
    expect(two.page.locator("main")).to_contain_text("they need a third person")
    third = watched_page(list_admin)
    third.goto(url)
    expect(third.locator(".side").nth(0)).to_contain_text(BLOOD_GLUCOSE)
    expect(third.locator(".side").nth(1)).to_contain_text(MOLAR_GLUCOSE)
    expect(third.locator(".side mark")).to_have_text(["MCnc", "Bld", "SCnc", "Ser/Plas"])
    third.keyboard.press("1")
    third.keyboard.press("Enter")
    expect(third.locator("main")).to_contain_text("Nothing for you to reconcile")
    assert (stored(disputed), state(disputed).settled) == (approved(BLOOD_GLUCOSE), True)
    third.get_by_role("link", name="Dashboard").click()
    expect(third.get_by_role("row", name="reviewer1 and reviewer2")).to_contain_text("50% (1 of 2)")


@pytest.mark.parametrize("arrived", [False, True], ids=["request lost", "reply lost"])
def test_a_lost_connection_keeps_the_answer_and_stores_it_once(bench, code_list, arrived):
    ids = add_codes(code_list, 3)
    screen = bench()
    screen.page.route("**/decide/", lambda route: (arrived and route.fetch(), route.abort()), times=1)
    screen.press("3")
    screen.comment("Whole blood")
    screen.answer()
    expect(screen.problem).to_contain_text("is not saved yet. The server cannot be reached.")
    screen.answer("s")
    screen.answer("n")
    screen.shows(ids[0])
    assert Decision.objects.count() == arrived

    screen.answer()
    screen.shows(ids[1])
    expect(screen.problem).to_be_hidden()
    assert (stored(ids[0]), Decision.objects.get().comment) == (approved(BLOOD_GLUCOSE), "Whole blood")


def test_a_connection_lost_after_the_save_does_not_answer_twice(bench, code_list):
    ids = add_codes(code_list, 2)
    screen = bench()
    screen.page.route("**/next/*", lambda route: route.abort(), times=1)
    screen.answer()
    expect(screen.problem).to_contain_text("That was saved")
    screen.press("Enter")
    screen.shows(ids[1])
    assert Decision.objects.count() == 1


def test_an_expired_sign_in_keeps_the_answer_until_after_signing_in(bench, code_list, reviewer):
    reviewer.set_password("a long enough password")
    reviewer.save()
    ids = add_codes(code_list, 2)
    screen = bench()
    Session.objects.all().delete()
    screen.press("3")
    screen.comment("Whole blood")
    screen.answer()
    expect(screen.problem).to_contain_text("is not saved yet. Your sign-in has expired")
    assert not Decision.objects.exists()

    screen.press("Enter")
    screen.page.locator("[name=username]").fill("reviewer1")
    screen.page.locator("[name=password]").fill("a long enough password")
    screen.press("Enter")
    expect(screen.problem).to_contain_text("It was kept for you")
    screen.shows(ids[0])
    screen.answer()
    screen.shows(ids[1])
    assert (stored(ids[0]), Decision.objects.get().comment) == (approved(BLOOD_GLUCOSE), "Whole blood")


def test_a_viewer_looks_but_cannot_decide(bench, code_list, viewer):
    ids = add_codes(code_list, 2)
    screen = bench(viewer)
    for key in ("Enter", "n", "s"):
        screen.answer(key)
    screen.shows(ids[1])
    assert not Decision.objects.exists()
    bench().shows(ids[0])


def test_ticking_a_range_for_a_bulk_action_and_hiding_a_column(watched_page, held_jobs, code_list, reviewer):
    ids = add_codes(code_list, 4)
    page = watched_page(reviewer)
    page.goto(reverse("codes", args=[code_list.pk]) + "?q=test")
    page.get_by_text("Columns", exact=True).click()
    page.locator("#column-menu").get_by_label("Assignee").uncheck()
    page.reload()
    expect(page.locator("th", has_text="Assignee")).to_be_hidden()

    page.locator("[name=code]").nth(0).click()
    page.locator("[name=code]").nth(2).click(modifiers=["Shift"])
    page.get_by_label("Bulk action").select_option("no_match")
    page.get_by_role("button", name="Preview").click()
    page.get_by_role("button", name="Change 3 codes").click()
    expect(page.get_by_role("status")).to_have_text("No match: 3 codes.")
    assert [state(pk).status for pk in ids] == [*["no_match"] * 3, "not_reviewed"]
