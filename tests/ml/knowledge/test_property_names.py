"""An Athena download may lack LOINC's axes. The unit is then checked against the property in the term's name."""

import pytest

from ml.knowledge.conflicts import check
from ml.types import Entry, Term


@pytest.mark.parametrize(
    ("name", "unit", "expected"),
    [
        ("Calcium [Moles/volume] in Serum or Plasma", "mg/dL", ["unit"]),
        ("Calcium [Moles/volume] in Serum or Plasma", "mmol/L", []),
        ("Calcium [Mass/volume] in Serum or Plasma", "mmol/L", ["unit"]),
        ("Calcium [Mass/volume] in Serum or Plasma", "mg/dL", []),
        ("Calcium [Interpretation] in Serum or Plasma", "mg/dL", []),
        ("Calcium panel - Serum or Plasma", "mg/dL", []),
    ],
)
def test_the_name_gives_the_property(name, unit, expected):
    entry = Entry(key=1, name=name, domain="Measurement", vocabulary="LOINC")
    assert [found[0] for found in check(Term("Calcium", unit=unit), entry)] == expected
