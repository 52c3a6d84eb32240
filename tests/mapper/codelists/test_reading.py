import csv
from pathlib import Path

import pytest

from mapper.codelists import cells, columns, files, reading
from mapper.errors import UserError
from mapper.vocabulary import sample

BENCH = Path(__file__).parents[4] / "shared" / "bench"


def found(file):
    return {problem.title: problem.rows for problem in file.problems.all()}


@pytest.mark.parametrize(
    ("headers", "expected"),
    [
        (["Source Code", "SOURCE_NAME", "source_name_local"], ["code", "name", "local_name"]),
        (["itemid", "label", "fluid", "valueuom", "Count"], ["code", "name", "specimen", "unit", "frequency"]),
        (["sourceCode", "sourceName", "sourceAutoAssignedConceptIds"], ["code", "name", "supplied"]),
        (["Test code", "Libellé", "Panel", "LOINC"], ["code", "name", "category", "target"]),
    ],
)
def test_usual_headers_are_recognised(headers, expected):
    assert columns.guess(headers) == dict(zip(expected, headers, strict=True))


def test_named_columns_win_over_guesses():
    chosen = columns.choose(["code", "name", "Tekst", "n"], {"name": "tekst", "frequency": "", "code": None})
    assert chosen == {"code": "code", "name": "Tekst"}
    with pytest.raises(UserError, match=r"no column called “Text”\. Its columns are: code, Tekst"):
        columns.choose(["code", "Tekst"], {"name": "Text"})


@pytest.mark.parametrize(
    ("written", "count"),
    [
        *((text, 1234) for text in ("1234", "1,234", "1 234", "1\u202f234", "1.234", "1'234", "1234.0", "1,234.00")),
        *((text, 1234) for text in ("1.234,00", "1.234E+03", "１２３４", " 1234 ")),
        ("12,34,567", 1234567),
        ("3000000000", 3000000000),
        ("0", 0),
        *((text, None) for text in ("", "-1", "n/a", "NULL")),
    ],
)
def test_frequencies(written, count):
    assert cells.frequency(written) == count


@pytest.mark.parametrize("written", ["-4", "many", "inf", "1e99", "#DIV/0!", "1,234,5"])
def test_what_is_not_a_count_stops_the_import_at_its_line(read, written):
    with pytest.raises(UserError, match=r"not a number.*line 3"):
        read(f'code,name,n\nA,a,1\nB,b,"{written}"\n').problems.raise_errors()


@pytest.mark.parametrize("written", ["<5", "< 11", "≤10", "1-4", "1 to 4", "*", "**", "Suppressed", "[c]", "n<5"])
def test_a_suppressed_count_is_unknown_with_a_warning(read, written):
    file = read(f"code,name,n\nA,a,12\nB,b,{written}\n")
    assert [row.frequency for row in file.rows] == [12, None]
    assert found(file) == {reading.SUPPRESSED: [(3, f"“{written}”")]}


def test_a_fraction_is_rounded_up_with_a_warning(read):
    file = read("code;name;n\nA;a;12,5\nB;b;0.25\n")
    assert ([row.frequency for row in file.rows], list(found(file))) == ([13, 1], [reading.FRACTION])


def test_a_point_in_a_count_is_never_read_silently(read):
    file = read("code;name;n\nA;a;12.000\nB;b;7\n")
    assert (file.rows[0].frequency, list(found(file))) == (12000, [reading.POINTED])
    assert [row.frequency for row in read("code,name,n\nA,a,12.000\nB,b,7.000\n").rows] == [12, 7]


@pytest.mark.parametrize(
    ("written", "values"),
    [
        ("1; 2|3,4 5;1", ["1", "2", "3", "4", "5"]),
        ("201826.0", ["201826"]),
        ("3,004,501", ["3004501"]),
        ("3 004 501", ["3004501"]),
        ("2345-7,718-7", ["2345-7", "718-7"]),
        ("201826,444", ["201826", "444"]),
        ("a10ba02", ["A10BA02"]),
        ("0", []),
    ],
)
def test_supplied_concepts(written, values):
    assert cells.concepts(written) == values


def test_a_padded_code_is_the_same_code_and_the_trimming_is_shown(read):
    file = read('code,name,frequency\n"GLU ",Glucose,"1,000"\nGLU,glucose,5\n007,Sodium,\n')
    assert [(row.code, row.frequency) for row in file.rows] == [("GLU", 1005), ("007", None)]
    assert found(file)[reading.TRIMMED] == [(2, "“GLU ” is read as “GLU”")]
    assert [line for line, _ in found(file)[reading.REPEATED]] == [3]


def test_a_row_per_target_does_not_multiply_the_frequency(read):
    (row,) = read("code,name,frequency,target_concept_id\nA,a,10,1\nA,a,10,2\n").rows
    assert (row.frequency, row.suggested) == (10, ["1", "2"])


@pytest.mark.parametrize(
    ("rows", "key"),
    [
        ("GLU,Glucose,mg/dL,\nGLU,Glucose,mmol/L,\n", ("unit",)),
        ("GLU,Glucose (mass),mg/dL,\nGLU,Glucose (SI),mmol/L,\n", ("unit",)),
        ("GLU,Glucose,mg/dL,Blood\nGLU,Glucose,mg/dL,Urine\n", ("specimen",)),
        ("EDU,12 years,,\nEDU,16 years,,\n", ("name",)),
        ("TSH,TSH,mU/L,\nTSH,TSH,MU/L,\n", ("unit",)),
    ],
)
def test_an_ambiguous_code_takes_in_what_tells_its_rows_apart(read, rows, key):
    file = read("code,name,unit,specimen\n" + rows)
    assert (file.keying.columns, [tuple(row.split_by) for row in file.rows]) == ((), [key, key])


def test_one_key_with_two_names_is_reported_and_keeps_both(read):
    file = read("code,name,n\nEDU,12 years,1\nEDU,16 years,2\n", key=["code"])
    (row,) = file.rows
    assert (row.name, row.extra, row.frequency) == ("12 years", {"Other name": "16 years"}, 3)
    assert (3, "“EDU” is “16 years” here and “12 years” on line 2") in [
        r for rows in found(file).values() for r in rows
    ]


def test_any_other_column_can_join_the_key(read):
    file = read("code,name,Site\nA,a,North\nA,a,South\n", key=["site"], separator="_")
    assert (file.keying.pattern, [new.export_code for new in file.plan(None).new]) == (
        "{code}_{Site}",
        ["A_North", "A_South"],
    )


def test_without_a_code_column_the_name_is_the_code(read):
    assert [row.code for row in read("description\nSodium\nPotassium\nSodium\n").rows] == ["Sodium", "Potassium"]


def test_rows_with_gaps_are_kept_and_reported(read):
    file = read("code,name,unit\nA,,g\n,Sodium,NULL\n,,g\n1.2E+11,Big,\n")
    assert [(row.code, row.name, row.unit) for row in file.rows[:2]] == [("A", "A", "g"), ("Sodium", "Sodium", "")]
    titles = (reading.NO_NAME, reading.NO_CODE, reading.NEITHER, reading.ROUNDED)
    assert [found(file)[title][0][0] for title in titles] == [2, 3, 4, 5]


@pytest.mark.parametrize("last", ["Total,,3", ",Grand total,3", "(2 rows affected)", "```", "code,name,n"])
def test_what_surrounds_the_data_is_skipped_and_reported(read, last):
    file = read(f"code,name,n\n----,----,--\nA,a,1\nB,b,2\n{last}\n")
    assert [row.code for row in file.rows] == ["A", "B"]
    assert [line for line, _ in found(file)[reading.NOT_DATA]] == [2, 5]


@pytest.mark.parametrize(
    "below",
    [
        "Total,,3\nPrinted by J Smith,,",
        "Total (2 tests),,3\n,,\nConfidential,,\nPage 1 of 1,,",
        "TOTAL,All tests,3\nPrinted by,lab,",
        "Printed on 2024-01-05 by lab,,",
    ],
)
def test_a_total_and_a_footer_are_not_codes(read, below):
    assert [row.code for row in read(f"code,name,n\nA,a,1\nB,b,2\n{below}\n").rows] == ["A", "B"]


def test_names_never_become_codes_unnoticed(read):
    assert read("Item id (local),label\n7,Urea\n8,Iron\n").rows[0].code == "7"
    with pytest.raises(UserError, match=r"looks as if it holds them.*“Nummer”: 7, 8"):
        read("Nummer,label\n7,Urea\n8,Iron\n").problems.raise_errors()
    assert found(read("Nummer,label\n7,Urea\n8,Iron\n", columns={"code": ""})) == {}
    assert list(found(read("label,ward\nUrea,East\nIron,West\n"))) == [reading.NAMES_AS_CODES]


def test_a_scan_report_is_not_read_as_rows(read):
    with pytest.raises(UserError, match="WhiteRabbit scan report"):
        read("test,Frequency,fluid,Frequency\nUrea,9,Urine,7\nIron,1,Blood,3\n")


def test_two_source_vocabularies_are_never_merged(read):
    content = "code,name,source_vocabulary_id\n1,Urea,Lab\n2,Iron,LAB\n1,Gout,Ward\n"
    with pytest.raises(UserError, match=r"several source vocabularies.*Lab, Ward"):
        read(content).problems.raise_errors()
    file = read(content, source_vocabulary="lab")
    assert ([row.name for row in file.rows], file.source_vocabulary) == (["Urea", "Iron"], "Lab")


def test_a_real_code_called_total_stays(read):
    assert len(read("code,name,n\nA,a,1\nB,b,2\n17,Total,3\n").rows) == 3
    assert len(read("code,name,n\nA,a,1\nB,b,2\nTP,Total protein,3\n").rows) == 3


@pytest.mark.parametrize(
    ("content", "message"),
    [("code,x\n1,2\n", "Say which it is: code, x"), ("code,name\n1,\n", "“name”, is empty")],
)
def test_a_new_list_needs_names(read, content, message):
    with pytest.raises(UserError, match=message):
        read(content)


def test_unknown_supplied_concepts_are_named(vocabulary, read):
    rows = f"1234,Multiple myeloma,{sample.key('Kahler disease')}\n2,Asthma,424242\n3,Metformin,z10ba02\n"
    file = read("code,name,concept_ids\n" + rows)
    assert found(file) == {files.UNKNOWN["supplied"]: [(3, "424242")]}
    assert file.rows[2].supplied == ["Z10BA02"]


@pytest.mark.skipif(not BENCH.exists(), reason="Needs the benchmark's data beside the repository.")
def test_public_lists_keep_their_codes_and_frequencies():
    for path in BENCH.glob("*/*.csv"):
        with path.open(encoding="utf-8", newline="") as text:
            expected = {row["source_code"]: row["frequency"] for row in csv.DictReader(text)}
        file = files.read(files.Choices().table(path), files.Choices(), None)
        file.problems.raise_errors()
        assert {row.code: "" if row.frequency is None else str(row.frequency) for row in file.rows} == expected
        assert [new.export_code for new in file.plan(None).new] == list(expected)
