"""Reading a file whose codes are already in a vocabulary. It needs no names, and its header may be anything."""

from collections.abc import Iterator, Mapping, Sequence

from mapper import bulk
from mapper.codelists import columns
from mapper.codelists.columns import Columns
from mapper.codelists.rows import CodeRow
from mapper.codelists.tables import Table
from mapper.vocabulary import source_codes
from mapper.vocabulary.source_codes import VocabularyMatch

# If no header marks the codes, this many of the file's first columns are searched for them.
COLUMNS_SEARCHED = 10


def offers(table: Table, chosen: Columns) -> list[VocabularyMatch]:
    """The vocabularies that the file's codes may be in, best first."""
    best: dict[str, VocabularyMatch] = {}
    for _, offer in sorted(_by_column(table, chosen), key=lambda found: -found[1].share):
        best.setdefault(offer.vocabulary, offer)
    return list(best.values())


def with_code_column(table: Table, chosen: Columns, named: Mapping[str, str], vocabulary: str) -> Columns:
    """Where no header says which column has the codes, it is the one that has most of the vocabulary's."""
    if "code" in chosen or "code" in named:
        return chosen
    shares = {header: offer.share for header, offer in _by_column(table, chosen) if offer.vocabulary == vocabulary}
    if not shares:
        return chosen
    header = max(shares, key=shares.__getitem__)
    return {"code": header} | {field: other for field, other in chosen.items() if other != header}


def _by_column(table: Table, chosen: Columns) -> Iterator[tuple[str, VocabularyMatch]]:
    # Counts are left out, since small whole numbers are codes of many vocabularies.
    others = [header for header in table.headers[:COLUMNS_SEARCHED] if header != chosen.get("frequency")]
    for header in [chosen["code"]] if "code" in chosen else others:
        at = table.headers.index(header)
        yield from ((header, offer) for offer in source_codes.offers(row[at] for row in table.rows))


def no_code_column(table: Table, vocabulary: str) -> str:
    return f"No column was recognised as {vocabulary} codes. Say which it is: {columns.listing(table.headers)}."


def add_names(rows: Sequence[CodeRow], vocabulary: str) -> None:
    """Give the vocabulary's name to each code that has none of its own."""
    for chunk in bulk.chunks(row for row in rows if row.name == row.code):
        concepts = source_codes.find(vocabulary, {row.code for row in chunk})
        for row in chunk:
            row.name = concepts[row.code].name if row.code in concepts else row.name
