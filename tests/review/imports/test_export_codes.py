"""The code that an ETL joins on changes only when an admin asks for it."""

import io

import pytest

from mapper.codelists import ambiguous
from review.exports import code_files
from review.imports import codes, staging
from review.models import Status
from tests.review.formats.helpers import STCM, USAGI, A, B, C, bring, exported, rows, standing, the_list

pytestmark = pytest.mark.usefixtures("vocabulary")


def names(code_list):
    return dict(code_list.codes().filter(vanished=False).values_list("export_code", "name"))


def test_a_repeated_code_changes_no_export_code_of_a_list_in_use(lab, upload, approve, state):
    upload("code,name\nX1,Gout\nX2,Stroke\n")
    approve("X1")
    again = "code,name\nX1,Vertigo\nX1,Gout\nX2,Stroke\n"
    assert codes.summary(upload(again)) == "3 codes read: 1 new."
    assert names(lab) == {"X1": "Gout", "X2": "Stroke", "X1|Vertigo": "Vertigo"}
    assert (state("X1").status, lab.key_columns) == (Status.APPROVED, [])
    assert codes.summary(upload(again)) == "3 codes read: nothing changed."


def test_a_meaning_keeps_its_code_when_it_is_the_only_one_left(lab, upload):
    upload("code,name,unit\nFE,Iron,ug/dL\nFE,Iron,umol/L\nK,Potassium,mmol/L\n")
    assert list(names(lab)) == ["FE|ug/dL", "FE|umol/L", "K"]
    upload("code,name,unit\nFE,Iron total,umol/L\n")
    assert names(lab) == {"FE|umol/L": "Iron total"}


def test_a_split_code_is_skipped_where_the_file_cannot_tell_which_is_meant(lab, upload, read):
    upload("code,name,unit\nFE,Iron,ug/dL\nFE,Iron,umol/L\nK,Potassium,mmol/L\n")
    file = read("code,name\nFE,Iron\nK,Potassium\n", lab)
    assert ([row.code for row in file.rows], [p.title for p in file.problems.all()]) == (["K"], [ambiguous.UNPLACED])


def test_rows_that_an_admin_merged_stay_merged(lab, upload):
    content = "code,name\nX1,Gout\nX1,Podagra\n"
    upload(content, key=["code"])
    assert (upload(content)["new"], names(lab)) == (0, {"X1": "Gout"})


def test_one_code_in_two_panels_is_two_codes(lab, upload):
    upload("code,name,panel\nPH,pH,Arterial gas\nPH,pH,Venous gas\nK,Potassium,Venous gas\n")
    assert list(names(lab)) == ["PH|Arterial gas", "PH|Venous gas", "K"]


def test_an_import_lengthens_only_the_ambiguous_code_and_stays_within_the_cdm():
    long = "Gout of the first joint of the great toe, with tophi"
    text = f'{USAGI}1,Gout,1,APPROVED,,{A},,\n2,Stroke,1,APPROVED,,{C},,\n1,"{long}",1,APPROVED,,{B},,\n'
    bring(text)
    first, second, third = (row["source_code"] for row in rows("stcm"))
    assert (first, second, third[:2]) == ("1|Gout", "2", "LV")
    assert bring(text).unchanged == 3


def test_an_import_adds_a_second_meaning_beside_the_first():
    bring(f"{USAGI}1,Gout,1,APPROVED,,{A},,\n")
    bring(f"{USAGI}1,Stroke,1,APPROVED,,{B},,\n1,Gout,1,APPROVED,,{A},,\n")
    assert standing() == {"1": ("approved", [A]), "1|Stroke": ("approved", [B])}


@pytest.mark.parametrize("format", ["usagi", "table"])
def test_a_copy_of_a_list_has_the_same_export_codes(format):
    bring(f"{USAGI}1,Gout,1,APPROVED,,{A},,\n")
    bring(f"{USAGI}1,Stroke,1,APPROVED,,{B},,\n1,Gout,1,APPROVED,,{A},,\n")
    bring(exported(format)[0], "Copy")
    assert standing("Copy") == standing()
    code_files.write_look_up(out := io.BytesIO(), the_list())
    assert out.getvalue().decode().splitlines()[1:] == ["1,Ward,1,", "1|Stroke,Ward,1,Stroke"]


def test_a_files_vocabulary_id_is_kept_each_time_it_is_imported():
    bring(f"{STCM}1,ICU9,One,{A},\n")
    report = bring(f"{STCM}1,ICU9,One,{A},\n", "Copy")
    assert the_list().source_vocabulary_id == the_list("Copy").source_vocabulary_id == "ICU9"
    assert "So does the list Ward" in report.notes[-1]


@pytest.mark.parametrize(("name", "expected"), [("LOINC", "Local_LOINC"), ("icd10cm", "Local_icd10cm")])
def test_a_list_never_takes_one_of_athenas_ids(name, expected):
    assert staging.get_or_create_list(name).source_vocabulary_id == expected
