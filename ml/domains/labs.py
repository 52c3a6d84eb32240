"""A query's unit, specimen, timing and example results against a LOINC term's axes."""

import re
from functools import lru_cache

import numpy as np

from ml.arrays import Array
from ml.ensemble.memory import Features
from ml.knowledge import specimens, timing, units
from ml.retrieval.index import Index
from ml.retrieval.query import Query
from ml.types import Axes

_, PROPERTY, TIME, SYSTEM, SCALE, METHOD = range(len(Axes._fields))
# The broad kinds of each axis. From them the ranker learns what a name that says nothing usually means.
KINDS = {
    PROPERTY: ("PrThr", "MCnc", "SCnc", "ACnc", "CCnc", "Titr", "Prid|Type", "NFr.*", "NCnc", "[MSCVA]Fr.*", "Susc",
               ".*Rto|Ratio", "[MSCAN]Rat", "[MSCA]Cnt", "Imp|Find", "Naric", "Rel.*", "-"),
    TIME: ("24H", "(?!Pt|24H).+"),
    SYSTEM: ("Ser/Plas", "Ser", "Plas|PPP", "Bld", "Bld[AVC].*|BldMV", "Urine", "Urine sed", "XXX", "CSF", "Body fld",
             "Bld/Tiss|Tiss", "Isolate", "Ser/Plas/Bld", r".*\^.*", r"\{.*"),
    SCALE: ("Qn", "Ord", "Nom", "SemiQn", "Nar|Doc"),
    METHOD: ("", "IA", r"Probe\.amp\.tar", "Confirm", "Screen", "Automated.*", "Manual.*|Microscopy.*", "Test strip.*",
             "Calc.*", "Molgen", ".*[Cc]ulture", "IF", "IB|Line blot", "Electrophoresis", "Coag"),
}  # fmt: skip


class Laboratory:
    def __init__(self, index: Index) -> None:
        self.index, values = index, index.axis_values
        self.kinds = {
            axis: np.array(
                [[re.fullmatch(p, value) is not None for value in values[axis]] for p in patterns], np.float32
            )
            for axis, patterns in KINDS.items()
        }
        self.systems = [specimens.of_system(system) for system in values[SYSTEM]]
        self.example_units = [[unit for unit in re.split(r"[;,]\s*", text) if unit] for text in index.example_units]
        self.property_fit, self.specimen_fit = lru_cache(self._property_fit), lru_cache(self._specimen_fit)
        self.unit_fit, self.value_fit = lru_cache(2000)(self._unit_fit), lru_cache(self._value_fit)

    def _property_fit(self, allowed: frozenset[str]) -> Array:
        """For each value of the axis: 1 if it fits, −1 if it does not, and 0 if nothing is known."""
        return np.array(
            [bool(allowed and v) * (2 * (v in allowed) - 1) for v in self.index.axis_values[PROPERTY]], np.float32
        )

    def _specimen_fit(self, kinds: frozenset[str]) -> Array:
        def fit(system: frozenset[str]) -> float:
            if not kinds or not system:
                return 0
            if kinds & system:
                return 0.5 + 0.5 * len(kinds & system) / len(kinds | system)
            return 0.2 if specimens.families(kinds) & specimens.families(system) else -1

        return np.array([fit(system) for system in self.systems], np.float32)

    def _unit_fit(self, unit: str, allowed: frozenset[str]) -> Array:
        def fit(examples: list[str]) -> float:
            if not unit or not examples:
                return 0
            if unit in map(units.canonical, examples):
                return 1
            return 0.4 if any(allowed & units.properties(example) for example in examples) else -0.5

        return np.array([fit(examples) for examples in self.example_units], np.float32)

    def _value_fit(self, axis: int, stated: str) -> Array:
        def fit(value: str) -> float:
            if not stated or not value:
                return 0
            if stated == timing.TIMED:
                return -1 if value == timing.POINT else 0.7
            return 1 if value == stated else 0.3 if value in ("OrdQn", "SemiQn") and stated in ("Ord", "Qn") else -1

        return np.array([fit(value) for value in self.index.axis_values[axis]], np.float32)

    def fit(self, query: Query, rows: Array) -> Array:
        """One rough number, for pruning."""
        axes = self.index.axes
        return (
            self.property_fit(query.properties)[axes[rows, PROPERTY]]
            + self.specimen_fit(query.specimens)[axes[rows, SYSTEM]]
        )

    def features(self, query: Query, rows: Array) -> Features:
        axes, examples = self.index.axes[rows].T, self.index.units[rows]
        if not axes.any():
            return {}
        loinc = axes[0] > 0
        specimen = self.specimen_fit(query.specimens)[axes[SYSTEM]]
        features: Features = {
            "property_fit": self.property_fit(query.properties)[axes[PROPERTY]],
            "specimen_fit": np.maximum(specimen, 0),
            "specimen_clash": specimen < 0,
            "panel_specimen_fit": self.specimen_fit(specimens.in_name(query.term.category))[axes[SYSTEM]],
            "example_unit_fit": self.unit_fit(query.unit, query.properties)[examples],
            "timing_fit": self.value_fit(TIME, query.timing)[axes[TIME]],
            "scale_fit": self.value_fit(SCALE, query.scale)[axes[SCALE]],
            "says_blood": loinc * ("blood" in query.specimens),
        }
        for axis, patterns in KINDS.items():
            names = (f"axis_{axis}_kind_{number}" for number in range(len(patterns)))
            features.update(zip(names, self.kinds[axis][:, axes[axis]] * loinc, strict=True))
        return features
