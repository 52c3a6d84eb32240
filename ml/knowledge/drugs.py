"""Strengths in drug names, in one unit for each dimension so that 0.5 g equals 500 mg."""

import math
import re
from typing import NamedTuple

from ml.knowledge import files
from ml.text import MAX_CHARACTERS, fold

_FACTORS = {"g": ("mg", 1000.0), "gm": ("mg", 1000.0), "gram": ("mg", 1000.0), "mg": ("mg", 1.0), "ng": ("mg", 1e-6)}
_FACTORS |= dict.fromkeys(("mcg", "ug", "microgram", "micrograms"), ("mg", 1e-3))
_FACTORS |= dict.fromkeys(("unt", "unit", "units", "iu", "ie", "ui", "u"), ("unit", 1.0))
_FACTORS |= {"meq": ("meq", 1.0), "mmol": ("mmol", 1.0)}
_PER = {"ml": 1.0, "l": 1000.0, "mg": 1e-3, "g": 1.0, "gm": 1.0}  # A gram of cream counts as a millilitre.

_NUMBER = r"\d{1,9}(?:[.,]\d{1,9}){0,3}|\.\d{1,9}"
_STRENGTH = re.compile(
    rf"(?<![\d.,])(?P<amounts>(?:{_NUMBER})(?: ?[-/] ?(?:{_NUMBER})){{0,4}}) ?"
    rf"(?:%|(?P<unit>{'|'.join(_FACTORS)})\b"
    rf"(?: ?/ ?(?P<size>{_NUMBER})? ?(?P<per>ml|l|(?<![\d ])(?:mg|gm|g))\b|(?P<rate> ?/ ?\d* ?(?:h|hr|day)\b))?)"
)
_VOLUME = re.compile(rf"(?<![\d.,])({_NUMBER}) ?(ml|l)\b")
_THOUSANDS = re.compile(r"[1-9]\d{0,2}(?:[.,]\d{3})+")
_ROUNDING = 0.03  # RxNorm rounds concentrations, so strengths within this share of each other are equal.


class Strength(NamedTuple):
    """`readings` holds each (dimension, value) that the text may mean: `20 mg/2 mL` is 20 mg, and 10 mg/mL."""

    text: str
    readings: tuple[tuple[str, float], ...]

    def comparable(self, other: "Strength") -> bool:
        return any(mine == theirs for mine, _ in self.readings for theirs, _ in other.readings)

    def equals(self, other: "Strength") -> bool:
        return any(
            mine == theirs and math.isclose(value, other_value, rel_tol=_ROUNDING)
            for mine, value in self.readings
            for theirs, other_value in other.readings
        )


@files.cached
def strengths(name: str) -> tuple[Strength, ...]:
    text = fold(name[:MAX_CHARACTERS])
    volumes = [value * _PER[unit] for size, unit in _VOLUME.findall(text) for value in _values(size) if value]
    return tuple(
        Strength(match[0], tuple(reading for value in _values(amount) for reading in _readings(value, match, volumes)))
        for match in _STRENGTH.finditer(text)
        for amount in re.findall(_NUMBER, match["amounts"])
    )


def _readings(value: float, match: re.Match[str], volumes: list[float]) -> list[tuple[str, float]]:
    if not match["unit"]:
        return [("mg/ml", value * 10)]
    unit, factor = _FACTORS[match["unit"]]
    value *= factor
    if match["rate"]:
        return [(unit + match["rate"].replace(" ", "").removesuffix("r"), value)]
    if not match["per"]:
        return [(unit, value), *((f"{unit}/ml", value / volume) for volume in volumes)]
    concentrations = [value / (size * _PER[match["per"]]) for size in _values(match["size"] or "1") if size]
    totals = [(unit, concentration * volume) for concentration in concentrations for volume in volumes]
    return [*((f"{unit}/ml", concentration) for concentration in concentrations), *totals]


def _values(number: str) -> list[float]:
    """`5,000` is five thousand in one country and five in another."""
    values = [float(re.sub("[.,]", "", number))] if _THOUSANDS.fullmatch(number) else []
    decimal = number.replace(",", ".")
    return [*values, float(decimal)] if decimal.count(".") <= 1 else values
