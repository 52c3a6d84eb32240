import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

from mapper.codelists.models import Upload
from mapper.jobs.models import Job
from review.learning import training_set
from review.lists import administration
from tests.review.formats.helpers import TABLE, USAGI, A, B, bring, exported, standing, the_list


@pytest.fixture
def admin(client, site_admin, vocabulary, monkeypatch):
    client.ranked = []
    monkeypatch.setattr(administration, "ranking_restart", lambda code_list, user: client.ranked.append(code_list.name))
    client.force_login(site_admin)
    return client


def upload(client, text, code_list=None):
    url = reverse("list-import", args=[code_list.pk]) if code_list else reverse("list-import-new")
    return client.post(url, {"file": SimpleUploadedFile("old work.csv", text.encode())}).url


def test_a_new_list_is_imported_only_as_it_was_previewed(admin):
    url = upload(admin, f"{USAGI}1,<b>One</b>,1,APPROVED,etl,{A},,\n2,Two,1,APPROVED,HUS,{B},,\n")
    page = admin.get(url).text
    assert 'value="etl" checked' in page
    assert "&lt;b&gt;One" in page
    answers = {"import": "", "name": "Ward", "targets": "decisions", "machines": ["etl", "HUS"]}
    url = admin.post(url, answers).url
    assert "Nothing is imported yet" in admin.get(url).text
    admin.post(url, answers)
    assert standing() == {"1": ("auto_accepted", [A]), "2": ("auto_accepted", [B])}
    assert (training_set.examples(), admin.ranked, Upload.objects.count()) == ([], ["Ward"], 0)
    assert "Answers taken from the file: 2" in admin.get(reverse("list-import", args=[the_list().pk])).text


def test_a_new_list_cannot_take_the_name_of_another(admin, mixed):
    url = upload(admin, f"{USAGI}1,One,1,UNCHECKED,,{A},,\n")
    assert "already a list called Ward" in admin.post(url, {"import": "", "name": "Ward"}, follow=True).text
    assert "1" not in standing()


def test_columns_can_be_named_when_none_is_recognised(admin):
    url = upload(admin, f"k,t,o\n1,One,{A}\n")
    assert "No column was recognised as the targets" in admin.get(url).text
    answers = {"column-code": "k", "column-name": "t", "column-target": "o", "name": "Ward"}
    admin.post(admin.post(url, answers).url, answers | {"import": ""})
    assert standing() == {"1": ("approved", [A])}


def test_a_ticked_conflict_is_taken_and_can_be_undone(admin):
    bring(f"{USAGI}1,One,1,APPROVED,,{A},,\n2,Two,1,APPROVED,,{A},,\n")
    url = upload(admin, f"{USAGI}1,One,1,APPROVED,,{B},,\n2,Two,1,APPROVED,,{B},,\n", the_list())
    token = admin.get(url).context["report"].conflicts[0]["token"]
    ((_, batch),) = admin.post(url, {"import": "", "take": token}, follow=True).context["imports"]
    assert [targets for _, targets in standing().values()] == [[B], [A]]
    admin.post(reverse("batch-undo", args=[the_list().pk, batch.pk]))
    assert [targets for _, targets in standing().values()] == [[A], [A]]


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
        preview = upload(admin, TABLE + "".join(f"{n},Name,{B}\n" for n in range(size)), code_list)
        with CaptureQueriesContext(connection) as queries:
            for url in (preview, *(reverse(name, args=[code_list.pk]) for name in ("list-import", "list-export"))):
                assert admin.get(url).status_code == 200
        counts.append(len(queries))
    assert counts[0] == counts[1]
