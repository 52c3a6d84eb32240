"""Short ways to make lists and give answers."""

from mapper.codelists.models import Membership
from mapper.codelists.rows import CodeRow
from mapper.vocabulary import sample
from review.decisions import bulk_actions, services, visibility
from review.decisions.answers import Answer
from review.decisions.builders import Recorded
from review.decisions.targets import targets_for
from review.imports import staging
from review.models import Batch, CodeState, Status

A, B, C = "Asthma", "Migraine", "Sepsis"
FLAG = Answer(Status.FLAGGED)
NO_MATCH = Answer(Status.NO_MATCH)


def approval(*names, **fields):
    return Answer(Status.APPROVED, targets_for((sample.key(name), "MAPS_TO") for name in names), **fields)


def numbered(size):
    """Rows in falling order of frequency."""
    return [CodeRow(f"C{n}", f"Test {n}", frequency=size - n) for n in range(size)]


def new_list(name, rows, members_of=None, project=None):
    code_list = staging.get_or_create_list(name, project=project)
    ids = staging.codes_add(code_list, rows)
    for member in members_of.memberships.all() if members_of else ():
        Membership.objects.create(code_list=code_list, user=member.user, role=member.role)
    code_list.refresh_from_db()
    return code_list, ids


def use_policy(code_list, policy):
    code_list.policy = policy
    code_list.save(update_fields=["policy"])


def state(code_id):
    return CodeState.objects.get(pk=code_id)


def answer(code_id, user, given):
    now = state(code_id)
    return services.decide(state=now, user=user, answer=given, version=now.version)


def bulk(code_list, code_ids, user, given, **options):
    states = CodeState.objects.filter(pk__in=code_ids)
    return services.decide_many(code_list=code_list, states=states, user=user, answer=given, **options)


def give_codes(code_list, states, people, user):
    action = bulk_actions.BulkAction(assignees=[person.pk for person in people])
    return bulk_actions.start(code_list, states, user, action).size


def undo(code_id, user):
    return services.undo(state=state(code_id), user=user)


def shown(code_id, user):
    now = state(code_id)
    return visibility.show(now.code_list, user, [now])[0]


def names(decision):
    return [target.name for target in decision.targets.all()]


def auto_accept(code_list, code_ids, name=A):
    batch = Batch.objects.create(code_list=code_list, kind=Batch.Kind.AUTO_ACCEPT)
    given = Answer(Status.AUTO_ACCEPTED, approval(name).targets)
    services.record_many(batch=batch, rows=[Recorded(pk, given, machine=True) for pk in code_ids])
    return batch
