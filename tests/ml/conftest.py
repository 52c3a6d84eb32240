import pytest

from mapper.ranking import service
from mapper.vocabulary import entries
from ml.types import Example, Link, Term


class Sample:
    """The sample vocabulary, by concept name."""

    def __init__(self):
        self.names = {entry.key: entry.name for part in entries.partitions() for entry in entries.stream(part)}
        self.keys = {name: key for key, name in self.names.items()}

    def example(self, name, *concepts, number=0, group=1, **fields):
        return Example(Term(name, **fields), tuple(Link(self.keys[concept]) for concept in concepts), group, number)

    def first(self, name, corpus=(), **fields):
        return self.names[service.Session(corpus).rank_terms([Term(name, **fields)])[0].keys[0]]

    def corpus(self, group=1):
        """Two local spellings of every lab test that has a short name."""
        labs = [entry for entry in entries.by_keys(self.names).values() if entry.axes and entry.synonyms]
        names = [(f"{prefix} {entry.synonyms[0]}", entry.name) for entry in labs for prefix in ("lab", "poc")]
        return [self.example(*pair, number=number, group=group) for number, pair in enumerate(names)]


@pytest.fixture
def sample(vocabulary):
    service.prepare()
    return Sample()
