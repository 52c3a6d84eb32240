"""Writes a release's search index: one document for each concept that is a target or leads to one."""

from collections.abc import Callable
from pathlib import Path

import polars as pl

from mapper.vocabulary import index
from mapper.vocabulary.assemble import IS_TARGET, Tables
from mapper.vocabulary.models import LEADS_TO

ROWS_AT_ONCE = 50_000


def write(tables: Tables, folder: Path, advance: Callable[[int, str], None]) -> None:
    targets = tables.concepts.filter(IS_TARGET).select("key", *index.FILTERS)
    writer = index.create(folder).writer(heap_size=200_000_000, num_threads=1)
    try:
        for block in tables.concepts.iter_slices(ROWS_AT_ONCE):
            for document in _documents(block, tables, targets):
                writer.add_json(document)
            advance(block.height, "Building the search index")
        writer.commit()
    finally:
        writer.wait_merging_threads()


def _documents(block: pl.DataFrame, tables: Tables, targets: pl.DataFrame) -> list[str]:
    low, high = block["key"][0], block["key"][-1]
    leads = tables.relationships.filter(
        pl.col("source").is_between(low, high), pl.col("kind").is_in([kind.value for kind in LEADS_TO])
    ).join(targets, left_on="target", right_on="key")
    filters = (
        pl.concat(
            [
                block.filter(IS_TARGET).select(targets.columns),
                leads.select(pl.col("source").alias("key"), *index.FILTERS),
            ]
        )
        .group_by("key")
        .agg(pl.col(index.FILTERS).cast(pl.String).unique())
    )
    synonyms = (
        tables.synonyms.filter(pl.col("key").is_between(low, high))
        .group_by("key")
        .agg(other=pl.col("name").str.join(" "))
    )
    documents = (
        block.select("key", "name")
        .join(filters, "key")
        .join(synonyms, "key", how="left")
        .select(
            "key",
            "name",
            *index.FILTERS,
            prior=pl.lit(1.0),
            words=pl.concat_str("name", "other", separator=" ", ignore_nulls=True),
        )
    )
    return documents.write_ndjson().split("\n")[:-1]
