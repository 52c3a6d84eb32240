"""A person's role on a list. The gate asks for it with each request, and the job runner while a job runs."""

from mapper.accounts.models import User
from mapper.codelists.models import CodeList, Role


def role_of(user: User, code_list: CodeList | None) -> Role | None:
    """The role in force. On an archived list everyone is a viewer."""
    role = granted_role(user, code_list)
    return Role.VIEWER if role and code_list and code_list.archived else role


def granted_role(user: User, code_list: CodeList | None) -> Role | None:
    """Without a list, the role on the site as a whole, where every account is a viewer."""
    if not user.is_active:
        return None
    if user.is_superuser:
        return Role.ADMIN
    if code_list is None:
        return Role.VIEWER
    role = code_list.memberships.filter(user=user).values_list("role", flat=True).first()
    return None if role is None else Role(role)
