import pytest

from mapper.ranking import service
from mapper.vocabulary import loading
from mapper.vocabulary import sample as samples
from ml.types import Term
from tests.mapper.ranking.test_service import _mapping
from tests.mapper.vocabulary import helpers
from tests.ml.conftest import Sample


@pytest.fixture
def richer(code_list, tmp_path):
    rows = samples.rows()
    helpers.add(rows, "Family history of clinical finding", "observation")
    helpers.add(rows, "History of sepsis", "observation")
    helpers.add(rows, "Suspected pneumonia", "observation")
    helpers.add(rows, "Dog bite injury")
    helpers.add(rows, "BITTEN BY DOG", "diagnosis code")
    helpers.retire(rows, "BITTEN BY DOG", ("Maps to", "Asthma"), reason="D")
    loading.load([helpers.athena(tmp_path / "richer", rows)])
    service.prepare()
    return Sample()


def test_a_context_is_kept_in_the_mapping_and_left_to_a_person(richer, code_list):
    expected = {
        "Hx of asthma": {("History of event", "MAPS_TO"), ("Asthma", "MAPS_TO_VALUE")},
        "Astma in de familie": {("Family history of clinical finding", "MAPS_TO"), ("Asthma", "MAPS_TO_VALUE")},
        "Family history of sepsis": {("Family history of clinical finding", "MAPS_TO"), ("Sepsis", "MAPS_TO_VALUE")},
        "History of sepsis": {("History of sepsis", "MAPS_TO")},
        "Suspected pneumonia": {("Suspected pneumonia", "MAPS_TO")},
    }
    for name, targets in expected.items():
        mapping, row = _mapping(richer, code_list, name)
        assert (mapping, row.conflicts, "context" in row.doubts) == (targets, [], True), name
        assert len({key for key, _, _ in row.ranked}) == len(row.ranked)

    for name in ("?Asthma", "No history of asthma", "Asthma ruled out"):
        mapping, row = _mapping(richer, code_list, name)
        assert (mapping, "context" in row.conflicts) == ({("Asthma", "MAPS_TO")}, True), name
    assert not _mapping(richer, code_list, "Asthma")[1].doubts


def test_an_unrelated_retired_name_does_not_lead(richer):
    (ranked,) = service.Session([]).rank_terms([Term("Bitten by dog")])
    assert richer.names[ranked.keys[0]] == "Dog bite injury"
