"""Writes a release's search index: one document for each concept that is a target or leads to one."""

from collections.abc import Callable
from pathlib import Path

import polars as pl

from mapper.vocabulary.assemble import IS_TARGET, ReleaseTables
from mapper.vocabulary.models import AXIS_COLUMNS, LEADS_TO
from mapper.vocabulary.search import schema
from mapper.vocabulary.search.schema import FILTERS

ROWS_AT_ONCE = 50_000
# A vocabulary with more drugs than this goes into the separate index of drug packages (see `schema`).
BULK_DRUGS = 400_000


def write(tables: ReleaseTables, folder: Path, advance: Callable[[int, str], None]) -> None:
    targets = tables.concepts.select("key", *FILTERS, target=IS_TARGET).filter("target").drop("target")
    product = (pl.col("domain") == "Drug") & (pl.col("concept_class") != "Ingredient")
    is_bulk = tables.concepts.select(product & (product.sum().over("vocabulary") > BULK_DRUGS)).to_series()
    for part, wanted in ((schema.MAIN, ~is_bulk), (schema.BULK, is_bulk)):
        writer = schema.create(folder / part).writer(heap_size=200_000_000, num_threads=1)
        try:
            for start in range(0, len(wanted), ROWS_AT_ONCE):
                block = tables.concepts.slice(start, ROWS_AT_ONCE).filter(wanted.slice(start, ROWS_AT_ONCE))
                for document in _documents(block, tables, targets) if block.height else ():
                    writer.add_json(document)
                advance(block.height, "Building the search index")
            writer.commit()
        finally:
            writer.wait_merging_threads()


def _documents(block: pl.DataFrame, tables: ReleaseTables, targets: pl.DataFrame) -> list[str]:
    """A non-standard concept is filed under the domain, vocabulary and class of its targets."""
    name = pl.col("name")
    leads = _rows_of(block, tables.relationships, "source").filter(pl.col("kind").is_in(list(map(int, LEADS_TO))))
    through = leads.join(targets, left_on="target", right_on="key").select(pl.col("source").alias("key"), *FILTERS)
    filters = pl.concat([block.filter(IS_TARGET).select(targets.columns), through]).unique()
    filters = filters.with_columns(pl.col(FILTERS).cast(pl.String)).group_by("key").agg(FILTERS)
    names = pl.concat([block.select("key", "name"), _rows_of(block, tables.synonyms, "key").select("key", "name")])
    whole = names.filter(name.str.len_chars() <= schema.MAX_WHOLE).select("key", whole=name.str.to_lowercase())
    details = _rows_of(block, tables.details, "key").select(
        "key", "common_rank", more=pl.concat_str("related_names", *AXIS_COLUMNS, separator=" ")
    )
    documents = (
        block.join(filters, "key", suffix="s", maintain_order="left")
        .join(names.group_by("key").agg(words=name), "key", how="left", maintain_order="left")
        .join(whole.group_by("key").agg("whole"), "key", how="left", maintain_order="left")
        .join(details, "key", how="left", maintain_order="left")
        .select(
            "key",
            "name",
            *(pl.col(f"{column}s").alias(column) for column in FILTERS),
            words=pl.concat_list("words", pl.col("more").fill_null("")),
            whole=pl.col("whole").fill_null([]),
            prior=_prior(),
        )
    )
    return documents.write_ndjson().split("\n")[:-1]


def _rows_of(block: pl.DataFrame, table: pl.DataFrame, column: str) -> pl.DataFrame:
    """Both are sorted by key."""
    start = table[column].search_sorted(block["key"][0], "left")
    return table.slice(start, table[column].search_sorted(block["key"][-1], "right") - start)


def _prior() -> pl.Expr:
    """Among equal matches, which are worth a closer look: short names, common tests, and targets themselves."""
    rank = pl.col("common_rank").fill_null(0)
    common = pl.when(rank > 0).then(1.5 - rank.log10() / 10).otherwise(1.0)
    return common * pl.when(IS_TARGET).then(1.0).otherwise(0.9) / (1 + pl.col("name").str.len_chars() / 250)
