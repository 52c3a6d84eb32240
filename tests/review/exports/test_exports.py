import io
import json
import re

import openpyxl
import pytest

from mapper.codelists.models import Policy
from mapper.codelists.rows import CodeRow
from mapper.errors import UserError
from mapper.vocabulary import loading, sample
from review.decisions import services
from review.decisions.answers import Answer
from review.exports.export import FORMATS, download
from review.imports import codes
from review.models import CodeState, Status
from review.records import snapshot
from tests.review.decisions.helpers import answer, auto_accept, new_list, state, use_policy
from tests.review.formats.helpers import (
    GLUCOSE,
    TABLE,
    UNIT,
    VALUE,
    A,
    B,
    approval,
    bring,
    exported,
    members,
    records,
    retire_asthma,
    rows,
    rows_of,
    text_of,
    the_list,
)

ODD = "a b/ü#\\"
ETL = [name for name, format in FORMATS.items() if format.etl]


def test_source_to_concept_map_holds_settled_events_and_says_what_it_left_out(mixed, vocabulary):
    data, summary = exported("stcm")
    found = rows_of(data)
    assert [(row["source_code"], int(row["target_concept_id"])) for row in found] == [
        ("007", A),
        ("007", B),
        ("TEMP", GLUCOSE.id),
        ("-1", A),
        ("+", A),
        (ODD, B),
        ("NONE", 0),
    ]
    assert (found[-1]["target_vocabulary_id"], len(found[3]["source_code_description"])) == ("None", 255)
    assert (summary.codes, summary.rows, summary.auto_accepted, sum(summary.left_out.values())) == (6, 7, 1, 6)
    assert summary.notes["Descriptions shortened to 255 characters"] == 1
    assert vocabulary.label in summary.lines()[1]


def test_local_concepts_have_stable_ids_and_both_directions_of_each_role(mixed):
    files = members(exported("concept")[0])
    ids = {row["concept_code"]: int(row["concept_id"]) for row in rows_of(files["CONCEPT.csv"])}
    assert len(set(ids.values())) == 10
    assert all(2_000_000_000 < number < 2**31 for number in ids.values())
    links = [tuple(row.values())[:3] for row in rows_of(files["CONCEPT_RELATIONSHIP.csv"])]
    temp = str(ids["TEMP"])
    assert [link for link in links if temp in link] == [
        (temp, str(GLUCOSE.id), "Maps to"),
        (str(GLUCOSE.id), temp, "Mapped from"),
        (temp, str(UNIT), "Maps to unit"),
        (str(UNIT), temp, "Unit mapped from"),
        (temp, str(VALUE), "Maps to value"),
        (str(VALUE), temp, "Value mapped from"),
    ]
    bring(f"{TABLE}000,Sorts first,{A}\nOPEN,Undecided,{A}\n007,Two events,{B}\n", overwrite=True)
    later = {r["concept_code"]: int(r["concept_id"]) for r in rows_of(members(exported("concept")[0])["CONCEPT.csv"])}
    assert ids.items() < later.items()


def test_local_ids_that_came_with_the_codes_are_kept_and_never_shared(vocabulary):
    header = "sourceCode,sourceName,ADD_INFO:sourceConceptId,mappingStatus,conceptId\n"
    bring(f"{header}1,One,2000500101,APPROVED,{A}\n")
    assert rows_of(members(exported("concept")[0])["CONCEPT.csv"])[0]["concept_id"] == "2000500101"
    bring(f"{header}2,Two,2000500101,APPROVED,{A}\n")
    with pytest.raises(UserError, match="share the id 2000500101"):
        exported("concept")


def test_sssom_accepts_every_row(mixed, tmp_path):
    from sssom.parsers import parse_sssom_table
    from sssom.validators import validate

    data, summary = exported("sssom")
    (tmp_path / "out.sssom.tsv").write_bytes(data)
    parsed = parse_sssom_table(tmp_path / "out.sssom.tsv")
    validate(parsed, fail_on_error=True)
    assert len(parsed.df) == summary.rows == 7
    by_subject = {row.subject_id: row for row in parsed.df.itertuples()}
    assert by_subject["local:%2B"].predicate_id == "skos:broadMatch"
    assert by_subject["local:NONE"].object_id == "sssom:NoTermFound"
    machine = by_subject["local:a%20b%2F%C3%BC%23%5C"]
    assert (machine.mapping_justification, machine.subject_label) == (
        "semapv:CompositeMatching",
        'Say "hi", then go # 血糖',
    )


@pytest.mark.parametrize("name", ["Ward", "Lab:2025 #1"])
def test_the_sssom_command_parses_the_file(vocabulary, tmp_path, name):
    from sssom.io import parse_file

    bring(f"{TABLE}1,One,{A}\n2,Two,0\n", name)
    (tmp_path / "out.sssom.tsv").write_bytes(exported("sssom", name)[0])
    parse_file(str(tmp_path / "out.sssom.tsv"), parsed := io.StringIO())
    assert f"OMOP:{A}" in parsed.getvalue() and "sssom:NoTermFound" in parsed.getvalue()


def test_one_of_several_targets_is_never_called_the_same_as_the_code(vocabulary):
    bring(
        "code,name,target_concept_id,target_role,equivalence\n"
        f"BOTH,Both,{A},,EQUAL\nBOTH,Both,{B},,EQUAL\n"
        f"POS,Positive test,{GLUCOSE.id},,EQUIVALENT\nPOS,Positive test,{VALUE},MAPS_TO_VALUE,EQUIVALENT\n"
        f"ONE,One,{GLUCOSE.id},,EQUAL\nONE,One,{UNIT},MAPS_TO_UNIT,EQUAL\n"
    )
    assert re.findall(r"skos:(\w+)", text_of("sssom")) == ["relatedMatch"] * 3 + ["exactMatch"]
    elements = [element for group in json.loads(text_of("fhir"))["group"] for element in group["element"]]
    assert {element["code"]: [target["equivalence"] for target in element["target"]] for element in elements} == {
        "BOTH": ["relatedto", "relatedto"],
        "POS": ["equivalent"],  # Its value is a product of the same target.
        "ONE": ["equal"],
    }


def test_the_usagi_export_says_which_way_wider_points(mixed):
    (line,) = [line for line in exported("usagi")[1].lines() if "WIDER" in line]
    assert "the concept is more general than the code" in line and line.endswith(": 2.")


def test_an_archived_code_is_in_no_export(mixed):
    CodeState.objects.filter(code__code="TEMP").update(status="archived")
    assert not [format for format in FORMATS if "With roles" in text_of(format)]


def test_fhir_accepts_every_row(mixed):
    from fhir.resources.R4B.conceptmap import ConceptMap

    data, summary = exported("fhir")
    parsed = ConceptMap.model_validate_json(data)
    found = [(group.target, e.code, target) for group in parsed.group for e in group.element for target in e.target]
    assert len(found) == summary.rows == 7
    by_code = {code: target for _, code, target in found}
    assert {code: target.equivalence for code, target in by_code.items()} == {
        "007": "narrower",
        "TEMP": "equal",
        "-1": "relatedto",
        "+": "wider",
        ODD: "inexact",
        "NONE": "unmatched",
    }
    assert by_code["007"].comment
    assert by_code[ODD].comment == "Auto-accepted."
    assert by_code["NONE"].code is None
    assert (found[0][0], by_code["TEMP"].code) == ("http://loinc.org", GLUCOSE.code)
    assert [product.display for product in by_code["TEMP"].product] == ["degree Celsius", "Positive"]


@pytest.mark.parametrize("format", FORMATS)
def test_a_list_without_answers_exports(vocabulary, format):
    new_list("Ward", [CodeRow("1", "One")])
    data, summary = exported(format)
    assert summary.codes == (format not in ETL or FORMATS[format].every_code)
    assert format != "fhir" or "group" not in json.loads(data)


def test_formulas_stay_text_in_a_spreadsheet(mixed):
    found = {row["source_code"]: row for row in rows("table")}
    assert (found["+"]["source_name"], found["+"]["comment"]) == ("'=1+1", "'@home")
    assert "-1" in found
    sheet = openpyxl.load_workbook(io.BytesIO(exported("xlsx")[0]))["Mappings"]
    assert {cell.data_type for row in sheet.iter_rows() for cell in row} <= {"s", "n"}
    assert {("007", "Two events"), ("+", "=1+1")} <= set(sheet.iter_rows(max_col=2, values_only=True))


def test_markup_stays_text_in_a_workbook(vocabulary):
    new_list("Ward", [CodeRow("1", "<r><t>a</t></r>")])
    assert openpyxl.load_workbook(io.BytesIO(exported("xlsx")[0]))["Mappings"]["B2"].value == "<r><t>a</t></r>"


@pytest.mark.parametrize("format", ["stcm", "concept"])
def test_a_code_too_long_for_the_cdm_is_never_cut(vocabulary, format):
    bring(f"{TABLE}{'x' * 50}1,One,{A}\n{'x' * 50}2,Two,{B}\n")
    with pytest.raises(UserError, match="short codes"):
        exported(format)
    codes.recode(the_list(), separator="|", short_codes=True)
    assert exported(format)[1].codes == 2
    assert "xxx" not in text_of(format)


@pytest.mark.parametrize("format", ETL)
def test_a_dead_target_stays_out_even_if_its_code_was_never_queued(mixed, tmp_path, format):
    retire_asthma(tmp_path)
    CodeState.objects.filter(code__code="+").update(status=Status.APPROVED, settled=True)
    assert str(A) not in text_of(format, unsettled=True)
    assert any("codes with the status “Target no longer valid”: 4." in line for line in exported(format)[1].lines())


def test_the_loinc_table_alone_exports_codes_and_refuses_omop_formats(db, tmp_path):
    loading.load([sample.write_loinc_table(tmp_path / "loinc")])
    bring(f"code,name,loinc\nGLU,Glucose,{GLUCOSE.code}\n")
    assert [(row["target_concept_id"], row["target_code"]) for row in rows("table")] == [("", GLUCOSE.code)]
    assert f"LOINC:{GLUCOSE.code}" in text_of("sssom")
    assert GLUCOSE.code in text_of("fhir")
    for format in ("usagi", "stcm", "concept"):
        with pytest.raises(UserError, match="only the LOINC table is loaded"):
            exported(format)


def test_a_term_that_only_the_loinc_table_has_gets_no_invented_id(db, tmp_path):
    concepts = {name: row for name, row in sample.rows().items() if name != GLUCOSE.name}
    loading.load([sample.write_loinc_table(sample.write_athena(tmp_path, concepts))])
    bring(f"code,name,loinc\nGLU,Glucose,{GLUCOSE.code}\n")
    assert rows("stcm") == []
    assert [(row["mappingStatus"], row["conceptId"]) for row in rows("usagi")] == [("UNCHECKED", "0")]
    bring(exported("usagi")[0], "Copy")
    copy = records("Copy")["GLU"]
    assert (copy.status, copy.settled, copy.targets[0].code) == ("approved", True, GLUCOSE.code)


def test_a_blind_list_leaks_no_answer(code_list, reviewer, reviewer2):
    ward, (proposed, disputed, flagged, checked) = new_list(
        "Ward", [CodeRow(str(n), "Name") for n in range(4)], members_of=code_list
    )
    use_policy(ward, Policy.DUAL)
    for pk in (proposed, disputed):
        answer(pk, reviewer, approval(A, comment="secret"))
    answer(disputed, reviewer2, approval(B, comment="secret"))
    answer(flagged, reviewer, Answer(Status.FLAGGED, approval(A).targets, comment="secret"))
    services.comment_add(state=state(proposed), user=reviewer, text="secret")
    services.check_draw(batch=auto_accept(ward, [checked]), code_ids=[checked])
    conflicts = json.dumps([c["here"] for c in bring(f"{TABLE}0,Name,0\n1,Name,0\n2,Name,0\n").conflicts])
    for text in (conflicts, *(text_of(format, unsettled=True) for format in FORMATS)):
        assert not [word for word in (str(A), str(B), "Asthma", "Migraine", "secret", "reviewer") if word in text]


def test_the_table_has_the_discussion(vocabulary, site_admin):
    _, (pk,) = new_list("Ward", [CodeRow("1", "One")])
    for text in ("Serum?", "Yes."):
        services.comment_add(state=state(pk), user=site_admin, text=text)
    assert rows("table")[0]["discussion"] == "admin1: Serum?\nadmin1: Yes."


def test_pages_of_any_size_give_the_same_file(mixed, monkeypatch):
    whole = exported("usagi")[0]
    monkeypatch.setattr(snapshot, "PAGE", 3)
    assert exported("usagi")[0] == whole


def test_a_download_streams_with_its_summary(mixed):
    response = download(subject=mixed, format="stcm")
    assert b"".join(response.streaming_content) == exported("stcm")[0]
    assert json.loads(response["X-Leveret-Summary"])["rows"] == 7
    response.file_to_stream.close()
