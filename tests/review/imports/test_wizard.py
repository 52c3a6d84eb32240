"""The one wizard: what it guesses, what it remembers, and that it does only what its preview showed."""

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse

from mapper.codelists.models import CodeList, Policy, Upload
from mapper.jobs import runner
from mapper.jobs.models import Job
from mapper.vocabulary import sample
from review.imports import uploads, wizard
from review.learning import training_set
from review.lists import administration
from review.models import CodeState, Status
from review.records.parsing import ImportOptions
from tests.review.decisions.helpers import answer
from tests.review.formats.helpers import STCM, TABLE, USAGI, A, B, C, approval, bring, records, standing, the_list
from tests.review.imports.browsing import choose, send, start

WARD = {"name": "Ward"}


@pytest.fixture
def admin(client, site_admin, vocabulary, monkeypatch):
    client.ranked = []
    monkeypatch.setattr(administration, "ranking_restart", lambda code_list, user: client.ranked.append(code_list.name))
    client.force_login(site_admin)
    return client


@pytest.mark.parametrize(
    ("content", "holds"),
    [
        ("code,name\n1,One\n", "codes"),
        (f"{TABLE}1,One,\n", "codes"),
        (f"{TABLE}1,One,{A}\n", "mappings"),
        (f"{USAGI}1,One,1,UNCHECKED,,{A},,\n", "mappings"),
    ],
)
def test_the_kind_of_file_is_guessed_and_its_columns_are_named(admin, content, holds):
    page = send(admin, content)
    assert page.context["preview"]["holds"] == holds and "Columns: " in page.text
    assert "code is “" in start(admin, page).text


def test_targets_that_a_list_took_as_suggestions_are_guessed_so_again(admin):
    start(admin, choose(admin, send(admin, f"{TABLE}1,One,{A}\n"), holds="codes"), **WARD)
    assert standing() == {"1": ("not_reviewed", [A])}
    assert send(admin, f"{TABLE}2,Two,{B}\n", the_list()).context["preview"]["holds"] == "codes"


def test_a_new_list_is_imported_only_as_it_was_previewed(admin):
    page = send(admin, f"{USAGI}1,<b>One</b>,1,APPROVED,etl,{A},,\n2,Two,1,APPROVED,HUS,{B},,\n")
    assert page.context["form"]["machines"].value() == ["etl"] and "&lt;b&gt;One" in page.text
    page = start(admin, page, machines=["etl", "HUS"], **WARD)
    assert "Nothing is imported yet" in page.text and not CodeList.objects.exists()
    assert "Answers taken from the file: 2" in start(admin, page).text
    assert standing() == {"1": ("auto_accepted", [A]), "2": ("auto_accepted", [B])}
    assert (training_set.examples(), admin.ranked, Upload.objects.count()) == ([], ["Ward"], 0)


def test_columns_can_be_named_when_none_is_recognised(admin):
    page = choose(admin, send(admin, f"k,t,o\n1,One,{A}\n"), holds="mappings")
    assert "No column was recognised as the targets" in page.text
    start(admin, choose(admin, page, code_column="k", name_column="t", target_column="o"), **WARD)
    assert standing() == {"1": ("approved", [A])}


@pytest.mark.parametrize("target", ["", A])
def test_names_become_codes_only_when_the_user_says_so(admin, target):
    page = send(admin, f"nr,name,concept_id\nx1,Sodium,{target}\nx2,Urea,{target}\n")
    assert not page.context["preview"]["ready"]
    start(admin, choose(admin, page, code_column=""), **WARD)
    assert list(standing()) == ["Sodium", "Urea"]


def test_a_renamed_code_column_does_not_turn_a_lists_names_into_codes(admin):
    start(admin, send(admin, "code,name\nx1,Sodium\nx2,Urea\n"), **WARD)
    assert "Choose the code column" in send(admin, "nr,name\nx1,Sodium\nx2,Urea\n", the_list()).text


def test_a_ticked_conflict_is_remembered_taken_and_undone(admin):
    bring(f"{TABLE}1,One,{A}\n2,Two,{A}\n")
    page = send(admin, f"{TABLE}1,One,{B}\n2,Two,{B}\n", the_list())
    token = page.context["preview"]["report"]["conflicts"][0]["token"]
    page = choose(admin, page, take=token, encoding="cp1250")
    assert 'answer for 1" checked' in page.text and 'answer for 2" checked' not in page.text
    ((_, batch),) = start(admin, page, take=token).context["imports"]
    assert [targets for _, targets in standing().values()] == [[B], [A]]
    admin.post(reverse("batch-undo", args=[the_list().pk, batch.pk]))
    assert [targets for _, targets in standing().values()] == [[A], [A]]


@pytest.mark.parametrize("quick", [True, False])
@pytest.mark.parametrize("content", ["code,name\n1,Renamed\n", f"{TABLE}1,One,{B}\n3,Three,{B}\n"])
def test_a_stale_preview_imports_nothing(admin, site_admin, monkeypatch, content, quick):
    bring(f"{TABLE}1,One,\n2,Two,{A}\n")
    page = send(admin, content, the_list())
    answer(records()["1"].id, site_admin, approval(C))
    before = standing()
    monkeypatch.setattr(wizard, "is_quick", lambda upload: quick)
    assert "has changed since the preview" in start(admin, page).text
    assert standing() == before
    start(admin, admin.get(page.request["PATH_INFO"]))
    assert standing() != before


def test_a_preview_that_another_tab_has_changed_imports_nothing(admin):
    page = send(admin, f"{TABLE}1,One,{A}\n")
    choose(admin, page, suggestions=True)
    assert "Nothing is imported yet" in start(admin, page).text and not CodeList.objects.exists()


def test_a_click_after_the_import_leads_to_it(admin):
    page = send(admin, f"{TABLE}1,One,{A}\n")
    start(admin, page)
    assert "Answers taken from the file: 1" in start(admin, page).text and CodeList.objects.count() == 1


def test_a_file_keeps_its_source_vocabulary_id_in_a_second_list(admin):
    content = f"{STCM}1,WARD7,One,{A},\n2,ward7,Two,{A},\n1,CLINIC,Other,{B},\n"
    for name in ("First", "Second"):
        page = send(admin, content)
        assert not page.context["preview"]["ready"]
        page = choose(admin, page, source_vocabulary="WARD7")
        start(admin, page, name=name)
        assert (the_list(name).source_vocabulary_id, list(standing(name))) == ("WARD7", ["1", "2"])
    assert "So does the list First" in page.text
    assert bring(content, "First").unchanged == 2


def test_a_new_key_does_not_merge_rows_that_still_differ(admin):
    page = choose(admin, send(admin, "code,name,unit\nA,Coma,g\nA,Gout,g\n"), key=["unit"])
    assert page.context["preview"]["counts"]["new"] == 2
    assert choose(admin, page, merge=True).context["preview"]["counts"]["new"] == 1


@pytest.mark.parametrize("policy", [Policy.SECOND, Policy.DUAL])
def test_a_policy_is_skipped_only_on_request(admin, policy):
    bring(f"{TABLE}1,One,{A}\n")
    CodeList.objects.update(policy=policy)
    content = f"{TABLE}1,One,{A}\n2,Two,{B}\n"
    page = start(admin, send(admin, content, the_list()))
    assert "not taken as decisions" in page.text
    assert standing() == {"1": ("approved", [A]), "2": ("not_reviewed", [B])}
    start(admin, choose(admin, send(admin, content, the_list()), skip_review=True))
    assert standing()["2"] == ("approved", [B])


def test_a_blind_answer_is_neither_shown_nor_replaced(admin, site_admin):
    bring(f"{TABLE}1,One,\n")
    CodeList.objects.update(policy=Policy.DUAL)
    answer(records()["1"].id, site_admin, approval(C, comment="My secret"))
    reports = [bring(f"{TABLE}1,One,{target}\n", skip_review=True, overwrite=True) for target in (A, C)]
    assert reports[0].lines() == reports[1].lines() and "secret" not in str(reports)
    assert "blind answer" in reports[0].problems[0]["title"] and standing() == {"1": ("proposed", [])}


def test_a_target_that_contradicts_its_unit_is_pointed_out(admin):
    glucose = sample.key("Glucose [Mass/volume] in Blood")
    content = f"code,name,unit,concept_id\nG1,Glucose,mmol/L,{glucose}\nG2,Glucose,mg/dL,{glucose}\n"
    page = send(admin, content)
    (problem,) = page.context["preview"]["problems"]
    assert "contradict" in problem["title"] and [line for line, _ in problem["rows"]] == [2]
    assert "conflict=true" in start(admin, page, **WARD).text
    assert bring(f"{TABLE}G1,Glucose,{glucose}\n").contradictions == 0  # It is answered alike, so nothing comes in.


def test_an_archived_code_is_not_counted_as_new(admin):
    bring(f"{TABLE}1,One,\n")
    CodeState.objects.update(status=Status.ARCHIVED)
    report = bring(f"{TABLE}1,One,{A}\n2,Two,{A}\n")
    assert (report.new_codes, report.recorded_count) == (1, 1) and "archived" in report.problems[0]["title"]


def test_the_jobs_of_version_0_2_0_still_run(admin, site_admin):
    def queue(kind, content, code_list=None, **params):
        file = SimpleUploadedFile("old.csv", content.encode())
        upload = uploads.store(file=file, user=site_admin, code_list=code_list, options=ImportOptions())
        Upload.objects.update(choices={"sheet": "", "columns": {"code": None}, "key": None, "whole": True})
        return runner.start(kind, params | {"upload": upload.pk}, user=site_admin, code_list=code_list)

    options = {"columns": {}, "overwrite": False, "conflicts_seen": "abc", "take": []}
    queue("import_mappings", f"{TABLE}1,One,{A}\n", name="Ward", options=options)
    queue("import_upload", "code,name\n2,Two\n", the_list())
    previewed = queue("preview_mappings", f"{TABLE}3,Three,{B}\n", the_list(), options=options)
    start(admin, admin.get(previewed.next_url))
    assert standing() == {"1": ("approved", [A]), "2": ("not_reviewed", []), "3": ("approved", [B])}
    assert not Job.objects.filter(status="failed").exists()
