"""WhiteRabbit scan reports, in the layouts that its versions write."""

import io
from itertools import zip_longest

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import CommandError, call_command
from django.db import connection
from django.urls import reverse
from openpyxl import Workbook

from mapper.codelists import limits
from mapper.codelists.models import CodeList, Project, Stage, Upload
from mapper.jobs.models import Job
from mapper.vocabulary import lookup, sample
from review.imports import scan_reports, scan_suggestions
from review.imports.scan_reports import ScannedField
from review.learning import rank_jobs
from review.lists import administration

SECRET = "Quillfeather"
MARK = ("List truncated...", "")
LABS = {
    "patient_name": [(SECRET, 500), (f"{SECRET} II", 400)],
    "test": [("Sodium", 500), ("Glucose", 300), ("Total", 96), MARK],
    "unit": [("mg/dL", 500), ("", 300), ("mmol/L", 60), ("mmol/L ", 40)],
}
TESTS = {"Sodium": 500, "Glucose": 300, "Total": 96}


def workbook(tables, *, version=10, rows=900, checked=900, distinct=None, free_text=(), max_values=1000):
    book = Workbook()
    overview = book.active
    overview.title = "Field Overview" if version >= 10 else "Overview"
    described = ["Description"] * (version >= 10)
    overview.append(["Table", "Field", *described, "Type", "N rows", "N rows checked", "N unique values"])
    for number, (table, fields) in enumerate(tables.items()):
        table = f"{number}_{table}" if len(table) > 31 and version >= 9 else table
        for name in fields:
            overview.append([table, name, *described, "VARCHAR", rows, checked, distinct])
        overview.append([""])
        sheet = book.create_sheet(table[:31].replace("/", "_"))
        sheet.append([cell for name in fields for cell in (name, "Word count" if name in free_text else "Frequency")])
        for pairs in zip_longest(*fields.values(), fillvalue=("", "")):
            sheet.append([cell for pair in pairs for cell in pair])
    if version >= 10:
        settings = book.create_sheet("_")
        for row in (("Key", "Value"), ("minCellCount", 5), ("maxValues", max_values)):
            settings.append(row)
    book.save(out := io.BytesIO())
    return out.getvalue()


@pytest.fixture
def report(saved):
    return lambda tables, **layout: scan_reports.read(saved(workbook(tables, **layout), "scan.xlsx"))


def frequencies():
    return {each.name: dict(each.codes().values_list("code", "frequency")) for each in CodeList.objects.all()}


def secret_is_kept(home):
    with connection.cursor() as cursor:
        for table in connection.introspection.table_names():
            cursor.execute(f"SELECT * FROM {connection.ops.quote_name(table)}")
            if SECRET in repr(cursor.fetchall()):
                return True
    return any(SECRET.encode() in path.read_bytes() for path in home.rglob("*.problems"))


def uploaded_files(home):
    return [path for folder in ("uploads", "code-lists") for path in home.glob(f"{folder}/*")]


@pytest.mark.parametrize("version", [7, 9, 10])
def test_each_field_keeps_its_own_values_in_every_version(report, version):
    long = "a/table_with_a_name_of_more_than_31_characters"
    drugs = {"Frequency": [("daily", 900)], "drug": [("Aspirin", 600), ("007", 300)]}
    found = {field.full_name: field.codes for field in report({"labs": LABS, long: drugs}, version=version).fields}
    assert found["labs.test"] == list(TESTS.items())
    assert (found[f"{long}.Frequency"], found[f"{long}.drug"]) == tuple(drugs.values())


def test_truncation_is_told_with_its_cause_even_where_whiterabbit_leaves_no_mark(report):
    def told(values, **layout):
        found = report({"t": {"f": values}}, **layout)
        return found.truncation(found.fields[0])

    assert told([("a", 600), ("", 300)], distinct=2) == ""
    assert "1 of 3 values, as those seen fewer than 5 times" in told([("a", 896), MARK], distinct=3)
    assert "only the 2 most frequent" in told([("a", 600), ("b", 200)], distinct=3, max_values=2)
    assert "Truncated" in told([("a", 600), ("b", 200)], version=7)


@pytest.mark.parametrize(
    ("table", "name", "value", "domain"),
    [
        ("labs", "test", "Sodium", "Measurement"),
        ("labs", "LabUnit", "mg/dL", "Unit"),
        ("medications.csv", "DESCRIPTION", "Aspirin", "Drug"),
        ("people", "patient_sex", "F", "Gender"),
        ("chart", "item", "Pulse", ""),
        ("labs", "result", "Positive", "Meas Value"),
        ("free_text", "value", "Seen by someone", None),
        ("labs", "name", "Someone", None),
        ("labs", "test_ordered_by", "Someone", None),
        ("labs", "test_id", "A17", None),
        ("labs", "test", "2024-01-31", None),
        ("people", "last", "Someone", None),
    ],
)
def test_a_field_is_suggested_only_if_its_name_says_what_it_holds(table, name, value, domain):
    found = scan_suggestions.suggest(ScannedField(table, name, values=[(value, 50)]))
    assert (found.domain if found.is_worth_mapping else None) == domain


def test_a_field_whose_rows_all_differ_is_not_suggested():
    field = ScannedField("labs", "test", values=[(f"row {number}", 1) for number in range(30)])
    assert not scan_suggestions.suggest(field).is_worth_mapping


@pytest.fixture
def run(saved, vocabulary, monkeypatch):
    def command(*more, content=None):
        path = saved(content or workbook({"labs.csv": LABS}, rows=9000), "scan.xlsx")
        call_command("map_codes", path, "--project", "P", *more, stderr=(out := io.StringIO()))
        return out.getvalue()

    command.ranked = []
    monkeypatch.setattr(rank_jobs, "rank_list_now", lambda code_list, ids, **_: command.ranked.append(len(ids)))
    return command


def test_the_command_makes_and_ranks_a_list_for_each_field(run, leveret_home):
    said = run("--field", "labs.csv.test", "LABS.unit")
    assert frequencies() == {"labs.csv.test": TESTS, "labs.csv.unit": {"mg/dL": 500, "mmol/L": 100}}
    assert CodeList.objects.get(name="labs.csv.test").target_domains == ["Measurement"] and run.ranked == [3, 2]
    assert said.count("Truncated") == 1 and "900 of the table's 9,000 rows" in said
    assert SECRET not in said and not secret_is_kept(leveret_home)
    assert "nothing changed" in run("--field", "labs.test") and CodeList.objects.count() == 2


def test_a_fields_list_has_something_to_search_whatever_the_projects_vocabularies(run):
    Project.objects.create(name="P", target_vocabularies=["LOINC"])
    run("--field", "labs.test", "labs.unit")
    found = dict(CodeList.objects.values_list("name", "target_vocabularies"))
    assert found == {"labs.csv.test": ["LOINC"], "labs.csv.unit": []}


def test_a_coded_field_takes_its_vocabularys_names(run):
    concept = lookup.by_keys([sample.key("Asthma")]).popitem()[1]
    content = workbook({"dx": {"icd": [(concept.code, 900)], "other": [(concept.code, 900)]}})
    run("--field", "dx.icd", "--coded-in", concept.vocabulary, content=content)
    assert CodeList.objects.get().codes().get().name == concept.name and not run.ranked
    assert f"add --coded-in {concept.vocabulary}" in run("--field", "dx.other", content=content)


@pytest.mark.parametrize(
    ("more", "content", "message"),
    [
        (["--list", "Labs"], None, "These look worth mapping: labs.csv.test, labs.csv.unit"),
        (["--field", "labs.test", "labs.tset"], None, "has no field “labs.tset”"),
        (["--field", "t.note"], workbook({"t": {"note": [(SECRET, 9)]}}, free_text=["note"]), "counted its words"),
        (["--field", "t.id"], workbook({"t": {"id": [MARK]}}), "hidden by the minimum cell count"),
        (["--field", "t.id"], b"code,name\n1,One\n", "not a WhiteRabbit scan report"),
    ],
    ids=range(5),
)
def test_the_command_refuses_before_it_stores_anything(run, more, content, message):
    with pytest.raises(CommandError, match=message) as refusal:
        run(*more, content=content)
    assert SECRET not in str(refusal.value) and not CodeList.objects.exists()


@pytest.fixture
def admin(client, project_admin, vocabulary, monkeypatch):
    monkeypatch.setattr(administration, "ranking_restart", lambda code_list, user: None)
    client.force_login(project_admin)
    return client


def send(client, page="project-import", name="files", pk=None, version=10, tables=None, **more):
    file = SimpleUploadedFile("scan.xlsx", workbook(tables or {"labs": LABS}, version=version))
    return client.post(reverse(page, args=[pk or Project.default().pk]), {name: file, **more}, follow=True)


def test_the_page_imports_ticked_fields_and_keeps_nothing_of_the_others(admin, leveret_home, caplog):
    page = send(admin)
    assert [field["name"] for field in page.context["preview"]["fields"] if field["suggested"]] == [
        "labs.test",
        "labs.unit",
    ]
    assert "Truncated" in page.text and SECRET not in page.text and not secret_is_kept(leveret_home)
    data = {"stamp": page.context["preview"]["stamp"], "field": "1", "domain-1": "Condition", "import": ""}
    assert "Truncated" in admin.post(page.request["PATH_INFO"], data, follow=True).text
    assert frequencies() == {"labs.test": TESTS} and CodeList.objects.get().target_domains == ["Condition"]
    assert not secret_is_kept(leveret_home) and not uploaded_files(leveret_home) and SECRET not in caplog.text
    assert not Job.objects.filter(kind="delete_upload").exists()


def test_the_page_offers_a_fields_vocabulary_without_keeping_a_value(admin):
    concept = lookup.by_keys([sample.key("Asthma")]).popitem()[1]
    page = send(admin, tables={"dx": {"icd": [(concept.code, 900)], "other": [(concept.code, 900)]}})
    assert f"Yes, these codes are {concept.vocabulary}" in page.text
    assert concept.code not in repr(Upload.objects.get().preview)
    data = {"stamp": page.context["preview"]["stamp"], "field": ["0", "1"], "coded-0": concept.vocabulary}
    admin.post(page.request["PATH_INFO"], data)
    assert dict(CodeList.objects.values_list("name", "coded_in")) == {"dx.icd": concept.vocabulary, "dx.other": ""}
    send(admin, "api-scan-imports", "file", field=["labs.test"], coded_in="loinc")
    assert CodeList.objects.get(name="labs.test").coded_in == "LOINC"


def test_a_field_that_cannot_be_imported_stops_no_other_on_the_page(admin):
    send(admin, "api-scan-imports", "file", field=["labs.test"])
    CodeList.objects.update(stage=Stage.ARCHIVED)
    page = send(admin, tables={"labs": LABS | {"analyte": [("x" * (limits.MAX_TERM_LENGTH + 1), 900)]}})
    assert "Its list is archived" in page.text and "longer than the limit" in page.text
    admin.post(page.request["PATH_INFO"], {"stamp": page.context["preview"]["stamp"], "field": ["1", "2", "3"]})
    assert set(frequencies()) == {"labs.test", "labs.unit"}


def test_a_report_is_deleted_when_it_is_cancelled_or_left(admin, leveret_home, run_jobs):
    admin.post(send(admin).request["PATH_INFO"], {"discard": ""})
    assert not uploaded_files(leveret_home)
    send(admin)
    assert Upload.objects.get().path.parent.name == "uploads"  # Backups leave this folder out.
    run_jobs()
    assert not uploaded_files(leveret_home) and not Upload.objects.exists()


@pytest.mark.parametrize("version", [7, 10])
def test_a_report_given_to_one_list_is_refused_and_not_kept(admin, lab, leveret_home, run_jobs, version):
    assert "WhiteRabbit scan report" in send(admin, "list-import", "file", lab.pk, version).text
    assert not secret_is_kept(leveret_home)
    run_jobs()
    assert not uploaded_files(leveret_home)


def test_the_api_lists_fields_and_imports_the_named_ones(admin, leveret_home):
    fields = send(admin, "api-scan-fields", "file").json()
    assert [(each["name"], each["suggested"]) for each in fields][:2] == [
        ("labs.patient_name", False),
        ("labs.test", True),
    ]
    send(admin, "api-scan-imports", "file", field=["labs.test", "labs.nothing"])
    assert "no field" in Job.objects.get(kind="import_scan_report").error and not uploaded_files(leveret_home)
    assert send(admin, "api-scan-imports", "file", field=["labs.test"]).status_code == 202
    assert frequencies() == {"labs.test": TESTS} and CodeList.objects.get().target_domains == ["Measurement"]
    assert not secret_is_kept(leveret_home) and not uploaded_files(leveret_home)
