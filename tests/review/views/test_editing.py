"""In Chromium: an edit keeps what it does not change, and what is saved is what the screen shows."""

import pytest
from django.urls import reverse
from playwright.sync_api import expect

from mapper.codelists.rows import CodeRow
from mapper.vocabulary import loading, sample
from review.imports import staging
from review.models import Comment, Decision
from tests.review.views.helpers import (
    BLOOD_GLUCOSE,
    MOLAR_GLUCOSE,
    SERUM_GLUCOSE,
    SODIUM,
    Bench,
    add_codes,
    answer,
    approved,
    state,
    stored,
)

UNIT = "milligram per deciliter"
NOTE = "Agreed with the laboratory"


def details(code_id):
    return state(code_id).decision.equivalence, state(code_id).decision.comment


@pytest.fixture
def mapped(code_list, reviewer, held_jobs):
    (code_id,) = add_codes(code_list, 1)
    answer(reviewer, code_id, BLOOD_GLUCOSE, equivalence="WIDER", comment=NOTE)
    return code_id


def lose(screen, path, arrived):
    screen.page.route(f"**/{path}/", lambda route: (arrived and route.fetch(), route.abort()), times=1)


@pytest.mark.parametrize("role, added", [("MAPS_TO_UNIT", UNIT), ("MAPS_TO", SODIUM)])
def test_adding_a_target_extends_the_mapping(bench, mapped, role, added):
    screen = bench(query=f"?code={mapped}")
    screen.search(added)
    screen.press("t")
    screen.answer()
    assert stored(mapped) == ("approved", [("MAPS_TO", BLOOD_GLUCOSE), (role, added)])
    assert details(mapped) == ("WIDER", NOTE)


def test_the_old_target_can_be_removed_from_the_tray(bench, mapped):
    screen = bench(query=f"?code={mapped}")
    screen.press("1", "t", "Backspace", "Backspace", "1", "t", "2", "t")
    screen.answer()
    assert (stored(mapped), details(mapped)) == (approved(SERUM_GLUCOSE, MOLAR_GLUCOSE), ("", NOTE))


def test_the_equivalence_and_the_comment_change_apart(bench, mapped):
    screen = bench(query=f"?code={mapped}")
    screen.press("e")
    screen.answer()
    assert details(mapped) == ("NARROWER", NOTE)
    screen.answer("p")
    screen.page.locator("#comment").fill("")
    screen.press("Enter")
    screen.answer()
    assert (stored(mapped), details(mapped)) == (approved(BLOOD_GLUCOSE), ("NARROWER", ""))


@pytest.mark.parametrize("cause", ["reopened", "invalid_target", "flagged"])
def test_approving_again_keeps_the_comment_and_equivalence(bench, mapped, code_list, reviewer2, cause, tmp_path):
    if cause == "reopened":
        staging.codes_add(code_list, [CodeRow(state(mapped).code.code, "Another name")], refresh=["name"])
    elif cause == "flagged":
        answer(reviewer2, mapped, BLOOD_GLUCOSE, status="flagged", comment="Is it whole blood?")
    else:
        rows = sample.rows()
        rows[BLOOD_GLUCOSE].standard, rows[BLOOD_GLUCOSE].invalid_reason = "", "U"
        rows[BLOOD_GLUCOSE].links = [("Concept replaced by", SODIUM)]
        loading.load([sample.write_athena(tmp_path, rows, "SAMPLE 2")])
    assert state(mapped).status == cause
    bench(query=f"?code={mapped}").answer()
    assert stored(mapped) == approved(SODIUM if cause == "invalid_target" else BLOOD_GLUCOSE)
    assert details(mapped) == ("WIDER", NOTE)


def test_the_highlighted_row_is_approved_with_the_tray(bench, code_list):
    ids = add_codes(code_list, 3)
    screen = bench()
    screen.press("t", "3")
    expect(screen.page.locator("#joining")).to_contain_text(BLOOD_GLUCOSE)
    screen.answer()
    screen.press("2", "t")
    screen.search("sepsis")
    screen.press("Escape")
    expect(screen.selected).to_have_count(0)
    screen.answer()
    screen.press("t", "2", "t", "Backspace")
    expect(screen.selected).to_have_count(0)
    screen.answer()
    expected = [approved(SERUM_GLUCOSE, BLOOD_GLUCOSE), approved(MOLAR_GLUCOSE), approved(SERUM_GLUCOSE)]
    assert [stored(pk) for pk in ids] == expected


def test_after_a_collision_enter_approves_the_highlighted_row(bench, code_list, reviewer2):
    (code_id,) = add_codes(code_list, 1)
    screen = bench()
    screen.search("sepsis")
    answer(reviewer2, code_id, SODIUM)
    screen.answer()
    expect(screen.problem).to_contain_text("reviewer2 changed this code")
    expect(screen.selected).to_have_text("Sepsis")
    screen.press("2")
    screen.answer()
    assert stored(code_id) == approved(MOLAR_GLUCOSE)


def test_a_letter_in_the_equivalence_menu_is_still_a_key(bench, code_list):
    (code_id,) = add_codes(code_list, 1)
    screen = bench()
    menu = screen.page.locator("#equivalence")
    menu.focus()
    screen.press("w")
    expect(menu).to_have_value("")
    screen.answer("n")
    assert stored(code_id) == ("no_match", [])


@pytest.mark.parametrize("arrived", [False, True], ids=["request lost", "reply lost"])
def test_trying_again_sends_what_is_on_screen(bench, code_list, arrived):
    ids = add_codes(code_list, 2)
    screen = bench()
    lose(screen, "decide", arrived)
    screen.answer()
    expect(screen.problem).to_contain_text("is not saved yet")
    screen.press("3", "e")
    screen.comment("Whole blood")
    screen.page.get_by_role("button", name="Try again").click()
    screen.shows(ids[1])
    assert (stored(ids[0]), details(ids[0])) == (approved(BLOOD_GLUCOSE), ("EQUAL", "Whole blood"))
    assert Decision.objects.count() == 1 + arrived


def test_trying_a_comment_again_stores_it_once(bench, code_list):
    add_codes(code_list, 1)
    screen = bench()
    lose(screen, "comment", arrived=True)
    screen.press("c", *"Why?", "Control+Enter")
    screen.page.get_by_role("button", name="Try again").click()
    expect(screen.page.locator("#said")).to_have_text("Comment saved")
    assert [comment.text for comment in Comment.objects.all()] == ["Why?"]


def test_an_unsent_comment_outlasts_the_tab_until_it_is_sent(bench, code_list):
    ids = add_codes(code_list, 2)
    first = bench()
    first.comment("Half a thought")
    screen = Bench(first.page.context.new_page(), code_list)
    first.page.close()
    expect(screen.page.locator("#comment")).to_have_value("Half a thought")
    screen.answer()
    assert details(ids[0]) == ("", "Half a thought")
    assert "Half a thought" not in screen.page.evaluate("JSON.stringify(localStorage)")


@pytest.mark.parametrize("signs_out", [True, False])
def test_nothing_unsent_is_left_for_the_next_person(
    page, sign_in, held_jobs, code_list, reviewer, reviewer2, signs_out
):
    add_codes(code_list, 1)
    sign_in(reviewer)
    screen = Bench(page, code_list)
    screen.comment("Half a thought")
    lose(screen, "decide", arrived=False)
    screen.answer()
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto(reverse("home"))
    stores = "JSON.stringify([localStorage, sessionStorage])"
    assert page.evaluate(stores).count("Half a thought") == 2
    if signs_out:
        page.locator("header summary").click()
        page.get_by_role("button", name="Sign out").click()
        page.wait_for_selector("[name=password]")
    else:
        sign_in(reviewer2)
        page.reload()
    assert "Half a thought" not in page.evaluate(stores)


def test_undo_is_remembered_in_another_browser(bench, code_list):
    ids = add_codes(code_list, 3)
    first = bench()
    first.answer()
    first.answer("n")
    for code_id in ids[1::-1]:
        screen = bench()
        screen.answer("u")
        screen.shows(code_id)
        assert stored(code_id) == ("not_reviewed", [])
    expect(screen.page.locator("#undo")).to_be_disabled()


def test_an_admins_undo_key_leaves_a_colleagues_answer(bench, code_list, list_admin, reviewer2):
    (code_id,) = add_codes(code_list, 1)
    answer(list_admin, code_id, SERUM_GLUCOSE)
    answer(reviewer2, code_id, SODIUM)
    answer(list_admin, code_id, BLOOD_GLUCOSE)
    screen = bench(list_admin)
    screen.answer("u")
    screen.answer("u")
    expect(screen.problem).to_be_visible()
    assert stored(code_id) == approved(SODIUM)
