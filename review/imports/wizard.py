"""The steps of an import from a page or the API, for any file: `choose` how to read it, preview it, and `start`.

`uploads.store` comes before them. To import another kind of file, add it to `KINDS` and to `guess_holds`, and give it
a template, `imports/_<kind>.html`, for its part of the preview. A kind that makes many lists of a project goes in
`PROJECT_KINDS`, and is started by `start_lists`.
"""

import json
from collections.abc import Callable, Mapping
from dataclasses import asdict, replace
from typing import Any, NamedTuple

from django.db import transaction
from django.db.models import QuerySet
from django.urls import reverse

from mapper.codelists import reading, workbooks
from mapper.codelists.models import CodeList, Project, Upload
from mapper.codelists.problems import Problems
from mapper.codelists.tables import SheetError
from mapper.errors import UserError
from mapper.jobs import runner
from mapper.jobs.models import Job
from mapper.progress import Progress, silent
from review.imports import archives, bundles, codes, mappings, previews, readers, scan_reports, scans
from review.imports.previews import Preview
from review.models import Status
from review.records.parsing import ImportOptions, NeedsColumns

PREVIEW_JOB = "preview_upload"
# A file up to this size is previewed within the request, and a larger one by a worker.
QUICK_BYTES = 500_000
QUICK_CODES = 20_000


class FileKind(NamedTuple):
    label: str
    job: str
    # Fills in the preview as far as it gets, so that one that raises UserError still offers the columns.
    describe: Callable[[Upload, ImportOptions, Preview, Progress], Problems]
    # Imports all of the file or none of it, and returns the job's result.
    run: Callable[[Upload, CodeList, ImportOptions, Progress], dict[str, Any]]


KINDS = {
    "codes": FileKind(
        "Codes to be mapped. Any targets in it are only suggestions.", "import_upload", codes.describe, codes.run
    ),
    "mappings": FileKind(
        "Codes with their mappings, such as a Usagi file.", "import_mappings", mappings.describe, mappings.run
    ),
}
IMPORT_JOBS = tuple(kind.job for kind in KINDS.values())


class ProjectKind(NamedTuple):
    job: str
    describe: Callable[[Upload, ImportOptions, Preview, Progress], Problems]
    # Its fourth argument is what the user ticked in the preview. The result has `lists`.
    run: Callable[[Upload, Project, ImportOptions, Mapping[str, Any] | None, Progress], dict[str, Any]]


PROJECT_KINDS = {
    "bundle": ProjectKind("import_bundle", bundles.describe, bundles.run),
    "scan": ProjectKind("import_scan_report", scans.describe, scans.run),
}
PROJECT_JOBS = tuple(kind.job for kind in PROJECT_KINDS.values())


def options_of(upload: Upload) -> ImportOptions:
    return ImportOptions(**upload.choices)


def choose(upload: Upload, options: ImportOptions) -> None:
    """Change how the file is read, and renew its preview: at once if that is quick, else by a job."""
    upload.choices, upload.preview = asdict(options), None
    upload.save(update_fields=["choices", "preview"])
    if is_quick(upload):
        make_preview(upload)
    else:
        params = {"title": "Read the file", "upload": upload.pk, "next_url": reverse("upload", args=[upload.pk])}
        # The job names no list, so that the list's other members cannot open it.
        runner.start(PREVIEW_JOB, params, user=upload.user, unique=str(upload.pk))


def is_quick(upload: Upload) -> bool:
    if archives.is_zip(upload.path, upload.file_name):  # What it holds may unpack to much more.
        return False
    large_list = upload.code_list and upload.code_list.codes()[QUICK_CODES:].exists()
    return workbooks.expanded_size(upload.path) <= QUICK_BYTES and not large_list


def make_preview(upload: Upload, progress: Progress = silent) -> None:
    """Store what an import would do. Its `error` says why the file cannot be read, if it cannot."""
    options, preview = options_of(upload), Preview(holds="", ready=False)
    try:
        progress(0, 0, "Reading the file")
        preview["holds"] = options.holds or guess_holds(upload, options)
        kind = PROJECT_KINDS.get(preview["holds"]) or KINDS[preview["holds"]]
        problems = kind.describe(upload, options, preview, progress)
        preview |= {"problems": previews.of_problems(problems), "ready": not any(p.error for p in problems.all())}
        with upload.problems_path.open("wb") as out:
            previews.write_problems(out, problems)
    except SheetError as error:
        preview |= {"error": str(error), "sheet": error.sheet, "sheets": error.sheets}
    except UserError as error:
        preview["error"] = str(error)
    # The page sends this back, which shows whether the user was looking at this very preview.
    preview["stamp"] = previews.digest(
        [json.dumps(upload.choices, sort_keys=True), preview.get("digest"), preview["ready"]]
    )
    Upload.objects.filter(pk=upload.pk, choices=upload.choices).update(preview=preview)
    upload.preview = preview


def guess_holds(upload: Upload, options: ImportOptions) -> str:
    """Mappings if the file gives any target or answer, unless the list took these targets as suggestions last time."""
    if scan_reports.is_scan_report(upload.path):
        if upload.code_list:
            raise UserError(reading.SCAN_REPORT)
        return "scan"
    if not upload.code_list and archives.is_zip(upload.path, upload.file_name):
        return "bundle"
    if options.coded_in:
        return "codes"
    try:
        found = readers.read(upload.path, options)
    except NeedsColumns:
        return "codes"
    last = upload.code_list.last_columns if upload.code_list else {}
    if found.free_columns and last.get("target") in found.table.headers and "status" not in found.columns:
        return "codes"
    answers = (record.targets or record.status != Status.NOT_REVIEWED for record in found.records)
    return "mappings" if found.has_answers and (any(answers) or not found.free_columns) else "codes"


def as_previewed(upload: Upload) -> ImportOptions:
    """Options with which an import makes the changes that the preview showed, or none."""
    preview = upload.preview or {}
    return replace(options_of(upload), holds=preview["holds"], previewed=preview["digest"])


@transaction.atomic
def start(upload: Upload, code_list: CodeList, options: ImportOptions) -> Job:
    """Import in the background, and then rank."""
    upload.code_list = code_list
    upload.save(update_fields=["code_list"])
    params = {"title": f"Import {upload.file_name}", "upload": upload.pk, "options": asdict(options)}
    params["next_url"] = reverse("list-import", args=[code_list.pk])
    return runner.start(KINDS[options.holds].job, params, user=upload.user, code_list=code_list, unique=str(upload.pk))


def start_lists(
    upload: Upload, project: Project, options: ImportOptions, ticked: Mapping[str, Any] | None = None
) -> Job:
    """Make or update many lists in the background, and then rank them."""
    params = {"title": f"Import {upload.file_name}", "upload": upload.pk, "options": asdict(options), "ticked": ticked}
    params["next_url"] = reverse("project-import", args=[project.pk])
    job = PROJECT_KINDS[options.holds].job
    return runner.start(job, params, user=upload.user, project=project, unique=str(upload.pk))


def jobs_for(upload_id: int, kinds: tuple[str, ...] = (*IMPORT_JOBS, *PROJECT_JOBS)) -> QuerySet[Job]:
    return Job.objects.filter(kind__in=kinds, params__upload=upload_id)
