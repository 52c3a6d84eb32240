import pytest

from mapper.codelists.models import CodeList
from mapper.codelists.rows import CodeRow
from review.formats.lookup import BY_DATE, DATED, SPLIT
from tests.review.decisions.helpers import auto_accept, new_list
from tests.review.formats.helpers import GLUCOSE, TABLE, UNIT, VALUE, A, B, bring, exported, members, rows, rows_of

ANSWER = "source_concept_id target_concept_id domain_id value_as_concept_id unit_concept_id operator_concept_id status"


def cells(found, *columns):
    return [tuple(row[column] for column in columns) for row in found]


def test_it_has_a_row_for_each_code_and_event_whatever_the_status(mixed):
    found = rows("lookup")
    assert list(found[0]) == ["source_vocabulary_id", "source_code", *ANSWER.split()]
    assert cells(found, "source_code", "target_concept_id", "status") == [
        ("007", str(A), "approved"),
        ("007", str(B), "approved"),
        ("TEMP", str(GLUCOSE.id), "approved"),
        ("-1", str(A), "approved"),
        ("+", str(A), "approved"),
        ("a b/ü#\\", str(B), "auto_accepted"),
        ("NONE", "0", "no_match"),
        ("JUNK", "0", "not_clinical"),
        ("FLAG", "0", "flagged"),
        ("OLD", "0", "invalid_target"),
        ("OPEN", "0", "not_reviewed"),
    ]
    assert list(found[2].values())[4:8] == ["Measurement", str(VALUE), str(UNIT), ""]


def test_an_unchecked_auto_accept_has_no_target_unless_it_is_asked_for(vocabulary):
    auto_accept(*new_list("Ward", [CodeRow("1", "One")]), "Asthma")
    assert cells(rows("lookup"), "target_concept_id", "status") == [("0", "awaiting_check")]
    assert cells(rows("lookup", unsettled=True), "target_concept_id", "status") == [(str(A), "auto_accepted")]


@pytest.mark.parametrize(
    ("mapped", "targets", "domain"),
    [
        ([A, B, GLUCOSE.id], {}, "Condition"),
        ([A], {"target_domains": ["Drug"]}, "Drug"),
        ([A, B, GLUCOSE.id], {"target_domains": ["Drug", "Measurement"]}, "Measurement"),
        ([], {"target_vocabularies": ["LOINC"]}, "Measurement"),
        ([], {}, "Observation"),
    ],
)
def test_a_no_match_takes_the_domain_of_its_list(vocabulary, mapped, targets, domain):
    bring(TABLE + "NONE,Nothing fits,0\n" + "".join(f"{target},Name {target},{target}\n" for target in mapped))
    CodeList.objects.update(**{"target_domains": [], "target_vocabularies": []} | targets)
    assert rows("lookup")[0]["domain_id"] == domain
    assert rows_of(members(exported("concept")[0])["CONCEPT.csv"])[0]["domain_id"] == domain


def test_key_columns_stand_beside_the_bare_code_under_headers_of_their_own(vocabulary):
    bring(
        f"code,name,unit,Domain_ID,target\nG,Glucose,mg/dL,x,{A}\n",
        key=["unit", "Domain_ID"],
        columns={"target_domain": ""},
    )
    data, summary = exported("lookup")
    assert list(rows_of(data)[0].items())[1:4] == [("source_code", "G"), ("unit", "mg/dL"), ("key_Domain_ID", "x")]
    assert "Codes to join on source_code and also on unit, key_Domain_ID: 1." in summary.lines()


def test_a_code_with_two_meanings_brings_the_column_that_tells_them_apart(vocabulary):
    bring(f"source_code,source_name,unit,target_concept_id\nG,Glucose,mg/dL,{A}\nG,Glucose,mmol/L,{B}\nK,K,mM,{A}\n")
    assert cells(rows("lookup"), "source_code", "unit") == [("G", "mg/dL"), ("G", "mmol/L"), ("K", "mM")]
    assert exported("lookup")[1].notes == {SPLIT.format("unit"): 2}


def test_two_values_are_never_cut_down_to_one_in_silence(vocabulary):
    roles = ((GLUCOSE.id, "MAPS_TO"), (A, "MAPS_TO_VALUE"), (B, "MAPS_TO_VALUE"))
    bring("source_code,source_name,target_concept_id,target_role\n" + "".join(f"1,One,{t},{r}\n" for t, r in roles))
    data, summary = exported("lookup")
    assert cells(rows_of(data), "value_as_concept_id") == [("",)]
    assert any(line.startswith("Warning: codes with several value targets") for line in summary.lines())


def test_a_code_whose_meaning_changed_never_gets_both_meanings(vocabulary):
    header = (
        "source_code,source_vocabulary_id,source_code_description,target_concept_id,valid_start_date,valid_end_date"
    )
    changed = f"3,Lab,Three,{A},2001-01-01,2009-12-31\n3,Lab,Three,{B},2010-01-01,\n"
    bring(f"{header}\n1,Lab,One,{A},2001-01-01,2009-12-31\n2,Lab,Two,{B},,\n" + changed)
    data, summary = exported("lookup")
    assert cells(rows_of(data), "target_concept_id", "status") == [
        (str(A), "approved"),
        (str(B), "approved"),
        ("0", "changes_by_date"),
    ]
    assert summary.notes == {DATED: 1, BY_DATE: 1}


def test_a_machines_not_clinical_that_is_held_back_drops_no_rows(vocabulary):
    bring("source_code,source_name,mapping_status,author,target_concept_id\n1,One,IGNORED,etl,\n", hold_machines=True)
    assert cells(rows("lookup"), "status") == [("awaiting_check",)]
