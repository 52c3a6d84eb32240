"""Drugs, whose strengths RxNorm writes in mg and mg/mL."""

import re

from ml.knowledge import drugs
from ml.plugins import Domain
from ml.retrieval.index import RowRange

_NUMBER = re.compile(r"\d+(?:\.\d+)?")


class Drugs(Domain):
    @staticmethod
    def respellings(name: str) -> dict[str, list[str]]:
        amounts: dict[str, list[str]] = {}
        for strength in drugs.strengths(name):
            for number in _NUMBER.findall(strength.text) if "%" not in strength.text else ():
                amounts.setdefault(number, []).extend(f"{value:g}" for _, value in strength.readings)
        return amounts

    @staticmethod
    def has_formulas(partition: RowRange) -> bool:
        return partition.domain == "Drug"
