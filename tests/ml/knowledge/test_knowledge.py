import pytest

from ml.knowledge import files, results, specimens, timing, units, words
from ml.types import Term


@pytest.fixture
def site(tmp_path, settings):
    (tmp_path / "words").mkdir()
    files.use_site_folder(tmp_path)
    yield tmp_path
    files.use_site_folder(settings.LEVERET_HOME / "knowledge")


@pytest.mark.parametrize(
    ("symbol", "allowed", "spellings"),
    [
        ("ug/dL", "MCnc", "mcg/dl|µg/dL|UG/DL|microgram per dl|μg/100 ml"),
        ("umol/L", "SCnc", "µmol/l|micromol/L|мкмоль/л|µM"),
        ("10*9/L", "NCnc", "10^9/l|E9/l|x10E9/L|10⁹/L|10*9/L|×10^9/L|10e9/l|Gpt/l|109/L"),
        ("10*3/uL", "NCnc", "K/uL|x10E3/uL|thou/cumm|10^3/mm3|10³/µl"),
        ("mg/d", "MRat", "mg/24h|mg/24 hr|mg/(24.h)|mg/day|mg/vrk"),
        ("mg/g", "MRto", "mg/g creat|mg/g{creat}|mg/gCr"),
        ("[IU]/L", "CCnc", "IU/L|IE/l|[IU]/L|UI/L"),
        ("meq/L", "SCnc", "mEq/L|mval/l"),
        ("%", "NFr", "%|percent|% of total"),
        ("/[HPF]", "Naric", "/HPF|per hpf"),
        ("mm[Hg]", "PPres", "mmHg|mm Hg|mm[Hg]"),
        ("s", "Time", "sec|seconds|s"),
        ("mL/min/1.73m2", "ArVRat", "ml/min/1.73m2|mL/min/1,73 m²|mL/min/{1.73_m2}"),
        ("{titer}", "Titr", "Titer|titre|{titer}"),
    ],
)
def test_spellings_of_a_unit(symbol, allowed, spellings):
    for spelling in spellings.split("|"):
        assert (spelling, units.canonical(spelling)) == (spelling, symbol)
        assert allowed in units.properties(spelling)


def test_what_a_unit_rules_out():
    assert "SCnc" not in units.properties("mg/dL")
    assert "NCnc" not in units.properties("g/l")
    assert {"NCnc", "MCnc"} <= units.properties("G/L")
    assert {"NFr", "MCnc"} <= units.properties("%|g/dL")
    assert not units.properties("") | units.properties("N/A") | units.properties("mg/" * 1000)


@pytest.mark.parametrize(
    ("name", "unit"),
    [
        ("Glucose (mg/dL)", "mg/dL"),
        ("Protein mg/24 h", "mg/24 h"),
        ("Lymphocytes %", "%"),
        ("A/G ratio", ""),
        ("HPV 16/18", ""),
        ("Oxygen pressure at 50% saturation", ""),
        ("Erythrocytes (RBC)", ""),
    ],
)
def test_a_unit_inside_a_name(name, unit):
    assert units.in_name(name) == unit


@pytest.mark.parametrize(
    ("term", "kinds"),
    [
        (Term("fP-Gluk"), "plasma"),
        (Term("s -na"), "serum"),
        (Term("S,P-Na"), "serum plasma"),
        (Term("aB-pH"), "blood arterial"),
        (Term("Li-Prot"), "csf"),
        (Term("Glucose, U"), "urine"),
        (Term("Blood, urine"), "urine"),
        (Term("Glükoos uriinis"), "urine"),
        (Term("Glucose", local_name="尿糖"), "urine"),
        (Term("Plasma cells", specimen="Bone marrow"), "marrow"),
        (Term("Sodium", specimen="S"), "serum"),
        (Term("B-cell count"), ""),
        (Term("p-Cresol"), ""),
        (Term("White blood cells"), ""),
        (Term("Urinezuur"), ""),
        (Term("尿酸"), ""),
    ],
)
def test_the_specimen_of_a_term(term, kinds):
    assert specimens.of_term(term) == set(kinds.split())


def test_loinc_systems():
    assert specimens.of_system("Ser/Plas^Donor") == {"serum", "plasma"}
    assert specimens.of_system("Urine+Ser/Plas") == {"urine", "serum", "plasma"}
    assert not specimens.of_system("XXX") | specimens.of_system("^Patient") | specimens.of_system("Isolate/Specimen")


def test_every_kind_of_specimen_has_a_family():
    for name in ("specimens.tsv", "specimen_prefixes.tsv", "specimen_systems.tsv"):
        assert {kind for kinds, _ in files.rows(name) for kind in kinds.split()} <= {*specimens.KINDS, "-"}


@pytest.mark.parametrize(
    ("term", "aspect"),
    [
        (Term("dU-Prot"), "24H"),
        (Term("Calcium", unit="mmol/24h"), "24H"),
        (Term("Urine protein 12 hr"), "12H"),
        (Term("Sodium, random urine"), "Pt"),
        (Term("Timed urine volume"), "XXX"),
        (Term("Methotrexate 24 hr", specimen="Serum"), ""),
    ],
)
def test_timing(term, aspect):
    assert timing.of_term(term) == aspect


@pytest.mark.parametrize(
    ("examples", "scale"),
    [
        ("4.2; <0.5; see comment", "Qn"),
        ("4,2 | 5,1", "Qn"),
        ("neg, trace, 2+", "Ord"),
        ("陰性", "Ord"),
        ("1:80; <1:40", "SemiQn"),
        ("Yellow; Amber", "Nom"),
        ("", ""),
    ],
)
def test_the_scale_of_example_results(examples, scale):
    assert results.scale(examples) == scale


def test_an_ambiguous_abbreviation_has_each_meaning():
    assert {"multiple sclerosis", "mitral valve stenosis"} <= set(words.glossary()["ms"])


def test_a_site_adds_words_and_specimens(site):
    (site / "words" / "ours.tsv").write_bytes("\ufeff# ours\r\n\r\nsodium\tnax|ναx\t\r\n".encode())
    (site / "specimens.tsv").write_text("urine\twhizz\n")
    assert all("sodium" in words.glossary()[spelling] for spelling in ("nax", "ναx", "na"))
    assert specimens.of_term(Term("Sodium, whizz")) == {"urine"}
    stamp = files.stamp()
    files.use_site_folder(None)
    assert files.stamp() != stamp
    assert not specimens.of_term(Term("Sodium, whizz"))


@pytest.mark.parametrize(
    ("content", "cause"), [(b"# ours\nsodium,nax\n", "line 2: expected 2"), ("a\tb".encode("utf-16"), "not UTF-8")]
)
def test_a_bad_site_file_is_named(site, content, cause):
    (site / "words" / "ours.tsv").write_bytes(content)
    with pytest.raises(files.KnowledgeFileError, match=f"ours.tsv.*{cause}"):
        words.glossary()
