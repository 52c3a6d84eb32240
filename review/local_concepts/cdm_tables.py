"""Local concepts as rows of the CDM's vocabulary tables."""

import io
import zipfile
from collections.abc import Collection, Mapping
from typing import Any

from django.http import FileResponse

from mapper.csv_writing import csv_rows
from review.decisions.targets import by_keys
from review.local_concepts import hierarchy
from review.local_concepts.definitions import is_in_hierarchy
from review.models import LocalConcept
from review.records import cdm

_NAMING = ("concept_id", "concept_name", "domain_id", "vocabulary_id", "concept_class_id", "standard_concept")
_LEVELS = ("min_levels_of_separation", "max_levels_of_separation")
HEADERS = {
    "CONCEPT": (*_NAMING, "concept_code", *cdm.VALIDITY_COLUMNS),
    "CONCEPT_RELATIONSHIP": ("concept_id_1", "concept_id_2", "relationship_id", *cdm.VALIDITY_COLUMNS),
    "CONCEPT_ANCESTOR": ("ancestor_concept_id", "descendant_concept_id", *_LEVELS),
    "VOCABULARY": (
        "vocabulary_id",
        "vocabulary_name",
        "vocabulary_reference",
        "vocabulary_version",
        "vocabulary_concept_id",
    ),
}

RowsByTable = dict[str, list[tuple[Any, ...]]]


def rows(project_id: int) -> RowsByTable:
    """The rows of each table in `HEADERS`, for all the project's concepts.

    A concept that records an event must be standard, so each is marked S and maps to itself, as Athena's do.
    """
    own = {row.concept_id: row for row in LocalConcept.objects.filter(project=project_id).order_by("concept_id")}
    links = hierarchy.links_of(project_id)
    above = hierarchy.ancestors(own.keys(), links)
    concepts = by_keys({key for keys in above.values() for key in keys}, project_id)
    linkable = {key for key, concept in concepts.items() if is_in_hierarchy(concept)}

    tables: RowsByTable = {name: [] for name in HEADERS}
    for key, c in ((row.concept_id, row.as_concept()) for row in own.values()):
        described = (key, c.name, c.domain, c.vocabulary, c.concept_class, c.standard, c.code)
        tables["CONCEPT"].append((*described, c.valid_start, c.valid_end, c.invalid_reason))
        if not c.is_target:
            continue
        pairs = [(key, key, "Maps to"), (key, key, "Mapped from")]
        for parent in filter(linkable.__contains__, links.get(key, ())):
            pairs += [(key, parent, "Is a"), (parent, key, "Subsumes")]
        tables["CONCEPT_RELATIONSHIP"] += [(*pair, *cdm.ALWAYS, "") for pair in pairs]
        tables["CONCEPT_ANCESTOR"] += [(up, key, *steps) for up, steps in sorted(above[key].items()) if up in linkable]
    versions = {row.vocabulary: row.changed_at.date() for row in sorted(own.values(), key=lambda row: row.changed_at)}
    for vocabulary in sorted(versions):
        tables["VOCABULARY"].append((vocabulary, f"{vocabulary}: local concepts", "Leveret", versions[vocabulary], 0))
    return tables


def only(tables: Mapping[str, list[tuple[Any, ...]]], concept_ids: Collection[int]) -> RowsByTable:
    """Those of the `rows` that describe these concepts and their local ancestors."""
    wanted = {ancestor for ancestor, key, *_ in tables["CONCEPT_ANCESTOR"] if key in concept_ids}
    concepts = [row for row in tables["CONCEPT"] if row[0] in wanted]
    vocabularies = {vocabulary for _, _, _, vocabulary, *_ in concepts}
    return {
        "CONCEPT": concepts,
        "CONCEPT_RELATIONSHIP": [row for row in tables["CONCEPT_RELATIONSHIP"] if wanted.issuperset(row[:2])],
        "CONCEPT_ANCESTOR": [row for row in tables["CONCEPT_ANCESTOR"] if row[1] in wanted],
        "VOCABULARY": [row for row in tables["VOCABULARY"] if row[0] in vocabularies],
    }


def download(project_id: int) -> FileResponse:
    """All the project's local concepts, as a zip with one file for each table."""
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, table in rows(project_id).items():
            with archive.open(f"{name}.csv", "w") as member, csv_rows(member, HEADERS[name]) as write:
                for row in table:
                    write(row)
    out.seek(0)
    return FileResponse(out, as_attachment=True, filename="local-concepts.zip")
