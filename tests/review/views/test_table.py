"""The code table: its filters, orders, counts, comments and ticks."""

import pytest
from django.urls import reverse
from playwright.sync_api import expect

from mapper.codelists.models import SourceCode
from mapper.codelists.rows import CodeRow
from review.api import tokens
from review.browse import filters, sort_keys
from review.decisions import services
from review.models import CodeState
from tests.review.decisions.helpers import new_list
from tests.review.views.helpers import add_codes, answer, set_policy, state

pytestmark = pytest.mark.usefixtures("held_jobs")


def listed(reply):
    return [row["shown"].code.pk for row in reply.context["rows"]]


@pytest.mark.parametrize("indexed", [False, True])
def test_numbers_in_a_column_sort_as_numbers(code_list, reviewer, monkeypatch, indexed):
    cells = ["", "-12", "-3", "0,25", ".5", "9", "9.75", "10", "100", "1,250", "2E+04", "1-4", "High", "low"]
    made, _ = new_list("Doses", [CodeRow(f"D{cell}", "Dose", extra={"dose": cell}) for cell in sorted(cells)])
    if indexed:
        monkeypatch.setattr(sort_keys, "FEW", 5)
        sort_keys.build(made, "dose")
    view = filters.view_of(made, reviewer, {"sort": "column:dose"})
    first = view.page(size=6)
    second = view.page(first.next)
    assert [state.code.extra["dose"] for state in first.rows + second.rows] == cells
    assert view.span(second) == (7, 14, 14)


def test_vanished_codes_are_found_and_marked(client, url, code_list):
    gone, kept = add_codes(code_list, 2, name="Wanted {}")
    SourceCode.objects.filter(pk=gone).update(vanished=True)
    vanished, present = client.get(url("codes", vanished="true")), client.get(url("codes", q="wanted", vanished=False))
    assert (listed(vanished), listed(present)) == ([gone], [kept])
    assert ("Not in the latest upload" in vanished.text, "Not in the latest upload" in present.text) == (True, False)


def test_the_count_and_position_follow_answers_on_earlier_pages(client, url, code_list, reviewer):
    ids = add_codes(code_list, 260, name="Wanted {}", ranked=False)
    view = {"q": "wanted", "status": "not_reviewed"}
    first = client.get(url("codes", **view))
    assert "Codes 1 to 50 of 260" in first.text
    second = url("codes", **view, cursor=first.context["page"].next)
    assert "Codes 51 to 100 of 260" in client.get(second).text
    answer(reviewer, ids[0], status="no_match")
    assert "Codes 50 to 99 of 259" in client.get(second).text


def test_a_comment_saved_alone_shows_in_the_table_unless_it_is_blind(client, url, code_list, reviewer, reviewer2):
    theirs, own = add_codes(code_list, 2)
    for code_id, user, text in ((theirs, reviewer2, "Ask the ward"), (own, reviewer, "Which analyser?")):
        services.comment_add(state=state(code_id), user=user, text=text)
        answer(user, code_id, status="flagged")
    table = client.get(url("codes", sort="-comment"))
    assert listed(table)[:2] == [own, theirs]
    assert "Ask the ward" in table.text
    set_policy(code_list, "dual")
    table = client.get(url("codes")).text
    assert ("Ask the ward" in table, "Which analyser?" in table) == (False, True)


def test_ticks_last_through_paging_and_a_mistyped_concept_until_they_are_used(watched_page, code_list, reviewer):
    ids = add_codes(code_list, 60, name="Wanted {}")
    page = watched_page(reviewer)
    page.goto(reverse("codes", args=[code_list.pk]) + "?q=wanted")
    boxes, ticked = page.locator("#codes [name=code]"), page.locator("#ticked")
    boxes.nth(1).check()
    page.get_by_role("link", name="Next page").click()
    expect(page.locator("#ticked-records")).to_contain_text("1 not on this page")
    boxes.nth(2).check()
    page.get_by_label("Bulk action").select_option("approved")
    concept = page.get_by_label("Concept name, id or code")
    concept.fill("qqqzzz")
    page.get_by_role("button", name="Preview").click()
    expect(page.get_by_role("status")).to_contain_text("Nothing was changed")
    expect(boxes.nth(1)).to_be_checked()
    expect(concept).to_have_value("qqqzzz")

    page.get_by_label("Bulk action").select_option("no_match")
    page.get_by_role("button", name="Preview").click()
    page.get_by_role("button", name="Change 2 codes").click()
    expect(ticked).to_have_text("0")
    assert set(CodeState.objects.filter(status="no_match").values_list("pk", flat=True)) == {ids[1], ids[52]}

    boxes.nth(0).check()
    expect(ticked).to_have_text("1")
    page.get_by_role("link", name="Show all").click()
    expect(ticked).to_have_text("0")


def test_the_last_column_is_reached_without_losing_the_name_or_the_headings(watched_page, code_list, reviewer):
    add_codes(code_list, 60, extra={f"Remark {n}": "Some long text here" for n in range(12)})
    page = watched_page(reviewer)
    page.goto(reverse("codes", args=[code_list.pk]))
    frame = page.locator("#bulk .table-wrap")
    expect(frame).to_be_in_viewport(ratio=0.99)
    frame.hover()
    page.mouse.wheel(9000, 9000)
    for part in ("thead th:last-child", "tbody tr:last-child .name", "tbody tr:last-child td:last-child"):
        expect(page.locator(f"#codes {part}")).to_be_in_viewport(ratio=0.9)
    expect(page.get_by_role("link", name="Next page")).to_be_in_viewport()


def test_the_largest_page_of_the_api_is_whole(client, code_list, reviewer):
    ids = add_codes(code_list, 1001, ranked=False)
    token = tokens.token_issue(user=reviewer, name="etl", read_only=True)
    address = reverse("api-codes", args=[code_list.pk], query={"limit": 1000})
    page = client.get(address, headers={"Authorization": f"Bearer {token}"}).json()
    assert [code["id"] for code in page["results"]] == ids[:1000]


def test_numbers_in_a_code_sort_as_numbers(code_list, reviewer):
    codes = ["9", "010", "11", "100", "E11.65", "E11.9", "LAB2", "lab10"]
    made, _ = new_list("Codes", [CodeRow(code, "x") for code in sorted(codes)])
    assert [state.code.code for state in filters.view_of(made, reviewer, {"sort": "code"}).page().rows] == codes
