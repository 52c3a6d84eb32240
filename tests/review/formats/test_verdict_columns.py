"""Plain tables that judge their rows in columns of their own invention."""

import pytest

from review.imports import readers
from review.records.parsing import ImportOptions


@pytest.fixture
def read(tmp_path, vocabulary):
    def read_table(text, **columns):
        (tmp_path / "map.csv").write_text(text)
        return readers.read(tmp_path / "map.csv", ImportOptions(columns=columns))

    return read_table


@pytest.mark.parametrize(
    ("headers", "good", "bad"),
    [
        ("QA", "approved", "look again"),
        ("Outcome", "accepted", "maybe"),
        ("Checked", "OK", ""),
        ("Rejected?", "", "x"),
        ("Needs review", "FALSE", "TRUE"),
        ("status,Second opinion", "approved,", "approved,wrong"),
        ("approved,Exclude", "yes,no", "yes,duplicate"),
        ("equivalence", "equal", "disjoint"),
    ],
)
def test_a_row_that_any_column_doubts_is_not_approved(read, headers, good, bad):
    text = f"code,name,concept_id,{headers}\n1,One,11,{good}\n2,Two,12,{bad}\n"
    found = read(text)
    assert [record.status == "approved" for record in found.records] == [True, False]
    assert found.problems.all()


def test_a_verdict_far_down_the_file_counts(read):
    rows = "".join(f"{n},Test {n},11,\n" for n in range(1200))
    assert read(f"code,name,concept_id,Remark\n{rows}Z,Last,12,wrong\n").records[-1].status != "approved"


def test_naming_the_status_column_does_not_silence_the_others(read):
    (record,) = read("code,name,concept_id,Stand,rejected\n1,One,11,approved,x\n", status="Stand").records
    assert record.status != "approved"


def test_the_user_can_say_that_no_column_judges_the_rows(read):
    (record,) = read("code,name,concept_id,flagged,stage\n1,One,11,H,draft\n", status="").records
    assert (record.status, record.row.extra) == ("approved", {"flagged": "H", "stage": "draft"})


def test_a_laboratory_table_with_local_headers_and_a_count_made_into_a_date(read):
    found = read("Local Battery Name,Local Test Code,Local Test Name,n,LOINC\nCord gas,PH,Acidity,04-Jan,2345-7\n")
    row = found.records[0].row
    assert (row.category, row.code, row.name, row.frequency) == ("Cord gas", "PH", "Acidity", None)
    assert not any(problem.error for problem in found.problems.all())
