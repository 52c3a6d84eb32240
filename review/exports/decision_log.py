"""The decision log: every answer, undo and comment of a list or a project, as one person may see them."""

from collections.abc import Iterator
from typing import IO

from mapper.accounts.models import User
from mapper.bulk import chunks
from mapper.codelists.models import CodeList
from mapper.csv_writing import csv_rows, spreadsheet_safe
from mapper.progress import Progress, silent
from review.decisions import history
from review.decisions.selectors import states_of
from review.exports import consistent_read
from review.exports.stored import ListOrProject
from review.models import CodeState

# What `--format` and the API call it. It differs from person to person, so no release holds it.
NAME, SUFFIX = "log", "-decision-log.csv"
COLUMNS = (
    *("list", "source_vocabulary_id", "source_code", "source_name", "time", "author", "machine", "kind", "event"),
    *("status", "target_concept_ids", "targets", "equivalence", "comment", "undone", "vocabulary_release", "note"),
)


def write(*, subject: ListOrProject, user: User | None, out: IO[bytes], progress: Progress = silent) -> int:
    """Code by code, oldest event first. Without a user, it hides what is hidden from anyone. Returns its rows."""
    rows = 0
    # One transaction, so that an answer cannot become secret between reading a code's state and its history.
    with consistent_read.read_transaction(progress) as report, csv_rows(out, COLUMNS, "utf-8-sig") as add:
        code_lists = consistent_read.lists_of(subject)
        for done, code_list in enumerate(code_lists):
            report(done, len(code_lists), "Reading the history")
            for cells in _rows(code_list, user):
                add(map(spreadsheet_safe, cells))
                rows += 1
    return rows


def _rows(code_list: CodeList, user: User | None) -> Iterator[tuple[str, ...]]:
    for ids in chunks(list(states_of(code_list).order_by("pk").values_list("pk", flat=True))):
        states = list(CodeState.objects.filter(pk__in=ids).select_related("code", "proposal", "rival").order_by("pk"))
        events = history.of_codes(code_list, user, states)
        for state in states:
            code = (code_list.name, code_list.source_vocabulary_id, state.code.export_code, state.code.name)
            yield from ((*code, *_cells(event)) for event in reversed(events[state.pk]))


def _cells(event: history.Event) -> tuple[str, ...]:
    who = (event.at.isoformat(timespec="seconds"), event.author, str(int(event.machine)))
    ids = ";".join(str(target.concept_id) for target in event.targets if target.concept_id)
    targets = "; ".join(f"{target} {target.name} ({target.role})".strip() for target in event.targets)
    what = (event.kind, event.title, event.status, ids, targets, event.equivalence, event.comment)
    return *who, *what, str(int(event.undone)), event.vocabulary_release, event.note
