"""Checking a batch: freeze it, draw its sample, and settle it or send it back.

A list has one check at a time. Every step can be repeated, because answers are read afresh from the codes' states.
"""

import random

from django.db import transaction
from django.db.models import F, Q, QuerySet
from django.utils import timezone

from mapper.bulk import chunks
from mapper.codelists.models import CodeList
from ml.acceptance import stages
from review.auto_accept import evidence, planning
from review.decisions import services
from review.decisions.answers import Answer
from review.decisions.selectors import states_of
from review.decisions.visibility import with_targets
from review.learning import triggers
from review.models import Acceptance, CodeState, Decision, Phase, Status
from review.models.decisions import FINAL, PENDING, Lane


def standing(code_list: CodeList) -> QuerySet[Acceptance]:
    return code_list.acceptances.filter(batch__undo_started_at=None).select_related("batch")


def skip(code_id: int) -> None:
    """A reviewer passed over this code. If it was drawn for a check, it counts as not right and is left to people."""
    if not CodeState.objects.filter(pk=code_id, check_sample=True).exists():
        return
    checks = Acceptance.objects.filter(
        phase=Phase.CHECKING, batch__undo_started_at=None, batch__decisions__code_id=code_id
    )
    with transaction.atomic():
        acceptance = Acceptance.objects.select_for_update().filter(pk__in=checks).only("skipped", "code_list").first()
        if acceptance is None:
            return
        acceptance.skipped = sorted({*acceptance.skipped, code_id})
        acceptance.save(update_fields=["skipped"])
    services.answers_undo(acceptance.batch, among=[code_id])
    triggers.follow_soon(acceptance.code_list_id)


def advance(code_list: CodeList) -> None:
    """Weigh the answers that have come in since last time."""
    for acceptance in standing(code_list).filter(phase__in=(Phase.CHECKING, Phase.CLOSING)):
        if acceptance.phase == Phase.CHECKING:
            _weigh(acceptance)
        if acceptance.phase == Phase.CLOSING:
            _close(acceptance)
    _return_revived(code_list)


def _return_revived(code_list: CodeList) -> None:
    """Return to the queue the auto-accepts that an undo brought back after their check, which does not cover them."""
    closed = standing(code_list).filter(phase=Phase.CLOSED, waived=False)
    uncovered = Q(settled=False) | Q(decision__batch__in=closed.filter(confirmed=0).values("pk"))
    revived = states_of(code_list).filter(uncovered, status=Status.AUTO_ACCEPTED)
    for acceptance in closed.filter(pk__in=revived.values("decision__batch")):
        own = revived.filter(decision__batch=acceptance.batch)
        if _answered_by_undone_batch(own.filter(check_sample=True)):
            # The verdict rested on a bulk action or an import that was a mistake, so the whole batch returns.
            Acceptance.objects.filter(pk=acceptance.pk).update(confirmed=0, settled=0)
            services.answers_undo(acceptance.batch)
        else:
            services.answers_undo(acceptance.batch, among=list(own.values_list("pk", flat=True)))


def _answered_by_undone_batch(states: QuerySet[CodeState]) -> bool:
    later = Decision.objects.filter(code__state__in=states, pk__gt=F("code__state__decision_id"), status__in=FINAL)
    return later.filter(batch__undo_started_at__isnull=False).exists()


def begin_next(code_list: CodeList) -> None:
    """Start a check if none is running and a batch is ready. A pool is ready when checking it saves work."""
    if standing(code_list).filter(phase__in=(Phase.CHECKING, Phase.CLOSING)).exists():
        return
    for acceptance in standing(code_list).filter(phase__in=(Phase.POOLING, Phase.WAITING)):
        if _freeze(acceptance):
            advance(code_list)
            return


def _freeze(acceptance: Acceptance) -> bool:
    """Fix the batch's members and the order in which they are drawn, if it is ready. Returns whether a check began."""
    code_list, accepted = acceptance.code_list, acceptance.still_accepted()
    members = [member for member in accepted if not member.doubted]
    if members:
        curve = planning.calibrate(evidence.trials(code_list)).curve([member.confidence for member in members])
        precision, risk = code_list.required_precision, planning.risk(code_list)
        outlook = stages.outlook(curve, len(members), precision, risk)
        more_may_come = code_list.auto_accept and states_of(code_list).filter(lane__lt=Lane.CLOSED).exists()
        if acceptance.phase == Phase.POOLING and not outlook.worthwhile and more_may_come:
            return False
        acceptance.frozen_at, acceptance.model_version = timezone.now(), planning.model_version(acceptance.code_list)
        acceptance.precision, acceptance.risk = precision, risk
        acceptance.members = [[member.code_id, member.score] for member in members]
        acceptance.order = random.sample(range(len(members)), len(members))
        acceptance.sizes, acceptance.error_rates = outlook.sizes, outlook.error_rates
    # The codes that the newest ranking doubts go back to the queue, so that none settles with the sure ones.
    services.answers_undo(acceptance.batch, among=[member.code_id for member in accepted if member.doubted])
    acceptance.phase = Phase.CHECKING if members else Phase.CLOSED
    acceptance.save()
    return bool(members)


def _weigh(acceptance: Acceptance) -> None:
    assert acceptance.precision is not None and acceptance.risk is not None
    # An admin who asks for a higher precision during a check gets it. A lower one waits for the next batch.
    acceptance.precision = max(acceptance.precision, acceptance.code_list.required_precision)
    code_ids = [pk for pk, _ in acceptance.members]
    by_code = _answers(acceptance)
    answers = {place: by_code[pk] for place, pk in enumerate(code_ids) if pk in by_code}
    step = stages.advance(
        acceptance.order, answers, acceptance.sizes, acceptance.error_rates, acceptance.precision, acceptance.risk
    )
    if step.ask:
        # The order in which a queue shows them does not matter: the test reads the answers in the order drawn.
        services.check_draw(batch=acceptance.batch, code_ids=[code_ids[place] for place in step.ask])
    else:
        acceptance.phase = Phase.CLOSING
        if step.confirmed < len(code_ids):
            # If no code was confirmed, the threshold is raised past the middle of the first stage.
            acceptance.raised_to = acceptance.members[step.confirmed or acceptance.sizes[0] // 2][1]
    acceptance.checked, acceptance.wrong = len(answers), len(answers) - sum(answers.values())
    acceptance.confirmed, acceptance.under_test, acceptance.to_check = step.confirmed, step.size, step.checks
    changed = ["phase", "precision", "raised_to", "checked", "wrong", "confirmed", "under_test", "to_check"]
    acceptance.save(update_fields=changed)


def _answers(acceptance: Acceptance) -> dict[int, bool]:
    """Whether the machine was right, for each code that is no longer auto-accepted. Only the same targets are right."""
    made = acceptance.batch.decisions.all()
    moved_on = CodeState.objects.filter(pk__in=made.values("code_id")).exclude(status__in=PENDING)
    rows = list(moved_on.exclude(acceptance.untouched()).values_list("pk", "status", "decision_id"))
    answers = {pk: False for pk, _, _ in rows}
    for chunk in chunks(row for row in rows if row[1] in FINAL):
        given = Decision.objects.filter(pk__in=[row[2] for row in chunk], machine=False)
        # A bulk approval of whatever each code shows says nothing about whether that was right.
        given = given.exclude(batch__as_shown=True)
        mappings = {row.code_id: Answer.of(row).mapping for row in with_targets(given)}
        for row in with_targets(made.filter(code_id__in=mappings).order_by("pk")):
            answers[row.code_id] = Answer.of(row).mapping == mappings[row.code_id]
    deleted = {pk for pk, _ in acceptance.members}.difference(made.values_list("code_id", flat=True))
    return answers | dict.fromkeys((*acceptance.skipped, *deleted), False)


def _close(acceptance: Acceptance) -> None:
    code_ids = [pk for pk, _ in acceptance.members]
    services.answers_undo(acceptance.batch, among=code_ids[acceptance.confirmed :])
    acceptance.settled = services.settle(batch=acceptance.batch, among=code_ids[: acceptance.confirmed])
    acceptance.phase = Phase.CLOSED
    acceptance.save(update_fields=["phase", "settled"])
