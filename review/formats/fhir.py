"""A FHIR R4 ConceptMap, with one group for each list and target code system."""

import json
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import groupby
from typing import IO, Any

from mapper.codelists import tables
from mapper.codelists.tables import Table
from mapper.codelists.text_files import TextFile
from mapper.errors import UserError
from review.decisions.targets import TargetSpec
from review.models import Equivalence, Status, TargetRole
from review.records import answers, pairs, parsing
from review.records.answers import Cells
from review.records.parsing import ParsedFile
from review.records.types import ExportSummary, Heading, Record
from review.records.writing import NO_EVENT, ExportFormat

OMOP = "https://fhir-terminology.ohdsi.org"
# Other vocabularies are written by OMOP id.
SYSTEMS = {
    "LOINC": "http://loinc.org",
    "SNOMED": "http://snomed.info/sct",
    "RxNorm": "http://www.nlm.nih.gov/research/umls/rxnorm",
    "UCUM": "http://unitsofmeasure.org",
}
NOT_ACTIVE = "The ConceptMap's status is not “active”, so its targets are only suggestions."
CONDITIONAL = "A mapping depends on another element, so its target is only a suggestion."
_ROLE = "urn:leveret:role:"
_FIELDS = (
    *("code", "name", "source_vocabulary", "status", "equivalence", "comment", "depends_on"),
    *("role", "target", "target_vocabulary", "target_code", "target_name"),
)
# The equivalences of R4 and R5 that are spelt differently from Leveret's.
_EQUIVALENCES = {
    "relatedto": "",
    "related-to": "",
    "subsumes": "WIDER",
    "source-is-narrower-than-target": "WIDER",
    "specializes": "NARROWER",
    "source-is-broader-than-target": "NARROWER",
}
CODE = re.compile(r"\S+( \S+)*")
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")


def recognises(head: Sequence[str]) -> bool:
    text = "".join(head).lstrip()
    return text.startswith("{") and ('"resourceType"' in text or '"element"' in text)


def read(file: TextFile) -> ParsedFile:
    """A ConceptMap of R4 or R5, as a table with a row for each target. Its "lines" count those targets."""
    try:
        resource = json.loads("".join(file.lines()))
        if resource.get("resourceType") != "ConceptMap":
            raise UserError("This JSON file is not a FHIR ConceptMap.")
        ours = bool(pairs.source_vocabulary_in(resource.get("url", "")))
        # Our own export of a list that is not frozen is a draft too, but it holds only decisions.
        status = Status.APPROVED if ours or resource.get("status") == "active" else Status.NOT_REVIEWED
        rows = ([row.get(name, "") for name in _FIELDS] for row in _rows(resource, status.value))
        numbered = list(tables.within_limits(enumerate(rows, 1), roomy=True))
        # JSON can encode a lone surrogate, which cannot be stored.
        "".join(cell for _, cells in numbered for cell in cells).encode()
    except json.JSONDecodeError as error:
        raise UserError(f"Line {error.lineno} is not valid JSON ({error.msg}), or the file is cut short.") from error
    except (AttributeError, TypeError, ValueError, RecursionError) as error:
        raise UserError("This ConceptMap does not have the structure that FHIR prescribes.") from error
    if not numbered:
        raise UserError("The ConceptMap maps no codes.")
    table = Table(list(_FIELDS), [cells for _, cells in numbered], [line for line, _ in numbered], notes=file.notes)
    found = ParsedFile("FHIR ConceptMap", table, {name: name for name in _FIELDS}, is_our_export=ours)
    if status != Status.APPROVED:
        found.problems.add(NOT_ACTIVE, 0, str(resource.get("status")))
    for record, given, _ in parsing.rows(found):
        answers.read(record, given, found.problems)
        pairs.read_comment(record)
        if given["depends_on"]:
            found.problems.add(CONDITIONAL, record.row.line, record.code)
            record.status = Status.NOT_REVIEWED.value
    return found


def _rows(resource: dict[str, Any], status: str) -> Iterator[Cells]:
    for group in resource.get("group", ()):
        system = group.get("source", "")
        # Another program's URI is no source vocabulary id, but it still has to keep two code systems apart.
        vocabulary = pairs.source_vocabulary_in(system) or system.rstrip("/").rpartition("/")[2]
        for element in group.get("element", ()):
            code = {
                "source_vocabulary": vocabulary,
                "code": element.get("code", ""),
                "name": element.get("display", ""),
            }
            targets = [{"equivalence": "unmatched"}] if element.get("noMap") else element.get("target")
            if not targets:
                yield code | {"status": Status.NOT_REVIEWED.value}
            for target in targets or ():
                for answer in _answers(group.get("target", ""), target):
                    yield code | {"status": status} | answer


def _answers(system: str, target: dict[str, Any]) -> Iterator[dict[str, str]]:
    """The target's row, then one for each value or unit that goes with it."""
    word, comment = target.get("equivalence") or target.get("relationship", ""), target.get("comment", "")
    said = {"comment": "" if comment in Equivalence.labels else comment, "depends_on": "1" * ("dependsOn" in target)}
    if word == "unmatched":
        yield said | {"target": "0"}
    elif word in ("disjoint", "not-related-to") or not target.get("code"):
        yield {"status": "rejected"}
    else:
        said["equivalence"] = _EQUIVALENCES.get(word, word)
        yield said | _concept(system, target["code"], target.get("display", ""))
        for product in target.get("product", ()):
            if (role := product.get("property", "")).startswith(_ROLE):
                concept = _concept(product.get("system", ""), product.get("value", ""), product.get("display", ""))
                yield said | concept | {"role": role.removeprefix(_ROLE)}


def _concept(system: str, code: str, name: str) -> dict[str, str]:
    if system == OMOP or pairs.names_local_concepts(system):
        return {"target": code, "target_name": name}
    vocabulary = next((vocabulary for vocabulary, uri in SYSTEMS.items() if system.startswith(uri)), system)
    return {"target_vocabulary": vocabulary, "target_code": code, "target_name": name}


def write(heading: Heading, records: Iterable[Record], out: IO[bytes], summary: ExportSummary) -> None:
    out.write(_json(_resource(heading)).removesuffix(b"}"))
    any_group = False
    for own, own_records in groupby(records, key=heading.of):
        with ExitStack() as open_files:
            for system, elements in sorted(_groups(own, own_records, open_files, summary).items()):
                out.write(b", " if any_group else b', "group": [\n')
                group = _json({"source": pairs.list_uri(own), "target": system})
                out.write(group.removesuffix(b"}") + b', "element": [\n')
                elements.seek(0)
                shutil.copyfileobj(elements, out)
                out.write(b"\n]}")
                any_group = True
    out.write(b"]}\n" if any_group else b"}\n")


def _groups(
    own: Heading, records: Iterable[Record], open_files: ExitStack, summary: ExportSummary
) -> dict[str, IO[bytes]]:
    """One list's elements, in a temporary file for each target code system."""
    groups: dict[str, IO[bytes]] = {}
    for record in records:
        if not CODE.fullmatch(record.code) or _CONTROL.search(record.code):
            summary.left_out["codes with repeated spaces or control characters, which FHIR forbids"] += 1
        elif by_system := _targets(own, record):
            for system, targets in by_system.items():
                if system in groups:
                    groups[system].write(b",\n")
                else:
                    groups[system] = open_files.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
                groups[system].write(_json(_filled(code=record.code, display=_text(record.name), target=targets)))
            summary.count(record, sum(map(len, by_system.values())))
        else:
            summary.left_out[NO_EVENT] += 1
    return groups


def _resource(heading: Heading) -> dict[str, Any]:
    return _filled(
        resourceType="ConceptMap",
        url=f"{pairs.list_uri(heading)}:mappings",
        version=heading.release_name,
        title=_text(heading.name),
        status="active" if heading.release_name else "draft",
        date=heading.day.isoformat(),
        description=_text(f"Vocabulary release: {heading.vocabulary_release}"),
    )


def _targets(heading: Heading, record: Record) -> dict[str, list[dict[str, Any]]]:
    comment = _text(pairs.comment(record, len(record.events)))
    if record.status == Status.NO_MATCH:
        return {OMOP if heading.has_omop_ids else SYSTEMS["LOINC"]: [_filled(equivalence="unmatched", comment=comment)]}
    equivalence = record.equivalence.lower()
    if record.equivalence in ("", Equivalence.UNMATCHED) or pairs.is_only_a_part(record, len(record.events)):
        equivalence = "relatedto"
    if not comment and record.equivalence in (Equivalence.NARROWER, Equivalence.INEXACT):
        comment = Equivalence(record.equivalence).label  # R4 requires a comment for these two.
    products = [_product(heading, target) for target in record.targets if target.role != TargetRole.MAPS_TO]
    by_system: dict[str, list[dict[str, Any]]] = {}
    for target in record.events:
        system, code = _coding(heading, target)
        by_system.setdefault(system, []).append(
            _filled(code=code, display=_text(target.name), equivalence=equivalence, comment=comment, product=products)
        )
    return by_system


def _product(heading: Heading, target: TargetSpec) -> dict[str, Any]:
    system, code = _coding(heading, target)
    return _filled(property=_ROLE + target.role, system=system, value=code, display=_text(target.name))


def _coding(heading: Heading, target: TargetSpec) -> tuple[str, str]:
    if target.vocabulary in SYSTEMS:
        return SYSTEMS[target.vocabulary], target.code
    return pairs.local_concepts_uri(heading) if pairs.is_local(target) else OMOP, str(target.concept_id)


def _text(text: str) -> str:
    return _CONTROL.sub(" ", text).strip()


def _filled(**fields: Any) -> dict[str, Any]:
    """The fields that have a value, because FHIR allows no empty strings or lists."""
    return {name: value for name, value in fields.items() if value}


def _json(value: dict[str, Any]) -> bytes:
    return json.dumps(value, ensure_ascii=False).encode()


EXPORTS = [
    ExportFormat(
        "fhir",
        "FHIR R4 ConceptMap",
        "For a terminology server.",
        write,
        "-conceptmap.json",
        "application/fhir+json",
        etl=True,
    )
]
