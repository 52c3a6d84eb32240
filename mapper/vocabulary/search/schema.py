"""The layout of a release's search index, shared by the code that writes it and the code that reads it."""

from functools import lru_cache
from pathlib import Path

import tantivy
from tantivy import Filter, Tokenizer

FILTERS = ("domain", "vocabulary", "concept_class")
# Two thirds of a full download are drug packages, which share a few words. They get an index of their own, which is
# only searched when the main one has too little to offer.
MAIN, BULK = "main", "bulk"
MAX_WHOLE = 30
ANALYZER = (
    tantivy.TextAnalyzerBuilder(Tokenizer.simple())
    .filter(Filter.lowercase())
    .filter(Filter.ascii_fold())
    .filter(Filter.remove_long(120))
    .build()
)


def words(text: str) -> list[str]:
    """Used in place of `ml.text.words`, because a query must be split just as Tantivy split the stored index."""
    return ANALYZER.analyze(text)


def _schema() -> tantivy.Schema:
    builder = tantivy.SchemaBuilder()
    builder.add_integer_field("key", fast=True)
    builder.add_float_field("prior", fast=True)
    # `name` is the concept's own; `words` holds that and every other name.
    for field in ("name", "words"):
        builder.add_text_field(field, tokenizer_name="words", index_option="basic")
    # `whole` holds each short name in one piece, in lower case.
    for field in ("whole", *FILTERS):
        builder.add_text_field(field, tokenizer_name="raw", index_option="basic")
    return builder.build()


SCHEMA = _schema()


def create(folder: Path) -> tantivy.Index:
    folder.mkdir(parents=True)
    index = tantivy.Index(SCHEMA, str(folder))
    index.config_reader("manual")
    index.register_tokenizer("words", ANALYZER)
    return index


@lru_cache(maxsize=4)
def searcher(folder: Path) -> tantivy.Searcher:
    index = tantivy.Index.open(str(folder))
    index.config_reader("manual")
    return index.searcher()
