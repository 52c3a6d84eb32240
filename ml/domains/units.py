"""Units of measure, whose codes are UCUM expressions."""

from collections.abc import Iterable, Sequence

from ml import arrays
from ml.arrays import NO_ROWS, Array
from ml.ensemble.search import Search
from ml.knowledge import units
from ml.plugins import Domain, FeatureNames, Features
from ml.retrieval.index import TextKind
from ml.types import Entry


class Units(Domain):
    names, needs_words = FeatureNames(unlearnt="name_is_code"), False

    @staticmethod
    def texts(entry: Entry) -> Iterable[tuple[TextKind, str]]:
        return [(TextKind.SYNONYM, entry.code)] if entry.domain == "Unit" else []

    def retrieve(self, batch: Sequence[Search]) -> Iterable[Array]:
        for search in batch:
            name = search.query.term.name
            found = self.index.by_code(units.canonical(name)) if units.properties(name) else NO_ROWS
            yield search.notes.setdefault(self, found)

    def describe(self, search: Search, rows: Array) -> Features:
        return {"name_is_code": arrays.among(rows, search.notes[self])}
