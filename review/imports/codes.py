"""Previewing and importing a file of codes. The wizard, the API and `map_codes` all call `file_import`."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from django.urls import reverse

from mapper import bulk
from mapper.accounts.models import User
from mapper.codelists import changes, coded_files, columns, files, reading
from mapper.codelists.changes import DECISIVE, CodeChange, UploadPlan
from mapper.codelists.files import Choices, CodeFile
from mapper.codelists.keys import Keying
from mapper.codelists.models import CodeList, Upload
from mapper.codelists.problems import Problems
from mapper.codelists.rows import TEXT_FIELDS
from mapper.codelists.tables import Table
from mapper.jobs import runner
from mapper.jobs.models import Job
from mapper.progress import Progress, silent
from mapper.wording import counted
from review.imports import previews, readers, reopening, staging, upload_undo
from review.imports.previews import ROWS_SHOWN, Preview, StalePreview
from review.lists import coded
from review.models import Batch
from review.records.parsing import ImportOptions

_COUNTS = ("new", "changed", "reopened", "restored", "frequencies", "vanished", "returned", "recoded")


def table_of(path: Path, choices: Choices) -> Table:
    return readers.code_table(choices.table(path))


def describe(upload: Upload, options: ImportOptions, preview: Preview, progress: Progress) -> Problems:
    table, code_list = table_of(upload.path, options), upload.code_list
    reading.refuse_scan_report(table)  # Before the preview keeps any of its rows.
    chosen = options.columns_of(table, code_list)
    preview |= previews.of_table(table, chosen, columns.LABELS)
    preview |= {"key_choices": list(reading.key_choices(table.headers, chosen).items()), "may_change_key": True}
    preview |= {"coded_in": options.vocabulary_of(code_list), "offers": coded_files.offers(table, chosen)}
    progress(1, 3, "Checking the rows")
    file = files.read(table, options, code_list)
    del table
    progress(2, 3, "Comparing with the list")
    plan = file.plan(code_list)
    kinds = _kinds(plan)
    reopened = {change.stored.id for change in kinds["reopened"]}
    changed = sorted(kinds["changed"], key=lambda change: change.stored.id not in reopened)[:ROWS_SHOWN]
    preview |= previews.of_keying(file.keying, file.rows) | {
        "source_vocabulary": file.source_vocabulary,
        "source_vocabularies": file.source_vocabularies[:ROWS_SHOWN],
        "digest": _digest(plan, kinds),
        "counts": _counts(file, kinds),
        "shown": {
            "new": [[new.export_code, new.row.name, ""] for new in plan.new[:ROWS_SHOWN]],
            "changed": [
                [c.stored.export_code, c.stored.row.name, _what_changed(c), c.stored.id in reopened] for c in changed
            ],
            "vanished": [[c.stored.export_code, c.stored.row.name, ""] for c in kinds["vanished"][:ROWS_SHOWN]],
        },
    }
    return file.problems


def run(upload: Upload, code_list: CodeList, options: ImportOptions, progress: Progress) -> dict[str, Any]:
    batch = Batch(author=upload.user, note=f"Codes from {upload.file_name}")
    with staging.staging(code_list):  # So that no other import changes the key meanwhile.
        table = table_of(upload.path, options)
        file, notes = files.read(table, options, code_list), table.notes
        del table
        _, counts = file_import(code_list, file, batch=batch, previewed=options.previewed, progress=progress)
    return {
        "counts": counts,
        "summary": summary(counts),
        "lines": [columns.described(file.columns)],
        "warnings": [*notes, *map(str, file.problems.all())],
        "batch": batch.pk,
    }


def _digest(plan: UploadPlan, kinds: dict[str, Sequence[Any]]) -> str:
    return previews.digest(
        chain(
            (plan.keying, sorted(c.stored.id for c in kinds["reopened"]), sorted(s.pk for s in kinds["restored"])),
            (new.export_code for new in plan.new),
            ((change.stored.id, change.values) for change in plan.changes),
        )
    )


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
    code_list: CodeList,
    file: CodeFile,
    *,
    batch: Batch | None = None,
    previewed: str = "",
    progress: Progress = silent,
) -> tuple[list[int], dict[str, int]]:
    """Import all of the file or none of it. Returns its codes' ids, and counts of what changed.

    `batch` brings an author and a note. It is saved, and can be undone, if anything changes.
    """
    file.problems.raise_errors()
    with staging.staging(code_list):
        plan = file.plan(code_list)
        kinds = _kinds(plan)
        # A job that runs again after its commit finds nothing left to change, which is no fault.
        if previewed and (plan.new or plan.changes) and previewed != _digest(plan, kinds):
            raise StalePreview
        upload_undo.remember(code_list, plan, batch or Batch())
        ids = staging.stage(code_list, plan, progress=progress)
        CodeList.objects.filter(pk=code_list.pk).update(last_columns=file.columns)
    if file.coded_in is not None:
        coded.set_vocabulary(code_list, file.coded_in)
    return ids, _counts(file, kinds)


def summary(counts: dict[str, int]) -> str:
    words = {"frequencies": "with a new frequency", "returned": "back again", "recoded": "with a new export code"}
    words["restored"] = "with their decision back"
    parts = [f"{counts[kind]:,} {words.get(kind, kind)}" for kind in _COUNTS if counts[kind]]
    return f"{counted(counts['codes'], 'code')} read: {', '.join(parts) or 'nothing changed'}."


def recode_start(code_list: CodeList, *, separator: str, short_codes: bool, user: User) -> Job:
    """Give the list's codes new export codes in the background."""
    params = {"title": "Change the export codes", "separator": separator, "short_codes": short_codes}
    params["next_url"] = reverse("list-import", args=[code_list.pk])
    return runner.start("recode", params, user=user, code_list=code_list)


def recode(
    code_list: CodeList, *, separator: str, short_codes: bool, batch: Batch | None = None, progress: Progress = silent
) -> int:
    """Returns how many export codes changed."""
    with staging.staging(code_list):
        plan = changes.plan(code_list, [], Keying(code_list.keying.columns, separator, short_codes))
        upload_undo.remember(code_list, plan, batch or Batch())
        staging.stage(code_list, plan, progress=progress)
    return len(plan.changes)
