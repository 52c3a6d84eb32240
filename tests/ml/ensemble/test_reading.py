"""What general knowledge lets a new install read, on a vocabulary with no synonyms."""

import pytest

from ml.api import Engine, Indexes, ListProfile, Model, Scope
from ml.retrieval import indexing, subword_training
from ml.retrieval.index import FACT, Index
from ml.retrieval.subword import Subword
from ml.types import Axes, Entry, Term

UNITS = {
    "L": "liter",
    "a": "year",
    "/y": "per year",
    "10*-3.eq/L": "milliequivalent per liter",
    "mg": "milligram",
    "mg/g": "milligram per gram",
    "mg/g{creat}": "milligram per gram of creatinine",
    "ug/mg": "microgram per milligram",
}
NAMES = {
    "Measurement": ["Magnesium", "Prothrombin ratio"],
    "Procedure": ["Splenectomy", "Biopsy of spleen", "Removal of suture", "Fixation of kidney", "Excision of kidney"],
    "Route": ["Rectal", "Oral"],
}


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    rows = [(name, domain, "") for domain, names in NAMES.items() for name in names]
    rows += [(name, "Unit", code) for code, name in UNITS.items()]
    folder = tmp_path_factory.mktemp("reading")
    indexing.build([Entry(key, name, domain, code=code) for key, (name, domain, code) in enumerate(rows)], folder / "i")
    index = Index(folder / "i")
    subword_training.train(index, folder / "s")
    engine = Engine(Indexes(index, Subword(folder / "s", index)), Model(), [])

    def rank(name, domain):
        return rows[engine.rank([Term(name)], profile=ListProfile(scope=Scope((domain,))))[0].keys[0]][0]

    return rank


@pytest.mark.parametrize(
    ("name", "domain", "concept"),
    [
        ("mEq/L", "Unit", "milliequivalent per liter"),
        ("/year", "Unit", "per year"),
        ("mg/g", "Unit", "milligram per gram"),
        ("mg/g krea", "Unit", "milligram per gram of creatinine"),
        ("Mg", "Unit", "milligram"),
        ("Mg", "Measurement", "Magnesium"),
        ("Removal of the spleen", "Procedure", "Splenectomy"),
        ("Nephropexy", "Procedure", "Fixation of kidney"),
        ("Nefrektomia", "Procedure", "Excision of kidney"),
        ("PR", "Route", "Rectal"),
    ],
)
def test_a_name_is_read_in_its_domain(first, name, domain, concept):
    assert first(name, domain) == concept


def test_common_tests_are_estimated_only_without_loincs_own_ranks(tmp_path):
    def common(name, rank):
        systems = {"2345-7": "Ser/Plas", "2344-0": "Synv fld", "91234-5": "Ser/Plas"}
        entries = [
            Entry(key, "Glucose", "Measurement", "LOINC", "Lab Test", code, axes=Axes("Glucose", "MCnc", "Pt", system))
            for key, (code, system) in enumerate(systems.items())
        ]
        entries[-1] = entries[-1]._replace(common_rank=rank)
        indexing.build([*entries, Entry(9, "Gout", "Condition")], tmp_path / name)
        return Index(tmp_path / name).facts[:, FACT["common"]].tolist()

    usual, rare_specimen, recent, gout = common("estimated", 0)
    assert usual > max(rare_specimen, recent) > gout == 0
    assert common("ranked", 5) == [0, 0, 1, 0]
