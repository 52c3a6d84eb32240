"""Codes that wait as "Target no longer valid", and the decision that each gets back once its targets are valid."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from mapper.bulk import chunks
from mapper.codelists.models import Project
from mapper.vocabulary import releases
from mapper.vocabulary.releases import Release
from review.decisions import services, visibility
from review.decisions.answers import Answer
from review.decisions.builders import Recorded
from review.decisions.targets import LiveTargets, with_vocabularies
from review.lists.target_changes import change_of
from review.models import Batch, CodeState, Decision, Status


class Recovery(NamedTuple):
    code_id: int
    code_list_id: int
    batch_id: int | None
    # The answer to store. None means that a switch queued the code, and taking that back is enough.
    row: Recorded | None


def recoverable(release: Release, project: Project | None = None) -> Iterator[Recovery]:
    """The waiting codes, of one project or of all, whose decision holds in this release. Changes nothing."""
    for each in [project] if project else Project.objects.all():
        yield from _recoverable_in(each, release)


def _recoverable_in(project: Project, release: Release) -> Iterator[Recovery]:
    waiting = CodeState.objects.filter(code_list__project=project, status=Status.INVALID_TARGET, decision__isnull=False)
    switches = set(Batch.objects.filter(kind=Batch.Kind.UPGRADE).values_list("pk", flat=True))
    for chunk in chunks(list(waiting.values_list("pk", flat=True))):
        states = list(CodeState.objects.filter(pk__in=chunk))
        visibility.load_answers(states)
        decisions = {state: state.decision for state in states if state.decision}
        with releases.pinned(release):
            mappings = with_vocabularies([Answer.of(decision).targets for decision in decisions.values()])
            live = LiveTargets((target for mapping in mappings for target in mapping), project.pk)
        for (state, decision), mapping in zip(decisions.items(), mappings, strict=True):
            if state.status != Status.INVALID_TARGET or not live.valid(mapping):
                continue
            last = state.last or decision
            queued = last.status == Status.INVALID_TARGET and last.batch_id in switches
            imported = decision.status == Status.INVALID_TARGET and not queued
            if not imported and any(change_of(target, live.concept(target), release) for target in mapping):
                continue
            answer = replace(Answer.of(decision), targets=tuple(map(live.refreshed, mapping)))
            if queued:
                yield Recovery(state.pk, state.code_list_id, last.batch_id, None)
            elif row := _as_first_given(state, decision, answer):
                yield Recovery(state.pk, state.code_list_id, decision.batch_id, row)


def _as_first_given(state: CodeState, decision: Decision, answer: Answer) -> Recorded | None:
    """An import notes what the file said of a target that was not valid. An undo may also lead to such an approval.

    Where the file itself called the target invalid, nobody is known to have approved it, so a person has to.
    """
    if decision.status == Status.APPROVED:
        status, settled = decision.status, True
    elif given := decision.seen.get("if_valid"):
        status, settled = given["status"], given["settled"]
    else:
        return None
    author, when = decision.author_name, decision.decided_at
    answer = replace(answer, status=status)
    return Recorded(state.pk, answer, author, when, machine=decision.machine, settled=settled, version=state.version)


def recover(release: Release, project: Project | None = None) -> int:
    """Give the decisions back, and return how many. Safe to run twice."""
    groups: dict[tuple[int, int | None], list[Recovery]] = defaultdict(list)
    for found in recoverable(release, project):
        groups[found.code_list_id, found.batch_id].append(found)
    recovered = 0
    for (code_list_id, batch_id), group in groups.items():
        # The new rows join the batch that gave the answers, so that undoing it still takes them back.
        batch = Batch.objects.filter(pk=batch_id or 0).first() or Batch.objects.create(
            code_list_id=code_list_id, kind=Batch.Kind.UPGRADE, note=release.label
        )
        rows = [found.row for found in group if found.row]
        recovered += len(rows) - len(services.record_many(batch=batch, rows=rows, counted=batch_id is None))
        recovered += services.answers_undo(batch, among=[found.code_id for found in group if found.row is None])
    return recovered
