import csv
import io
import shutil
import sqlite3
import zipfile
from datetime import date

import pytest
from django.core.management import CommandError, call_command

from mapper.errors import UserError
from mapper.vocabulary import athena as athena_reader
from mapper.vocabulary import entries, loading, lookup, sample
from mapper.vocabulary.athena_files import DATES
from mapper.vocabulary.lookup import Ref
from mapper.vocabulary.sample import key
from mapper.vocabulary.search.service import search
from ml.types import Axes
from tests.mapper.vocabulary.helpers import GLUCOSE, add, append, athena, edit, zipped

GLUCOSE_AXES = Axes("Glucose", "MCnc", "Pt", "Ser/Plas", "Qn", "")


def entry(number):
    return entries.by_keys([number])[number]


def contents(release):
    with release.connect() as database:
        return list(database.iterdump())


def test_a_zip_a_nested_zip_and_a_folder_are_the_same_release(tmp_path):
    folder = athena(tmp_path / "download")
    first = loading.load([folder])
    assert loading.load([zipped(folder)]).name == first.name
    assert loading.load([zipped(folder, "vocabulary_download_v5/")]).name == first.name
    assert (first.label, first.has_omop_ids, first.is_sample) == ("Athena v5.0 27-FEB-25", True, False)
    concept = lookup.by_keys([key("Asthma")])[key("Asthma")]
    assert (concept.concept_id, concept.valid_end, concept.is_target) == (key("Asthma"), date(2099, 12, 31), True)


def test_the_table_alone_serves_a_laboratory_without_ids(tmp_path, rows):
    release = loading.load([sample.write_loinc_table(tmp_path) / "Loinc.csv"])
    concept = lookup.resolve([ref := Ref(None, "LOINC", rows[GLUCOSE].code)])[ref]
    assert not release.has_omop_ids
    assert (concept.concept_id, concept.key, concept.domain) == (None, -9900010, "Measurement")
    assert (concept.axes, concept.example_units, concept.common_rank) == (GLUCOSE_AXES, "mg/dL", 4)
    assert search("glucose serum")[0].concept == concept

    deprecated, discouraged = (
        lookup.by_codes([rows[name].code])[0]
        for name in ("Deprecated Hemoglobin A1c in Blood", "Glucose [Mass/volume] in Specimen")
    )
    assert discouraged.is_target and discouraged.discouraged
    assert not deprecated.is_target
    (heir,) = lookup.successors([deprecated.key])[deprecated.key]
    assert heir.concept.name == "Hemoglobin A1c/Hemoglobin.total in Blood"


def test_athena_and_the_table_keep_each_other_in_either_order(tmp_path, settings):
    paths = [athena(tmp_path / "athena"), sample.write_loinc_table(tmp_path / "loinc")]
    built = []
    for number, loads in enumerate(([paths], [paths[:1], paths[1:]], [paths[1:], paths[:1]])):
        settings.LEVERET_HOME = tmp_path / f"home{number}"
        release = [loading.load(load) for load in loads][-1]
        built.append((release.stamp, contents(release)))
        assert (entry(key(GLUCOSE)).axes, entry(key(GLUCOSE)).common_rank) == (GLUCOSE_AXES, 4)
    assert built[0] == built[1] == built[2]
    assert lookup.by_keys([-9900010])[-9900010].concept_id == key(GLUCOSE)


def test_a_term_that_athena_lacks_gets_no_invented_id(tmp_path, rows):
    code = rows.pop(GLUCOSE).code
    release = loading.load([athena(tmp_path / "athena", rows), sample.write_loinc_table(tmp_path / "loinc")])
    assert [concept.concept_id for concept in lookup.by_codes([code])] == [None]
    assert "no OMOP id" in release.notes[0]


def test_loincs_own_zip_with_its_accessory_files_and_forty_columns(tmp_path):
    table = sample.write_loinc_table(tmp_path / "Loinc_2.80" / "LoincTable") / "Loinc.csv"
    header, *terms = csv.reader(io.StringIO(table.read_text(encoding="utf-8")))
    more = {"DefinitionDescription": 'Two\r\nlines, "quoted"', "VersionLastChanged": "2.73", "CONSUMER_NAME": "Sugar"}
    with table.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([[*more, *header], *([*more.values(), *term] for term in terms)])
    (panels := table.parents[1] / "AccessoryFiles" / "PanelsAndForms").mkdir(parents=True)
    (panels / "Loinc.csv").write_text("ParentId,ParentLoinc\n")
    path = zipped(table.parents[1]).rename(tmp_path / "Loinc_2.80.zip")
    release = loading.load([path])
    assert (release.label, release.counts["concepts"]) == ("LOINC table 2.80", len(terms))
    assert entry(-9900010).synonyms == ("Glucose SerPl-mCnc", "Sugar")


def test_axes_come_from_athenas_links_in_loincs_own_spelling(tmp_path, rows):
    parts = {
        "Has component": ("Glucose", []),
        "Has property": ("Mass concentration", ["MCnc"]),
        "Has time aspect": ("Point in time (spot)", ["Pt"]),
        "Has system": ("Serum or Plasma", ["Ser/Plas"]),
        "Has scale type": ("Qn", []),
    }
    for number, (link, (name, synonyms)) in enumerate(parts.items()):
        add(rows, name, "lab", code=f"LP{number}-1", synonyms=synonyms, standard="", concept_class="LOINC Component")
        rows[GLUCOSE].links.append((link, name))
    rows[GLUCOSE].links.append(("Has method", "Colonoscopy"))
    rows[GLUCOSE].synonyms += ["Chemistry; Glu; Gluc", GLUCOSE.upper()]
    rows["Heart rate"].synonyms = ["Heart rate:NRat:Pt:XXX:Qn:Pulse oximetry"]
    loading.load([athena(tmp_path, rows)])
    glucose = entry(key(GLUCOSE))
    assert (glucose.axes, glucose.related_names) == (GLUCOSE_AXES, "Chemistry; Glu; Gluc")
    assert glucose.synonyms == ("Glucose SerPl-mCnc",)
    assert entry(key("Heart rate")).axes == Axes("Heart rate", "NRat", "Pt", "XXX", "Qn", "Pulse oximetry")
    assert entry(key("Asthma")).axes is None


def test_quotes_backslashes_and_null_words_are_data(tmp_path, rows):
    names = ['"Unbalanced', 'Tube 1/2" \\', "NA", "null", "# 葡萄糖\u2028x"]
    ids = [add(rows, name, code=f"00{number}") for number, name in enumerate(names)]
    loading.load([athena(tmp_path, rows)])
    assert [(c.name, c.code) for c in lookup.by_keys(ids).values()] == [(n, f"00{i}") for i, n in enumerate(names)]


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace(b"\n", b"\r\n"),
        lambda text: b"\xef\xbb\xbf" + text,
        lambda text: text[:-1],
        lambda text: text.replace(b"\n", b"\n\n"),
        lambda text: text.replace(b"19700101", b"1970-01-01").replace(b"concept_id\t", b"CONCEPT_ID\t"),
    ],
    ids=["crlf", "bom", "no final line break", "empty lines", "from a database"],
)
def test_harmless_differences_give_the_same_tables(tmp_path, change, monkeypatch):
    expected = contents(loading.load([folder := athena(tmp_path)]))
    for file in folder.glob("*.csv"):
        edit(file, change)
    append(folder / "VOCABULARY.csv", [], ["Other", "", "", "", 0])
    monkeypatch.setattr(athena_reader, "BLOCK_BYTES", 2000)
    assert contents(loading.load([folder])) == expected


def test_cpt4_gaps_and_dead_relationships_are_left_out(tmp_path):
    folder, cpt4 = athena(tmp_path), range(2_000_001, 2_000_101)
    shutil.copy(folder / "CONCEPT.csv", folder / "CONCEPT_CPT4.csv")
    append(folder / "CONCEPT_CPT4.csv", *((n, "", "Procedure", "CPT4", "CPT4", "S", n, *DATES, "") for n in cpt4))
    append(folder / "VOCABULARY.csv", ("CPT4", "CPT4", "", "2024", 0))
    append(folder / "CONCEPT_SYNONYM.csv", (cpt4[0], "Removal", 4180186))
    append(
        folder / "CONCEPT_RELATIONSHIP.csv",
        *((n, n, "Maps to", *DATES, "") for n in cpt4),
        (cpt4[0], key("Appendectomy"), "Is a", *DATES, ""),
        (key("Kahler disease"), key("Asthma"), "Maps to", *DATES, "D"),
    )
    release = loading.load([folder])
    assert "cpt4.jar" in release.notes[0]
    assert [child.name for child in lookup.children(key("Appendectomy"))] == ["Laparoscopic appendectomy"]
    assert lookup.by_supplied([supplied := str(key("Kahler disease"))]) == {supplied: [key("Multiple myeloma")]}


def _lines(text, count):
    return b"".join(text.splitlines(keepends=True)[:count])


DAMAGE = [
    ("CONCEPT.csv", lambda text: b"", "CONCEPT.csv is empty"),
    ("CONCEPT.csv", lambda text: _lines(text, 1), "header but no concepts"),
    ("CONCEPT.csv", lambda text: text[:-25], "CONCEPT.csv is truncated or damaged: line 151 has 7 of 10"),
    ("CONCEPT.csv", lambda text: _lines(text, 80), "CONCEPT.csv looks truncated"),
    ("CONCEPT.csv", lambda text: text.replace(b"\t", b","), "tab-separated"),
    ("CONCEPT.csv", lambda text: text.decode().encode("utf-16"), "CONCEPT.csv"),
    ("CONCEPT.csv", lambda text: text.replace(b"domain_id", b"domain"), "lacks the column domain_id"),
    ("CONCEPT.csv", lambda text: text.replace(b"Heart rate", b"Heart\trate"), "line 65 has 11 of 10"),
    ("CONCEPT.csv", lambda text: text.replace(b"Heart rate", b"H\xe4rt"), "line 65, is not UTF-8"),
    ("CONCEPT.csv", lambda text: text.replace(b"Heart rate", b"He\0rt"), "NUL"),
    ("CONCEPT.csv", lambda text: text.replace(b"1900000002", b"1.9E+09"), "'1.9E\\+09' as concept_id"),
    ("CONCEPT.csv", lambda text: text.replace(b"1900000002", b"1900000001"), "two different concepts"),
    ("CONCEPT.csv", lambda text: text.replace(b"20991231", b"31/12/2099"), "not a date"),
    ("CONCEPT.csv", lambda text: text.replace(b"\tS\t", b"\t\t"), "no standard concept"),
    ("CONCEPT.csv", lambda text: text.replace(b"\t\n", b"\tNULL\n"), "'NULL' as invalid_reason"),
    ("CONCEPT_RELATIONSHIP.csv", lambda text: _lines(text, 40), "CONCEPT_RELATIONSHIP.csv looks truncated"),
    ("CONCEPT_SYNONYM.csv", lambda text: text[:-10], "CONCEPT_SYNONYM.csv is truncated"),
    ("VOCABULARY.csv", None, "lacks VOCABULARY.csv"),
    ("Loinc.csv", lambda text: b"", "Loinc.csv is empty"),
    ("Loinc.csv", lambda text: _lines(text, 1), "header but no terms"),
    ("Loinc.csv", lambda text: text[:-30], "Loinc.csv is truncated or damaged at line 67"),
    ("Loinc.csv", lambda text: text.replace(b"LOINC_NUM", b"code"), "lacks LOINC_NUM"),
    ("Loinc.csv", lambda text: text.replace(b"990001-0", b"Jan-01"), "'Jan-01' as a LOINC_NUM"),
    ("Loinc.csv", lambda text: text.replace(b"990002-1", b"990001-0"), "990001-0 twice"),
    ("Loinc.csv", lambda text: text.replace(b"Pulse", b"P\xfclse"), "not UTF-8"),
    ("Loinc.csv", lambda text: text.replace(b'"4"', b'"4.0"'), "'4.0' as a COMMON_TEST_RANK"),
    ("Loinc.csv", lambda text: text.replace(b'","', b'";"'), "not separated by commas"),
    ("Loinc.csv", None, "together with Loinc.csv"),
]


def test_a_bad_file_is_named_and_changes_nothing(tmp_path, subtests):
    live = loading.load([athena(tmp_path / "good")])
    for number, (name, change, message) in enumerate(DAMAGE):
        with subtests.test(message):
            folder = sample.write_loinc_table(athena(tmp_path / str(number)))
            edit(folder / name, change) if change else (folder / name).unlink()
            with pytest.raises(UserError, match=message):
                loading.load([folder])
            assert lookup.live_release().name == live.name
            assert list(live.folder.parent.iterdir()) == [live.folder]


def test_paths_that_hold_no_usable_download(tmp_path):
    archive = zipped(athena(tmp_path / "athena"))
    whole = archive.read_bytes()
    files = {
        "cut.zip": (whole[: len(whole) // 2], "may be truncated"),
        "flipped.zip": (whole[:200] + bytes(20) + whole[220:], "CONCEPT.csv.* damaged"),
        "empty.zip": (b"", "is empty"),
        "codes.csv": (b"code,name\n", "is not a vocabulary"),
    }
    for name, (content, message) in files.items():
        (tmp_path / name).write_bytes(content)
        with pytest.raises(UserError, match=message):
            loading.load([tmp_path / name])
    with pytest.raises(UserError, match="Cannot read"):
        loading.load([tmp_path / "absent"])
    with pytest.raises(UserError, match="more than one Athena download"):
        loading.load([archive, tmp_path / "athena"])
    assert lookup.live_release() is None


def test_a_zip_that_expands_past_the_limits_is_refused_unread(tmp_path, settings):
    with zipfile.ZipFile(bomb := tmp_path / "bomb.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("CONCEPT.csv", bytes(20_000_000))
    with pytest.raises(UserError, match="expands more than"):
        loading.load([bomb])
    settings.LEVERET_MAX_VOCABULARY_GB = 1e-5
    with pytest.raises(UserError, match="the limit is"):
        loading.load([zipped(athena(tmp_path / "athena"))])


def test_a_full_disk_changes_nothing(tmp_path, vocabulary, monkeypatch):
    def full(*args):
        raise sqlite3.OperationalError("database or disk is full")

    monkeypatch.setattr("mapper.vocabulary.database._insert", full)
    with pytest.raises(UserError, match="disk is full"):
        loading.load([athena(tmp_path)])
    assert list(vocabulary.folder.parent.iterdir()) == [lookup.live_release().folder]


def test_the_sample_never_mixes_with_a_real_vocabulary(tmp_path, vocabulary, settings):
    table = sample.write_loinc_table(tmp_path)
    assert vocabulary.is_sample and vocabulary.label.startswith("SAMPLE")
    settings.LEVERET_DEMO = True
    with pytest.raises(UserError, match="demo keeps to its sample"):
        loading.load([table])
    settings.LEVERET_DEMO = False
    assert list(loading.load([table]).origins) == ["loinc"]
    with pytest.raises(UserError, match="never mix"):
        sample.load_sample()


def test_the_command_loads_and_reports_bad_input_in_one_line(tmp_path):
    out = io.StringIO()
    call_command("load_vocabulary", athena(tmp_path / "athena"), stdout=out)
    assert out.getvalue() == "Loaded Athena v5.0 27-FEB-25: 150 concepts, 137 standard.\n"
    call_command("load_vocabulary", sample.write_loinc_table(tmp_path / "loinc"), stage=True, stdout=out)
    assert "waiting" in out.getvalue() and "loinc" not in lookup.live_release().origins
    with pytest.raises(CommandError, match=r"no domain 'Labs'.*Measurement"):
        call_command("load_vocabulary", tmp_path / "athena", prepare=["Labs"], stdout=out)
    with pytest.raises(CommandError, match="Cannot read"):
        call_command("load_vocabulary", tmp_path / "absent")


@pytest.mark.parametrize("separator", [b"\t", b","])
def test_a_delta_download_is_refused(vocabulary, tmp_path, separator):
    folder = athena(tmp_path)
    edit(folder / "CONCEPT.csv", lambda data: (b"ROW_CHANGE_TYPE\t" + data).replace(b"\t", separator))
    (folder / "CONCEPT_SYNONYM.csv").unlink()
    with pytest.raises(UserError, match="delta download"):
        loading.load([folder])
    assert lookup.live_release().name == vocabulary.name
