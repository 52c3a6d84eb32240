"""SSSOM TSV: one row per event target, under a YAML header."""

import csv
import json
import re
from collections.abc import Iterable, Iterator
from typing import IO
from urllib.parse import quote

from mapper.csv_writing import as_text
from mapper.millis import from_millis
from review.models import Equivalence, Status, TargetRole
from review.records import pairs
from review.records.types import ExportSummary, Heading, Record
from review.records.writing import NO_EVENT, ExportFormat, count_other_roles, note_formulas

COLUMNS = (
    "subject_id",
    "subject_label",
    "predicate_id",
    "object_id",
    "object_label",
    "mapping_justification",
    "author_label",
    "object_source",
    "mapping_date",
    "comment",
)
PREDICATES: dict[str, str] = {
    Equivalence.EQUAL: "skos:exactMatch",
    Equivalence.EQUIVALENT: "skos:closeMatch",
    Equivalence.WIDER: "skos:broadMatch",
    Equivalence.NARROWER: "skos:narrowMatch",
    Equivalence.INEXACT: "skos:relatedMatch",
}
# The parent of the five above: it claims no equivalence that nobody stated.
UNSTATED = "skos:mappingRelation"
PREFIXES = {"LOINC": "https://loinc.org/", "OMOP": "https://athena.ohdsi.org/search-terms/terms/"}
_COLON_IN_WORD = re.compile(r":(?=\w)")


def write(heading: Heading, records: Iterable[Record], out: IO[bytes], summary: ExportSummary) -> None:
    with as_text(out) as text:
        text.writelines(f"#{line}\n" for line in _header(heading))
        add = csv.writer(text, delimiter="\t", lineterminator="\n").writerow
        add(COLUMNS)
        for record in records:
            count_other_roles(record, summary)
            if rows := list(_rows(heading, record)):
                for row in rows:
                    add([" ".join(cell.split()) for cell in row])
                note_formulas(summary, record.name, record.comment, record.author)
                summary.count(record, len(rows))
            else:
                summary.left_out[NO_EVENT] += 1


def _header(heading: Heading) -> Iterator[str]:
    yield "curie_map:"
    for prefix, uri in (PREFIXES | {"local": f"{pairs.list_uri(heading)}:code:"}).items():
        yield f"  {prefix}: {_scalar(uri)}"
    # The id has to be a URL. No server stands behind it, so it uses the domain that is reserved for that.
    set_id = f"https://leveret.invalid/{quote(heading.source_vocabulary_id, safe='')}/mappings"
    yield f"mapping_set_id: {_scalar(set_id)}"
    fields = {
        "mapping_set_title": heading.list_name,
        "mapping_set_version": heading.release_name or heading.day.isoformat(),
        "license": "https://w3id.org/sssom/license/unspecified",
        "mapping_tool": "Leveret",
        "object_source_version": heading.vocabulary_release,
    }
    for name, value in fields.items():
        # `sssom parse` takes any value like `Lab:2025` for a CURIE, and refuses its prefix.
        yield f"{name}: {_scalar(_COLON_IN_WORD.sub(': ', value))}"


def _scalar(text: str) -> str:
    """A JSON string of printable characters is also a YAML one."""
    return json.dumps("".join(filter(str.isprintable, text)), ensure_ascii=False)


def _rows(heading: Heading, record: Record) -> Iterator[tuple[str, ...]]:
    subject = (f"local:{quote(record.code, safe='')}", record.name)
    how = ("semapv:CompositeMatching" if record.machine else "semapv:ManualMappingCuration", record.author)
    # A value is a part of the meaning too, as in "history of" with "asthma", although it gets no row here.
    parts = sum(target.role in (TargetRole.MAPS_TO, TargetRole.MAPS_TO_VALUE) for target in record.targets)
    equivalence = Equivalence.INEXACT if pairs.is_only_a_part(record, parts) else record.equivalence
    when = (from_millis(record.decided_at).date().isoformat(), pairs.comment(record, parts))
    if record.status == Status.NO_MATCH:
        searched = "OMOP:" if heading.has_omop_ids else "LOINC:"
        yield *subject, UNSTATED, "sssom:NoTermFound", "", *how, searched, *when
    for target in record.events:
        curie = f"OMOP:{target.concept_id}" if target.concept_id else f"LOINC:{target.code}"
        yield *subject, PREDICATES.get(equivalence, UNSTATED), curie, target.name, *how, "", *when


EXPORTS = [
    ExportFormat(
        "sssom",
        "SSSOM",
        "Event targets with their predicate, author and justification.",
        write,
        ".sssom.tsv",
        "text/tab-separated-values; charset=utf-8",
        etl=True,
    )
]
