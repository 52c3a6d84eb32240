import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse

from mapper.jobs.models import Job
from mapper.ranking import artifacts
from mapper.vocabulary import inbox, loading, releases, sample
from tests.mapper.vocabulary.helpers import athena, edit, zipped


@pytest.fixture
def admin(client, site_admin):
    client.force_login(site_admin)
    return client


def upload(client, *paths):
    return client.post(reverse("vocabulary"), {"files": [SimpleUploadedFile(p.name, p.read_bytes()) for p in paths]})


def test_the_first_upload_goes_live_and_the_next_waits_for_a_preview(admin, tmp_path):
    page = admin.get(reverse("vocabulary")).text
    assert "athena.ohdsi.org" in page and "loinc.org" in page
    upload(admin, *sample.write_loinc_table(tmp_path / "loinc").iterdir())
    assert (releases.live().label, releases.live().counts["relationships"]) == ("LOINC table", 1)
    assert Job.objects.get(kind="load_vocabulary").next_url == reverse("vocabulary")
    assert artifacts.index_store().has_core()

    upload(admin, zipped(athena(tmp_path / "athena")))
    assert (releases.live().label, releases.staged().label) == ("LOINC table", "Athena v5.0 27-FEB-25 + LOINC table")
    assert Job.objects.first().next_url == reverse("vocabulary-upgrade")
    assert list((releases.root() / "uploads").iterdir()) == []
    admin.post(reverse("vocabulary-discard"), {"release": releases.staged().name})
    assert releases.staged() is None


def test_only_what_the_inbox_lists_can_be_picked(admin, tmp_path):
    outside = athena(tmp_path / "outside")
    athena(inbox.folder() / "download")
    for name in (str(outside), "..", "../inbox/download", "download/CONCEPT.csv"):
        assert admin.post(reverse("vocabulary"), {"inbox": name}).status_code == 400
    assert not Job.objects.exists()
    admin.post(reverse("vocabulary"), {"inbox": "download"})
    assert releases.live().has_omop_ids


def test_bad_files_are_explained_on_the_page(admin, tmp_path):
    live = loading.load([folder := athena(tmp_path / "athena")])
    assert "Choose an Athena download" in admin.post(reverse("vocabulary")).text
    edit(archive := zipped(folder), lambda content: content[:-100])
    assert "athena.zip is not a complete zip" in upload(admin, archive).text
    assert list((releases.root() / "uploads").iterdir()) == []
    edit(folder / "CONCEPT.csv", lambda content: content[:-30])
    upload(admin, zipped(folder))
    assert "CONCEPT.csv is truncated" in admin.get(reverse("vocabulary")).text
    assert (releases.live().name, releases.staged()) == (live.name, None)


def test_the_pages_are_for_site_admins(client, list_admin, vocabulary):
    client.force_login(list_admin)
    assert {client.get(reverse(name)).status_code for name in ("vocabulary", "vocabulary-upgrade")} == {403}
    posts = ("vocabulary", "vocabulary-switch", "vocabulary-discard")
    assert {client.post(reverse(name), {"release": vocabulary.name}).status_code for name in posts} == {403}
