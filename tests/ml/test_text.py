import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ml import arrays
from ml.domains.drugs import Drugs
from ml.retrieval import dense
from ml.retrieval.index import TextKind
from ml.retrieval.texts import texts_of
from ml.text import sound, words
from ml.types import Axes, Entry


def test_words_keep_what_changes_the_meaning():
    assert words("Migraine WITHOUT aura, grade II (0.5)") == ["migraine", "without", "aura", "grade", "ii", "0.5"]
    assert words("Amphetamines") != words("Amphetamine")
    assert words("β2-Mikroglobuliini, säär") == ["beta", "2", "mikroglobuliini", "saar"]


@pytest.mark.parametrize(("one", "other"), [("혈당", "요당"), ("血糖", "尿糖"), ("глюкоза", "мочевина")])
def test_other_scripts_keep_their_letters(one, other):
    assert words(one) == [one]
    assert words(other) == [other]


def test_cognates_sound_alike():
    assert sound("leukocyte") == sound("leucocyte") == sound("leukosyyte")


def test_strengths_are_read_as_rxnorm_writes_them():
    assert Drugs.respellings("metformin 0,5 g") == {"0": ["500"], "5": ["500"]}
    assert "50" in Drugs.respellings("amoxicillin 250mg/5ml")["250"]


def test_a_loinc_name_is_indexed_by_its_parts():
    name = "Glucose [Mass/volume] in Serum or Plasma by Test strip --1 hour post meal"
    texts = texts_of(Entry(1, name, axes=Axes("Glucose^1H post meal", "MCnc", "Pt", "Ser/Plas", "Qn", "Test strip")))
    parts = [(kind, " ".join(found)) for kind, _, found in texts]
    assert (TextKind.COMPONENT, "glucose 1 hour post meal") in parts
    assert (TextKind.SYSTEM, "serum or plasma") in parts
    assert (TextKind.METHOD, "test strip") in parts


@given(st.integers(1, 1500), st.integers(1, 12))
def test_top_columns_equals_a_full_sort(width, count):
    scores = np.random.default_rng(width).random((3, width))
    found, columns = dense.top_columns(scores, count)
    assert np.array_equal(np.sort(found), np.sort(scores)[:, -count:])
    assert np.array_equal(np.take_along_axis(scores, columns, 1), found)


def test_a_wide_search_goes_through_the_indexes_and_finds_the_nearest(monkeypatch, tmp_path):
    monkeypatch.setattr(dense, "EXACT_LIMIT", 2600)
    monkeypatch.setattr(dense, "LEAST_INDEXED", 1000)
    vectors = arrays.unit_length(np.random.default_rng(0).standard_normal((2700, 16), np.float32))
    parts = [dense.Neighbours(part, tmp_path / str(len(part))) for part in np.split(vectors, [2500])]
    for part in parts:
        dense.write_index(part.vectors, part.path, len(vectors))
    assert [part.path.exists() for part in parts] == [True, False]
    owners, places = dense.nearest(parts, vectors[2490:2510], 1)
    assert (2500 * owners + places)[:, 0].tolist() == list(range(2490, 2510))


def test_a_failed_build_leaves_no_folder(tmp_path):
    with pytest.raises(OSError, match="full"), arrays.building(tmp_path / "index") as scratch:
        (scratch / "half").touch()
        raise OSError("full")
    assert list(tmp_path.iterdir()) == []
