"""SSSOM TSV: one row per event target, under a YAML header."""

import csv
import json
from collections.abc import Iterable, Iterator
from typing import IO
from urllib.parse import quote

from mapper.csv_writing import as_text
from mapper.millis import from_millis
from review.models import Equivalence, Status
from review.records.cdm import note_formulas
from review.records.types import ExportSummary, Heading, Record, count_other_roles, list_uri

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
                summary.left_out["codes with no event target"] += 1


def _header(heading: Heading) -> Iterator[str]:
    yield "curie_map:"
    for prefix, uri in (PREFIXES | {"local": f"{list_uri(heading)}:code:"}).items():
        yield f"  {prefix}: {_scalar(uri)}"
    fields = {
        "mapping_set_id": f"{list_uri(heading)}:mappings",
        "mapping_set_title": heading.list_name,
        "mapping_set_version": heading.release_name or heading.day.isoformat(),
        "license": "https://w3id.org/sssom/license/unspecified",
        "mapping_tool": "Leveret",
        "object_source_version": heading.vocabulary_release,
    }
    yield from (f"{name}: {_scalar(value)}" for name, value in fields.items())


def _scalar(text: str) -> str:
    """A JSON string of printable characters is also a YAML one."""
    return json.dumps("".join(filter(str.isprintable, text)), ensure_ascii=False)


def _rows(heading: Heading, record: Record) -> Iterator[tuple[str, ...]]:
    subject = (f"local:{quote(record.code, safe='')}", record.name)
    how = ("semapv:CompositeMatching" if record.machine else "semapv:ManualMappingCuration", record.author)
    when = (from_millis(record.decided_at).date().isoformat(), record.comment)
    if record.status == Status.NO_MATCH:
        searched = "OMOP:" if heading.has_omop_ids else "LOINC:"
        yield *subject, UNSTATED, "sssom:NoTermFound", "", *how, searched, *when
    for target in record.events:
        curie = f"OMOP:{target.concept_id}" if target.concept_id else f"LOINC:{target.code}"
        yield *subject, PREDICATES.get(record.equivalence, UNSTATED), curie, target.name, *how, "", *when
