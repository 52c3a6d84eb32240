"""Concept search as you type."""

from collections.abc import Sequence
from typing import NamedTuple

from tantivy import Occur, Query

from mapper.vocabulary import index, lookup, releases
from mapper.vocabulary.models import Concept


class Hit(NamedTuple):
    concept: Concept
    # The name, synonym or code that matched.
    matched: str
    # The non-standard concept that it came through.
    via: Concept | None = None


def search(
    text: str,
    *,
    domains: Sequence[str] = (),
    vocabularies: Sequence[str] = (),
    classes: Sequence[str] = (),
    limit: int = 50,
) -> list[Hit]:
    if (release := releases.current()) is None:
        return []
    searcher = index.searcher(release.folder / releases.SEARCH)
    query = Query.boolean_query(
        [(Occur.Must, Query.regex_query(index.SCHEMA, "words", w + ".*")) for w in index.words(text)]
    )
    keys = searcher.fast_field_values("key", [a for _, a in searcher.search(query, limit).hits])
    return [Hit(c, c.name) for c in lookup.by_keys(keys).values() if c.is_target]
