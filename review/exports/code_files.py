"""The files that describe codes rather than decisions: candidates, and the look-up of codes."""

from collections import defaultdict
from collections.abc import Sequence
from typing import IO

from mapper import bulk
from mapper.codelists.models import CodeList
from mapper.codelists.rows import EXTRA, FIELDS, CodeRow
from mapper.csv_writing import csv_rows, spreadsheet_safe
from mapper.ranking.models import Candidates
from mapper.vocabulary import lookup
from ml.types import MAPS_TO
from review.decisions.derived import SETTLED_BY_VOCABULARY
from review.models import CodeState, Status

CANDIDATE_COLUMNS = (
    *("source_code", "rank", "concept_id", "score", "confidence", "auto_accepted", "concept_code"),
    *("vocabulary_id", "concept_name", "source_name", "export_code", "role", "settled_by"),
)
# A concept that a new vocabulary has dropped since the ranking.
_DROPPED = ("", "", "", "")


def write_candidates(out: IO[bytes], code_ids: Sequence[int], top: int) -> None:
    """A row for each of a code's first `top` candidates, or for each of its targets if a vocabulary has settled it."""
    concepts: dict[int, tuple[object, ...]] = {}
    columns = ("pk", "code__code", "code__name", "code__export_code", "ranked")
    with csv_rows(out, CANDIDATE_COLUMNS) as write:
        for batch in bulk.chunks(code_ids):
            stored = {pk: rest for pk, *rest in Candidates.objects.filter(pk__in=batch).values_list(*columns)}
            keys = {key for *_, ranked in stored.values() for key, _, _ in ranked[:top]}
            concepts |= _concept_cells(keys - concepts.keys())
            accepted, settled = _accepted(batch), _settled_rows(batch)
            for pk in batch:
                for row in settled.get(pk, ()):
                    write(row)
                if pk in settled or pk not in stored:
                    continue
                code, name, export_code, ranked = stored[pk]
                source = (spreadsheet_safe(name), export_code, MAPS_TO, "")
                for rank, (key, score, confidence) in enumerate(ranked[:top], 1):
                    concept_id, *concept = concepts[key]
                    write((code, rank, concept_id, score, confidence, int(key in accepted[pk]), *concept, *source))


def _settled_rows(code_ids: Sequence[int]) -> dict[int, list[tuple[object, ...]]]:
    states = CodeState.objects.filter(SETTLED_BY_VOCABULARY, pk__in=code_ids).order_by("decision__targets__pk")
    target = (f"decision__targets__{name}" for name in ("concept_id", "code", "vocabulary", "name", "role"))
    stored = states.values_list("pk", "code__code", "code__name", "code__export_code", "decision__author_name", *target)
    found: dict[int, list[tuple[object, ...]]] = defaultdict(list)
    for pk, code, name, export_code, author, concept_id, concept_code, vocabulary, concept_name, role in stored:
        concept = (concept_code, vocabulary, spreadsheet_safe(concept_name))
        source = (spreadsheet_safe(name), export_code, role, author)
        found[pk].append((code, len(found[pk]) + 1, concept_id or "", 1.0, 1.0, 1, *concept, *source))
    return found


def _concept_cells(keys: set[int]) -> dict[int, tuple[object, ...]]:
    found = lookup.by_keys(keys)
    cells = {key: (c.concept_id or "", c.code, c.vocabulary, spreadsheet_safe(c.name)) for key, c in found.items()}
    return {key: cells.get(key, _DROPPED) for key in keys}


def _accepted(code_ids: Sequence[int]) -> dict[int, set[int]]:
    """The keys of the concepts that the machine accepted for each code."""
    columns = (f"decision__targets__{name}" for name in lookup.Ref._fields)
    states = CodeState.objects.filter(pk__in=code_ids, status=Status.AUTO_ACCEPTED).values_list("pk", *columns)
    targets = [(pk, lookup.Ref(*ref)) for pk, *ref in states]
    concepts = lookup.resolve(ref for _, ref in targets)
    accepted = defaultdict(set)
    for pk, ref in targets:
        if ref in concepts:
            accepted[pk].add(concepts[ref].key)
    return accepted


def write_look_up(out: IO[bytes], code_list: CodeList) -> None:
    """What each exported code stands for. An ETL joins on these cells, so they are written exactly as they are."""
    own, key = code_list.keying.columns, code_list.telling_columns()
    header = ["export_code", "source_vocabulary_id", "code", *(spreadsheet_safe(c.removeprefix(EXTRA)) for c in key)]
    with csv_rows(out, header) as write:
        for export_code, *values in code_list.codes().order_by("id").values_list("export_code", *FIELDS).iterator(2000):
            row = CodeRow(*values)
            parts = (row.value(column) if column in (*own, *row.split_by) else "" for column in key)
            write([export_code, code_list.source_vocabulary_id, row.code, *parts])
