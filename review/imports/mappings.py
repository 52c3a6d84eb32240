"""The one way in for finished mappings. Pages, the command and the API all call `import_mappings`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from mapper import bulk
from mapper.accounts.models import User
from mapper.codelists import changes, projects, reading, roles, vocabulary_ids
from mapper.codelists.changes import UploadPlan
from mapper.codelists.models import CodeList, Project, Role, Upload
from mapper.codelists.problems import Problems
from mapper.millis import from_millis
from mapper.progress import Progress, silent
from review.decisions import assignment, counters, services
from review.decisions.answers import Answer
from review.decisions.builders import Recorded
from review.formats.table import CHOOSABLE
from review.imports import diff, new_lists, previews, readers, staging, upload_undo
from review.imports.diff import ImportPlan
from review.imports.previews import Preview, StalePreview
from review.imports.report import Report
from review.lists import coded
from review.models import Batch, Carried, CodeState, Status
from review.records.parsing import ImportOptions, NeedsColumns, ParsedFile
from review.records.types import Record

__all__ = ["ImportOptions", "NeedsColumns", "Report", "import_into_named_list", "import_mappings", "preview"]


def preview(
    *,
    path: Path,
    code_list: CodeList | None,
    options: ImportOptions,
    project: Project | None = None,
    progress: Progress = silent,
) -> Report:
    """Without a list, the file is to become a new list of the project."""
    progress(0, 0, "Reading the file")
    found = readers.read(path, options, code_list)
    return Report.of(diff.plan(found, code_list or _new_list(project), options, progress))


def _new_list(project: Project | None) -> CodeList:
    return (project or Project.default()).new_list()


def describe(upload: Upload, options: ImportOptions, preview: Preview, progress: Progress) -> Problems:
    try:
        found = readers.read(upload.path, options, upload.code_list)
    except NeedsColumns as error:
        preview |= previews.of_table(error.found.table, error.found.columns, CHOOSABLE)
        raise
    # A format fixes its columns, but counts that cannot be read can always be left out.
    frequency = {"frequency": CHOOSABLE["frequency"]} if "frequency" in found.columns | options.columns else {}
    preview |= previews.of_table(found.table, found.columns, CHOOSABLE if found.free_columns else frequency)
    code_list = upload.code_list or _new_list(upload.project)
    preview["may_change_key"] = not code_list.visible_through
    if found.free_columns and not code_list.visible_through:
        preview["key_choices"] = list(reading.key_choices(found.table.headers, found.columns).items())
    plan = diff.plan(found, code_list, options, progress)
    report = Report.of(plan)
    preview |= previews.of_keying(plan.keying, [record.row for record in plan.records]) | {
        "source_vocabulary": found.source_vocabulary,
        "source_vocabularies": found.source_vocabularies[: previews.ROWS_SHOWN],
        "digest": plan.digest,
        "report": asdict(report),
        "answers": report.recorded_count,
        # The page counts the conflicts by itself, since their ticks change without a new preview.
        "lines": replace(report, conflict_count=0, overwritten=0).outcome(),
        "machines": report.machines,
    }
    return found.problems


def run(upload: Upload, code_list: CodeList, options: ImportOptions, progress: Progress) -> dict[str, Any]:
    report = import_mappings(
        path=upload.path,
        code_list=code_list,
        user=upload.user,
        options=options,
        file_name=upload.file_name,
        progress=progress,
    )
    return {
        "lines": report.lines(),
        "batch": report.batch_id,
        "conflicts": report.conflicts,
        "contradictions": report.contradictions,
        "warnings": [*report.notes, *(problem["line"] for problem in report.problems)],
        "needs_ranking": bool(report.new_codes or report.suggested or report.recorded),
    }


def import_mappings(
    *,
    path: Path,
    code_list: CodeList,
    user: User | None = None,
    options: ImportOptions | None = None,
    file_name: str = "",
    progress: Progress = silent,
) -> Report:
    """Add the file's new codes and record its answers, all or nothing. A repeat changes nothing."""
    options = options or ImportOptions()
    progress(0, 0, "Reading the file")
    found = readers.read(path, options, code_list)
    return import_parsed(found, code_list, user, options, file_name or path.name, progress)


def import_into_named_list(
    *,
    path: Path,
    name: str,
    project: Project | None = None,
    options: ImportOptions,
    progress: Progress = silent,
) -> Report:
    """As `import_mappings`, creating the list if need be. A failed import leaves no new list or project behind."""
    existed = projects.find_list(name, project)
    progress(0, 0, "Reading the file")
    found = readers.read(path, options, existed)
    with new_lists.named(name, project, found.source_vocabulary) as code_list:
        report = import_parsed(found, code_list, None, options, path.name, progress)
    if not existed:
        report.notes += vocabulary_ids.notes(code_list, found.source_vocabulary)
    return report


def import_parsed(
    found: ParsedFile,
    code_list: CodeList,
    user: User | None,
    options: ImportOptions,
    file_name: str,
    progress: Progress,
) -> Report:
    batch = Batch(code_list=code_list, kind=Batch.Kind.IMPORT, author=user, note=f"Imported from {file_name}")
    with staging.staging(code_list):
        plan = diff.plan(found, code_list, options, progress)
        found.problems.raise_errors()
        if options.overwrite and options.conflicts_seen not in ("", plan.conflicts_digest) and plan.conflicts:
            raise StalePreview
        # A job that runs again after its commit finds nothing left to change, which is no fault.
        if options.previewed not in ("", plan.digest) and plan.changes_anything:
            raise StalePreview
        report = Report.of(plan)
        visible = {record.id for record in plan.records}
        people = dict(roles.members_of(code_list, Role.REVIEWER).values_list("username", "pk"))
        answered = [record for record in plan.answers if record.id and record.status != Status.NOT_REVIEWED]
        carrying = answered + [record for record, here in plan.drafts if here]
        _add_codes(plan, batch, _carried(carrying, people), progress)
        staged = [record for record in plan.answers if record.id not in visible]
        shown = [record for record in plan.answers if record.id in visible]
        if plan.answers or any(record.reviewer for record in plan.records):
            staging.provisional(batch)
        _record(batch, staged, progress)
        _carry(batch, [record for record in plan.records if record.id not in visible], people, progress)
        report.overtaken = len(_record(batch, shown, progress))
    # A failed import would not take these back, so they wait for the commit.
    _carry(batch, carrying, people, silent)
    if coded.needs_settling(code_list):
        coded.settle(code_list)
    report.list_id, report.batch_id = code_list.pk, batch.pk
    return report


def _add_codes(plan: ImportPlan, batch: Batch, carried: Sequence[Carried], progress: Progress) -> None:
    """Give the file's new codes their ids, and its suggestions to the codes that nobody has answered."""
    new = [record for record in plan.records if not record.id]
    for record in new:
        record.row.suggested = record.suggestions
    updated = [replace(here.row, suggested=r.suggestions) for r, here in plan.drafts if here and r.suggestions]
    rows = [*(record.row for record in new), *updated, *plan.with_cdm_columns]
    code_list, upload = batch.code_list, UploadPlan(batch.code_list.keying, batch.code_list.extra_columns, [])
    if rows:
        upload = changes.plan(code_list, rows, plan.keying, refresh=("suggested", "extra"))
    upload_undo.remember(code_list, upload, batch, carried)
    for record, pk in zip(new, staging.stage(code_list, upload, progress=progress), strict=False):
        record.id = pk
    # Each answer is counted as it is recorded, so its code must not be counted here too.
    touched = {record.id for record in new} | {change.stored.id for change in upload.changes}
    batch.size = len(touched - {record.id for record in plan.answers})


def _record(batch: Batch, records: Sequence[Record], progress: Progress) -> list[int]:
    def rows() -> Iterator[Recorded]:
        for done, record in enumerate(records):
            if not done % 1000:
                progress(done, len(records), "Saving decisions")
            targets = () if record.status == Status.NOT_REVIEWED else record.targets
            yield Recorded(
                record.id,
                Answer(record.status, targets, record.equivalence, record.comment),
                record.author,
                from_millis(record.decided_at) if record.decided_at else None,
                record.machine,
                record.settled,
                record.version,
                {"if_valid": record.if_valid} if record.if_valid and record.status == Status.INVALID_TARGET else {},
            )

    return services.record_many(batch=batch, rows=rows()) if records else []


def _carried(records: Sequence[Record], people: Mapping[str, int]) -> list[Carried]:
    return [
        Carried(code_id=r.id, score=r.score, reviewer="" if r.reviewer in people else r.reviewer, draft=draft)
        for r in records
        if (draft := r.draft()) or r.score or r.reviewer
    ]


def _carry(batch: Batch, records: Sequence[Record], people: Mapping[str, int], progress: Progress) -> None:
    """Store the file's scores, drafts and reviewers. An unassigned code goes to its reviewer, if that is a member."""
    for page in bulk.reported_chunks(records, progress, "Saving suggestions"):
        if rows := _carried(page, people):
            with bulk.turn():
                Carried.objects.bulk_create(
                    rows, update_conflicts=True, unique_fields=["code"], update_fields=["score", "reviewer", "draft"]
                )
        for name in {record.reviewer for record in page} & people.keys():
            with counters.locked(batch.code_list_id):
                theirs = CodeState.objects.filter(pk__in=[r.id for r in page if r.reviewer == name], assignee=None)
                assignment.deal(batch, list(theirs.values_list("pk", flat=True)), [people[name]])
