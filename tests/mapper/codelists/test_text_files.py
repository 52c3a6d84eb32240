import tracemalloc

import pytest

from mapper.codelists import limits
from mapper.codelists.tables import read_table
from mapper.errors import UserError


def listed(*names):
    return "code,name\n" + "".join(f"{number},{name}\n" for number, name in enumerate(names))


@pytest.mark.parametrize(
    "name", ["à jeun", "ÁCIDO ÚRICO", "AÇÃO", "Größe", "ÆØÅ", "µmol/L", "×10³/µL", "Patient’s weight – kg", "°C"]
)
def test_windows_1252_is_read_and_its_letters_are_shown(saved, name):
    table = read_table(saved(listed(name).encode("cp1252")))
    assert table.rows == [["0", name]]
    assert next(letter for letter in name if not letter.isascii()) in table.notes[0]


@pytest.mark.parametrize(
    ("encoding", "name"),
    [
        ("cp1251", "Мочевина"),
        ("koi8-r", "Общий белок"),
        ("cp866", "Билирубин"),
        ("cp1253", "Ουρία ορού"),
        ("cp1255", "אשלגן בדם"),
        ("cp1256", "بوتاسيوم"),
        ("cp932", "尿素窒素"),
        ("gbk", "总胆固醇"),
        ("cp949", "알부민"),
    ],
)
def test_another_script_is_refused_until_its_encoding_is_named(saved, encoding, name):
    path = saved(listed(*["A plain name"] * 20, name).encode(encoding))
    with pytest.raises(UserError, match="encoding"):
        read_table(path)
    table = read_table(path, encoding=encoding)
    assert (table.rows[-1], table.notes) == (["20", name], [])


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("cp1250", ["Białko"]),
        ("cp1250", ["Močovina", "Vápník", "Počet destiček"]),
        ("cp1254", ["Tam kan sayımı", "Karaciğer", "Şeker yükleme"]),
        ("cp1257", ["Šlapalas", "Kraujo krešėjimas", "Gliukozė"]),
        ("cp850", ["Protéines", "Hématies", "Ferritine sérique"]),
        ("mac-roman", ["Protéines", "Hématies", "Ferritine sérique"]),
    ],
)
def test_another_latin_code_page_is_refused_until_it_is_named(saved, encoding, names):
    path = saved(listed(*["A plain name"] * 20, *names).encode(encoding))
    with pytest.raises(UserError, match=f"in {encoding}, but .* in cp1252. Name the encoding"):
        read_table(path)
    assert read_table(path, encoding=encoding).rows[-1][1] == names[-1]


@pytest.mark.parametrize("name", ["Protéine", "Мочевина сыворотки", "尿素窒素"])
@pytest.mark.parametrize("rows", [1, 2000])
def test_one_bad_byte_in_utf_8_is_found_rather_than_garbling_the_rest(saved, name, rows):
    with pytest.raises(UserError, match=f"Line {rows + 2} is not utf-8 text: it has a damaged byte"):
        read_table(saved(listed(*[name] * rows).encode() + b"Z,5 \xb5g\n"))


def test_a_wrong_encoding_is_refused(saved):
    path = saved(listed("Protéine").encode("cp1252"))
    with pytest.raises(UserError, match="Line 2 is not utf-8"):
        read_table(path, encoding="utf-8")
    with pytest.raises(UserError, match="not the name of a text encoding"):
        read_table(path, encoding="zip")


def test_a_terminals_colours_are_no_part_of_the_text(saved):
    assert read_table(saved(listed("\x1b[1;31mUrée\x1b[0m"))).rows == [["0", "Urée"]]


@pytest.mark.parametrize("piece", [b"a,", b'"a",', b"x", b'"' + b"x" * 999 + b'\n",'], ids=len)
def test_an_endless_row_is_refused_without_being_loaded(saved, piece):
    path = saved(b"code,name\n" + piece * (20 * limits.MAX_ROW_LENGTH // len(piece)))
    tracemalloc.start()
    try:
        with pytest.raises(UserError, match=r"Line 2 .* a row longer than the limit"):
            read_table(path)
        assert tracemalloc.get_traced_memory()[1] < path.stat().st_size / 5
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-le", "utf-16-be"])
def test_a_file_longer_than_the_sample_is_read_whole(saved, encoding):
    names = ["Мочевина 😀 " * 20 + "end", "plain"] * 3000
    assert [name for _, name in read_table(saved(listed(*names).encode(encoding))).rows] == names
