"""Wherever progress is shown, only a code that gives the ETL a concept counts as mapped."""

import pytest
from django.urls import reverse
from django.utils.html import strip_tags

from mapper.codelists.rows import CodeRow
from review.api import tokens
from review.browse import filters, stats
from review.decisions import services
from review.decisions.answers import Answer
from review.decisions.builders import Recorded
from review.models import Batch, Status
from tests.review.decisions.helpers import NO_MATCH, A, answer, approval, auto_accept, new_list


@pytest.fixture
def made(held_jobs, code_list, reviewer):
    """Of 1,000 records, 100 are approved, 50 auto-accepted and checked, 600 no match and 200 unchecked."""
    rows = [CodeRow(str(n), "x", frequency=n) for n in (100, 50, 600, 200, 49, 1, 7000)]
    made, ids = new_list("Mixed", rows, code_list)
    stats.of_list(made)
    answer(ids[0], reviewer, approval(A))
    services.settle(batch=auto_accept(made, [ids[1]]))
    answer(ids[2], reviewer, NO_MATCH)
    auto_accept(made, [ids[3]])
    archive = Batch.objects.create(code_list=made, kind=Batch.Kind.ARCHIVE)
    services.record_many(batch=archive, rows=[Recorded(ids[6], Answer(Status.ARCHIVED))])
    return made


def test_pages_show_mapped_no_match_and_awaiting_check_apart(client, made, reviewer):
    def words(html):
        return " ".join(strip_tags(html).split())

    client.force_login(reviewer)
    home = words(client.get(reverse("home")).text)
    assert "50 2 codes 150 2 codes 600 1 code 200 1 code 15% of records" in home
    line = words(client.post(reverse("workbench-next", args=[made.pk])).json()["progress"])
    assert line == "2 of 6 mapped (15% of records) · 1 no match · 1 awaiting check"
    for page in (
        client.get(reverse("dashboard", args=[made.pk])),
        client.post(reverse("codes-statistics", args=[made.pk]), {"scope": "all"}),
    ):
        for figure in ("2 mapped 33.3% of 6 codes15.0%", "1 no match 16.7% of 6 codes60.0%", "1 awaiting check"):
            assert figure in words(page.text)


def test_the_api_adds_them_to_its_figures(client, made, reviewer):
    token = tokens.token_issue(user=reviewer, name="etl", read_only=True)
    found = client.get(reverse("api-progress", args=[made.pk]), headers={"Authorization": f"Bearer {token}"}).json()
    amounts = [tuple(found[name].values()) for name in ("mapped", "no_match", "awaiting_check")]
    assert amounts == [(2, 150), (1, 600), (1, 200)]
    assert (found["codes_done"], found["records_done"], found["codes_to_reach"]) == (4, 950, {"95": 0, "99": 1})


def test_only_the_status_filter_finds_archived_codes(made, reviewer):
    for params, size in (({}, 6), ({"q": "x"}, 6), ({"status": ["archived"]}, 1)):
        view = filters.view_of(made, reviewer, params)
        assert view.span(view.page()) == (1, size, size)
