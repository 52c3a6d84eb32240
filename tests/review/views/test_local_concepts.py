"""Local concepts and another list's decisions, in Chromium."""

from playwright.sync_api import expect

from mapper.codelists.rows import CodeRow
from tests.review.decisions.helpers import new_list
from tests.review.views.helpers import SERUM_GLUCOSE, SODIUM, add_codes, answer, approved, stored

NAME = "Wheeze on the ward's own scale"


def test_an_admin_defines_a_concept_and_a_reviewer_approves_it(watched_page, bench, code_list, project_admin, tmp_path):
    (code_id,) = add_codes(code_list, 1, "Wheeze score")
    page = watched_page(project_admin)
    page.goto(code_list.project.get_absolute_url())
    page.get_by_role("link", name="Local concepts").click()
    page.get_by_role("link", name="New concept").click()
    page.get_by_label("Name").fill(NAME)
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("alert")).to_contain_text("Give the concept a parent")
    page.get_by_role("searchbox", name="Find a parent").fill("asthma")
    page.get_by_role("button", name="Use Asthma", exact=True).click()
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("row", name=NAME)).to_contain_text("Condition")

    (tmp_path / "ours.csv").write_text("concept_id;concept_name;domain_id\n2000000500;Ward frailty score;Observation\n")
    page.locator("#main").get_by_role("link", name="Import").click()
    page.get_by_label("Concepts", exact=True).set_input_files(tmp_path / "ours.csv")
    page.get_by_role("button", name="Import").click()
    expect(page.get_by_role("row", name="Ward frailty score")).to_contain_text("No parent")

    screen = bench()
    screen.shows(code_id)
    screen.search("wheeze ward")
    screen.settle()
    expect(screen.page.locator(".concept-name")).to_have_text(NAME)
    with screen.page.expect_response("**/decide/"):
        screen.page.keyboard.press("Enter")
    assert stored(code_id) == approved(NAME)

    page.get_by_role("link", name=NAME).click()
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Retire").click()
    expect(page.get_by_text("sent back to review because their target changed: 1")).to_be_visible()


def test_the_ticked_decisions_are_counted_and_applied(watched_page, held_jobs, code_list, reviewer, monkeypatch):
    monkeypatch.setattr("review.views.reuse.ROWS", 2)
    ids = add_codes(code_list, 5)
    _, theirs = new_list("Last year", [CodeRow(f"L{n}", f"Test {n}") for n in range(5)], code_list)
    for pk in theirs:
        answer(reviewer, pk, SERUM_GLUCOSE)
    answer(reviewer, ids[4], SODIUM)
    page = watched_page(reviewer)
    page.goto(f"/lists/{code_list.pk}/codes/")
    page.get_by_role("link", name="Apply another list's decisions").click()
    page.get_by_label("Take decisions from").select_option(label="Last year")
    page.get_by_role("button", name="Preview").click()
    expect(page.get_by_role("region", name="Disagreements")).to_contain_text(SODIUM)
    page.get_by_role("region", name="Identical terms").get_by_role("checkbox").nth(1).uncheck()
    page.get_by_role("button", name="Apply to 3 codes").click()
    expect(page.get_by_text("Applied another list's decisions: 3 codes.")).to_be_visible()
    assert [stored(pk) for pk in ids] == [("not_reviewed", []), *[approved(SERUM_GLUCOSE)] * 3, approved(SODIUM)]
    page.get_by_role("button", name="Undo").click()
    expect(page.get_by_text("Undone on 3 codes.")).to_be_visible()
