"""Reading a list, or all of a project's lists, as they stood at one moment, while reviewers go on saving."""

import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from itertools import count

from django.db import connection, connections, transaction

from mapper.codelists.models import CodeList, Stage
from mapper.errors import UserError
from mapper.progress import Progress, silent
from mapper.vocabulary import releases
from review.decisions import batch_jobs
from review.decisions.selectors import half_applied
from review.exports import headings
from review.exports.stored import ListOrProject
from review.imports import staging
from review.local_concepts import cdm_tables
from review.models import LocalConcept
from review.records import linked, snapshot, source_ids
from review.records.types import Heading, Record

BUSY = (
    "An upload, import, bulk action or undo is still being applied to the list “{}”, and an export never holds half "
    "of one. Try again in a moment."
)
# How often, a second apart, to look for a moment at which no change is half applied.
ATTEMPTS = 15


def lists_of(subject: ListOrProject) -> list[CodeList]:
    """Read afresh, oldest first. An archived list can be exported alone, but is no part of its project's files."""
    subject.refresh_from_db()
    if isinstance(subject, CodeList):
        return [subject]
    if not (code_lists := list(subject.lists.filter(stage=Stage.OPEN).order_by("pk"))):
        raise UserError(f"{subject} has no lists that are not archived, so there is nothing to export.")
    return code_lists


@contextmanager
def reading(
    subject: ListOrProject,
    progress: Progress = silent,
    *,
    drafts: bool = True,
    numbered: bool = False,
    local_concepts: bool = False,
    only: Sequence[int] | None = None,
    release_name: str = "",
) -> Iterator[tuple[Heading, Iterator[Record]]]:
    """The heading and the records. Use the records inside the block, and write nothing to the database there.

    With `numbered`, every record has a source concept id, and with `local_concepts` the heading has their rows.
    `only` picks codes of a single list.
    """
    for attempt in count(1):
        code_lists = lists_of(subject)
        for code_list in code_lists:
            if code_list.is_half_written:
                staging.recover(code_list)
        if numbered:
            source_ids.assign(lists_of(subject))
        with read_transaction(progress) as report:
            code_lists = lists_of(subject)
            # An import may have added codes since they were numbered, a moment ago.
            busy = [*filter(_is_half_changed, code_lists), *(source_ids.unnumbered(code_lists) if numbered else ())]
            if not busy:
                with releases.pinned(snapshot.live_release()) as vocabulary:
                    heading = headings.of(subject, code_lists, vocabulary, release_name)
                    if numbered:
                        own = LocalConcept.objects.filter(project=heading.project_id)
                        heading = replace(heading, local_concept_names=dict(own.values_list("concept_id", "name")))
                    if local_concepts:
                        heading = replace(heading, local_concepts=cdm_tables.rows(heading.project_id))
                    yield heading, _records(code_lists, report, drafts, only)
                return
        batch_jobs.refuse_if_stalled(busy[0])
        # Waiting inside the caller's transaction would hold up the very change that we wait for.
        if attempt == ATTEMPTS or connection.in_atomic_block:
            raise UserError(BUSY.format(busy[0]))
        progress(0, 0, f"Waiting for a change to {busy[0]} to finish")
        time.sleep(1)


def _is_half_changed(code_list: CodeList) -> bool:
    """Large changes span many transactions, so even a database snapshot can hold only a part of one."""
    return any(each.is_half_written or half_applied(each).exists() for each in (code_list, *linked.lists_of(code_list)))


def _records(
    code_lists: list[CodeList], progress: Progress, drafts: bool, only: Sequence[int] | None
) -> Iterator[Record]:
    for position, code_list in enumerate(code_lists):

        def by_lists(done: int, total: int, message: str = "", position: int = position) -> None:
            progress(position, len(code_lists), "Reading the lists")

        yield from snapshot.records(code_list, by_lists if code_lists[1:] else progress, drafts=drafts, only=only)


@contextmanager
def read_transaction(progress: Progress) -> Iterator[Progress]:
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
