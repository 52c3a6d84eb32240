"""Adding codes to a list and changing them: all or nothing, and never in a long transaction.

New codes are written above `CodeList.visible_through`, and changes to old ones as PendingChanges. One short
transaction then commits the import. What a killed import leaves before that is dropped or taken back, and what it
leaves after that is finished: by the next import or export, or by a job.
"""

import threading
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from types import SimpleNamespace
from typing import cast

from django.conf import settings
from django.db import connection, transaction
from django.db.models import Max, QuerySet
from django.dispatch import Signal
from filelock import FileLock, Timeout

from mapper import bulk
from mapper.accounts.models import User
from mapper.codelists import changes, columns, projects, reading, sample, tables, vocabulary_ids
from mapper.codelists.keys import Keying
from mapper.codelists.models import CodeList, PendingChange, Project, SourceCode
from mapper.codelists.problems import Problems
from mapper.codelists.rows import FIELDS, TEXT_FIELDS, CodeRow
from mapper.jobs import runner
from mapper.jobs.models import Job, JobStatus
from mapper.progress import Progress, silent
from mapper.ranking.models import Candidates
from review.browse import sort_keys
from review.decisions import counters, services, transitions
from review.decisions.selectors import states_refresh
from review.imports import reopening
from review.models import Batch, CodeState, Ledger, Replaced, Status

# Sent with `code_list` once an import, or the undo of one, has been applied in full.
imported = Signal()

_RANKED_BY = {*TEXT_FIELDS, "supplied"}
# The commit applies many changes, so most uploads land at once. The rest go in small steps, so saves wait little.
_LATER_BATCH = 500
# Changes to these alone leave a code's searched and sorted text as it was.
_NOT_TEXT = {"frequency", "vanished", "key", "supplied", "suggested"}


@dataclass
class _Import:
    keying: Keying
    extra_columns: list[str]
    batch: Batch | None = None


class _Open(threading.local):
    def __init__(self) -> None:
        self.imports: dict[int, _Import] = {}


_open = _Open()


@transaction.atomic
def get_or_create_list(name: str, source_vocabulary: str = "", project: Project | None = None) -> CodeList:
    """Without a project, the list may be in any, and a new one joins the default project."""
    if found := projects.find_list(name, project):
        return found
    project = project or Project.default()
    if project.pk is None:
        project.save()
    code_list = project.new_list(name=projects.clean_name(name, "list"))
    code_list.source_vocabulary_id = vocabulary_ids.for_new_list(code_list.name, project, source_vocabulary)
    code_list.save()
    return code_list


def load_sample_list() -> CodeList:
    """The demo's list. Loading it again changes nothing."""
    table = tables.read_table(sample.PATH)
    code_list = get_or_create_list(sample.NAME, "SAMPLE")
    codes_add(code_list, reading.parse(table, columns.guess(table.headers), Problems()))
    return code_list


@contextmanager
def staging(code_list: CodeList, *, user: User | None = None) -> Iterator[None]:
    """One import. Codes added inside, and whatever is recorded on them, appear together when it ends without error.

    Imports into one list take turns. The lock is the operating system's, so it ends with a killed process.
    """
    if code_list.pk in _open.imports:
        yield
        return
    with _lock(code_list), bulk.many_rows():
        _recover(code_list)
        staged = _open.imports[code_list.pk] = _Import(code_list.keying, code_list.extra_columns)
        try:
            yield
            _commit(code_list, staged, user)
        except (Exception, KeyboardInterrupt):
            if not connection.needs_rollback:
                _recover(code_list)
            raise
        finally:
            del _open.imports[code_list.pk]
        _apply_committed(code_list)
    imported.send(CodeList, code_list=code_list)


def codes_add(
    code_list: CodeList,
    rows: Sequence[CodeRow],
    *,
    keying: Keying | None = None,
    refresh: Collection[str] = (),
    whole: bool = False,
    progress: Progress = silent,
) -> list[int]:
    """Add the codes that are new, and return each row's id. Rows with one key are one code, and the first counts.

    A code that is already there takes only the fields named in `refresh`. Call this once per `staging`.
    """
    with staging(code_list):
        plan = changes.plan(code_list, rows, keying or code_list.keying, refresh=refresh, whole=whole)
        return stage(code_list, plan, progress=progress)


def stage(code_list: CodeList, plan: changes.UploadPlan, *, progress: Progress = silent) -> list[int]:
    """Write a plan that was made inside this `staging`."""
    staged = _open.imports[code_list.pk]
    staged.keying, staged.extra_columns = plan.keying, plan.extra_columns
    ids, done, total = dict(plan.ids), 0, len(plan.new) + len(plan.changes)
    for new in bulk.chunks(plan.new):
        progress(done, total, "Saving codes")
        ids.update(_insert(code_list, new))
        done += len(new)
    for changed in bulk.chunks(sorted(plan.changes, key=lambda change: not change.reopen)):
        progress(done, total, "Saving codes")
        rows = [
            {"code_list_id": code_list.pk, "code_id": code.id, "values": values, "reopen": reopen, "was": was}
            for code, values, reopen, was in changed
        ]
        statement = bulk.insert(PendingChange, rows)
        with bulk.turn():
            statement.execute()
        done += len(changed)
    return [ids[key] for key in plan.keys]


def commit_with(batch: Batch) -> None:
    """Save an import's batch only if this `staging` commits. What the import `Replaced` then joins the batch."""
    _open.imports[batch.code_list_id].batch = batch


def is_running(code_list: CodeList) -> bool:
    try:
        with _lock(code_list).acquire(blocking=False):
            return False
    except Timeout:
        return True


def provisional(batch: Batch) -> None:
    """Save a batch that is taken back unless this `staging` commits, even if the process is killed."""
    with bulk.turn():
        batch.save()
        CodeList.objects.filter(pk=batch.code_list_id).update(unfinished_batch=batch.pk)
        _recover_later(batch.code_list)


def _insert(code_list: CodeList, new: Sequence[changes.New]) -> dict[str, int]:
    rows = [
        {"code_list_id": code_list.pk, "key": key, "export_code": export_code} | {f: getattr(row, f) for f in FIELDS}
        for key, export_code, row in new
    ]
    codes = bulk.insert(SourceCode, rows)
    copies = [CodeState.copies(cast(SourceCode, SimpleNamespace(**row))) for row in rows]
    with bulk.turn():
        last = SourceCode.objects.aggregate(last=Max("id"))["last"] or 0
        codes.execute()
        # By id alone: with the list in the query, SQLite may walk all of the list's keys.
        written = SourceCode.objects.filter(id__gt=last).values_list("id", "code_list_id", "key")
        ids = {key: pk for pk, owner, key in written if owner == code_list.pk}
        for code, state in zip(new, copies, strict=True):
            state.update(code_id=ids[code.key], code_list_id=code_list.pk)
        bulk.insert(CodeState, copies).execute()
    return ids


def _commit(code_list: CodeList, staged: _Import, user: User | None) -> None:
    last = SourceCode.objects.filter(code_list=code_list).aggregate(last=Max("id"))["last"] or 0
    reopens = PendingChange.objects.filter(code_list=code_list).exclude(reopen="").exists()
    with bulk.turn():
        if staged.batch:
            staged.batch.save()
            replaced = Replaced.objects.filter(code_list=code_list, batch=None)
            first = replaced.earliest("pk")
            replaced.filter(pk=first.pk).update(settings=first.settings | {"last": last})
            replaced.update(batch=staged.batch)
        elif reopens:
            note = "Reopened because the code changed"
            Batch.objects.create(code_list=code_list, kind=Batch.Kind.UPLOAD, author=user, note=note)
        CodeList.objects.filter(pk=code_list.pk).update(
            visible_through=last,
            extra_columns=staged.extra_columns,
            key_columns=list(staged.keying.columns),
            key_separator=staged.keying.separator,
            short_codes=staged.keying.short_codes,
            changes_committed=True,
            unfinished_batch=None,
        )
        code_list.refresh_from_db()
        if not _apply_batch(code_list, bulk.CHUNK_SIZE):
            _recover_later(code_list)


def recover(code_list: CodeList) -> None:
    """Finish or drop whatever a killed import left. If an import is running, look again later."""
    try:
        with _lock(code_list).acquire(blocking=False):
            _recover(code_list)
    except Timeout:
        _recover_later(code_list)
    code_list.refresh_from_db()


def _recover_later(code_list: CodeList) -> None:
    params = {"title": "Tidy up if an import was interrupted"}
    runner.start("finish_upload", params, code_list=code_list, unique=str(code_list.pk), delay=60)


def _recovery_jobs(code_list: CodeList) -> QuerySet[Job]:
    return Job.objects.filter(kind="finish_upload", code_list=code_list, status=JobStatus.WAITING)


def _lock(code_list: CodeList) -> FileLock:
    return FileLock(settings.LEVERET_HOME / "locks" / f"list-{code_list.pk}.lock")


def _recover(code_list: CodeList) -> None:
    _apply_committed(code_list)
    _delete(PendingChange.objects.filter(code_list=code_list))
    _delete(Replaced.objects.filter(code_list=code_list, batch=None))
    _delete(SourceCode.objects.filter(code_list=code_list, id__gt=code_list.visible_through))
    if code_list.unfinished_batch:
        services.undo_finish(Batch.objects.get(pk=code_list.unfinished_batch), [services.answers_undo])
        CodeList.objects.filter(pk=code_list.pk).update(unfinished_batch=None)
        _recovery_jobs(code_list).delete()


def _delete(rows: QuerySet) -> None:
    for batch in bulk.chunks(list(rows.values_list("pk", flat=True))):
        with bulk.turn():
            rows.model.objects.filter(pk__in=batch).delete()


def _apply_committed(code_list: CodeList) -> None:
    code_list.refresh_from_db()
    while code_list.changes_committed:
        with bulk.turn():
            _apply_batch(code_list, _LATER_BATCH)
        code_list.refresh_from_db()


def _apply_batch(code_list: CodeList, size: int) -> bool:
    """Apply the next committed changes, and say whether they were the last."""
    pending = PendingChange.objects.filter(code_list=code_list)
    if batch := list(pending.order_by("id")[:size]):
        values = {change.code_id: change.values for change in batch}
        with counters.locked(code_list.pk) as totals:
            for statement in bulk.update(SourceCode, values):
                statement.execute()
            reworded = {pk for pk in values if not _NOT_TEXT.issuperset(values[pk])}
            _set_frequencies(
                totals, {pk: v["frequency"] for pk, v in values.items() if "frequency" in v and pk not in reworded}
            )
            states_refresh(code_list, reworded)
            sort_keys.refresh(code_list, reworded)
            Candidates.objects.filter(pk__in=[pk for pk in values if not _RANKED_BY.isdisjoint(values[pk])]).delete()
            reopening.follow(code_list, batch)
        pending.filter(id__lte=batch[-1].pk).delete()
    if pending.exists():
        return False
    CodeList.objects.filter(pk=code_list.pk).update(changes_committed=False)
    _recovery_jobs(code_list).delete()
    return True


def _set_frequencies(totals: Ledger, frequencies: dict[int, int | None]) -> None:
    """Most uploads change every frequency and little else, so this reads no code and rewrites no text."""
    states = list(CodeState.objects.filter(pk__in=frequencies).only(*counters.COUNTED))
    with counters.changing(totals, states):
        for state in states:
            state.frequency = frequencies[state.pk] or 0
        totals.revision += any(state.status == Status.APPROVED for state in states)
    transitions.store(states, "frequency")
