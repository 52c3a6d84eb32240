"""Taking back an upload: the codes that it changed get their old values, and those that it added go."""

from typing import Any

from django.db.models import QuerySet

from mapper import bulk
from mapper.accounts.models import User
from mapper.codelists import changes
from mapper.codelists.changes import CodeChange, UploadPlan
from mapper.codelists.keys import Keying
from mapper.codelists.models import CodeList, SortKey, SourceCode
from mapper.errors import UserError
from mapper.progress import Progress, silent
from mapper.vocabulary import lookup
from review.decisions import archiving, counters, derived
from review.imports import reopening, staging
from review.lists import administration
from review.models import Batch, Comment, Decision, Replaced


def remember(code_list: CodeList, plan: UploadPlan, batch: Batch) -> None:
    """Keep what a plan replaces, and have the open `staging` save the batch when it commits."""
    if standing(code_list).filter(undo_started_at__isnull=False).exists():
        raise UserError("An earlier import of codes is still being undone. Wait for that, then try again.")
    if not (plan.new or plan.changes or plan.keying != code_list.keying):
        return
    settings = {name: getattr(code_list, name) for name in ("visible_through", "extra_columns", "last_columns")}
    with bulk.turn():
        Replaced.objects.create(code_list=code_list, settings=settings | {"keying": code_list.keying})
    for chunk in bulk.chunks(plan.changes):
        old = [[c.stored.id, {name: c.stored.value(name) for name in c.values}, bool(c.reopen)] for c in chunk]
        with bulk.turn():
            Replaced.objects.create(code_list=code_list, codes=old)
    batch.code_list, batch.kind = code_list, Batch.Kind.UPLOAD
    batch.size = len(plan.new) + len(plan.changes)
    staging.commit_with(batch)


def standing(code_list: CodeList) -> QuerySet[Batch]:
    """The list's uploads that can still be undone."""
    remembered = Replaced.objects.filter(code_list=code_list).values("batch")
    return code_list.batches.filter(pk__in=remembered, undone_at=None)


def check(batch: Batch) -> None:
    code_list = batch.code_list
    if not batch.replaced.exists():
        raise UserError("The old values of these codes were not kept. Import the earlier file again instead.")
    if later := standing(code_list).filter(pk__gt=batch.pk).order_by("pk").last():
        raise UserError(f"The codes were changed again on {later.created_at:%d %b %Y}. Undo that first.")
    if staging.is_running(code_list):
        raise UserError("An import into this list is under way. Wait for it to finish, then try again.")
    settings = _settings(batch)
    newer = code_list.codes().filter(pk__gt=settings["visible_through"])
    if _keying(settings) != code_list.keying and (_worked_on(newer) or newer.filter(pk__gt=settings["last"]).exists()):
        raise UserError(
            "This changed the list's export codes, and codes that came in since have to stay. To go back, import the "
            "list again with the old key, or change the separator in Settings."
        )


def undo(batch: Batch, user: User | None = None, progress: Progress = silent) -> int:
    """Returns how many codes went back. An added code that somebody has worked on stays, marked as vanished."""
    code_list, settings = batch.code_list, _settings(batch)
    with staging.staging(code_list, user=user):
        added = code_list.codes().filter(pk__gt=settings["visible_through"], pk__lte=settings["last"])
        kept = _worked_on(added)
        deleted = _delete(code_list, [pk for pk in added.values_list("pk", flat=True) if pk not in kept], progress)
        plan = UploadPlan(_keying(settings), code_list.extra_columns, [], changes=_changes_back(batch, kept))
        if not code_list.codes().filter(pk__gt=settings["visible_through"]).exists():
            plan.extra_columns = settings["extra_columns"]
            SortKey.objects.filter(code_list=code_list).delete()  # They name columns by position, and are made again.
        for chunk in bulk.chunks(change.stored.id for change in plan.changes if change.reopen):
            reopening.withdraw_auto_accepts(chunk, since=batch)
        staging.stage(code_list, plan, progress=progress)
        CodeList.objects.filter(pk=code_list.pk).update(last_columns=settings["last_columns"])
    if code_list.visible_through and lookup.live_release():
        administration.ranking_restart(code_list, user=user)
    return deleted + len(plan.changes)


def _settings(batch: Batch) -> dict[str, Any]:
    """The list as it was before the upload, and `last`, its highest code id after it."""
    return dict(batch.replaced.order_by("pk").values_list("settings", flat=True)[0])


def _keying(settings: dict[str, Any]) -> Keying:
    columns, separator, short_codes = settings["keying"]
    return Keying(tuple(columns), separator, short_codes)


def _worked_on(codes: QuerySet[SourceCode]) -> set[int]:
    by_leveret = (Batch.Kind.AUTO_ACCEPT, Batch.Kind.UPLOAD, Batch.Kind.UPGRADE, *derived.KINDS)
    answers = Decision.objects.filter(code__in=codes, undoes=None).exclude(batch__kind__in=by_leveret)
    comments = Comment.objects.filter(code__in=codes)
    return {pk for rows in (answers, comments) for pk in rows.values_list("code_id", flat=True)}


def _delete(code_list: CodeList, code_ids: list[int], progress: Progress) -> int:
    deleted = 0
    for chunk in bulk.chunks(code_ids):
        progress(deleted, len(code_ids), "Removing codes")
        with counters.locked(code_list.pk, in_turn=True) as ledger:
            # A reviewer may have answered one of them a moment ago.
            untouched = set(chunk) - _worked_on(SourceCode.objects.filter(pk__in=chunk))
            archiving.delete(ledger, untouched)
        deleted += len(untouched)
    return deleted


def _changes_back(batch: Batch, kept: set[int]) -> list[CodeChange]:
    """Only what still differs, so that an interrupted undo can run again."""
    stored = {code.id: code for code in changes.stored_codes(batch.code_list)}
    old = [entry for codes in batch.replaced.values_list("codes", flat=True).iterator() for entry in codes]
    found = []
    for pk, values, was_decisive in (*old, *((pk, {"vanished": True}, False) for pk in kept)):
        if pk in stored and (values := {name: v for name, v in values.items() if v != stored[pk].value(name)}):
            found.append(changes.change_of(stored[pk], values, changes.DECISIVE if was_decisive else ()))
    return found
