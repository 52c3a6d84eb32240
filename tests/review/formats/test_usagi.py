import csv
from pathlib import Path

import pytest

from mapper.vocabulary import loading, sample
from review.records import answers
from tests.review.formats.helpers import UNIT, USAGI, A, B, bring, exported, records, rows, standing, titles

SAMPLES = Path(__file__).resolve().parents[4] / "shared" / "usagi-samples"
# Distinct source codes, entries and targets.
COUNTS = {
    "01": (48, 48, 42),
    "02": (300, 300, 258),
    "03": (300, 300, 20),
    "04": (279, 279, 300),
    "05": (274, 274, 159),
    "06": (278, 278, 300),
    "07": (196, 196, 192),
    "08": (30, 30, 30),
    "09": (120, 120, 120),
    "10": (300, 300, 229),
    "11": (1, 297, 300),
    "12": (103, 103, 103),
}
KEPT = ("sourceName", "sourceFrequency", "mappingStatus", "equivalence", "conceptId", "comment", "createdBy")


@pytest.mark.skipif(not SAMPLES.is_dir(), reason="Needs the public Usagi files.")
@pytest.mark.parametrize("number", COUNTS)
def test_a_real_file_imports_whole_and_goes_out_as_it_came(db, tmp_path, number):
    (path,) = SAMPLES.glob(f"{number}-*.csv")
    with path.open(encoding="utf-8-sig", newline="") as file:
        given = list(csv.DictReader(file))
    codes = {int(row.get("conceptId") or row["target_concept_id"]): row.get("conceptCode") for row in given}
    kind = sample.KINDS["condition"]
    concepts = {
        str(i): sample.SampleConcept(i, f"Concept {i}", code or str(i), *kind) for i, code in codes.items() if i
    }
    loading.load([sample.write_athena(tmp_path, concepts)])

    bring(path.read_bytes())
    found = records().values()
    assert (len({r.row.code for r in found}), len(found), sum(len(r.targets) for r in found)) == COUNTS[number]
    again = bring(path.read_bytes())
    assert (again.new_codes, again.recorded, again.conflict_count) == (0, {}, 0)
    if number != "12":
        columns = [name for name in given[0] if name in KEPT or name.startswith("ADD_INFO:")]
        written = [[row[name].replace("(empty)", "") for name in columns] for row in rows("usagi")]
        for row, cells in zip(given, written, strict=True):
            row["sourceName"] = row["sourceName"].replace("\u00a0", " ") or row["sourceCode"]
            assert cells == [row[name].strip() for name in columns]
    data = exported("usagi")[0]
    bring(data, "Copy")
    assert exported("usagi", "Copy")[0] == data


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (r'"5"" tube, wide"', '5" tube, wide'),
        (r'"5\" tube, wide"', '5" tube, wide'),
        (r'"a\", b"', 'a", b'),
        (r"C:\\new\\", "C:\\new\\"),
        (r'"a,b\\"', "a,b\\"),
        (r'"a,b\"', "a,b\\"),
        ("ends\\", "ends\\"),
        (r"lone\one", r"lone\one"),
        (r"one\ntwo", "one\ntwo"),
        ('"one\ntwo"', "one\ntwo"),
    ],
)
def test_each_way_of_escaping_is_read(vocabulary, written, meant):
    bring(f"{USAGI}1,{written},1,APPROVED,reviewer1,{A},MAPS_TO,Last\n\n2,Two,,approved,,0,,\n\n")
    assert (records()["1"].name, records()["1"].comment) == (meant, "Last")
    assert standing() == {"1": ("approved", [A]), "2": ("no_match", [])}


def test_a_file_that_a_spreadsheet_saved_again(vocabulary):
    header = "sourceCode;sourceName;sourceFrequency;matchScore;mappingStatus;statusSetOn;conceptId;mappingType\r\n"
    code = "1;Température;3000000000"
    text = f"{header}{code};0,5;APPROVED;1,64E+12;{A};EVENT\r\n{code};;APPROVED;;{UNIT};UNIT\r\n"
    assert titles(bring(text.encode("cp1252"))) == [answers.ROUNDED_TIME]
    record = records()["1"]
    assert (record.name, record.row.frequency, record.score) == ("Température", 3_000_000_000, 0.5)
    assert record.decided_at == 1_640_000_000_000
    assert [target.role for target in record.targets] == ["MAPS_TO", "MAPS_TO_UNIT"]


def test_headers_may_be_written_as_words(vocabulary):
    header = "Source Code,Source Name,Source Auto Assigned Concept Ids,Mapping Status,Concept Id,Created By\n"
    assert bring(f"{header}1,One,,APPROVED,{A},reviewer1\n").kind == "Usagi file"
    assert records()["1"].targets[0].created_by == "reviewer1"


def test_the_export_for_review_is_read(vocabulary):
    bring(f"sourceCode,sourceName,matchScore,targetConceptId,targetChildCount\n1,One,0.5,{A},3\n2,Two,0,0,0\n")
    assert standing() == {"1": ("approved", [A]), "2": ("no_match", [])}
    assert records()["1"].row.extra == {}


def test_added_columns_give_the_unit_and_keep_their_names(vocabulary):
    bring("sourceCode,sourceName,ADD_INFO:Units,mappingStatus,conceptId\n1,One,mg/dL,UNCHECKED,0\n")
    assert (records()["1"].row.unit, rows("usagi")[0]["ADD_INFO:Units"]) == ("mg/dL", "mg/dL")


def test_only_settled_answers_are_approved(mixed):
    assert {row["sourceCode"]: row["mappingStatus"] for row in rows("usagi") if row["mappingStatus"] != "APPROVED"} == {
        "JUNK": "IGNORED",
        "FLAG": "FLAGGED",
        "OLD": "INVALID_TARGET",
        "OPEN": "UNCHECKED",
    }
    data, summary = exported("usagi")
    assert data.count(b"\n") == summary.rows + 1


def test_work_done_in_usagi_outranks_our_marker(vocabulary):
    bring(f"{USAGI}1,One,1,APPROVED,etl,{A},MAPS_TO,\n", hold_machines=True)
    text = exported("usagi")[0].decode()
    bring(text.replace(",UNCHECKED,UNREVIEWED,<auto> etl", ",APPROVED,EQUAL,reviewer1"), "Approved")
    bring(text.replace(f",{A},Asthma", f",{B},Migraine"), "Replaced")
    assert standing("Approved") == {"1": ("approved", [A])}
    assert standing("Replaced") == {"1": ("not_reviewed", [B])}
