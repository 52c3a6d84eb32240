"""One function per change of state. Pages, the API, commands and tasks all call these.

Callers fetch the list through the gate; the functions that act for a person check the role again.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence

from django.core.exceptions import PermissionDenied
from django.db.models import Max, QuerySet
from django.utils import timezone

from mapper import gate
from mapper.accounts.models import User
from mapper.bulk import chunks
from mapper.codelists.models import CodeList, Policy, Role
from mapper.errors import UserError
from mapper.progress import Progress, silent
from review.decisions import answers, assignment, builders, counters, policy, transitions, visibility
from review.decisions.answers import Answer
from review.decisions.builders import Recorded
from review.decisions.targets import TargetSpec
from review.decisions.transitions import Transition
from review.decisions.undo import steps_back
from review.models.decisions import Batch, Claim, CodeState, Comment, Decision, PendingAction, Status


class Stale(UserError):
    """The code changed after the reviewer opened it. `shown` is the code now, as that reviewer may see it."""

    def __init__(self, shown: visibility.Shown) -> None:
        self.shown, self.decision = shown, shown.answer
        who = shown.answer.author_name if shown.answer and shown.answer.author_name else "Someone"
        super().__init__(f"{who} changed this code after you opened it, so nothing was saved.")


def decide(*, state: CodeState, user: User, answer: Answer, version: int, request_id: str = "") -> CodeState:
    """Store one person's answer under the list's policy, and return the new state. A repeat changes nothing."""
    code_list = _authorised(user, state.code_list_id, Role.REVIEWER)
    answer = answers.checked(answer)
    row = builders.person_row(
        user, builders.on_screen([state.pk])[state.pk], builders.release_label(), request_id=_request_id(request_id)
    )
    with counters.locked(code_list.pk) as ledger:
        (state,) = _read(code_list, [state.pk])
        if _was_stored(state, user, request_id) or _repeats(code_list, state, user, answer):
            return state
        if state.version != version and not _only_met_a_blind_answer(code_list, state, user, version):
            raise Stale(visibility.show(code_list, user, [state])[0])
        transitions.take(ledger, [builders.answer_step(code_list, state, user, answer, row)])
        Claim.objects.filter(pk=state.pk).delete()
    return state


def undo(
    *, state: CodeState, user: User, version: int | None = None, request_id: str = "", own_only: bool = False
) -> CodeState:
    """Take back the person's own latest answer on a code. A list admin may take back anyone's, unless `own_only`."""
    code_list = _authorised(user, state.code_list_id, Role.REVIEWER)
    with counters.locked(code_list.pk) as ledger:
        (state,) = _read(code_list, [state.pk])
        if _was_stored(state, user, _request_id(request_id)):
            return state
        shown = visibility.show(code_list, user, [state])[0]
        if version is not None and state.version != version:
            newest = Decision.objects.filter(code_id=state.pk).latest("pk") if state.version else None
            if newest and newest.undoes and newest.author_id == user.pk and state.version == version + 1:
                return state
            raise Stale(shown)
        if state.last is None or shown.status != state.status:
            raise UserError("This code has no answer to undo.")
        if state.status == Status.ARCHIVED:
            raise policy.Archived
        if not shown.may_undo and own_only:
            raise UserError("The latest answer on this code is not yours, so nothing was undone.")
        if not shown.may_undo and gate.role_on(user, code_list) != Role.ADMIN:
            raise UserError("Only its author or a list admin can undo this answer.")
        (step,) = steps_back([state], user)
        step.row.request_id = request_id
        transitions.take(ledger, [step])
    return state


def mark() -> int:
    """This moment in the history. Give it to a bulk action as `as_of`, and it leaves newer answers alone."""
    return Decision.objects.aggregate(newest=Max("pk"))["newest"] or 0


def decide_many(
    *,
    code_list: CodeList,
    states: QuerySet[CodeState],
    user: User,
    answer: Answer | None,
    versions: Mapping[int, int] | None = None,
    as_of: int | None = None,
    adding: TargetSpec | None = None,
    same_name: bool = False,
    request_id: str = "",
) -> Batch:
    """Give many codes one answer under the list's policy, or with None approve what each one shows.

    That is its current targets, else its first candidate, and with them the target of `adding`. The batch's `size`
    counts the codes that changed, and `skipped` those that someone else answered meanwhile or that cannot take the
    answer.
    """
    code_list = _authorised(user, code_list.pk, Role.REVIEWER)
    common = answers.checked(answer) if answer else None
    ids, release = list(states.order_by().values_list("pk", flat=True)), builders.release_label()
    note = Status(common.status).label if common else "Added a target" if adding else "Approved as shown"
    batch = Batch.objects.create(
        code_list=code_list,
        kind=Batch.Kind.BULK,
        author=user,
        note=note,
        as_shown=not common,
        same_name=same_name,
        request_id=_request_id(request_id),
    )

    def unchanged(state: CodeState) -> bool:
        if versions is not None and versions.get(state.pk) != state.version:
            return False
        return as_of is None or state.last is None or state.last.machine or state.last.pk <= as_of

    for chunk in chunks(sorted(ids)):
        seen = builders.on_screen(chunk)
        rows = {pk: builders.person_row(user, seen[pk], release, batch=batch) for pk in chunk}
        with counters.locked(code_list.pk, in_turn=True) as ledger:
            fresh = [state for state in _read(code_list, chunk) if unchanged(state)]
            given = dict.fromkeys(chunk, common) if common else builders.as_shown(code_list, user, fresh, adding)
            taken = []
            for state in fresh:
                if state.pk in given and not _repeats(code_list, state, user, given[state.pk]):
                    try:
                        taken.append(builders.answer_step(code_list, state, user, given[state.pk], rows[state.pk]))
                    except (policy.NeedsThirdPerson, policy.Archived):
                        continue
            transitions.take(ledger, taken)
            _batch_count(batch, len(taken), len(chunk) - len(taken))
    return batch


def record_many(*, batch: Batch, rows: Iterable[Recorded], counted: bool = True) -> list[int]:
    """Store rows as they are, in short transactions, and return the ids of the codes that were skipped.

    A batch of auto-accepts only ever takes codes that are not reviewed. Rows that revise the batch's own answers
    are not `counted` again.
    """
    release, skipped = builders.release_label(), []
    accepting = batch.kind == Batch.Kind.AUTO_ACCEPT
    for chunk in chunks(rows):
        by_code = {recorded.code_id: recorded for recorded in chunk}
        seen = builders.on_screen(list(by_code))
        made = {pk: builders.recorded_row(batch, by_code[pk], shown, release) for pk, shown in seen.items()}
        with counters.locked(batch.code_list_id, in_turn=True) as ledger:
            states, taken = CodeState.objects.in_bulk(by_code), []
            for pk, recorded in by_code.items():
                state = states.get(pk)
                if (
                    state is None
                    or state.code_list_id != batch.code_list_id
                    or state.status == Status.ARCHIVED
                    or recorded.version not in (None, state.version)
                    or (accepting and state.status != Status.NOT_REVIEWED)
                ):
                    skipped.append(pk)
                else:
                    taken.append(
                        Transition(
                            state,
                            made[pk],
                            builders.recorded_position(recorded),
                            recorded.answer.targets,
                            not accepting,
                        )
                    )
            transitions.take(ledger, taken)
            if counted:
                _batch_count(batch, len(taken), len(by_code) - len(taken))
    return skipped


def undo_begin(batch: Batch) -> None:
    """From now on the batch does not count, and a bulk action that is still under way stops."""
    with counters.locked(batch.code_list_id):
        Batch.objects.filter(pk=batch.pk, undo_started_at=None).update(undo_started_at=timezone.now())
        PendingAction.objects.filter(batch=batch).delete()
    batch.refresh_from_db()


def undo_end(batch: Batch) -> None:
    Batch.objects.filter(pk=batch.pk, undone_at=None).update(undone_at=timezone.now())
    batch.refresh_from_db()


def answers_undo(
    batch: Batch, user: User | None = None, progress: Progress = silent, *, among: Iterable[int] | None = None
) -> int:
    """Take back a batch's answers, or those `among` these codes, leaving later ones alone. Returns how many.

    This is one step of `review.batches.undoing.take_back`, which is what acts for a person.
    """
    ids, undone = _codes_of(batch) if among is None else list(among), 0
    for chunk in chunks(ids):
        progress(undone, len(ids), "Taking answers back")
        with counters.locked(batch.code_list_id, in_turn=True) as ledger:
            taken = steps_back(list(_standing(batch, chunk).select_related("last__batch")), user)
            transitions.take(ledger, taken)
        undone += len(taken)
    return undone


def check_draw(*, batch: Batch, code_ids: Iterable[int], drawn: bool = True) -> int:
    """Send these auto-accepts of the batch to the front of the queue, disguised as undecided codes."""

    def draw(state: CodeState) -> None:
        state.check_sample = drawn and not state.settled

    return _change_auto_accepts(batch, code_ids, draw)


def settle(*, batch: Batch, among: Iterable[int] | None = None) -> int:
    """Let the batch's standing auto-accepts, or those `among` these codes, reach the ETL. Returns how many."""

    def release(state: CodeState) -> None:
        state.settled, state.check_sample = True, False

    return _change_auto_accepts(batch, _codes_of(batch) if among is None else among, release)


def assign(*, code_list: CodeList, states: QuerySet[CodeState], assignee: User | None, user: User) -> int:
    """Give codes to a reviewer, or with None to nobody. Returns how many."""
    return assignment.deal(_authorised(user, code_list.pk, Role.ADMIN), states, [assignee] if assignee else [], user)


def share_out(*, code_list: CodeList, states: QuerySet[CodeState], reviewers: Sequence[User], user: User) -> int:
    """Deal codes in turn, most frequent first, so that each reviewer gets as many, and as many that matter."""
    if not reviewers:
        raise UserError("Choose at least one reviewer to share the codes among.")
    return assignment.deal(_authorised(user, code_list.pk, Role.ADMIN), states, list(dict.fromkeys(reviewers)), user)


def comment_add(*, state: CodeState, user: User, text: str) -> Comment:
    _authorised(user, state.code_list_id, Role.REVIEWER)
    if not (text := answers.clean_comment(text)):
        raise UserError("The comment is empty.")
    newest = Comment.objects.filter(code_id=state.pk, author=user).order_by("pk").last()
    if newest and newest.text == text:  # The request was sent again.
        return newest
    return Comment.objects.create(code_id=state.pk, author=user, text=text)


def _authorised(user: User, code_list_id: int, role: Role) -> CodeList:
    """The list, read again so that its policy is the one in force."""
    code_list = gate.lists_for(user, role).filter(pk=code_list_id).first()
    if code_list is None:
        raise PermissionDenied(f"This needs the {role.label} role on the list.")
    return code_list


def _request_id(value: str) -> str:
    if len(value) > 64 or not value.isprintable():
        raise UserError("A request id is printable text of up to 64 characters.")
    return value


def _read(code_list: CodeList, ids: Sequence[int]) -> list[CodeState]:
    # By primary key alone: with the list in the query, SQLite would walk one of the list's indexes.
    states = [state for state in CodeState.objects.filter(pk__in=ids) if state.code_list_id == code_list.pk]
    visibility.load_answers(states)
    return states


def _was_stored(state: CodeState, user: User, request_id: str) -> bool:
    stored = Decision.objects.filter(code_id=state.pk, request_id=request_id).values_list("author_id", flat=True)
    return bool(request_id) and user.pk in stored


def _repeats(code_list: CodeList, state: CodeState, user: User, answer: Answer) -> bool:
    """The code already stands on this very answer from this person."""
    last = state.last
    if last is None or last.author_id != user.pk or last.machine or last.undoes:
        return False
    if last.proposal and code_list.policy == Policy.SINGLE:
        return False
    return answer.repeats(Answer.of(last))


def _only_met_a_blind_answer(code_list: CodeList, state: CodeState, user: User, version: int) -> bool:
    """Two people who map one code blind at the same moment overwrite nothing: both answers are wanted."""
    first = state.proposal
    return (
        code_list.policy == Policy.DUAL
        and state.version == version + 1
        and first is not None
        and first.pk == state.last_id
        and first.author_id != user.pk
    )


def _batch_count(batch: Batch, changed: int, skipped: int) -> None:
    batch.size, batch.skipped = batch.size + changed, batch.skipped + skipped
    batch.save(update_fields=["size", "skipped"])


def _codes_of(batch: Batch) -> list[int]:
    return list(batch.decisions.values_list("code_id", flat=True))


def _standing(batch: Batch, ids: Sequence[int]) -> QuerySet[CodeState]:
    """Those of the codes on which nothing has followed the batch."""
    states = CodeState.objects.filter(pk__in=ids).values_list("pk", "last__batch_id")
    return CodeState.objects.filter(pk__in=[pk for pk, batch_id in states if batch_id == batch.pk])


def _change_auto_accepts(batch: Batch, code_ids: Iterable[int], change: Callable[[CodeState], None]) -> int:
    changed = 0
    for chunk in chunks(code_ids):
        with counters.locked(batch.code_list_id, in_turn=True) as ledger:
            states = list(_standing(batch, chunk).filter(status=Status.AUTO_ACCEPTED))
            with counters.changing(ledger, states):
                for state in states:
                    change(state)
            transitions.store(states, "settled", "check_sample")
        changed += len(states)
    return changed
