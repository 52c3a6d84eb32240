"""Usagi's save file in all its layouts, and its export for review.

Its dialect is CSV in which a backslash is doubled and a line break is `\\n`. Up to version 1.3, a quote was `\\"`.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import IO

from mapper.codelists import columns, tables
from mapper.codelists.columns import fold
from mapper.codelists.rows import EXTRA
from mapper.codelists.tables import Table
from mapper.codelists.text_files import TextFile
from mapper.csv_writing import as_text
from ml.types import MAPS_TO
from review.decisions.targets import TargetSpec
from review.models import Equivalence, Status, TargetRole
from review.records import answers, cdm, marker, parsing, words
from review.records.parsing import ImportOptions, ParsedFile
from review.records.types import CONTEXT, MAPPED, ExportSummary, Heading, Record
from review.records.writing import ExportFormat, note_formulas

ADD_INFO = "ADD_INFO:"
SOURCE = ("sourceCode", "sourceName", "sourceFrequency", "sourceAutoAssignedConceptIds")
ANSWER = (
    *("matchScore", "mappingStatus", "equivalence", "statusSetBy", "statusSetOn", "conceptId", "conceptName"),
    *("domainId", "mappingType", "comment", "createdBy", "createdOn", "assignedReviewer"),
)
SPELLINGS = {
    "code": "sourceCode",
    "name": "sourceName",
    "frequency": "sourceFrequency",
    "supplied": "sourceAutoAssignedConceptIds",
    "score": "matchScore",
    "status": "mappingStatus",
    "equivalence": "equivalence",
    "author": "statusSetBy",
    "time": "statusSetOn",
    "target": "conceptId targetConceptId",
    "target_name": "conceptName targetConceptName",
    "target_domain": "domainId targetDomainId domains",
    "target_vocabulary": "targetVocabularyId vocabulary",
    "target_code": "targetConceptCode conceptCode",
    "role": "mappingType",
    "comment": "comment",
    "created_by": "createdBy",
    "created_at": "createdOn",
    "reviewer": "assignedReviewer",
}
# These columns only repeat the vocabulary. The export for review has them, as does the layout before 1.0.
_DETAIL = re.compile(
    "target.*|term|conceptclass|valid(start|end)date|invalidreason|standardconcept|additionalinformation"
)
_VALUE_CODE = "sourceValueCode"
_AUTO_MAPPED = {fold(word): word for word in ("AUTO_MAPPED", "AUTO_MAPPED_TO_1")}
_UNMAPPED = TargetSpec(MAPS_TO, 0, name="Unmapped")
_BLANK = "(empty)"
BLANK_ENTRY = f"An entry has neither a code nor a name, and is kept as “{_BLANK}”."
DIRECTION = (
    "Codes marked WIDER or NARROWER (here WIDER means that the concept is more general than the code, "
    "though some Usagi users mean the reverse)"
)

_HEADER = re.compile(r"^(?=.*sourceCode)(?=.*(?:mappingStatus|matchScore)).*", re.MULTILINE)
_PADDING = re.compile(r"(?<!;);+(?=[\r\n]|\Z)")
_OLD_QUOTE = re.compile(r'\\[\\"]')
_ADD_INFO = re.compile("^add[ _]?info:", re.IGNORECASE)
_ESCAPE = re.compile(r"\\([\\nr])")
_UNESCAPED = {"\\": "\\", "n": "\n", "r": "\r"}
_ESCAPED = str.maketrans({"\\": "\\\\", "\n": "\\n", "\r": "\\r", '"': '""'})
_SPECIAL = re.compile(r'[\\\n\r",]')


def is_dialect(head: Sequence[str]) -> bool:
    """Whether a text file that starts with these lines is in Usagi's dialect of CSV."""
    return bool(_header_line(head))


def as_table(file: TextFile, header_line: int | None) -> Table:
    header = _header_line(file.head())
    # A spreadsheet that splits at semicolons fills each line up to the widest.
    padded = "," in header and header.rstrip().endswith(";")

    def unpadded(lines: Iterable[str]) -> Iterator[str]:
        return (_PADDING.sub("", line) if padded else line for line in lines)

    def with_standard_quotes(lines: Iterable[str]) -> Iterator[str]:
        return (_OLD_QUOTE.sub(lambda m: '""' if m[0] == '\\"' else m[0], line) for line in unpadded(lines))

    try:
        return tables.from_text(file, header_line, mend=with_standard_quotes, roomy=True)
    except tables.QuoteError:  # The backslash was the last character of its cell, and escaped nothing.
        return tables.from_text(file, header_line, mend=unpadded, roomy=True)


def _header_line(head: Sequence[str]) -> str:
    return next(filter(_HEADER.match, (line[:10_000] for line in head[:40])), "")


def recognises(headers: Sequence[str]) -> bool:
    """`source_code` and `mapping_status` may head a plain table, so they count only in Usagi's spelling."""
    names = set(map(fold, headers))
    if {"sourcecode", "sourceautoassignedconceptids"} <= names and names & {"mappingstatus", "matchscore"}:
        return True
    return "sourceCode" in headers and bool({"mappingStatus", "matchScore"} & set(headers))


def read(table: Table, options: ImportOptions) -> ParsedFile:
    table.headers = [_ADD_INFO.sub(ADD_INFO, _unescape(header)) for header in table.headers]
    for cells in table.rows:
        cells[:] = map(_unescape, cells)
    added = [header for header in table.headers if header.startswith(ADD_INFO)]
    own = [header for header in table.headers if header not in added]
    at = parsing.guess(own, SPELLINGS)
    if options.columns.get("frequency") == "":
        at.pop("frequency", None)
    details = [h for h in own if h not in at.values() and _DETAIL.fullmatch(fold(h))]
    at |= {f"ignored {header}": header for header in details}
    at |= parsing.guess(added, {name: name for name in CONTEXT} | {"marker": marker.COLUMN})
    found = ParsedFile("Usagi file", table, at, exact_names=True, in_runs=True)
    parsing.require(found, name="sourceName", target="conceptId")
    if "targetconceptid" not in map(fold, own):
        parsing.require(found, status="mappingStatus")
    _name_blank_entries(found)
    # A column such as ADD_INFO:Units gives the unit, and also stays under its own name.
    others = columns.guess([header for header in added if header not in at.values()]) if "marker" not in at else {}
    aliases = {
        name: parsing.extra_name(h, ADD_INFO) for name, h in others.items() if name in CONTEXT and name not in at
    }
    for record, given, marks in parsing.rows(found, ADD_INFO):
        answers.read(record, given, found.problems)
        for name, header in aliases.items():
            setattr(record.row, name, record.row.extra[header][:200])
        if record.status == Status.NOT_REVIEWED:
            record.usagi_status = _AUTO_MAPPED.get(fold(given.get("status", "")), "")
        if record.row.extra.get(_VALUE_CODE) and "marker" not in at:
            record.row.split_by = [EXTRA + _VALUE_CODE]
        if marks:
            _restore_answer(record, marks)
    return found


def _unescape(cell: str) -> str:
    return _ESCAPE.sub(lambda found: _UNESCAPED[found[1]], cell) if "\\" in cell else cell


def _name_blank_entries(found: ParsedFile) -> None:
    code, name, target = (found.table.headers.index(found.columns[field]) for field in ("code", "name", "target"))
    for line, cells in zip(found.table.lines, found.table.rows, strict=True):
        if cells[target].strip().isdecimal() and not (cells[code].strip() or cells[name].strip()):
            cells[code] = cells[name] = _BLANK
            found.problems.add(BLANK_ENTRY, line, f"concept {cells[target]}")


def _restore_answer(record: Record, marks: marker.Marks) -> None:
    """Take what Usagi could not say from the marker, unless someone has answered the code in Usagi since."""
    ids = [target.reference for target in record.targets] or ["0"]
    untouched = marks.get("as") == [_status(record)] and set(ids) <= set(marks.get("ids", ()))
    status = marks.get("status", [""])[0]
    if not untouched or status not in Status.values:
        return
    record.status, record.settled = words.STATUSES[fold(status)], "settled" in marks
    if record.status == Status.NOT_REVIEWED:
        record.targets, record.score = (), 0.0
    for text in marks.get("target", ()):
        role, vocabulary, code, *_ = *text.split("\t", 2), "", ""
        if role in TargetRole.values and code:
            record.targets += (TargetSpec(role, None, vocabulary, code),)
    if record.status in MAPPED and not record.targets:
        record.status = Status.NOT_REVIEWED.value


def write(heading: Heading, records: Iterable[Record], out: IO[bytes], summary: ExportSummary) -> None:
    added = (*CONTEXT, *marker.extra_headers(heading.extra_columns, CONTEXT), marker.COLUMN)
    with as_text(out) as text:
        text.write(_line((*SOURCE, *(ADD_INFO + name for name in added), *ANSWER)))
        for record in records:
            lines = list(_lines(heading, record))
            text.writelines(lines)
            summary.count(record, len(lines))
            note_formulas(summary, record.code, record.name, record.comment, *record.row.extra.values())
            if record.equivalence in (Equivalence.WIDER, Equivalence.NARROWER):
                summary.notes[DIRECTION] += 1
            if record.discussion:
                summary.left_out["discussions, which the table has"] += 1
            if record.status != Status.NOT_REVIEWED and not all(map(_has_id, record.targets)):
                summary.notes["Codes with a target that has no OMOP id, which Usagi cannot show"] += 1


def _has_id(target: TargetSpec) -> bool:
    return 0 < (target.concept_id or 0) <= cdm.MAX_INTEGER


def _status(record: Record) -> str:
    if record.settled and (record.status in MAPPED or record.status == Status.NO_MATCH):
        return "APPROVED" if all(map(_has_id, record.targets)) else "UNCHECKED"
    if record.settled and record.status == Status.NOT_CLINICAL:
        return "IGNORED"
    if record.status in (Status.FLAGGED, Status.INVALID_TARGET):
        return record.status.upper()
    return record.usagi_status or "UNCHECKED"


def _lines(heading: Heading, record: Record) -> Iterator[str]:
    row, status = record.row, _status(record)
    targets = list(filter(_has_id, record.targets)) or [_UNMAPPED]
    supplied = [value for value in row.supplied if _has_id(TargetSpec.named(value)) and value.isdecimal()]
    frequency = -1 if row.frequency is None else min(row.frequency, cdm.MAX_INTEGER)
    marks = marker.write(
        record,
        heading.keying,
        supplied=[value for value in row.supplied if value not in supplied],
        frequency=[] if row.frequency in (None, frequency) else [row.frequency],
        **_unsaid(record, status, targets),
    )
    context = (*map(row.value, CONTEXT), *(row.extra.get(name, "") for name in heading.extra_columns), marks)
    entry = (record.code, row.name, frequency, ";".join(supplied), *context, f"{record.score:.2f}", status)
    said = (record.equivalence or "UNREVIEWED", answers.signed(record), record.decided_at)
    for target in targets:
        concept = (target.concept_id, target.name, target.domain, target.role)
        yield _line((*entry, *said, *concept, record.comment, target.created_by, target.created_at, record.reviewer))


def _unsaid(record: Record, status: str, written: Sequence[TargetSpec]) -> marker.Marks:
    if record.status == Status.NOT_REVIEWED and not record.guessed:
        return {}
    without_id = [f"{t.role}\t{t.vocabulary}\t{t.code or t.concept_id}" for t in record.targets if not _has_id(t)]
    if status != "UNCHECKED" and not without_id:
        return {}
    return {
        "status": [record.status],
        "settled": ["1"] * record.settled,
        "target": without_id,
        "as": [status],
        "ids": [str(target.concept_id) for target in written],
    }


def _line(cells: Iterable[object]) -> str:
    return ",".join([_cell(cell) if _SPECIAL.search(cell) else cell for cell in map(str, cells)]) + "\n"


def _cell(text: str) -> str:
    escaped = text.translate(_ESCAPED)
    return f'"{escaped}"' if '"' in text or "," in text else escaped


EXPORTS = [
    ExportFormat(
        "usagi",
        "Usagi save file",
        "Every code with its status, to open in Usagi or to import again.",
        write,
        "-usagi.csv",
        needs_omop_ids=True,
        zipped_for_project=True,
    )
]
