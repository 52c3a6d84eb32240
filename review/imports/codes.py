"""A code list's file on its way in: stored, previewed, then imported. Pages, the API and `map_codes` call these."""

from collections.abc import Sequence
from dataclasses import asdict
from datetime import timedelta
from itertools import islice
from typing import IO, Any

from django.core.files.uploadedfile import UploadedFile
from django.db import transaction
from django.urls import reverse
from django.utils import timezone

from mapper import bulk
from mapper.accounts.models import User
from mapper.codelists import cells, changes, columns, files, limits, reading, workbooks
from mapper.codelists.changes import DECISIVE, CodeChange, UploadPlan
from mapper.codelists.files import Choices, CodeFile
from mapper.codelists.keys import CDM_CODE_LENGTH, Keying
from mapper.codelists.models import CodeList, Project, Upload
from mapper.codelists.problems import Problems
from mapper.codelists.rows import TEXT_FIELDS
from mapper.codelists.tables import SheetError
from mapper.csv_writing import csv_rows, spreadsheet_safe
from mapper.errors import UserError
from mapper.jobs import runner
from mapper.jobs.models import ACTIVE, Job
from mapper.progress import Progress, silent
from review.imports import reopening, staging, upload_undo
from review.models import Batch

KEPT_FOR = timedelta(days=7)
# A file up to this size is previewed within the request, and a larger one by a worker.
QUICK_BYTES = 1_000_000
QUICK_CODES = 20_000
SHOWN_ROWS = 8
SHOWN_PROBLEMS = 200

_COUNTS = ("new", "changed", "reopened", "restored", "frequencies", "vanished", "returned", "recoded")


def upload_store(
    *, file: UploadedFile, user: User, code_list: CodeList | None, choices: Choices, project: Project | None = None
) -> Upload:
    if (file.size or 0) > limits.MAX_BYTES:
        raise UserError(f"The file is larger than the limit of {limits.MAX_BYTES // 10**6} MB.")
    for old in Upload.objects.filter(created_at__lt=timezone.now() - KEPT_FOR):
        upload_discard(old)
    name = "".join(filter(str.isprintable, file.name or ""))[-200:] or "file"
    upload = Upload.objects.create(
        user=user, code_list=code_list, project=project, file_name=name, choices=asdict(choices)
    )
    try:
        upload.path.parent.mkdir(exist_ok=True)
        with upload.path.open("wb") as out:
            out.writelines(file.chunks())
    except OSError:
        upload_discard(upload)
        raise
    return upload


def upload_discard(upload: Upload) -> None:
    upload.path.unlink(missing_ok=True)
    upload.problems_path.unlink(missing_ok=True)
    upload.delete()


def upload_choose(upload: Upload, choices: Choices) -> None:
    """Change how the file is read, and renew its preview: at once if that is quick, else by a job."""
    upload.choices, upload.preview = asdict(choices), None
    upload.save(update_fields=["choices", "preview"])
    large_list = upload.code_list and upload.code_list.codes()[QUICK_CODES:].exists()
    if workbooks.expanded_size(upload.path) <= QUICK_BYTES and not large_list:
        upload_preview(upload)
    else:
        params = {"title": "Read the file", "upload": upload.pk, "next_url": reverse("upload", args=[upload.pk])}
        runner.start("preview_upload", params, user=upload.user, unique=str(upload.pk))


def upload_preview(upload: Upload, progress: Progress = silent) -> None:
    """Store what an import would do, as plain data. `error` says why the file cannot be read, if it cannot."""
    choices, preview = Choices(**upload.choices), dict[str, Any]()
    try:
        progress(0, 3, "Reading the file")
        table = choices.table(upload.path)
        chosen = choices.columns_of(table, upload.code_list)
        preview |= {name: getattr(table, name) for name in ("headers", "header_line", "sheet", "sheets", "notes")}
        preview["rows"] = [
            [line, [cells.text(cell)[:200] for cell in row]]
            for line, row in islice(zip(table.lines, table.rows, strict=True), SHOWN_ROWS)
        ]
        preview |= {"row_count": len(table.rows), "columns": chosen}
        preview["key_choices"] = list(reading.key_choices(table.headers, chosen).items())
        progress(1, 3, "Checking the rows")
        file = files.read(table, choices, upload.code_list)
        del table
        progress(2, 3, "Comparing with the list")
        preview |= _describe(file, file.plan(upload.code_list))
        with upload.problems_path.open("wb") as out:
            _write_problems(out, file.problems)
    except SheetError as error:
        preview |= {"error": str(error), "sheet": error.sheet, "sheets": error.sheets}
    except UserError as error:
        preview["error"] = str(error)
    Upload.objects.filter(pk=upload.pk, choices=upload.choices).update(preview=preview)
    upload.preview = preview


def _describe(file: CodeFile, plan: UploadPlan) -> dict[str, Any]:
    kinds, keying = _kinds(plan), file.keying
    reopened = {change.stored.id for change in kinds["reopened"]}
    return {
        "keying": keying._asdict(),
        "pattern": keying.pattern,
        "example": keying.joined(file.rows[0]),
        "has_long_codes": any(len(keying.joined(row)) > CDM_CODE_LENGTH for row in file.rows),
        "blocked": any(problem.error for problem in file.problems.all()),
        "problems": [
            {"title": p.title, "error": p.error, "count": len(p.rows), "rows": sorted(p.rows)[:SHOWN_PROBLEMS]}
            for p in file.problems.all()
        ],
        "counts": _counts(file, kinds),
        "shown": {
            "new": [[new.export_code, new.row.name, ""] for new in plan.new[:SHOWN_PROBLEMS]],
            "changed": [
                [c.stored.export_code, c.stored.row.name, _what_changed(c), c.stored.id in reopened]
                for c in sorted(kinds["changed"], key=lambda c: c.stored.id not in reopened)[:SHOWN_PROBLEMS]
            ],
            "vanished": [[c.stored.export_code, c.stored.row.name, ""] for c in kinds["vanished"][:SHOWN_PROBLEMS]],
        },
    }


def _kinds(plan: UploadPlan) -> dict[str, Sequence[Any]]:
    answered, restored = set[int](), list[Any]()
    for chunk in bulk.chunks(change for change in plan.changes if not change.values.keys().isdisjoint(DECISIVE)):
        answered.update(reopening.answered([c.stored.id for c in chunk if c.reopen]).values_list("pk", flat=True))
        restored += reopening.returning({change.stored.id: change.values for change in chunk})
    bookkeeping = {"frequency", "vanished", "key", "export_code", "split_by"}
    return {
        "new": plan.new,
        "changed": [change for change in plan.changes if not bookkeeping.issuperset(change.values)],
        "reopened": [change for change in plan.changes if change.stored.id in answered],
        "restored": restored,
        "frequencies": [change for change in plan.changes if "frequency" in change.values],
        "vanished": [change for change in plan.changes if change.values.get("vanished")],
        "returned": [change for change in plan.changes if change.values.get("vanished") is False],
        "recoded": [change for change in plan.changes if "export_code" in change.values],
    }


def _counts(file: CodeFile, kinds: dict[str, Sequence[Any]]) -> dict[str, int]:
    return {"codes": len(file.rows)} | {kind: len(found) for kind, found in kinds.items()}


def _what_changed(change: CodeChange) -> str:
    old, values = change.stored.row, change.values
    texts = [f"{columns.LABELS[f]}: “{old.value(f)}” becomes “{values[f]}”" for f in TEXT_FIELDS if f in values]
    others = [header for header, value in values.get("extra", {}).items() if old.extra.get(header) != value]
    others += [f"{name} concepts" for name in ("supplied", "suggested") if name in values]
    return "; ".join(texts + ([f"New values in {columns.listing(others)}"] if others else []))[:600]


def file_import(
    code_list: CodeList, file: CodeFile, *, user: User | None = None, file_name: str = "", progress: Progress = silent
) -> tuple[list[int], dict[str, int]]:
    """Import all of the file or none of it. Returns its codes' ids, and counts of what changed."""
    file.problems.raise_errors()
    with staging.staging(code_list, user=user):
        plan = file.plan(code_list)
        counts = _counts(file, _kinds(plan))
        upload_undo.remember(code_list, plan, _batch(code_list, user, file_name))
        ids = staging.stage(code_list, plan, progress=progress)
        CodeList.objects.filter(pk=code_list.pk).update(last_columns=file.columns)
    return ids, counts


def _batch(code_list: CodeList, user: User | None, note: str) -> Batch:
    return Batch(code_list=code_list, kind=Batch.Kind.UPLOAD, author=user, note=note)


def summary(counts: dict[str, int]) -> str:
    words = {"frequencies": "with a new frequency", "returned": "back again", "recoded": "with a new export code"}
    words["restored"] = "with their decision back"
    parts = [f"{counts[kind]:,} {words.get(kind, kind)}" for kind in _COUNTS if counts[kind]]
    return f"{counts['codes']:,} code{'s' * (counts['codes'] != 1)} read: {', '.join(parts) or 'nothing changed'}."


@transaction.atomic
def import_start(upload: Upload, code_list: CodeList) -> Job:
    """Import in the background, then rank. The job's result has `counts`, `summary` and `warnings`."""
    upload.code_list = code_list
    upload.save(update_fields=["code_list"])
    params = {"title": f"Import {upload.file_name}", "upload": upload.pk}
    return _start("import_upload", params, upload.user, code_list, unique=str(upload.pk))


def is_importing(upload: Upload) -> bool:
    return Job.objects.filter(kind="import_upload", status__in=ACTIVE, params__upload=upload.pk).exists()


def recode_start(code_list: CodeList, *, separator: str, short_codes: bool, user: User) -> Job:
    """Give the list's codes new export codes in the background."""
    params = {"title": "Change the export codes", "separator": separator, "short_codes": short_codes}
    return _start("recode", params, user, code_list)


def _start(kind: str, params: dict[str, Any], user: User, code_list: CodeList, unique: str = "") -> Job:
    params["next_url"] = reverse("list-upload", args=[code_list.pk])
    return runner.start(kind, params, user=user, code_list=code_list, unique=unique)


def recode(
    code_list: CodeList, *, separator: str, short_codes: bool, user: User | None = None, progress: Progress = silent
) -> int:
    """Returns how many export codes changed."""
    with staging.staging(code_list):
        plan = changes.plan(code_list, [], Keying(code_list.keying.columns, separator, short_codes))
        upload_undo.remember(code_list, plan, _batch(code_list, user, "New export codes"))
        staging.stage(code_list, plan, progress=progress)
    return len(plan.changes)


def _write_problems(out: IO[bytes], problems: Problems) -> None:
    with csv_rows(out, ("row", "stops_import", "problem", "found"), "utf-8-sig") as write:
        for problem in problems.all():
            for line, detail in sorted(problem.rows):
                write((line or "", int(problem.error), problem.title, spreadsheet_safe(detail)))
