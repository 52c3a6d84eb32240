import pytest

from benchmarks import full_athena
from mapper.vocabulary import loading
from mapper.vocabulary.search.service import search
from tests.mapper.vocabulary.helpers import append, athena, zipped


def test_the_generator_is_seeded_and_writes_a_download_with_the_real_rows_inside(tmp_path):
    real = athena(tmp_path / "real")
    append(real / "CONCEPT_ANCESTOR.csv", ["ancestor_concept_id", "descendant_concept_id", "min", "max"], [1, 1, 0, 0])
    zipped(real)
    written = []
    for name, seed in (("a", 0), ("b", 0), ("c", 1)):
        full_athena.generate(tmp_path / name, tmp_path, scale=0.0005, seed=seed)
        written.append({path.name: path.read_bytes() for path in (tmp_path / name).iterdir()})
    assert written[0] == written[1] != written[2]
    assert written[0]["CONCEPT_RELATIONSHIP.csv"].count(b"\n") == pytest.approx(19_650, abs=2)
    counts = loading.load([tmp_path / "a"]).counts
    assert (counts["concepts"], counts["targets"]) == (3165, 1375)
    assert search("multiple myeloma")[0].concept.name == "Multiple myeloma"
