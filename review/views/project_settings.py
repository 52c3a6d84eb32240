"""A project's name, defaults, members and sharing."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.views.decorators.http import require_http_methods, require_POST

from mapper import gate
from mapper.codelists.models import Project, Role
from review.lists import projects
from review.lists.forms import ProjectForm
from review.views import members as member_views


@require_http_methods(["GET", "POST"])
def settings(request: HttpRequest, project_id: int) -> HttpResponse:
    project = gate.get_project(request.user, project_id, Role.ADMIN)
    form = ProjectForm(project, request.POST if request.method == "POST" else None)
    if form.is_valid():
        projects.project_change(project, form.settings(), user=gate.person(request.user))
        messages.success(request, "Saved.")
        return redirect("project-settings", project_id)
    context = {
        "project": project,
        "form": form,
        **member_views.card(project),
        "may_share": project.shared or Project.objects.count() > 1,
        "sharing_reveals": projects.SHARING_REVEALS,
        "may_delete": not project.is_default and not project.lists.exists(),
    }
    return render(request, "projects/settings.html", context, status=400 if form.errors else 200)


@require_POST
def members(request: HttpRequest, project_id: int) -> HttpResponse:
    member_views.change(request, gate.get_project(request.user, project_id, Role.ADMIN))
    return redirect("project-settings", project_id)


@require_POST
def share(request: HttpRequest, project_id: int) -> HttpResponse:
    project, shared = gate.get_project(request.user, project_id, Role.ADMIN), "stop" not in request.POST
    confirmed = "confirmed" in request.POST
    projects.project_share(project, shared=shared, confirmed=confirmed, user=gate.person(request.user))
    messages.success(request, f"{'Every' if shared else 'No other'} project learns from {project}.")
    return redirect("project-settings", project_id)


@require_POST
def delete(request: HttpRequest, project_id: int) -> HttpResponse:
    project = gate.get_project(request.user, project_id, Role.ADMIN)
    projects.project_delete(project, user=gate.person(request.user))
    messages.success(request, f"{project} was deleted.")
    return redirect("home")


urlpatterns = [
    path("projects/<int:project_id>/settings/", settings, name="project-settings"),
    path("projects/<int:project_id>/members/", members, name="project-members"),
    path("projects/<int:project_id>/share/", share, name="project-share"),
    path("projects/<int:project_id>/delete/", delete, name="project-delete"),
]
