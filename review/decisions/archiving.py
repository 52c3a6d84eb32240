"""Archiving codes, bringing them back, and deleting them. `review.decisions.bulk_actions` runs these chunk by chunk.

Archiving is a row in the code's history, and bringing the code back undoes that row. Only an archived code can be
deleted, so nobody can answer it between the preview and the deletion.
"""

from collections.abc import Collection, Sequence

from django.db.models import TextChoices

from mapper import bulk
from mapper.accounts.models import User
from mapper.codelists import keys
from mapper.codelists.changes import DECISIVE
from mapper.codelists.models import SourceCode
from mapper.errors import UserError
from mapper.progress import Progress, silent
from review.decisions import builders, counters, transitions
from review.decisions.selectors import read_states
from review.decisions.transitions import THIS, Position, Transition
from review.decisions.undo import reversals
from review.models.decisions import Batch, Claim, CodeState, Decision, Ledger, Status


class Move(TextChoices):
    """What is done to the codes. Each label becomes the note of the batch."""

    ARCHIVE = "archive", "Archived"
    BRING_BACK = "bring_back", "Brought back"
    DELETE = "delete", "Deleted"


def refusal(move: str, status: str) -> str:
    """Why a code of this status is left alone. Empty if it is not."""
    if move == Move.ARCHIVE:
        return "already archived" if status == Status.ARCHIVED else ""
    return "" if status == Status.ARCHIVED else "not archived"


def apply(ledger: Ledger, batch: Batch, code_ids: Sequence[int], user: User, move: str) -> int:
    """Returns how many codes changed."""
    states = [state for state in read_states(batch.code_list, code_ids) if not refusal(move, state.status)]
    if move == Move.ARCHIVE:
        _archive(ledger, batch, states, user)
    elif move == Move.BRING_BACK:
        _bring_back(ledger, states, user)
    else:
        delete(ledger, [state.pk for state in states])
    return len(states)


def delete(ledger: Ledger, code_ids: Collection[int]) -> None:
    """Remove codes for good, with their history. Frozen releases keep their own copies."""
    counters.forget(ledger, code_ids)
    SourceCode.objects.filter(pk__in=code_ids).delete()


def require_undoable(batch: Batch) -> None:
    if not (batch.decisions.exists() or hasattr(batch, "pending")):
        raise UserError("Of archiving, bringing back and deleting codes, only archiving can be undone.")


def undo(batch: Batch, user: User | None, progress: Progress = silent) -> int:
    """Bring back the codes that this batch archived. Returns how many."""
    ids, done = list(batch.decisions.values_list("code_id", flat=True)), 0
    for chunk in bulk.chunks(ids):
        progress(done, len(ids), "Bringing codes back")
        with counters.locked(batch.code_list_id, in_turn=True) as ledger:
            states = [s for s in read_states(batch.code_list, chunk) if s.last and s.last.batch_id == batch.pk]
            _bring_back(ledger, states, user)
            batch.count_taken_back(len(states))
        done += len(states)
    return done


def _archive(ledger: Ledger, batch: Batch, states: list[CodeState], user: User) -> None:
    seen = builders.on_screen([state.pk for state in states])
    fields = {"status": Status.ARCHIVED, "author_id": user.pk, "author_name": user.get_username(), "batch_id": batch.pk}
    rows = {pk: Decision(seen=shown, **fields) for pk, shown in seen.items()}
    transitions.apply(ledger, [Transition(state, rows[state.pk], Position(Status.ARCHIVED, THIS)) for state in states])
    Claim.objects.filter(pk__in=seen).delete()


def _bring_back(ledger: Ledger, states: list[CodeState], user: User | None) -> None:
    """Uploads do not reopen an archived code. If one changed its meaning meanwhile, it is reopened here."""
    now = builders.on_screen([state.pk for state in states])
    changed = [state for state in states if state.last and _differs(state.last.seen, now[state.pk])]
    transitions.apply(ledger, reversals(states, user))
    reopenings = []
    for state in changed:
        if state.status != Status.NOT_REVIEWED:
            row = Decision(status=Status.REOPENED, machine=True, comment="The code changed while it was archived.")
            reopenings.append(Transition(state, row, Position(Status.REOPENED, state.decision_id or THIS)))
    transitions.apply(ledger, reopenings)


def _differs(then: dict[str, str], now: dict[str, str]) -> bool:
    return any(keys.meaning(column, then[column]) != keys.meaning(column, now[column]) for column in DECISIVE)
