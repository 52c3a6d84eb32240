"""SSSOM TSV: one row per event target, under a YAML header."""

import csv
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import IO
from urllib.parse import quote, unquote

from mapper.codelists.tables import Table
from mapper.csv_writing import as_text
from mapper.millis import from_millis
from review.models import Equivalence, Status, TargetRole
from review.records import answers, pairs, parsing
from review.records.answers import Cells
from review.records.parsing import ImportOptions, ParsedFile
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
# The prefix of the project's local concepts.
LOCAL_CONCEPT = "leveret"
NO_TERM = "sssom:NoTermFound"
SPELLINGS = {
    "code": "subject_id",
    "name": "subject_label",
    "predicate": "predicate_id",
    "modifier": "predicate_modifier",
    "object": "object_id",
    "target_name": "object_label",
    "object_source": "object_source",
    "justification": "mapping_justification",
    "author": "author_label author_id",
    "time": "mapping_date",
    "score": "confidence",
    "comment": "comment",
}
NOT_CURATED = "A mapping's justification is not a person's curation or review, so its target is only a suggestion."

_LOCAL = "local"
_OWN_PREFIX = re.compile(rf"({_LOCAL}[0-9]*): *\W*(urn:leveret:.*)")
_BY_PERSON, _BY_MACHINE = "semapv:ManualMappingCuration", "semapv:CompositeMatching"
_BY_PEOPLE = ("", _BY_PERSON, "semapv:MappingReview")
_EQUIVALENCES: dict[str, str] = {predicate: str(equivalence) for equivalence, predicate in PREDICATES.items()} | {
    UNSTATED: "",
    "owl:equivalentClass": Equivalence.EQUAL.value,
    "owl:sameAs": Equivalence.EQUAL.value,
}
# OMOP's vocabulary ids, by the prefixes that mapping sets use for them.
_VOCABULARIES = {"loinc": "LOINC", "rxnorm": "RxNorm", "rxcui": "RxNorm", "ucum": "UCUM"} | dict.fromkeys(
    ("snomed", "snomedct", "snomedct_us", "sctid", "sct"), "SNOMED"
)
_COLON_IN_WORD = re.compile(r":(?=\w)")


def recognises(headers: Sequence[str]) -> bool:
    return {"code", "predicate", "object"} <= parsing.guess(headers, SPELLINGS).keys()


def has_metadata(head: Sequence[str]) -> bool:
    """Whether the file starts with SSSOM's block of YAML comments."""
    header = next((line for line in head if line.strip() and not _is_metadata(line)), "subject_id")
    return bool(head) and _is_metadata(head[0]) and "subject_id" in header


def without_metadata(lines: Iterable[str]) -> Iterator[str]:
    """The block's lines are emptied rather than dropped, so that the rows keep their line numbers."""
    in_block = True
    for line in lines:
        in_block = in_block and (_is_metadata(line) or not line.strip())
        yield "\n" if in_block else line


def _is_metadata(line: str) -> bool:
    return line.startswith(("#", '"#'))  # A spreadsheet puts quotes around some of these lines.


def read(table: Table, options: ImportOptions, head: Sequence[str] = ()) -> ParsedFile:
    """A subject's prefix is its source vocabulary, and the rest is its code."""
    declared = (_OWN_PREFIX.search(line) for line in head if _is_metadata(line))
    own = {match[1]: pairs.source_vocabulary_in(match[2]) for match in declared if match}
    at = parsing.guess(table.headers, SPELLINGS)
    found = ParsedFile("SSSOM file", table, at, events_only=True, is_our_export=bool(own))
    parsing.require(found, code="subject_id", predicate="predicate_id", object="object_id")
    for record, given, _ in parsing.rows(found):
        prefix, colon, code = record.code.partition(":")
        if colon and code and not code.startswith("//"):
            is_local = prefix in own or prefix == _LOCAL
            record.source_vocabulary = own.get(prefix, "" if is_local else prefix)
            code = unquote(code) if is_local and "%00" not in code else code
            record.row.name = code if record.name == record.code else record.name
            record.code = record.row.code = code
        answer = {**given, **_object(given["object"].strip()), **_judgement(record, given, found)}
        answers.read(record, answer, found.problems)
        pairs.read_comment(record)
    return found


def _object(curie: str) -> Cells:
    for prefix, uri in PREFIXES.items():
        curie = curie.replace(uri, f"{prefix}:")
    prefix, _, code = curie.rpartition(":")
    if curie == NO_TERM or prefix.lower() in ("omop", "athena", LOCAL_CONCEPT):
        return {"target": "0" if curie == NO_TERM else code}
    return {"target_vocabulary": _VOCABULARIES.get(prefix.lower(), prefix), "target_code": code}


def _judgement(record: Record, given: Cells, found: ParsedFile) -> Cells:
    """The row's status and equivalence. Only a person's mapping under a predicate of mapping is an approval."""
    predicate, justification = given["predicate"].strip(), given.get("justification", "").strip()
    if given.get("modifier", "").strip().lower() == "not":
        return {"status": "rejected"}
    if predicate not in _EQUIVALENCES:
        return {"relationship": predicate or "none"}
    is_own_auto_accept = justification == _BY_MACHINE and found.is_our_export
    approved = bool(given["object"].strip()) and (justification in _BY_PEOPLE or is_own_auto_accept)
    if not approved and justification not in _BY_PEOPLE:
        found.problems.add(NOT_CURATED, record.row.line, f"{record.code}: {justification}")
    status = Status.AUTO_ACCEPTED if is_own_auto_accept else Status.APPROVED if approved else Status.NOT_REVIEWED
    return {"status": status.value, "equivalence": _EQUIVALENCES[predicate]}


def write(heading: Heading, records: Iterable[Record], out: IO[bytes], summary: ExportSummary) -> None:
    vocabularies = dict.fromkeys(each.source_vocabulary_id for each in heading.parts)
    prefixes = {name: f"{_LOCAL}{number}" if heading.lists else _LOCAL for number, name in enumerate(vocabularies, 1)}
    with as_text(out) as text:
        text.writelines(f"#{line}\n" for line in _header(heading, prefixes))
        add = csv.writer(text, delimiter="\t", lineterminator="\n").writerow
        add(COLUMNS)
        for record in records:
            count_other_roles(record, summary)
            if rows := list(_rows(heading, record, prefixes[heading.of(record).source_vocabulary_id])):
                for row in rows:
                    add([" ".join(cell.split()) for cell in row])
                note_formulas(summary, record.name, record.comment, record.author)
                summary.count(record, len(rows))
            else:
                summary.left_out[NO_EVENT] += 1


def _header(heading: Heading, prefixes: dict[str, str]) -> Iterator[str]:
    """`prefixes` has the prefix of each source vocabulary id."""
    own = {prefixes[each.source_vocabulary_id]: f"{pairs.list_uri(each)}:code:" for each in heading.parts}
    own[LOCAL_CONCEPT] = f"{pairs.local_concepts_uri(heading)}:"
    yield "curie_map:"
    for prefix, uri in (PREFIXES | own).items():
        yield f"  {prefix}: {_scalar(uri)}"
    # The id has to be a URL. No server stands behind it, so it uses the domain that is reserved for that.
    set_id = f"https://leveret.invalid/{pairs.id_in_uris(heading)}/mappings"
    yield f"mapping_set_id: {_scalar(set_id)}"
    fields = {
        "mapping_set_title": heading.name,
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


def _rows(heading: Heading, record: Record, prefix: str) -> Iterator[tuple[str, ...]]:
    subject = (f"{prefix}:{quote(record.code, safe='')}", record.name)
    how = (_BY_MACHINE if record.machine else _BY_PERSON, record.author)
    # A value is a part of the meaning too, as in "history of" with "asthma", although it gets no row here.
    parts = sum(target.role in (TargetRole.MAPS_TO, TargetRole.MAPS_TO_VALUE) for target in record.targets)
    equivalence = Equivalence.INEXACT if pairs.is_only_a_part(record, parts) else record.equivalence
    when = (from_millis(record.decided_at).date().isoformat(), pairs.comment(record, parts))
    if record.status == Status.NO_MATCH:
        searched = "OMOP:" if heading.has_omop_ids else "LOINC:"
        yield *subject, UNSTATED, NO_TERM, "", *how, searched, *when
    for target in record.events:
        namespace = LOCAL_CONCEPT if pairs.is_local(target) else "OMOP"
        curie = f"{namespace}:{target.concept_id}" if target.concept_id else f"LOINC:{target.code}"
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
