"""Creating the list that an import names, and removing it again if the import fails."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from mapper.codelists import projects
from mapper.codelists.models import CodeList, Project
from review.imports import staging


@contextmanager
def named(name: str, project: Project | None, source_vocabulary: str = "", **settings: Any) -> Iterator[CodeList]:
    """The named list. A new one has these `settings`. It goes again if the import fails, as does a new project."""
    if existing := projects.find_list(name, project):
        yield existing
        return
    new_project = project if project and project.pk is None else None
    code_list = staging.get_or_create_list(name, source_vocabulary, project)
    try:
        CodeList.objects.filter(pk=code_list.pk).update(**settings)
        code_list.refresh_from_db()
        yield code_list
    except BaseException:
        CodeList.objects.filter(pk=code_list.pk, visible_through=0).delete()
        if new_project and Project.objects.filter(pk=new_project.pk, lists=None).delete()[0]:
            new_project.pk = None  # It is saved again with the next list.
        raise
