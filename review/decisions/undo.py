"""Where an undo returns a code to. That position may be gone, if its batch was undone or its target retired."""

from itertools import chain

from mapper.accounts.models import User
from mapper.codelists.models import CodeList
from review.decisions import visibility
from review.decisions.answers import Answer
from review.decisions.targets import LiveTargets
from review.decisions.transitions import Position, Transition
from review.models.decisions import Batch, CodeState, Decision, Status


def reversals(states: list[CodeState], user: User | None) -> list[Transition]:
    """The transitions that take back the last rows of one list's states. Without a user, they are the machine's."""
    lasts = {state.pk: state.last for state in states if state.last is not None}
    positions = _past_undone_batches({pk: Position(*last.before) for pk, last in lasts.items()})
    invalid = _with_invalid_targets(positions, states[0].code_list_id) if states else set()
    batches = Batch.objects.filter(pk__in={last.batch_id for last in lasts.values() if last.batch_id})
    accepting = set(batches.filter(kind=Batch.Kind.AUTO_ACCEPT).values_list("pk", flat=True))
    found = []
    for state in states:
        last, to = lasts[state.pk], positions[state.pk]
        if to.decision_id in invalid:
            to = to._replace(status=Status.INVALID_TARGET, settled=False, check_sample=False)
        if to.rival_id:  # Version 0.2.0 stored a flagged dispute as a flag.
            to = to._replace(status=Status.DISPUTED)
        row = Decision(
            status=Status.NOT_REVIEWED if to.check_sample and to.status == Status.AUTO_ACCEPTED else to.status,
            undoes=last.pk,
            machine=user is None,
            author_id=user.pk if user else None,
            author_name=user.get_username() if user else "",
        )
        found.append(Transition(state, row, to, raises_version=last.batch_id not in accepting, undone=last))
    return found


def _past_undone_batches(positions: dict[int, Position]) -> dict[int, Position]:
    """Step back past answers whose batch was undone. That undo skipped this code, because it had a later answer."""
    while True:
        rows = Decision.objects.filter(pk__in={at.last_id for at in positions.values() if at.last_id})
        gone = [row for row in rows.values_list("code_id", "before", "batch__undo_started_at") if row[2] is not None]
        if not gone:
            return positions
        positions |= {code_id: Position(*before) for code_id, before, _ in gone}


def _with_invalid_targets(positions: dict[int, Position], code_list_id: int) -> set[int]:
    mapped = (Status.APPROVED, Status.AUTO_ACCEPTED)
    ids = [at.decision_id for at in positions.values() if at.decision_id and at.status in mapped]
    targets = {row.pk: Answer.of(row).targets for row in visibility.with_targets(Decision.objects.filter(pk__in=ids))}
    if not targets:
        return set()
    live = LiveTargets(chain(*targets.values()), CodeList.objects.get(pk=code_list_id).project_id)
    return {pk for pk, mapping in targets.items() if live.valid(mapping) is None}
