"""The home page, and a project's overview."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path
from django.views.decorators.http import require_GET

from mapper import gate
from mapper.codelists import roles
from mapper.codelists.models import Project, Role
from mapper.jobs.models import ACTIVE
from mapper.vocabulary import lookup
from review.browse import stats
from review.views import reading


def project_to_add_to(request: HttpRequest) -> Project:
    """The project of a page that makes new lists: the one in `?project=`, or else the default one."""
    asked = request.GET.get("project")
    return gate.get_project(request.user, reading.number(asked) if asked else None, Role.ADMIN)


@require_GET
def home(request: HttpRequest) -> HttpResponse:
    """Someone with one project goes straight to its lists. An unused default project does not count."""
    user = gate.person(request.user)
    in_use = list(gate.projects_for(user, None).exclude(is_default=True, lists=None))
    if len(in_use) == 1:
        return _overview(request, in_use[0])
    if not in_use and gate.role_on(user, default := Project.default()):
        return _overview(request, default)
    return render(request, "projects/index.html", {"projects": in_use})


@require_GET
def overview(request: HttpRequest, project_id: int) -> HttpResponse:
    return _overview(request, gate.get_project(request.user, project_id, None))


def _overview(request: HttpRequest, project: Project) -> HttpResponse:
    user = gate.person(request.user)
    everything = list(gate.lists_for(user).filter(project=project))
    held = roles.granted_roles(user, everything)
    busy = {job.code_list_id: job for job in gate.jobs_for(user).filter(status__in=ACTIVE, code_list__project=project)}
    code_lists = [code_list for code_list in everything if not code_list.archived]
    figures = stats.of_lists(code_lists)
    context: dict[str, Any] = {
        "project": project,
        "may_add": gate.role_on(user, project) == Role.ADMIN,
        "rows": [
            {"list": each, "role": held[each.pk], "progress": figures[each.pk], "job": busy.get(each.pk)}
            for each in code_lists
        ],
        "archived": [(each, held[each.pk] == Role.ADMIN) for each in everything if each.archived],
        "release": lookup.live_release(),
    }
    return render(request, "lists/home.html", context)


urlpatterns = [
    path("", home, name="home"),
    path("projects/<int:project_id>/overview/", overview, name="project"),
]
