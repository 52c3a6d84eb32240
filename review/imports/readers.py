"""Reading a file of mappings, whichever format it is in. To read another table format, add it to `TABLE_FORMATS`."""

from pathlib import Path

from mapper.bulk import chunks
from mapper.codelists import reading, tables, vocabulary_ids
from mapper.codelists.models import CodeList
from mapper.codelists.tables import Table
from mapper.codelists.text_files import TextFile
from mapper.vocabulary.models import LOCAL_IDS
from review.decisions.targets import LiveTargets, TargetSpec
from review.formats import fhir, redcap, snap2snomed, sssom, stcm, usagi
from review.formats import table as plain_table
from review.models import Status
from review.records import answers, parsing, snapshot
from review.records.parsing import ImportOptions, ParsedFile
from review.records.types import Record

# Each has `recognises(headers)` and `read(table, options)`. A table that none recognises is a plain one.
TABLE_FORMATS = (usagi, stcm, sssom, snap2snomed)
TWO_CONCEPTS = (
    "A row's target id and target code are not the same concept, so the code is flagged with both. "
    "If you corrected one of them, empty the other."
)


def read(path: Path, options: ImportOptions, code_list: CodeList | None = None) -> ParsedFile:
    """`code_list` is the list that the file is for, if that exists already."""
    found = read_all(path, options)
    _choose_source_vocabulary(found, options.source_vocabulary, code_list)
    return found


def read_all(path: Path, options: ImportOptions) -> ParsedFile:
    """The records of every source vocabulary in the file."""
    found = _parse(path, options)
    if not found.is_our_export:
        tables.check_limits(found.table)
    found.source_vocabularies = vocabulary_ids.distinct(record.source_vocabulary for record in found.records)
    for page in chunks(found.records, snapshot.PAGE):
        _flag_two_concepts(page, found)
    return found


def code_table(table: Table) -> Table:
    """A REDCap dictionary as a plain list of codes. Any other table is returned as it is."""
    return redcap.code_table(table) if redcap.recognises(table.headers) else table


def _parse(path: Path, options: ImportOptions) -> ParsedFile:
    if tables.is_workbook(path):
        return _parse_table(
            tables.read_table(path, options.sheet, header_line=options.header_line, roomy=True), options
        )
    file = TextFile(path, options.encoding)
    head = file.head()
    if fhir.recognises(head):
        return fhir.read(file)
    if sssom.has_metadata(head):
        table = tables.from_text(file, options.header_line, mend=sssom.without_metadata, roomy=True)
        return sssom.read(table, options, head)
    if usagi.is_dialect(head):
        return _parse_table(usagi.as_table(file, options.header_line), options)
    return _parse_table(tables.from_text(file, options.header_line, roomy=True), options)


def _parse_table(table: Table, options: ImportOptions) -> ParsedFile:
    reading.refuse_scan_report(table)
    if redcap.recognises(table.headers):
        table = redcap.code_table(table)
        found = ParsedFile("REDCap dictionary", table, plain_table.choose_columns(table, {}), has_answers=False)
        list(parsing.rows(found))
        return found
    module = next((module for module in TABLE_FORMATS if module.recognises(table.headers)), plain_table)
    return module.read(table, options)  # type: ignore[no-any-return]


def _choose_source_vocabulary(found: ParsedFile, wanted: str, code_list: CodeList | None) -> None:
    """Keep the records of the wanted one, or else of the list's own."""
    if offered := found.source_vocabularies:
        found.source_vocabulary = vocabulary_ids.choose(offered, wanted, code_list, found.problems)
    if len(offered) > 1 and found.source_vocabulary:
        chosen = found.source_vocabulary.casefold()
        found.records = [record for record in found.records if record.source_vocabulary.casefold() == chosen]


def _flag_two_concepts(page: list[Record], found: ParsedFile) -> None:
    """Flag rows whose target id and code disagree, as when someone corrects only one of them in a spreadsheet."""
    both = [(record, t) for record in page for t in record.targets if t.concept_id and t.code not in ("", record.code)]
    local = [_by_code(target) for _, target in both if (target.concept_id or 0) in LOCAL_IDS]
    live = LiveTargets((*(target for _, target in both), *local))
    for record, target in both:
        concept = live.concept(target)
        if concept and not _is_same_code(target.code, concept.code):
            by_id, example = TargetSpec.of(concept, target.role), f"is {concept.code}"
        # An admin may have corrected a local concept's code since, so only a code of the release contradicts its id.
        elif not concept and (target.concept_id or 0) in LOCAL_IDS and live.concept(_by_code(target)):
            by_id, example = TargetSpec(target.role, target.concept_id), "is a local concept"
        else:
            continue
        record.targets = (by_id, _by_code(target))
        found.problems.add(TWO_CONCEPTS, record.row.line, f"{target.concept_id} {example}, not {target.code}")
        if record.status != Status.NOT_REVIEWED:
            record.status = Status.FLAGGED.value


def _by_code(target: TargetSpec) -> TargetSpec:
    """The target that its code names, whatever its id says."""
    named = TargetSpec.named(target.code)
    return named._replace(role=target.role) if named.vocabulary else target._replace(concept_id=None, name="")


def _is_same_code(written: str, code: str) -> bool:
    """Whether the file's text is this code, allowing for how a spreadsheet alters dates and long numbers."""
    if answers.is_spoiled(written) or written.casefold().removeprefix("loinc:") == code.casefold():
        return True
    value, real = answers.number(written), answers.number(code)
    # A spreadsheet keeps fifteen digits of a number.
    return value is not None and real is not None and abs(value - real) <= abs(real) * 1e-14 * (len(code) > 15)
