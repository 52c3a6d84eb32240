"""The files that describe codes rather than decisions: candidates, and the look-up of codes."""

import csv
from collections import defaultdict
from collections.abc import Sequence
from typing import IO

from django.db.models import TextField
from django.db.models.functions import Cast

from mapper import bulk
from mapper.codelists.models import CodeList
from mapper.codelists.rows import EXTRA, FIELDS, CodeRow
from mapper.csv_writing import csv_rows, spreadsheet_safe
from mapper.ranking.models import Candidates
from mapper.vocabulary import lookup
from review.models import CodeState, Status

CANDIDATE_COLUMNS = (
    *("source_code", "rank", "concept_id", "score", "confidence", "auto_accepted", "concept_code"),
    *("vocabulary_id", "concept_name", "source_name", "export_code"),
)
_PUNCTUATION = str.maketrans("[],", "   ")


class _Echo:
    def write(self, line: str) -> str:
        return line


def _cells(*values: str) -> str:
    """Part of a CSV line."""
    return str(csv.writer(_Echo()).writerow((*values, ""))).removesuffix(",\r\n")


def write_candidates(out: IO[bytes], code_ids: Sequence[int], top: int) -> None:
    """A row per candidate. There may be millions, so each cell is quoted once and numbers stay as they are stored."""
    out.write(f"{_cells(*CANDIDATE_COLUMNS)}\r\n".encode())
    concepts: dict[str, tuple[str, str]] = {}
    ranks = [str(rank) for rank in range(1, top + 1)]
    for batch in bulk.chunks(code_ids):
        stored = Candidates.objects.filter(pk__in=batch).values_list(
            "pk", "code__code", "code__name", "code__export_code", Cast("ranked", TextField())
        )
        found = {pk: (texts, _numbers(ranked)[: 3 * top]) for pk, *texts, ranked in stored}
        concepts |= _concept_cells(set().union(*(numbers[::3] for _, numbers in found.values())) - concepts.keys())
        accepted = _accepted(batch)
        for pk in filter(found.__contains__, batch):
            (code, name, export_code), numbers = found[pk]
            start, end, taken = _cells(code), _cells(spreadsheet_safe(name), export_code), accepted[pk]
            entries = zip(ranks, numbers[::3], numbers[1::3], numbers[2::3], strict=False)
            lines = [
                f"{start},{rank},{concepts[key][0]},{score},{confidence},"
                f"{'1' if key in taken else '0'},{concepts[key][1]},{end}\r\n"
                for rank, key, score, confidence in entries
            ]
            out.write("".join(lines).encode())


def _numbers(ranked: str) -> list[str]:
    """The JSON of `Candidates.ranked` as key, score, confidence, key... Decoding it would double the file's cost."""
    return ranked.translate(_PUNCTUATION).split()


def _concept_cells(keys: set[str]) -> dict[str, tuple[str, str]]:
    """A concept is blank if a new vocabulary has dropped it since the ranking."""
    return dict.fromkeys(keys, ("", ",,")) | {
        str(key): (str(c.concept_id or ""), _cells(c.code, c.vocabulary, spreadsheet_safe(c.name)))
        for key, c in lookup.by_keys(map(int, keys)).items()
    }


def _accepted(code_ids: Sequence[int]) -> dict[int, set[str]]:
    """The keys of the concepts that the machine accepted for each code."""
    columns = (f"decision__targets__{name}" for name in lookup.Ref._fields)
    states = CodeState.objects.filter(pk__in=code_ids, status=Status.AUTO_ACCEPTED).values_list("pk", *columns)
    targets = [(pk, lookup.Ref(*ref)) for pk, *ref in states]
    concepts = lookup.resolve(ref for _, ref in targets)
    accepted = defaultdict(set)
    for pk, ref in targets:
        if ref in concepts:
            accepted[pk].add(str(concepts[ref].key))
    return accepted


def write_look_up(out: IO[bytes], code_list: CodeList) -> None:
    """What each exported code stands for. An ETL joins on these cells, so they are written exactly as they are."""
    own = code_list.keying.columns
    splits = code_list.codes().exclude(split_by=[]).values_list("split_by", flat=True)
    key = (*own, *sorted({column for split_by in splits for column in split_by}))
    header = ["export_code", "source_vocabulary_id", "code", *(spreadsheet_safe(c.removeprefix(EXTRA)) for c in key)]
    with csv_rows(out, header) as write:
        for export_code, *values in code_list.codes().order_by("id").values_list("export_code", *FIELDS).iterator(2000):
            row = CodeRow(*values)
            parts = (row.value(column) if column in (*own, *row.split_by) else "" for column in key)
            write([export_code, code_list.source_vocabulary_id, row.code, *parts])
