"""The one permission gate. Pages, the API, evidence, jobs and downloads all reach a list through it."""

from django.contrib.auth.base_user import AbstractBaseUser
from django.contrib.auth.models import AnonymousUser
from django.core.exceptions import PermissionDenied
from django.db.models import Q, QuerySet
from django.shortcuts import get_object_or_404

from mapper.accounts.models import User
from mapper.codelists.models import CodeList, Role, Stage
from mapper.codelists.roles import granted_role, role_of
from mapper.jobs import runner
from mapper.jobs.models import Job

Anyone = AbstractBaseUser | AnonymousUser


def person(user: Anyone) -> User:
    """The signed-in account behind a request."""
    if not isinstance(user, User) or not user.is_active:
        raise PermissionDenied("Sign in first.")
    return user


def lists_for(user: Anyone, role: Role = Role.VIEWER) -> QuerySet[CodeList]:
    """The lists on which the user has at least this role."""
    account = person(user)
    lists = CodeList.objects.filter(stage__in=(Stage.OPEN, Stage.ARCHIVED) if role == Role.VIEWER else (Stage.OPEN,))
    return lists if account.is_superuser else lists.filter(memberships__user=account, memberships__role__gte=role)


def role_on(user: Anyone, code_list: CodeList) -> Role | None:
    return role_of(person(user), code_list)


def get_list(user: Anyone, pk: int, role: Role = Role.VIEWER) -> CodeList:
    """Fetch and authorise at once: 404 for an outsider, 403 for a member whose role is too low."""
    code_list = get_object_or_404(lists_for(user), pk=pk)
    if (role_on(user, code_list) or 0) < role:
        why = "This list is archived." if code_list.archived else f"This needs the {role.label} role on the list."
        raise PermissionDenied(why)
    return code_list


def get_list_to_archive(user: Anyone, pk: int) -> CodeList:
    """A list that the user may archive, bring back or delete: all that its admins may do once it is archived."""
    code_list = get_list(user, pk)
    if granted_role(person(user), code_list) != Role.ADMIN:
        raise PermissionDenied("This needs the admin role on the list.")
    return code_list


def require_site_admin(user: Anyone) -> User:
    account = person(user)
    if not account.is_superuser:
        raise PermissionDenied("This needs a site admin.")
    return account


def jobs_for(user: Anyone) -> QuerySet[Job]:
    """A list's jobs are open to its members. Others are open to site admins and whoever started them."""
    account = person(user)
    if account.is_superuser:
        return Job.objects.all()
    return Job.objects.filter(Q(code_list__in=lists_for(account)) | Q(code_list=None, user=account))


def may_control(user: Anyone, job: Job) -> bool:
    """Whether the user may cancel or retry the job: an admin may, and so may an owner who could start it again."""
    account = person(user)
    if role_of(account, job.code_list) == Role.ADMIN:
        return True
    return job.user_id == account.pk and runner.rights_for(job).held_by(account, job)


def get_job(user: Anyone, pk: int, *, control: bool = False) -> Job:
    job = get_object_or_404(jobs_for(user), pk=pk)
    if control and not may_control(user, job):
        raise PermissionDenied("Only an admin can cancel or retry this job, or whoever started it and still may.")
    return job
