"""Diagnoses: ICD-like codes, and names that join two conditions."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from ml import arrays
from ml.arrays import NO_ROWS, Array
from ml.ensemble.search import Search
from ml.plugins import Domain, FeatureNames, Features

_CLASSIFICATION_CODE = re.compile(r"[A-Z]\d\d(?:\.?\d{1,4})?")
_JOINER = re.compile(r"\b(?:with|and|in|due to|secondary to|caused by)\b")


class Conditions(Domain):
    names, needs_words = FeatureNames("code_stem", unlearnt="joined"), False

    def retrieve(self, batch: Sequence[Search]) -> Iterable[Array]:
        """National editions lengthen ICD's codes, so the longest start of the code that is known is looked up."""
        for search in batch:
            stems, typed = [NO_ROWS], search.query.term.code.upper()
            for code in _CLASSIFICATION_CODE.findall(typed)[:3] if typed[1:2].isdigit() else ():
                found = (self.index.by_code(code[:length]) for length in range(len(code), 2, -1))
                stems.append(next(filter(len, found), NO_ROWS))
            yield search.notes.setdefault(self, np.concatenate(stems))

    def describe(self, search: Search, rows: Array) -> Features:
        return {
            "code_stem": arrays.among(rows, search.notes[self]),
            "joined": bool(_JOINER.search(search.query.english)),
        }
