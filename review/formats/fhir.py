"""A FHIR R4 ConceptMap, with one group for each target code system."""

import json
import re
import shutil
import tempfile
from collections.abc import Iterable
from contextlib import ExitStack
from typing import IO, Any

from review.decisions.targets import TargetSpec
from review.models import Equivalence, Status, TargetRole
from review.records import pairs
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
CODE = re.compile(r"\S+( \S+)*")
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")


def write(heading: Heading, records: Iterable[Record], out: IO[bytes], summary: ExportSummary) -> None:
    with ExitStack() as stack:
        groups: dict[str, IO[bytes]] = {}
        for record in records:
            if not CODE.fullmatch(record.code) or _CONTROL.search(record.code):
                summary.left_out["codes with repeated spaces or control characters, which FHIR forbids"] += 1
            elif by_system := _targets(heading, record):
                for system, targets in by_system.items():
                    if system in groups:
                        groups[system].write(b",\n")
                    else:
                        groups[system] = stack.enter_context(tempfile.TemporaryFile())
                    groups[system].write(_json(_filled(code=record.code, display=_text(record.name), target=targets)))
                summary.count(record, sum(map(len, by_system.values())))
            else:
                summary.left_out[NO_EVENT] += 1
        _assemble(heading, groups, out)


def _assemble(heading: Heading, groups: dict[str, IO[bytes]], out: IO[bytes]) -> None:
    resource = _filled(
        resourceType="ConceptMap",
        url=f"{pairs.list_uri(heading)}:mappings",
        version=heading.release_name,
        title=_text(heading.list_name),
        status="active" if heading.release_name else "draft",
        date=heading.day.isoformat(),
        description=_text(f"Vocabulary release: {heading.vocabulary_release}"),
    )
    out.write(_json(resource).removesuffix(b"}"))
    for position, (system, elements) in enumerate(sorted(groups.items())):
        out.write(b", " if position else b', "group": [\n')
        out.write(_json({"source": pairs.list_uri(heading), "target": system}).removesuffix(b"}") + b', "element": [\n')
        elements.seek(0)
        shutil.copyfileobj(elements, out)
        out.write(b"\n]}")
    out.write(b"]}\n" if groups else b"}\n")


def _targets(heading: Heading, record: Record) -> dict[str, list[dict[str, Any]]]:
    comment = _text(pairs.comment(record, len(record.events)))
    if record.status == Status.NO_MATCH:
        return {OMOP if heading.has_omop_ids else SYSTEMS["LOINC"]: [_filled(equivalence="unmatched", comment=comment)]}
    equivalence = record.equivalence.lower()
    if record.equivalence in ("", Equivalence.UNMATCHED) or pairs.is_only_a_part(record, len(record.events)):
        equivalence = "relatedto"
    if not comment and record.equivalence in (Equivalence.NARROWER, Equivalence.INEXACT):
        comment = Equivalence(record.equivalence).label  # R4 requires one.
    products = [_product(target) for target in record.targets if target.role != TargetRole.MAPS_TO]
    by_system: dict[str, list[dict[str, Any]]] = {}
    for target in record.events:
        system, code = _coding(target)
        by_system.setdefault(system, []).append(
            _filled(code=code, display=_text(target.name), equivalence=equivalence, comment=comment, product=products)
        )
    return by_system


def _product(target: TargetSpec) -> dict[str, Any]:
    system, code = _coding(target)
    return _filled(property=f"urn:leveret:role:{target.role}", system=system, value=code, display=_text(target.name))


def _coding(target: TargetSpec) -> tuple[str, str]:
    if target.vocabulary in SYSTEMS:
        return SYSTEMS[target.vocabulary], target.code
    return OMOP, str(target.concept_id)


def _text(text: str) -> str:
    return _CONTROL.sub(" ", text).strip()


def _filled(**fields: Any) -> dict[str, Any]:
    """FHIR allows no empty strings or lists."""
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
