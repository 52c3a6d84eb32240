"""Estimates how common each LOINC term is, for a release without LOINC's own ranks.

Common tests got their codes early, are run on blood or urine, and measure an analyte that has many terms.
"""

import numpy as np

from ml.arrays import Array
from ml.types import Axes

# A least-squares fit to `indexing.commonness` on LOINC 2.82, doubled because such a fit shrinks towards the mean.
WEIGHTS = {
    "constant": -0.038, "lab_test": 0.07, "number": -0.046, "siblings": 0.04, "older_siblings": -0.042,
    "same_system": 0.03, "older_in_system": -0.038, "no_method": 0.012, "blood": 0.026, "urine": -0.024,
    "any_specimen": 0.052, "challenge": -0.04, "point_in_time": 0.024, "molar": -0.058, "blood_siblings": 0.062,
    "urine_siblings": 0.07,
}  # fmt: skip
BLOOD, URINE = ("Ser/Plas", "Ser", "Bld", "PPP", "Ser/Plas/Bld"), ("Urine", "Urine sed")


def _among(groups: Array, numbers: Array) -> tuple[Array, Array]:
    """The logarithms of each term's group size, and of its place in the group from the oldest."""
    order = np.lexsort((numbers, groups))
    starts, stops = (groups[order].searchsorted(groups, side) for side in ("left", "right"))
    return np.log(stops - starts), np.log1p(np.argsort(order) - starts)


def estimate(axes: Array, values: list[list[str]], numbers: Array, lab_test: Array) -> Array:
    """From 0 to 1. `axes` holds positions in `values`, and `numbers` the codes without their check digit."""
    named = {name: np.array(values[at], object)[axes[:, at]] for at, name in enumerate(Axes._fields)}
    component, system = axes[:, 0].astype(np.int64), axes[:, Axes._fields.index("system")]
    siblings, older_siblings = _among(component, numbers)
    same_system, older_in_system = _among(component * (system.max() + 1) + system, numbers)
    blood, urine = np.isin(named["system"], BLOOD), np.isin(named["system"], URINE)
    signs = {
        "constant": 1,
        "lab_test": lab_test,
        "number": np.log(np.maximum(numbers, 1000) / 100_000),
        "siblings": siblings,
        "older_siblings": older_siblings,
        "same_system": same_system,
        "older_in_system": older_in_system,
        "no_method": named["method"] == "",
        "blood": blood,
        "urine": urine,
        "any_specimen": named["system"] == "XXX",
        "challenge": np.array(["^" in name for name in values[0]])[component],
        "point_in_time": named["time"] == "Pt",
        "molar": named["property"] == "SCnc",
        "blood_siblings": blood * siblings,
        "urine_siblings": urine * siblings,
    }
    return np.clip(sum(weight * signs[name] for name, weight in WEIGHTS.items()), 0, 1)
