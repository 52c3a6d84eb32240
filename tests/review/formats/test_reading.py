"""An import approves only what its file approves, whichever program wrote the file."""

import io
import json

import openpyxl
import pytest

from mapper.codelists import limits
from mapper.errors import UserError
from mapper.vocabulary import sample
from review.formats import fhir, sssom, stcm
from review.imports import readers
from review.records import answers, source_ids
from review.records.parsing import ImportOptions
from tests.review.formats.helpers import (
    GLUCOSE,
    TABLE,
    VALUE,
    A,
    B,
    C,
    bring,
    exported,
    records,
    rows,
    standing,
    the_list,
    titles,
)

pytestmark = pytest.mark.usefixtures("vocabulary")
ASTHMA, MIGRAINE = (sample.rows()[name].code for name in ("Asthma", "Migraine"))
FULL_STCM = ",".join(stcm.SPELLINGS.values())


def in_the_etl(name="Ward"):
    return [(row["source_code"], int(row["target_concept_id"])) for row in rows("stcm", name)]


def read(tmp_path, text):
    (path := tmp_path / "file").write_text(text)
    return readers.read(path, ImportOptions())


@pytest.mark.parametrize("header", ["status", "Review Status", "decision", "Status (final)", "QC status"])
def test_unknown_status_words_give_suggestions_and_a_message(header):
    report = bring(f"code,name,{header},concept_id\n1,One,fertig,{A}\n2,Two,skip,{B}\n3,Three,,{C}\n")
    assert titles(report) == [answers.UNKNOWN_STATUS]
    assert [(r.status, r.suggestions) for r in records().values()] == [("not_reviewed", [str(i)]) for i in (A, B, C)]
    assert in_the_etl() == []


def test_statuses_are_found_under_any_header_but_a_codes_own_status_is_not_one():
    bring(f"code,name,concept_id,test_status,Oordeel\n1,One,{A},Active,Approved\n2,Two,{B},Active,wrong\n")
    assert in_the_etl() == [("1", A)]


def test_a_column_of_ticks_approves_only_the_ticked_rows():
    bring(f"code,name,concept_id,Approved\n1,One,{A},Yes\n2,Two,{B},no\n3,Three,{C},\n")
    assert in_the_etl() == [("1", A)]


def test_a_rejected_target_is_not_offered():
    report = bring(f"code,name,concept_id,status\n1,One,{A},Rejected\n2,Two,{A},rejected\n2,Two,{B},approved\n")
    assert answers.REJECTED_TARGET in titles(report)
    assert standing() == {"1": ("not_reviewed", []), "2": ("approved", [B])}
    assert records()["1"].row.suggested == []


def test_only_maps_to_rows_are_mappings():
    links = [("1", A, "Maps to"), ("1", VALUE, "Maps to value"), ("1", C, "Subsumes"), ("2", B, "Is a")]
    lines = "".join(f"{code},0,Lab,Name {code},{target},SNOMED,,,,{link}\n" for code, target, link in links)
    assert answers.NOT_A_MAPPING in titles(bring(f"{FULL_STCM},relationship_id\n{lines}"))
    assert standing() == {"1": ("approved", [A, VALUE]), "2": ("not_reviewed", [])}
    assert in_the_etl() == [("1", A)]


@pytest.mark.parametrize("spoiled", ["7/1/2345", "2345-07-01", "Jul-45", "01.07.2345", "1-Jul-2345", "1.23457E+14"])
def test_a_code_that_a_spreadsheet_spoiled_names_the_cause(spoiled):
    report = bring(f"code,name,loinc_code\n1,One,{spoiled}\n2,Two,{GLUCOSE.code}\n")
    assert titles(report) == [answers.SPOILED_TARGET]
    assert standing() == {"1": ("not_reviewed", []), "2": ("approved", [GLUCOSE.id])}


def test_a_target_code_corrected_in_excel_without_its_id_is_a_conflict():
    bring(f"{TABLE}1,One,{A}\n2,Two,{A}\n")
    book = openpyxl.load_workbook(io.BytesIO(exported("xlsx")[0]))
    column = [cell.value for cell in book.active[1]].index("target_code") + 1
    book.active.cell(2, column).value = MIGRAINE
    book.save(edited := io.BytesIO())
    report = bring(edited.getvalue())
    assert (report.conflict_count, report.unchanged, titles(report)) == (1, 1, [readers.TWO_CONCEPTS])
    bring(edited.getvalue(), overwrite=True)
    assert standing() == {"1": ("flagged", [A, B]), "2": ("approved", [A])}


def test_a_loinc_code_beside_a_local_id_is_a_conflict_but_the_concepts_own_code_is_not():
    header = "source_code,source_name,target_concept_id,target_vocabulary,target_code\n"
    report = bring(f"{header}1,One,2000000001,Local,{GLUCOSE.code}\n2,Two,2000000001,Local,W1\n")
    assert readers.TWO_CONCEPTS in titles(report)
    assert standing() == {"1": ("flagged", [2000000001, GLUCOSE.id]), "2": ("invalid_target", [2000000001])}


def test_snap2snomed_approves_only_accepted_rows():
    bring(
        "Source code,Source display,Target code,Target display,Relationship type code,No map flag,Status\n"
        f"1,Wheeze,{ASTHMA}.0,Asthma,TARGET_BROADER,false,ACCEPTED\n"
        f"2,Sore head,{MIGRAINE},Migraine,TARGET_NARROWER,false,MAPPED\n"
        f"3,Dizzy,{MIGRAINE},Migraine,TARGET_INEXACT,false,REJECTED\n"
        "4,Spare,,,,true,ACCEPTED\n"
        "5,Other,,,,true,INREVIEW\n"
    )
    assert in_the_etl() == [("1", A), ("4", 0)]
    found = records()
    assert (found["1"].name, found["1"].equivalence) == ("Wheeze", "WIDER")
    assert [found[code].suggestions for code in "23"] == [[str(B)], []]


def test_sssom_approves_only_what_a_person_mapped():
    person, machine = "semapv:ManualMappingCuration", "semapv:LexicalMatching"
    report = bring(
        "# curie_map:\n#   ward: https://example.org/\n"
        "subject_id\tsubject_label\tpredicate_id\tpredicate_modifier\tobject_id\tmapping_justification\n"
        f"ward:1\tSugar\tskos:narrowMatch\t\tLOINC:{GLUCOSE.code}\t{person}\n"
        f"ward:2\tWheeze\tskos:exactMatch\t\tSCTID:{ASTHMA}\t{machine}\n"
        f"ward:3\tCough\tskos:exactMatch\tNot\tOMOP:{A}\t{person}\n"
        f"ward:4\tAche\trdfs:seeAlso\t\tOMOP:{B}\t{person}\n"
    )
    assert set(titles(report)) >= {sssom.NOT_CURATED, answers.REJECTED_TARGET, answers.NOT_A_MAPPING}
    assert (in_the_etl(), the_list().source_vocabulary_id) == ([("1", GLUCOSE.id)], "ward")
    assert (records()["1"].name, records()["1"].equivalence) == ("Sugar", "NARROWER")
    assert [record.suggestions for record in records().values()] == [[], [str(A)], [], []]


@pytest.mark.parametrize(("status", "expected"), [("active", [("1", A)]), ("draft", [])])
def test_a_concept_map_approves_only_if_it_is_active(status, expected):
    elements = [
        {"code": "1", "display": "Wheeze", "target": [{"code": ASTHMA, "equivalence": "subsumes"}]},
        {"code": "2", "target": [{"code": MIGRAINE, "equivalence": "disjoint"}]},
        {"code": "3", "target": [{"code": MIGRAINE, "equivalence": "equal", "dependsOn": [{"property": "sex"}]}]},
    ]
    group = {"source": "https://example.org/ward", "target": fhir.SYSTEMS["SNOMED"], "element": elements}
    bring(json.dumps({"resourceType": "ConceptMap", "status": status, "group": [group]}))
    assert in_the_etl() == expected
    assert [records()[code].suggestions for code in "23"] == [[], [str(B)]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"resourceType": "ConceptMap", "group": [', "cut short"),
        ('{"resourceType": "Patient"}', "not a FHIR ConceptMap"),
        ('{"resourceType": "ConceptMap"}', "maps no codes"),
        ('{"resourceType": "ConceptMap", "group": [{"element": [{"code": 5}]}]}', "structure"),
    ],
)
def test_a_bad_concept_map_is_refused_with_its_cause(text, cause):
    with pytest.raises(UserError, match=cause):
        bring(text)


def test_a_redcap_dictionary_gives_a_code_for_each_field_and_choice(tmp_path):
    found = read(
        tmp_path,
        "field_name,form_name,field_type,field_label,select_choices_or_calculations,field_note\n"
        "intro,visit,descriptive,Welcome,,\n"
        "weight,visit,text,<i>Weight</i>,,kg\n"
        'pain,visit,checkbox,Pain:,"1, Head | -9, Other, or unsure",Tick all\n',
    )
    assert [(r.code, r.name, r.row.unit, r.status) for r in found.records] == [
        ("weight", "Weight", "kg", "not_reviewed"),
        ("pain", "Pain:", "", "not_reviewed"),
        ("pain___1", "Pain: Head", "", "not_reviewed"),
        ("pain____9", "Pain: Other, or unsure", "", "not_reviewed"),
    ]


def test_relmas_battery_is_the_panel_and_its_test_is_the_code(tmp_path):
    header = "Battery Code,Battery Description,Test Code,Test Description,Units,LOINC"
    (record,) = read(tmp_path, f"{header}\nBMP,Basic panel,GLU,Glucose,mg/dL,{GLUCOSE.code}\n").records
    assert (record.code, record.name, record.row.category, record.row.unit) == (
        "GLU",
        "Glucose",
        "Basic panel",
        "mg/dL",
    )
    assert (record.status, record.targets[0].code) == ("approved", GLUCOSE.code)


@pytest.mark.parametrize("format", ["sssom", "fhir"])
def test_our_own_sssom_and_fhir_come_back(mixed, format):
    def said(name):
        found = [r for r in records(name).values() if r.settled and r.status != "not_clinical"]
        targets = {r.code: r.events if format == "sssom" else r.targets for r in found}
        return {r.code: (r.name.split(), r.status, r.comment, {t.identity for t in targets[r.code]}) for r in found}

    data = exported(format)[0]
    bring(data, "Copy")
    assert said("Copy") == said("Ward") != {}
    assert [records("Copy")[code].equivalence for code in ("007", "TEMP", "+")] == ["NARROWER", "EQUAL", "WIDER"]
    assert the_list("Copy").source_vocabulary_id == mixed.source_vocabulary_id
    again = bring(data)
    assert (again.new_codes, again.recorded, again.conflict_count) == (0, {}, 0)


@pytest.mark.parametrize("format", ["table", "xlsx", "usagi"])
def test_our_own_export_of_the_widest_list_comes_back(format):
    extra = [f"c{number}" for number in range(limits.MAX_COLUMNS - 3)]
    bring(f"code,name,concept_id,{','.join(extra)}\n1,One,{A},{','.join(extra)}\n")
    bring(exported(format)[0], "Copy")
    assert (standing("Copy"), records("Copy")["1"].row.extra) == ({"1": ("approved", [A])}, {c: c for c in extra})
    with pytest.raises(UserError, match="limit of 200 columns"):
        bring(f"code,name,concept_id,one more,{','.join(extra)}\n1,One,{A},x,{','.join(extra)}\n")


@pytest.mark.parametrize("format", ["table", "usagi", "sssom", "fhir"])
def test_our_own_export_with_a_long_comment_comes_back(format):
    half = limits.MAX_CELL_LENGTH - 100
    bring(f"code,name,concept_id,comment\n1,One,{A},{'a' * half}\n1,One,{B},{'b' * half}\n")
    comment = records()["1"].comment
    bring(exported(format)[0], "Copy")
    assert records("Copy")["1"].comment.split() == comment.split() != []


@pytest.mark.parametrize("dates", ["2011-02-03,2018-12-31", "20110203,20181231", "03/02/2011,31/12/2018"])
def test_source_concepts_and_dates_go_out_as_they_came_in(dates):
    bring(f"{FULL_STCM}\n1,2000000007,Lab,One,{A},SNOMED,{dates},\n2,0,Lab,Two,{B},SNOMED,,,\n")
    bring(exported("table")[0], "Copy")
    for name in ("Ward", "Copy"):
        assert [(r["source_concept_id"], r["valid_start_date"], r["valid_end_date"]) for r in rows("stcm", name)] == [
            ("2000000007", "2011-02-03", "2018-12-31"),
            (str(source_ids.OFFSET + records(name)["2"].id), "1970-01-01", "2099-12-31"),
        ]


def test_each_target_keeps_its_own_dates():
    lines = [f"1,7,Lab,One,{A},SNOMED,2001-01-01,2009-12-31,", f"1,7,Lab,One,{B},SNOMED,2010-01-01,2099-12-31,"]
    bring("\n".join([FULL_STCM, *lines]))
    assert exported("stcm")[0].decode().splitlines()[1:] == lines


def test_an_earlier_map_gives_its_source_concepts_and_dates_to_codes_that_were_uploaded():
    bring(f"{TABLE}1,One,\n")
    bring(f"{FULL_STCM}\n1,2000000007,Ward,One,{A},SNOMED,2011-02-03,2018-12-31,\n")
    assert [(r["source_concept_id"], r["valid_end_date"]) for r in rows("stcm")] == [("2000000007", "2018-12-31")]


def test_any_invalid_reason_retires_a_row():
    lines = (f"{number},0,Lab,Name,{A},SNOMED,,,{reason}" for number, reason in enumerate(["NULL", "d", "R", ""]))
    assert stcm.RETIRED in titles(bring("\n".join([FULL_STCM, *lines])))
    assert in_the_etl() == [("0", A), ("3", A)]


def test_a_date_that_reads_both_ways_is_refused():
    with pytest.raises(UserError, match="either the day or the month first"):
        bring(f"{FULL_STCM}\n1,0,Lab,One,{A},SNOMED,03/02/2011,04/05/2018,\n")


def test_a_map_keeps_its_vocabulary_id_however_often_it_is_imported():
    for name in ("Ward", "Ward", "Second"):
        bring(f"{FULL_STCM}\n1,0,ICU_3,One,{A},SNOMED,,,\n", name)
        assert [row["source_vocabulary_id"] for row in rows("stcm", name)] == ["ICU_3"]
