"""Reading a list as it stood at one moment, while reviewers go on saving."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count

from django.db import connection, connections, transaction
from django.utils import timezone

from mapper.codelists.models import CodeList
from mapper.errors import UserError
from mapper.progress import Progress, silent
from mapper.vocabulary import releases
from review.decisions import resuming
from review.decisions.selectors import half_applied
from review.imports import staging
from review.records import linked, snapshot
from review.records.types import Heading, Record

BUSY = (
    "An upload, import, bulk action or undo is still being applied to this list, and an export never holds half of "
    "one. Try again in a moment."
)
# How often, a second apart, to look for a moment at which no change is half applied.
ATTEMPTS = 15


@contextmanager
def reading(
    code_list: CodeList, progress: Progress = silent, *, drafts: bool = True, release_name: str = ""
) -> Iterator[tuple[Heading, Iterator[Record]]]:
    """The list's heading and records. Use the records inside the block, and write nothing to the database there."""
    for attempt in count(1):
        code_list.refresh_from_db()
        if code_list.is_half_written:
            staging.recover(code_list)
        with _read_transaction(progress) as report:
            code_list.refresh_from_db()
            if not _is_half_changed(code_list):
                with releases.pinned(snapshot.live_release()) as vocabulary:
                    heading = _heading(code_list, vocabulary, release_name)
                    yield heading, snapshot.records(code_list, report, drafts=drafts)
                return
        resuming.refuse_if_stalled(code_list)
        # Waiting inside the caller's transaction would hold up the very change that we wait for.
        if attempt == ATTEMPTS or connection.in_atomic_block:
            raise UserError(BUSY)
        progress(0, 0, "Waiting for a change to the list to finish")
        time.sleep(1)


def _is_half_changed(code_list: CodeList) -> bool:
    """Large changes span many transactions, so even a database snapshot can hold only a part of one."""
    return any(each.is_half_written or half_applied(each).exists() for each in (code_list, *linked.lists_of(code_list)))


def _heading(code_list: CodeList, vocabulary: releases.Release, release_name: str) -> Heading:
    return Heading(
        code_list.name,
        code_list.source_vocabulary_id,
        tuple(code_list.extra_columns),
        code_list.keying,
        vocabulary.label,
        vocabulary.has_omop_ids,
        timezone.localdate(),
        release_name,
    )


@contextmanager
def _read_transaction(progress: Progress) -> Iterator[Progress]:
    """A transaction in which every query sees the same data, and which takes no lock that a writer needs.

    Reporting a job's progress is a write, so the function that this yields does it from another thread, which has a
    database connection of its own.
    """
    if connection.in_atomic_block:
        yield progress
        return
    with ThreadPoolExecutor(1) as reporter, transaction.atomic() if connection.vendor != "sqlite" else _deferred():
        if connection.vendor == "postgresql":
            with connection.cursor() as cursor:
                cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")

        def report(done: int, total: int, message: str = "") -> None:
            reporter.submit(progress, done, total, message).result()

        try:
            yield report
        finally:
            reporter.submit(connections.close_all)


@contextmanager
def _deferred() -> Iterator[None]:
    """On SQLite, `transaction.atomic` is set to take the write lock at once, which would block every reviewer."""
    with connection.cursor() as cursor:
        cursor.execute("BEGIN DEFERRED")
    try:
        yield
    finally:
        connection.rollback()
