"""A job acts for the person who started it, and only while that person still has the role that it takes."""

from collections.abc import Callable
from dataclasses import dataclass
from operator import attrgetter

from mapper.accounts.models import User
from mapper.codelists.models import Role
from mapper.codelists.roles import Subject, role_of
from mapper.errors import UserError
from mapper.jobs.models import Job

SubjectFinder = Callable[[Job], Subject]
OWN_SUBJECT: SubjectFinder = attrgetter("subject")


@dataclass(frozen=True)
class Rights:
    """The role that a kind of job takes, on the list or project that it is about or, without one, on the site."""

    # None is for background upkeep such as ranking, which needs no role and goes on whoever started it.
    role: Role | None = Role.ADMIN
    about: SubjectFinder = OWN_SUBJECT

    def held_by(self, user: User, job: Job) -> bool:
        return (role_of(user, self.about(job)) or 0) >= (self.role or Role.ADMIN)

    def lost(self, job: Job) -> bool:
        """Whether the job's owner has lost the role. The account is read again, as it may change during a job."""
        if self.role is None or job.user_id is None:
            return False
        return not self.held_by(User.objects.get(pk=job.user_id), job)

    def require(self, job: Job) -> None:
        if self.lost(job):
            raise UserError(f"{job.user} started this and is no longer allowed to do it. An admin can retry it.")
