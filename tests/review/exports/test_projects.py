"""Every list of a project in one file, and in one release."""

import json
from operator import itemgetter

import pytest
from django.core.management import CommandError, call_command
from django.db import connection
from django.test.utils import CaptureQueriesContext

from mapper.codelists.models import CodeList, Project, Stage
from mapper.codelists.rows import CodeRow
from mapper.errors import UserError
from review.exports import comparing, releases
from review.exports.export import FORMATS, file_name
from review.records import repeats
from tests.review.decisions.helpers import new_list
from tests.review.formats.helpers import TABLE, A, B, bring, exported, members, rows_of, standing, the_list, whole


@pytest.fixture
def two(vocabulary):
    bring(f"source_code,source_name,floor,target_concept_id\n1,Wheeze,3rd,{A}\n2,Open,,\n", "Ward")
    bring(f"source_code,source_name,unit,target_concept_id\n1,Headache,mg,{B}\n", "Lab/2", key=["unit"])
    return Project.default()


def test_the_etl_files_hold_every_open_list_of_the_project_and_no_other(two):
    new_list("Elsewhere", [CodeRow("9", "Nine")], project=Project.objects.create(name="Other"))
    bring(f"{TABLE}8,Eight,{A}\n", "Mistake")
    CodeList.objects.filter(name="Mistake").update(stage=Stage.ARCHIVED)
    data, summary = whole("lookup")
    assert list(map(itemgetter("source_vocabulary_id", "source_code", "unit", "target_concept_id"), rows_of(data))) == [
        ("Ward", "1", "", str(A)),
        ("Ward", "2", "", "0"),
        ("Lab_2", "1", "mg", str(B)),
    ]
    assert summary.left_out == {"archived lists": 1}
    assert rows_of(whole("stcm")[0]) == [
        row for name in ("Ward", "Lab/2") for row in rows_of(exported("stcm", name)[0])
    ]
    tables = {name: rows_of(data) for name, data in members(whole("concept")[0]).items()}
    assert [row["vocabulary_id"] for row in tables["CONCEPT.csv"]] == ["Ward", "Ward", "Lab_2"]
    assert [row["vocabulary_id"] for row in tables["VOCABULARY.csv"]] == ["Ward", "Lab_2"]


def test_usagi_is_a_zip_of_each_lists_own_file(two):
    twin, _ = new_list("lab_2", [])
    assert members(whole("usagi")[0]) == {
        "Ward.csv": exported("usagi")[0],
        "Lab_2.csv": exported("usagi", "Lab/2")[0],
        f"lab_2 ({twin.pk}).csv": exported("usagi", "lab_2")[0],
    }
    assert file_name(two, "usagi", "v1") == "default-project-v1-usagi.zip"


@pytest.mark.parametrize("format", ["table", "xlsx", "stcm", "sssom", "fhir"])
def test_a_projects_file_keeps_its_lists_apart_when_it_is_imported(two, format):
    bring(whole(format)[0], "Copy", source_vocabulary="Lab_2")
    assert standing("Copy") == {"1|mg": ("approved", [B])}


def test_the_table_keeps_every_lists_columns_in_one_cell(two):
    first = rows_of(whole("table")[0])[0]
    assert (first["list"], json.loads(first["other_columns"])) == ("Ward", {"floor": "3rd"})


def twins(second, spelt="Ward", **options):
    bring(f"{TABLE}1,One,{A}\n", "Ward")
    bring(second, "Twin", **options)
    CodeList.objects.filter(name="Twin").update(source_vocabulary_id=spelt)


@pytest.mark.parametrize("format", ["lookup", "stcm", "concept"])
def test_a_code_that_two_lists_share_is_written_once_or_refused(vocabulary, format):
    twins(f"{TABLE}1,One,{A}\n2,Two,{B}\n")
    summary = whole(format)[1]
    assert (summary.codes, summary.left_out[repeats.WRITTEN_ONCE]) == (2, 1)
    assert exported(format, "Twin")[1].notes[repeats.IN_ANOTHER_LIST] == 1
    bring(f"{TABLE}1,One,{B}\n", "Twin", overwrite=True)
    with pytest.raises(UserError, match=r"“Ward” and “Twin” both have .* these codes: .*1"):
        whole(format)


def test_a_shared_code_is_never_written_under_only_one_spelling_of_the_id(vocabulary):
    twins(f"{TABLE}1,One,{A}\n", "WARD")
    with pytest.raises(UserError, match="only in letter case"):
        whole("lookup")


def test_a_code_that_only_one_of_two_lists_joins_to_a_unit_is_refused(vocabulary):
    twins(f"source_code,source_name,unit,target_concept_id\n1,One,mg,{A}\n", key=["unit"])
    with pytest.raises(UserError, match="would double"):
        whole("lookup")
    release = releases.freeze(subject=Project.default(), name="v1")
    assert "frozen without Lookup" in releases.refusals(release)[0]


def test_a_release_outlasts_its_lists_and_is_compared_list_by_list(two):
    old = releases.freeze(subject=two, name="v1")
    frozen = {format: whole(format, release=old)[0] for format in FORMATS}
    assert frozen["lookup"] == whole("lookup")[0] and not the_list().releases.exists()
    bring(f"{TABLE}1,Wheeze,{B}\n", overwrite=True)
    the_list("Lab/2").delete()
    assert {format: whole(format, release=old)[0] for format in FORMATS} == frozen
    changes = comparing.compare(old, releases.freeze(subject=two, name="v2"))
    assert [(c.kind, c.list_name, c.code) for c in changes] == [("changed", "Ward", "1"), ("dropped", "Lab/2", "1|mg")]


def test_each_list_adds_the_same_few_queries(vocabulary):
    counts = []
    for step in range(3):
        new_list(f"List {step}", [CodeRow(str(n), "Name") for n in range(1 + 20 * step)])
        whole("stcm")
        with CaptureQueriesContext(connection) as queries:
            whole("lookup")
        counts.append(len(queries))
    assert counts[2] - counts[1] == counts[1] - counts[0] <= 12


def test_the_command_exports_freezes_and_refuses(two, tmp_path):
    path = tmp_path / "out"
    call_command("export_mappings", project="default PROJECT", format="lookup", out=path, freeze="v1")
    assert path.read_bytes() == whole("lookup", release=two.releases.get())[0]
    Project.objects.create(name="Empty")
    for options, cause in [({}, "Say what"), ({"project": "Empty"}, "no lists"), ({"project": "X"}, "no project")]:
        with pytest.raises(CommandError, match=cause):
            call_command("export_mappings", format="stcm", out=path, **options)
    assert len(rows_of(path.read_bytes())) == 3


def test_an_admin_freezes_on_the_page_and_an_etl_pulls_by_the_api(two, project_admin, client):
    client.force_login(project_admin)
    page = f"/projects/{two.pk}/"
    client.post(f"{page}export/ids/", {"first": 2_000_000_100, "last": 2_000_000_200})
    assert f"{page}releases/v1/report/" in client.post(f"{page}releases/freeze/", {"name": "v1"}, follow=True).text
    pulled = client.get(f"/api/v1{page}releases/v1/lookup/").getvalue()
    assert [row["source_concept_id"] for row in rows_of(pulled)] == ["2000000100", "2000000101", "2000000102"]
    job = client.post(f"{page}export/", {"format": "usagi", "release": "v1"}, follow=True).context["job"]
    reply = client.get(f"{page}export/{job.pk}/")
    assert (reply["Content-Type"], len(members(reply.getvalue()))) == ("application/zip", 2)


@pytest.mark.parametrize("status", ["no_match", "not_clinical"])
def test_two_lists_without_a_target_for_a_code_can_still_disagree(vocabulary, status):
    """Otherwise the first list's row would hide the second's, whose id SOURCE_TO_CONCEPT_MAP may have."""
    bring(f"{TABLE}1,One,\n2,Two,{A}\n", "Ward")
    bring(f"source_code,source_name,mapping_status,target_concept_id\n1,One,{status},\n", "Twin")
    CodeList.objects.update(source_vocabulary_id="Ward")
    with pytest.raises(UserError, match="differ on these codes"):
        whole("lookup")
