"""Answers that need no judgement, because they follow from a vocabulary or from a linked list of questions.

They are stored as the machine's, so they never train, and they are written only where no person has had a say. All
that one source has written on a list is one batch, whose note names the source, so that one undo takes it all back.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from django.conf import settings
from django.db.models import F, Q, QuerySet
from filelock import BaseFileLock, FileLock

from mapper import bulk
from mapper.codelists.models import CodeList
from mapper.progress import Progress, silent
from review.decisions import services
from review.decisions.answers import Answer
from review.decisions.builders import Recorded
from review.decisions.targets import TargetSpec
from review.models.decisions import DONE, PENDING, Batch, CodeState, Status, Target

KINDS = (Batch.Kind.VOCABULARY, Batch.Kind.QUESTION)
SETTLED_BY_VOCABULARY = Q(status=Status.APPROVED, decision__batch__kind=Batch.Kind.VOCABULARY)
_WITH_PEOPLE = (*PENDING, Status.FLAGGED, Status.ARCHIVED)
_COMPARED = ("role", "vocabulary", "code", "domain")

# Given some code ids, it returns the answers of those that the source has one for.
AnswerSource = Callable[[Sequence[int]], Mapping[int, Answer]]


class OpenCode(NamedTuple):
    """A code that no person has answered."""

    version: int
    status: str
    # Its decision, if that came from the source that is asking.
    own_decision: int | None


def open_codes(code_ids: Iterable[int], kind: str) -> dict[int, OpenCode]:
    """Those of the codes that this kind of source may answer. A question gives way to the vocabulary."""
    columns = ("version", "status", "decision", "decision__status", "decision__batch__kind")
    rows = CodeState.objects.filter(pk__in=code_ids).values_list("pk", *columns, "decision__machine", "last__machine")
    found = {}
    for pk, version, status, decision, decided, source, *by_machine in rows:
        # A decision that is itself a reopening has taken the place of a person's proposal.
        is_a_persons = False in by_machine or status in _WITH_PEOPLE or decided == Status.REOPENED
        gives_way = kind == Batch.Kind.QUESTION and source == Batch.Kind.VOCABULARY and status in DONE
        if not (is_a_persons or gives_way):
            found[pk] = OpenCode(version, status, decision if source == kind else None)
    return found


def lock(code_list: CodeList) -> BaseFileLock:
    """The lock for writing or withdrawing derived answers, so that a run on old settings cannot finish last."""
    return FileLock(settings.LEVERET_HOME / "locks" / f"derived-{code_list.pk}.lock")


def standing(code_list: CodeList, kind: str) -> QuerySet[Batch]:
    return code_list.batches.filter(kind=kind, undone_at=None)


def changes(
    code_list: CodeList, kind: str, source: AnswerSource, author: str, progress: Progress = silent
) -> Iterator[Recorded]:
    """The rows that would bring the list into line with the source. Changes nothing."""
    ids = list(code_list.codes().order_by("pk").values_list("pk", flat=True))
    for chunk in bulk.reported_chunks(ids, progress, f"Following {author}"):
        codes = open_codes(chunk, kind)
        answers, stored = source(list(codes)), _stored_targets(codes.values())
        for pk, code in codes.items():
            answer = answers.get(pk, Answer(Status.NOT_REVIEWED))
            same = code.status == answer.status and stored.get(code.own_decision, set()) == _compared(answer.targets)
            if not same if code.own_decision else pk in answers:
                yield Recorded(pk, answer, author, machine=True, settled=pk in answers, version=code.version)


def _compared(targets: Iterable[TargetSpec]) -> set[tuple[str, ...]]:
    return {tuple(getattr(target, name) for name in _COMPARED) for target in targets}


def _stored_targets(codes: Iterable[OpenCode]) -> dict[int | None, set[tuple[str, ...]]]:
    found: dict[int | None, set[tuple[str, ...]]] = {}
    stored = Target.objects.filter(decision__in=[code.own_decision for code in codes if code.own_decision])
    for decision, *values in stored.values_list("decision", *_COMPARED):
        found.setdefault(decision, set()).add(tuple(values))
    return found


def follow(code_list: CodeList, kind: str, source: AnswerSource, author: str, progress: Progress = silent) -> None:
    """Store the source's answers, and withdraw those that it no longer gives. Safe to run twice."""
    batch = standing(code_list, kind).first()
    for rows in bulk.chunks(changes(code_list, kind, source, author, progress)):
        batch = batch or Batch.objects.create(code_list=code_list, kind=kind, note=author)
        services.record_many(batch=batch, rows=rows, counted=False)
    if batch:
        answered = CodeState.objects.filter(decision__batch=batch, last=F("decision"), settled=True)
        Batch.objects.filter(pk=batch.pk).update(size=answered.count())
