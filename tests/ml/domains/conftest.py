import pytest

from ml.api import Engine, IndexStore, ListProfile, Model, Scope
from ml.types import Example, Link, Term


class Vocabulary:
    """Some entries, indexed, with concepts by name."""

    def __init__(self, entries, folder):
        store = IndexStore(folder, folder, "")
        store.build_core(lambda: entries, len(entries))
        self.indexes, self.names = store.open(), {entry.key: entry.name for entry in entries}
        self.keys = {name: key for key, name in self.names.items()}

    def rank(self, term, decisions=(), level="", group=1):
        examples = [Example(Term(name), (Link(self.keys[target]),), 1) for name, target in decisions]
        profile = ListProfile(group, scope=Scope(drug_level=level))
        term = Term(term) if isinstance(term, str) else term
        return Engine(self.indexes, Model(), examples).rank([term], top=1000, profile=profile)[0]

    def first(self, *args, **kwargs):
        return self.names[self.rank(*args, **kwargs).keys[0]]


@pytest.fixture(scope="module")
def indexed(tmp_path_factory):
    return lambda entries: Vocabulary(entries, tmp_path_factory.mktemp("index"))
