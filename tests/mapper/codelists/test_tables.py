import csv
import datetime
import io
import zipfile
from pathlib import Path

import openpyxl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from mapper.codelists import limits
from mapper.codelists.tables import read_table
from mapper.errors import UserError

PLAIN = 'code,name,unit\n007,"Créatinine, sérum",µmol/L\n008,Sodium,\n'
ROWS = [["007", "Créatinine, sérum", "µmol/L"], ["008", "Sodium", ""]]


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return book


def as_bytes(book):
    book.save(out := io.BytesIO())
    return out.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        *(PLAIN.encode(encoding) for encoding in ("utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-le", "utf-16-be")),
        PLAIN.replace("\n", "\r\n"),
        PLAIN.replace("\n", "\r"),
        PLAIN.rstrip(),
        PLAIN.replace("\n", ",,\n") + ",,,,\n",
        PLAIN.replace("\n", "\n\n  \n"),
        "Laboratory tests, spring\n\nExported by,reviewer1\n" + PLAIN,
        "Test,Test,Result\n" + PLAIN,
        "sep=;\ncode;name;unit\n007;Créatinine, sérum;µmol/L\n008;Sodium;\n",
        "code\tname\tunit\r\n007\tCréatinine, sérum\tµmol/L\r\n008\tSodium\r\n".encode("utf-16"),
        "code|name|unit\n007|Créatinine, sérum|µmol/L\n008|Sodium|\n",
        'code, name, unit\n007, "Créatinine, sérum", µmol/L\n008, Sodium, \n',
    ],
)
def test_one_table_however_it_was_saved(saved, content):
    table = read_table(saved(content))
    assert (table.headers, table.rows) == (["code", "name", "unit"], ROWS)


def test_rows_keep_their_line_in_the_file(saved):
    table = read_table(saved('Title\n\ncode,name\n1,"two\nlines"\n\n2,b\n'))
    assert (table.header_line, table.lines) == (3, [4, 7])


def test_a_single_column_may_hold_commas(saved):
    assert read_table(saved("name\nCalcium, total\nBilirubin, direct\n")).rows == [
        ["Calcium, total"],
        ["Bilirubin, direct"],
    ]


def test_a_tab_separated_file_without_quoting_keeps_its_quotes(saved):
    table = read_table(saved('code\tname\n1\t"scared" feeling\n2\t"open\n3\tplain\n'))
    assert [name for _, name in table.rows] == ['"scared" feeling', '"open', "plain"]


def test_unknown_headers_are_found_below_a_title(saved):
    assert read_table(saved("Lista\nk;n;y\n1;a;x\n2;b;y\n")).headers == ["k", "n", "y"]


def test_repeated_and_missing_headers_get_names(saved):
    assert read_table(saved("code,name,name,\n1,a,b,c\n")).headers == ["code", "name", "name (2)", "Column 4"]
    table = read_table(saved("1,a\n2,b\n"), header_line=0)
    assert (table.headers, len(table.rows)) == (["Column 1", "Column 2"], 2)


def test_an_accent_far_down_a_file_counts(saved):
    text = "code,name\n" + "1,plain text\n" * 30_000 + "2,Hämoglobin\n"
    for encoding in ("utf-8", "cp1252"):
        assert read_table(saved(text.encode(encoding))).rows[-1] == ["2", "Hämoglobin"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("\n \n", "empty"),
        ("code,name\n", "no rows below"),
        ("code,name,n\n1,a,5\n2,b,1,234\n", "Line 3 has 4 cells"),
        ('code,name\n1,"open\n2,b\n', "Line 2 has a quote that is never closed"),
        ('code,name\n1,"a" b\n', "Line 2 has a stray quote"),
        ("code,name,unit\n1,a,g\n2,b,g\n3,Sod", "cut short.*line 4"),
        ("code,name,unit\n1,Sod", "cut short.*line 2"),
        ("code,name\n1,a\0\n", "NUL"),
        (b"%PDF-1.7\n" + bytes(range(256)) * 9, "not a CSV"),
        (b"PK\x03\x04 and no more", "not a whole Excel workbook"),
        (b"\xd0\xcf\x11\xe0 and no more", "not a whole Excel workbook"),
        ("code,name\n1," + "x" * 40_000 + "\n", "Line 2 has a cell of more than"),
        ("code,name\n1," + "x" * 2_000_000 + "\n", "Line 2 has a row longer than the limit"),
    ],
    ids=lambda value: repr(value[:24]),
)
def test_a_bad_file_is_refused_with_its_cause(saved, content, message):
    with pytest.raises(UserError, match=message):
        read_table(saved(content))


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(UserError, match=r"nothing\.csv: No such file"):
        read_table(tmp_path / "nothing.csv")


@pytest.mark.parametrize(
    ("limit", "value", "word"),
    [("MAX_BYTES", 20, "MB"), ("MAX_ROWS", 1, "rows"), ("MAX_COLUMNS", 2, "columns"), ("MAX_CELLS", 5, "cells")],
)
@pytest.mark.parametrize("excel", [False, True])
def test_each_limit_is_named(saved, monkeypatch, limit, value, word, excel):
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(UserError, match=f"limit of .* {word}"):
        read_table(saved(as_bytes(workbook(Codes=[["code", "name", "unit"], *ROWS])) if excel else PLAIN))


def test_a_workbook_that_expands_past_the_limit_is_not_opened(saved, monkeypatch):
    monkeypatch.setattr(limits, "MAX_EXPANDED_BYTES", 10**6)
    with zipfile.ZipFile(out := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", " " * 2 * 10**6)
    with pytest.raises(UserError, match="unpacks to more than the limit of 1 MB"):
        read_table(saved(out.getvalue()))


def test_a_cell_in_a_sheets_far_corner_is_refused(saved):
    book = workbook(Codes=[["code", "name"], ["1", "a"]])
    book["Codes"]["XFD100000"] = "x"
    with pytest.raises(UserError, match="Line 100000 has more than the limit of 200 columns"):
        read_table(saved(as_bytes(book)))


def test_excel_cells_read_as_they_are_shown(saved):
    values = [7, 250, 1234567890123, 1.5, "007", None, datetime.datetime(2024, 3, 1), True, 1200.0]
    book = workbook(Codes=[["code", "name"], *([value, "x"] for value in values)])
    book["Codes"]["A2"].number_format = "00000"
    book["Codes"]["A3"].number_format = "0.00"
    codes = [code for code, _ in read_table(saved(as_bytes(book), "misnamed.csv")).rows]
    assert codes == ["00007", "250.00", "1234567890123", "1.5", "007", "", "2024-03-01", "TRUE", "1200"]


def test_the_sheet_with_codes_is_chosen_unless_another_is_named(saved):
    book = workbook(Notes=[["Read me"], ["Twice"]], Labs=[[], [None, "code", "name"], [None, 1, "a"]], Blank=[])
    path = saved(as_bytes(book))
    table = read_table(path)
    assert (table.sheet, table.sheets, table.rows, table.lines) == (
        "Labs",
        ["Notes", "Labs", "Blank"],
        [["1", "a"]],
        [3],
    )
    assert read_table(path, "Notes").rows == [["Twice"]]
    with pytest.raises(UserError, match="Its sheets are: Notes, Labs, Blank"):
        read_table(path, "Drugs")


def test_the_old_excel_format():
    table = read_table(Path(__file__).with_name("old.xls"))
    assert table.rows == [ROWS[0], ["8", "Sodium", ""]] and "leading zeros" in table.notes[0]


def test_a_truncated_workbook_is_refused(saved):
    with pytest.raises(UserError, match="cut short"):
        read_table(saved(as_bytes(workbook(Codes=[["code", "name"], [1, "a"]]))[:-200]))


cell = st.text(st.characters(exclude_categories=["Cs", "Cc"]) | st.sampled_from('",;\t|\n\\'), max_size=8)


@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(cell, cell), min_size=1, max_size=5), st.sampled_from(",;\t"))
def test_any_cells_come_back(saved, pairs, separator):
    rows = [[str(number), *pair] for number, pair in enumerate(pairs)]
    csv.writer(out := io.StringIO(), delimiter=separator).writerows([["code", "name", "unit"], *rows])
    assert read_table(saved(out.getvalue())).rows == rows
