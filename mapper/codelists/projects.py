"""Finding projects and lists by name, as commands do. Pages and the API go through the gate."""

from django.db.models import QuerySet

from mapper.codelists.columns import listing
from mapper.codelists.models import CodeList, Project, Stage
from mapper.errors import UserError

MAX_NAME = 200


def clean_name(name: str, of: str) -> str:
    """The name of a "list" or a "project", with its spaces tidied."""
    name = " ".join(name.split())
    if not 0 < len(name) <= MAX_NAME or not name.isprintable():
        raise UserError(f"A {of}'s name must be 1 to {MAX_NAME} printable characters.")
    return name


def named(name: str) -> Project:
    """The project of this name, in any letter case. If there is none, a new one that is saved with its first list."""
    name = clean_name(name, "project")
    # Compared here, because SQLite ignores case only in ASCII.
    projects = {Project.default(), *Project.objects.all()}
    return next((each for each in projects if each.name.casefold() == name.casefold()), Project(name=name))


def existing(name: str) -> Project:
    if (project := named(name)).pk is None:
        names = listing(Project.objects.values_list("name", flat=True))
        raise UserError(f"There is no project called “{name}”. The projects are: {names}.")
    return project


def lists_of(project: Project | None) -> QuerySet[CodeList]:
    """A project's open and archived lists, or with None the whole site's."""
    lists = CodeList.objects.exclude(stage=Stage.DELETED)
    return lists if project is None else lists.filter(project=project.pk)


def find_list(name: str, project: Project | None = None) -> CodeList | None:
    """Without a project, the list is looked for in all of them."""
    found = list(lists_of(project).filter(name=clean_name(name, "list")).select_related("project"))
    if len(found) > 1:
        names = listing(sorted(code_list.project.name for code_list in found))
        raise UserError(f"Several projects have a list called “{name}”: {names}. Say which with --project.")
    return found[0] if found else None


def existing_list(name: str, project: Project | None = None) -> CodeList:
    if (code_list := find_list(name, project)) is None:
        names = listing(lists_of(project).values_list("name", flat=True)) or "none"
        raise UserError(f"There is no list called “{name}”. The lists are: {names}.")
    return code_list
