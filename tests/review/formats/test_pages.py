import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

from mapper.jobs.models import Job
from review.lists import administration
from tests.review.formats.helpers import TABLE, A, B, bring, exported, the_list
from tests.review.imports.browsing import send


@pytest.fixture
def admin(client, site_admin, vocabulary, monkeypatch):
    client.ranked = []
    monkeypatch.setattr(administration, "ranking_restart", lambda code_list, user: client.ranked.append(code_list.name))
    client.force_login(site_admin)
    return client


def test_an_export_shows_its_summary_and_downloads(admin, mixed):
    page = admin.post(reverse("list-export", args=[mixed.pk]), {"format": "stcm"}, follow=True)
    assert "6 codes in 7 rows" in page.text
    response = admin.get(reverse("export-download", args=[mixed.pk, page.context["job"].pk]))
    assert b"".join(response.streaming_content) == exported("stcm")[0]
    assert "ward-source_to_concept_map.csv" in response["Content-Disposition"]


def test_releases_are_frozen_and_compared(admin, mixed):
    admin.post(reverse("release-freeze", args=[mixed.pk]), {"name": "v1"})
    bring(f"{TABLE}=NEW,New,{A}\n")
    admin.post(reverse("release-freeze", args=[mixed.pk]), {"name": "v2"})
    url = reverse("release-compare", args=[mixed.pk], query={"old": "v1", "new": "v2"})
    assert admin.get(url).context["totals"] == [("added", 1, 0), ("changed", 0, 0), ("dropped", 0, 0)]
    assert b"added,'=NEW,New" in b"".join(admin.get(f"{url}&csv=1").streaming_content)


def test_an_export_is_downloaded_only_through_its_own_list(admin, mixed, code_list, viewer):
    admin.post(reverse("list-export", args=[mixed.pk]), {"format": "table"})
    admin.force_login(viewer)
    for through in (mixed, code_list):
        url = reverse("export-download", args=[through.pk, Job.objects.get(kind="export").pk])
        assert admin.get(url).status_code == 404


def test_the_pages_cost_the_same_queries_for_5_codes_and_500(admin):
    counts = []
    for size in (5, 500):
        bring(TABLE + "".join(f"{n},Name,{A}\n" for n in range(size)), str(size))
        code_list = the_list(str(size))
        preview = send(admin, TABLE + "".join(f"{n},Name,{B}\n" for n in range(size)), code_list).request["PATH_INFO"]
        with CaptureQueriesContext(connection) as queries:
            for url in (preview, *(reverse(name, args=[code_list.pk]) for name in ("list-import", "list-export"))):
                assert admin.get(url).status_code == 200
        counts.append(len(queries))
    assert counts[0] == counts[1]
