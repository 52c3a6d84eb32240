"""Short ways to import text and to read exports."""

import csv
import io
import tempfile
import zipfile
from pathlib import Path

from mapper.codelists.models import CodeList, Project
from mapper.vocabulary import loading, sample
from review.decisions.answers import Answer
from review.decisions.targets import targets_for
from review.exports.export import export
from review.imports.mappings import ImportOptions, import_into_named_list
from review.models import Status
from review.records import snapshot

A, B, C = (sample.key(name) for name in ("Asthma", "Migraine", "Sepsis"))
UNIT, VALUE, NON_STANDARD = (sample.key(name) for name in ("degree Celsius", "Positive", "Kahler disease"))
GLUCOSE = sample.rows()["Glucose [Mass/volume] in Blood"]
TABLE = "source_code,source_name,target_concept_id\n"
STCM = "source_code,source_vocabulary_id,source_code_description,target_concept_id,invalid_reason\n"
USAGI = "sourceCode,sourceName,sourceFrequency,mappingStatus,statusSetBy,conceptId,mappingType,comment\n"


def bring(content, name="Ward", **options):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "mappings")
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return import_into_named_list(path=path, name=name, options=ImportOptions(**options))


def the_list(name="Ward"):
    return CodeList.objects.get(name=name)


def records(name="Ward"):
    return {record.code: record for record in snapshot.records(the_list(name))}


def standing(name="Ward"):
    """Each code's status and target ids."""
    return {code: (r.status, [t.concept_id for t in r.targets]) for code, r in records(name).items()}


def exported(format, name="Ward", **options):
    out = io.BytesIO()
    summary = export(subject=the_list(name), format=format, out=out, **options)
    return out.getvalue(), summary


def whole(format, **options):
    """As `exported`, for the whole default project."""
    summary = export(subject=Project.default(), format=format, out=(out := io.BytesIO()), **options)
    return out.getvalue(), summary


def rows_of(data):
    return list(csv.DictReader(io.StringIO(data.decode("utf-8-sig"), newline="")))


def rows(format, name="Ward", **options):
    return rows_of(exported(format, name, **options)[0])


def members(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def text_of(format, name="Ward", **options):
    """Everything in an export, unpacked."""
    data = exported(format, name, **options)[0]
    return (b"".join(members(data).values()) if data.startswith(b"PK") else data).decode()


def approval(*links, **fields):
    pairs = [link if isinstance(link, tuple) else (link, "MAPS_TO") for link in links]
    return Answer(Status.APPROVED, targets_for(pairs), **fields)


def retire_asthma(folder):
    concepts = sample.rows()
    asthma = concepts["Asthma"]
    asthma.standard, asthma.invalid_reason, asthma.links = "", "U", [("Concept replaced by", "Migraine")]
    loading.load([sample.write_athena(folder / "next", concepts, "SAMPLE next")])


def titles(report):
    return [problem["title"] for problem in report.problems]
