"""Changes to a list's members and settings that reach its work."""

from django.db import transaction

from mapper.accounts.models import User
from mapper.codelists.models import CodeList, Membership, Role
from mapper.errors import UserError
from mapper.jobs import runner
from mapper.jobs.models import ACTIVE, Job
from mapper.vocabulary import lookup
from review.decisions import services
from review.decisions.selectors import states_of
from review.learning import rank_jobs


def member_set(code_list: CodeList, *, member: User, role: Role | None, by: User) -> None:
    """Give someone a role, or with None take it away. Codes that they can no longer review go back to everyone."""
    if member == by and role != Role.ADMIN and not by.is_superuser:
        raise UserError("You cannot give up your own admin role. Ask another admin to change it.")
    with transaction.atomic():
        if role is None:
            Membership.objects.filter(code_list=code_list, user=member).delete()
        else:
            Membership.objects.update_or_create(code_list=code_list, user=member, defaults={"role": role})
    if (role or 0) < Role.REVIEWER and not member.is_superuser:
        assigned = states_of(code_list).filter(assignee=member)
        services.assign(code_list=code_list, states=assigned, assignee=None, user=by)


def ranking_restart(code_list: CodeList, *, user: User | None) -> Job:
    """Rank the open codes, in place of any ranking of this list that workers have under way."""
    if lookup.live_release() is None:
        raise UserError("No vocabulary is loaded yet, so there is nothing to rank against.")
    for job in Job.objects.filter(code_list=code_list, kind="rank", status__in=ACTIVE).exclude(queue=""):
        runner.cancel(job)
    return rank_jobs.rank_list(code_list, user=user)
