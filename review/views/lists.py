"""A list's settings."""

import tempfile

from django.contrib import messages
from django.http import FileResponse, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.utils.text import slugify
from django.views.decorators.http import require_GET, require_http_methods, require_POST

from mapper import gate
from mapper.accounts.models import User
from mapper.codelists.forms import ExportCodesForm
from mapper.codelists.models import Role
from mapper.errors import UserError
from mapper.ranking import corpora
from review.exports import code_files
from review.imports import codes
from review.lists import administration, projects
from review.lists.forms import SettingsForm
from review.views import links, request_values
from review.views import members as member_views


@require_http_methods(["GET", "POST"])
def settings(request: HttpRequest, list_id: int) -> HttpResponse:
    code_list = gate.get_list(request.user, list_id, Role.ADMIN)
    form = SettingsForm(code_list, request.POST if request.method == "POST" else None)
    user, warning = gate.person(request.user), ""
    if form.is_valid():
        try:
            ranking = administration.settings_change(
                code_list, form.settings(), user=user, reveal="reveal" in form.data
            )
        except administration.WouldReveal as refusal:
            warning = str(refusal)
        else:
            messages.success(request, "Saved. The open codes are being ranked again." if ranking else "Saved.")
            return redirect("list-settings", list_id)
    destinations = gate.projects_for(user, Role.ADMIN).exclude(pk=code_list.project_id)
    context = {
        "code_list": code_list,
        "form": form,
        "reveal_warning": warning,
        "codes_form": ExportCodesForm(initial=code_list.keying._asdict(), label_suffix=""),
        **member_views.card(code_list),
        **links.card(code_list, user),
        "inherited": code_list.project.memberships.select_related("user").order_by("-role", "user__username"),
        "narrowing": User.objects.filter(pk__in={0, *corpora.of_list(code_list).guests}).order_by("username"),
        "may_move": gate.role_on(user, code_list.project) == Role.ADMIN,
        "destinations": destinations,
        "any_shared": any(project.shared for project in destinations),
        "sharing_reveals": projects.SHARING_REVEALS,
    }
    return render(request, "lists/settings.html", context, status=400 if form.errors else 200)


@require_POST
def members(request: HttpRequest, list_id: int) -> HttpResponse:
    member_views.change(request, gate.get_list(request.user, list_id, Role.ADMIN))
    return redirect("list-settings", list_id)


@require_POST
def move(request: HttpRequest, list_id: int) -> HttpResponse:
    code_list, user = gate.get_list(request.user, list_id, Role.ADMIN), gate.person(request.user)
    to = gate.get_project(user, request_values.number(request.POST.get("project")), Role.ADMIN)
    projects.list_move(code_list, to=to, confirmed="confirmed" in request.POST, user=user)
    messages.success(request, f"{code_list} is now in {to}.")
    return redirect("list-settings", list_id)


@require_POST
def export_codes(request: HttpRequest, list_id: int) -> HttpResponse:
    code_list, form = gate.get_list(request.user, list_id, Role.ADMIN), ExportCodesForm(request.POST)
    if not form.is_valid():
        raise UserError("Choose one of the separators on offer.")
    codes.recode_start(
        code_list,
        separator=form.cleaned_data["separator"] or code_list.key_separator,
        short_codes=form.cleaned_data["short_codes"],
        user=gate.person(request.user),
    )
    return redirect("list-import", list_id)


@require_POST
def rank(request: HttpRequest, list_id: int) -> HttpResponse:
    administration.ranking_restart(gate.get_list(request.user, list_id, Role.ADMIN), user=gate.person(request.user))
    return redirect("list-import", list_id)


@require_GET
def look_up(request: HttpRequest, list_id: int) -> FileResponse:
    code_list = gate.get_list(request.user, list_id)
    out = tempfile.TemporaryFile()  # noqa: SIM115 - the response closes it
    code_files.write_look_up(out, code_list)
    out.seek(0)
    name = f"{slugify(code_list.name)[:80] or 'list'}-look-up.csv"
    return FileResponse(out, as_attachment=True, filename=name, content_type="text/csv; charset=utf-8")


urlpatterns = [
    path("lists/<int:list_id>/settings/", settings, name="list-settings"),
    path("lists/<int:list_id>/members/", members, name="list-members"),
    path("lists/<int:list_id>/move/", move, name="list-move"),
    path("lists/<int:list_id>/export-codes/", export_codes, name="list-export-codes"),
    path("lists/<int:list_id>/rank/", rank, name="list-rank"),
    path("lists/<int:list_id>/look-up.csv", look_up, name="list-lookup"),
]
