import pytest
from django.urls import reverse

from mapper.codelists.models import CodeList, Membership, Role, Upload
from mapper.jobs.models import Job
from mapper.ranking.models import Candidates
from review.decisions.selectors import states_of
from review.imports import staging, wizard
from review.models import Status
from tests.mapper.codelists.test_tables import as_bytes, workbook
from tests.review.decisions.helpers import give_codes
from tests.review.imports.browsing import choose, send, start

NEW_LIST = {"name": "Labs", "source_vocabulary_id": "LABS", "target_vocabularies": ["LOINC"]}


@pytest.fixture
def admin(client, site_admin):
    client.force_login(site_admin)
    return client


def test_a_new_install_says_what_to_do(admin):
    assert "Load a vocabulary" in admin.get(reverse("home")).text


def test_home_shows_only_ones_own_lists(client, code_list, reviewer, outsider):
    staging.get_or_create_list("Someone else's secrets")
    client.force_login(reviewer)
    text = client.get(reverse("home")).text
    assert code_list.name in text and f"{code_list.codes().count()} codes" in text and "secrets" not in text
    client.force_login(outsider)
    assert "not on any list" in client.get(reverse("home")).text


def test_upload_correct_import_and_rank(admin, vocabulary):
    page = send(admin, "k;tekst;unit\nGLU;Glucose;mg/dL\nGLU;Glucose;mmol/L\n")
    assert "No column was recognised" in page.text and start(admin, page, **NEW_LIST).status_code == 400
    page = choose(admin, page, name_column="tekst", code_column="k")
    assert "GLU|mg/dL" in page.text and not CodeList.objects.exists()
    page = choose(admin, page, separator="_")
    path = page.context["upload"].path
    assert "2 codes read: 2 new." in start(admin, page, **NEW_LIST).text
    code_list = CodeList.objects.get()
    assert [code.export_code for code in code_list.codes().order_by("id")] == ["GLU_mg/dL", "GLU_mmol/L"]
    assert (code_list.target_vocabularies, Candidates.objects.count()) == (["LOINC"], 2)
    assert not path.exists() and not Upload.objects.exists()


def test_a_column_moves_from_one_field_to_another(admin):
    page = choose(admin, send(admin, "id,code,name\n1,Sodium,x\n"), name_column="code")
    assert page.context["preview"]["columns"] == {"code": "id", "name": "code"}


def test_another_sheet_can_be_chosen_even_after_an_empty_one(admin):
    book = workbook(Labs=[["code", "name"], [1, "Sodium"]], Blank=[], Dx=[["Title"], ["id", "term"], [2, "Asthma"]])
    page = choose(admin, send(admin, as_bytes(book), name="codes.xlsx"), sheet="Blank")
    assert "It is empty" in page.text
    assert choose(admin, page, sheet="Dx").context["preview"]["columns"] == {"code": "id", "name": "term"}


def test_an_error_shows_its_row_and_blocks_the_import_until_put_right(admin):
    page = send(admin, "code,name,count\nA,a,1\nB,b,lots\n")
    assert page.context["preview"]["problems"][0]["rows"] == [[3, "“lots”"]]
    listed = b"".join(admin.get(page.request["PATH_INFO"] + "?problems").streaming_content).decode()
    assert listed.splitlines()[1].startswith('3,1,"A frequency')
    assert start(admin, page, **NEW_LIST).status_code == 400 and not CodeList.objects.exists()
    page = start(admin, choose(admin, page, frequency_column=""), name="Labs", source_vocabulary_id="LABS")
    assert "2 new" in page.text and "No vocabulary is loaded" in page.text


@pytest.mark.parametrize("field", [{"name": "Lab"}, {"source_vocabulary_id": "Lab"}, {"source_vocabulary_id": "LOINC"}])
def test_a_new_list_cannot_take_a_name_or_id(admin, lab, field):
    page = start(admin, send(admin, "code,name\nA,a\n"), **NEW_LIST | field)
    assert list(page.context["list_form"].errors) == list(field) and CodeList.objects.count() == 1


def test_markup_and_odd_names_stay_text(admin):
    page = send(admin, "code,name,<img src=x>\n<b>,<script>alert(1)</script>,1\n", name="../<i>" + "x" * 300 + ".csv")
    assert "&lt;script&gt;alert" in page.text and "<script>alert" not in page.text and "<img src=x>" not in page.text
    assert "NUL byte" in send(admin, "code,name\n1,a\0b\n").text
    assert "The file is empty" in send(admin, "").text


def test_a_large_file_is_previewed_by_a_worker(admin, monkeypatch, held_jobs, run_jobs):
    monkeypatch.setattr(wizard, "QUICK_BYTES", 1)
    page = send(admin, "code,name\nA,Sodium\n")
    assert "Read the file" in page.text and "Sodium" not in page.text
    run_jobs()
    assert "Sodium" in admin.get(page.request["PATH_INFO"]).text


def test_a_second_click_starts_no_second_import(admin, vocabulary, held_jobs):
    page = send(admin, "code,name\nA,Sodium\n")
    assert "Cancel" in start(admin, page, **NEW_LIST).text
    start(admin, page, **NEW_LIST)
    assert (CodeList.objects.count(), Job.objects.filter(kind="import_upload").count()) == (1, 1)


def test_uploading_again_shows_the_changes_first(admin, lab, upload, approve, state):
    upload("code,name\nGLU,Glucose\nNA,Sodium\n")
    approve("GLU")
    page = send(admin, "code,name\nGLU,Lactate\nK,Potassium\n", lab)
    assert page.context["preview"]["shown"] == {
        "new": [["K", "Potassium", ""]],
        "changed": [["GLU", "Glucose", "Name: “Glucose” becomes “Lactate”", True]],
        "vanished": [["NA", "Sodium", ""]],
    }
    assert state("GLU").status == Status.APPROVED
    start(admin, choose(admin, page, whole=False))
    assert (state("GLU").status, state("NA").code.vanished) == (Status.REOPENED, False)


def test_an_upload_is_only_its_uploaders_while_they_are_admin(client, code_list, list_admin, site_admin):
    client.force_login(list_admin)
    page = send(client, "code,name\nA,a\n", code_list)
    Membership.objects.update(role=Role.REVIEWER)
    assert start(client, page).status_code == 403
    client.force_login(site_admin)
    assert client.get(page.request["PATH_INFO"]).status_code == 404


def test_settings_are_saved_and_new_targets_rank_again(admin, lab, upload, held_jobs):
    upload("code,name\nA,Asthma\n")
    url = reverse("list-settings", args=[lab.pk])
    fields = {
        "name": "Wards",
        "source_vocabulary_id": "WARDS",
        "ranker": "ensemble",
        "policy": "dual",
        "untrained": "on",
    }
    admin.post(url, fields)
    lab.refresh_from_db()
    assert (lab.name, lab.source_vocabulary_id, lab.policy, lab.trains) == ("Wards", "WARDS", "dual", False)
    assert not Job.objects.filter(kind="rank").exists()
    admin.post(url, fields | {"target_domains": ["Condition"]})
    admin.post(url, fields | {"ranker": "lexical"})
    assert list(Job.objects.filter(kind="rank").values_list("status", flat=True)) == ["waiting", "cancelled"]
    assert admin.post(url, fields | {"target_domains": ["Nowhere"]}).status_code == 400


def test_members_come_and_go_and_their_codes_are_freed(client, code_list, list_admin, outsider):
    client.force_login(list_admin)
    url, states = reverse("list-members", args=[code_list.pk]), states_of(code_list)
    client.post(url, {"user": outsider.pk, "role": Role.REVIEWER})
    assert give_codes(code_list, states, [outsider], list_admin)
    client.post(url, {"user": outsider.pk, "role": ""})
    assert not outsider.memberships.exists() and not states.filter(assignee=outsider).exists()
    assert client.post(url, {"user": list_admin.pk, "role": Role.VIEWER}).status_code == 400
    assert client.post(url, {"user": outsider.pk, "role": 9}).status_code == 400


def test_short_codes_are_switched_on_in_settings(admin, lab, upload):
    upload(f"code,name\n{'x' * 60},Long\n")
    page = admin.post(reverse("list-export-codes", args=[lab.pk]), {"short_codes": "on"}, follow=True)
    assert "1 export code changed" in page.text
    look_up = b"".join(admin.get(reverse("list-lookup", args=[lab.pk])).streaming_content).decode()
    assert look_up.splitlines()[1] == f"{lab.codes().get().export_code},Lab,{'x' * 60}" and "\nLV" in look_up
