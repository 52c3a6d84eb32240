"""Making a list of its own from a column of another, and keeping the two in step.

`review.records.linked` is what combines their answers.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from django.db import transaction
from django.dispatch import receiver
from django.urls import reverse

from mapper import gate
from mapper.accounts.models import User
from mapper.codelists import cells, columns, limits, projects, vocabulary_ids
from mapper.codelists.models import CodeList, ListSettings, Role
from mapper.codelists.rows import EXTRA, FIELDS, TEXT_FIELDS, CodeRow
from mapper.errors import UserError
from mapper.jobs import runner
from mapper.jobs.models import Job
from mapper.progress import Progress, silent
from mapper.vocabulary import lookup
from review.decisions import derived, services
from review.decisions.answers import Answer
from review.decisions.signals import settled
from review.imports import staging
from review.learning import triggers
from review.lists import administration
from review.models import Batch, Status, TargetRole
from review.records import linked, snapshot

FILL_JOB, QUESTIONS_JOB = "fill_linked", "follow_questions"
# Answers to questions that come within this many seconds of each other reach the first list's queue together.
FOLLOW_SECONDS = 2


class Use(NamedTuple):
    """What a column holds, and what that means for its list."""

    label: str
    role: str
    domains: tuple[str, ...]


USES = {
    "unit": Use("Units", TargetRole.MAPS_TO_UNIT.value, ("Unit",)),
    "answer": Use("Answers", TargetRole.MAPS_TO_VALUE.value, ("Meas Value",)),
    "question": Use("Questions", TargetRole.MAPS_TO.value, ("Measurement", "Observation")),
}


def use_of(linked_list: CodeList) -> str:
    return next(name for name, use in USES.items() if use.role == linked_list.linked_role)


def column_choices(code_list: CodeList) -> dict[str, str]:
    """The columns that the list may have values in, each with its header."""
    known = {"code": "code", "name": "name"} | {column: column for column in code_list.key_columns}
    known |= code_list.last_columns
    if "unit" not in known and code_list.codes().exclude(unit="").exists():  # A file of mappings brought the column.
        known["unit"] = "unit"
    own = {field: known[field] for field in TEXT_FIELDS if field in known}
    return own | {EXTRA + header: header for header in code_list.extra_columns}


def require_right(code_list: CodeList, user: User) -> None:
    """Linking creates a list, and shows it to the first list's members, so it takes an admin of the project."""
    gate.get_list(user, code_list.pk, Role.ADMIN)
    gate.get_project(user, code_list.project_id, Role.ADMIN)


@transaction.atomic
def link(code_list: CodeList, *, column: str, holds: str, name: str = "", user: User | None = None) -> CodeList:
    """Create the empty linked list, which `fill` then fills. Without a user, the caller is a command."""
    if user:
        require_right(code_list, user)
    code_list = CodeList.objects.select_for_update().get(pk=code_list.pk)
    code_list.require_open()
    if code_list.linked_from_id:
        raise UserError(f"{code_list} is itself made from a column of another list.")
    use, choices = USES[holds], column_choices(code_list)
    if column not in choices:
        by_header = {columns.fold(header): field for field, header in choices.items()}
        if (column := by_header.get(columns.fold(asked := column), "")) not in choices:
            raise UserError(f"{code_list} has no column “{asked}”. It has: {columns.listing(choices.values())}.")
    if other := linked.lists_of(code_list).filter(linked_role=use.role).first():
        raise UserError(f"{code_list} already takes its {use.label.lower()} from “{other}”. Unlink that first.")
    name = projects.clean_name(name or f"{code_list.name[: projects.MAX_NAME - 12]}: {use.label.lower()}", "list")
    if projects.find_list(name, code_list.project):
        raise UserError(f"The project already has a list called “{name}”. Give the new list another name.")
    _require_values(code_list, column, choices[column])
    source_vocabulary_id = vocabulary_ids.for_new_list(name, code_list.project)
    link_fields = {"linked_from": code_list, "linked_column": column, "linked_role": use.role}
    fields = _settings(code_list, use) | link_fields
    made = code_list.project.new_list(name=name, source_vocabulary_id=source_vocabulary_id, **fields)
    made.save()
    return made


def _require_values(code_list: CodeList, column: str, header: str) -> None:
    if not (values := [row.code for row in _rows(code_list, column)]):
        raise UserError(f"The column “{header}” is empty.")
    # An import makes one code of rows that share a key, and joins their other cells like this.
    if (
        column.startswith(EXTRA)
        and column not in code_list.key_columns
        and (joined := [v for v in values if "; " in v])
    ):
        raise UserError(
            f"A code has several values in “{header}”, such as “{joined[0][:60]}”, and each needs a row of its own. "
            f"Import the list again with “{header}” among the columns that tell codes apart (--key)."
        )


def _settings(code_list: CodeList, use: Use) -> dict[str, Any]:
    """The first list's, so that a link is no way round its review policy or into training, with fitting targets."""
    own = {field.name: getattr(code_list, field.name) for field in ListSettings._meta.fields}
    if use.role == TargetRole.MAPS_TO and (code_list.target_domains or code_list.target_vocabularies):
        return own
    loaded = lookup.facets().domains
    return own | {"target_vocabularies": [], "target_domains": [each for each in use.domains if each in loaded]}


def _rows(code_list: CodeList, column: str) -> list[CodeRow]:
    """One for each distinct value. A vanished code keeps exporting, so its value stays, though without its records."""
    found: dict[str, CodeRow] = {}
    codes = code_list.codes().exclude(state__status=Status.ARCHIVED).order_by("pk")
    for vanished, *fields in codes.values_list("vanished", *FIELDS).iterator(5000):
        row = CodeRow(**dict(zip(FIELDS, fields, strict=True)))
        if value := linked.value_of(row, column):
            # A question's code says little to a ranker or a nurse, and the list has its wording.
            name = row.name if column == "code" else value[: limits.MAX_TERM_LENGTH]
            made = found.setdefault(value, CodeRow(value, name))
            if row.frequency is not None:
                made.frequency = min((made.frequency or 0) + (0 if vanished else row.frequency), cells.MAX_FREQUENCY)
    return list(found.values())


def fill(linked_list: CodeList, progress: Progress = silent) -> None:
    """Give a linked list its column's values and their summed frequencies, and have the new ones ranked."""
    with staging.staging(linked_list):
        if linked_list.linked_from_id is None or linked_list.archived:
            return
        first = CodeList.objects.get(pk=linked_list.linked_from_id)
        refresh = ("frequency", "name") if linked_list.linked_column == "code" else ("frequency",)
        rows = _rows(first, linked_list.linked_column)
        staging.codes_add(linked_list, rows, refresh=refresh, whole=True, progress=progress)
    if lookup.live_release() and linked_list.codes().filter(candidates=None).exists():
        administration.ranking_restart(linked_list, user=None)


def fill_start(linked_list: CodeList, user: User) -> Job:
    params = {"title": f"Fill {linked_list}", "next_url": reverse("codes", args=[linked_list.pk])}
    return runner.start(FILL_JOB, params, user=user, code_list=linked_list)


def unlink(linked_list: CodeList, *, user: User | None = None) -> None:
    """The list and its decisions stay, and the first list takes nothing from it any more."""
    first = linked_list.linked_from
    if user:
        require_right(first or linked_list, user)
    if first is None:
        raise UserError(f"{linked_list} is not linked to another list.")
    first.require_open()
    with triggers.following_access():  # The first list's own members can no longer open it.
        CodeList.objects.filter(pk=linked_list.pk).update(linked_from=None, linked_column="", linked_role="")
    follow_questions_soon(first.pk, delay=0)


def follow_questions(code_list: CodeList, progress: Progress = silent) -> None:
    """Store the answers that the list's codes take from their questions, so that its queue and progress follow."""

    def answers(code_ids: Sequence[int]) -> dict[int, Answer]:
        parts = snapshot.linked_parts(code_list, code_ids)
        taken = ((pk, part) for pk in parts for part in parts[pk] if part.used and part.role == TargetRole.MAPS_TO)
        return {pk: part.answer for pk, part in taken if part.answer}

    with derived.lock(code_list):
        code_list.refresh_from_db()
        questions = linked.lists_of(code_list).filter(linked_role=TargetRole.MAPS_TO).first()
        for batch in derived.standing(code_list, Batch.Kind.QUESTION):
            if questions is None or batch.undo_started_at:
                services.undo_finish(batch, [services.answers_undo], progress=progress)
        if questions and lookup.live_release():
            derived.follow(code_list, Batch.Kind.QUESTION, answers, questions.name, progress)


def follow_questions_soon(code_list_id: int, delay: float = FOLLOW_SECONDS) -> None:
    params = {"title": "Follow the linked lists"}
    runner.start(QUESTIONS_JOB, params, code_list=CodeList(pk=code_list_id), unique=str(code_list_id), delay=delay)


@receiver(staging.imported)
def _after_an_import(code_list: CodeList, **_: Any) -> None:
    """In the importing process, so that a command's import is followed even while no worker runs."""
    if links := list(linked.lists_of(code_list)):
        for linked_list in links:
            fill(linked_list)
        follow_questions(code_list)


@receiver(settled)
def _after_settling(code_list_id: int, **_: Any) -> None:
    with_questions = CodeList.objects.filter(linked_lists=code_list_id).filter(
        linked_lists__linked_role=TargetRole.MAPS_TO
    )
    for pk in with_questions.values_list("pk", flat=True):
        follow_questions_soon(pk)
