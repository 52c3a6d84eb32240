"""Exporting a list or a project, freezing releases of it, and comparing them. Each view serves both."""

import io
from collections.abc import Callable
from typing import Any, TypeVar

from django import forms
from django.contrib import messages
from django.core.paginator import Paginator
from django.http import FileResponse, HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path, reverse
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from mapper import gate
from mapper.codelists.models import CodeList, Project, Role
from mapper.csv_writing import csv_rows, spreadsheet_safe
from mapper.errors import UserError
from mapper.jobs.models import JobStatus
from mapper.vocabulary import lookup
from mapper.vocabulary.models import LOCAL_IDS
from review.browse import filters
from review.exports import comparing, export, releases
from review.exports.stored import ListOrProject
from review.records import source_ids
from review.tasks.exports import export_path, page_of, start_export, start_freeze

View = TypeVar("View", bound=Callable[..., HttpResponseBase])
_PAGES = ("export-download", "export-log", "release-freeze", "release-compare", "release-file")


def _heavy(view: View) -> View:
    """The web server runs this view apart from pages and saves, so that it never keeps a reviewer waiting."""
    view.thread_pool = "heavy"  # type: ignore[attr-defined]
    return view


def _subject(request: HttpRequest, ids: dict[str, int], role: Role = Role.VIEWER) -> ListOrProject:
    if "list_id" in ids:
        return gate.get_list(request.user, ids["list_id"], role)
    return gate.get_project(request.user, ids["project_id"], role)


def _context(subject: ListOrProject) -> dict[str, Any]:
    """The subject, the template with its tabs, and the names of its pages."""
    if isinstance(subject, CodeList):
        context, prefix = {"code_list": subject, "base": "list_base.html"}, ""
    else:
        context, prefix = {"project": subject, "base": "project_base.html"}, "project-"
    urls = {name.partition("-")[2]: prefix + name for name in _PAGES}
    return context | {"subject": subject, "urls": urls, "export_page": page_of(subject)}


@require_http_methods(["GET", "POST"])
def export_page(request: HttpRequest, **ids: int) -> HttpResponse:
    subject, user = _subject(request, ids), gate.person(request.user)
    if request.method == "POST":
        format, release = (request.POST.get(name, "") for name in ("format", "release"))
        job = start_export(subject, format, release, unsettled="unsettled" in request.POST, user=user)
        return redirect(page_of(subject, job))
    vocabulary, wanted = lookup.live_release(), request.GET.get("job", "")
    own_jobs = subject.jobs.filter(kind__in=("export", "freeze"))
    context = _context(subject) | {
        "vocabulary": vocabulary,
        "formats": [(f, f.refusal(vocabulary is None or vocabulary.has_omop_ids)) for f in export.FORMATS.values()],
        "releases": [(release, releases.refusals(release)) for release in subject.releases.all()],
        "job": own_jobs.filter(pk=int(wanted)).first() if wanted.isdecimal() and len(wanted) < 19 else None,
        "is_admin": gate.role_on(user, subject) == Role.ADMIN,
    }
    if isinstance(subject, Project):
        own = source_ids.range_of(subject.pk)
        context |= {"first_id": own[0], "last_id": own[-1], "lowest": LOCAL_IDS[0], "highest": LOCAL_IDS[-1]}
    return render(request, "formats/export.html", context)


@require_safe
def download(request: HttpRequest, job_id: int, **ids: int) -> FileResponse:
    subject = _subject(request, ids)
    job = get_object_or_404(subject.jobs, pk=job_id, kind="export", status=JobStatus.DONE)
    try:
        file = export_path(job).open("rb")
    except FileNotFoundError as error:
        raise UserError("This file is no longer kept. Export it again.") from error
    content_type = export.content_type(subject, job.params["format"])
    return FileResponse(file, as_attachment=True, filename=job.result["file_name"], content_type=content_type)


@_heavy
@require_safe
def download_log(request: HttpRequest, **ids: int) -> FileResponse:
    """Send the log directly. A job's file is open to every member, and the log differs from person to person."""
    return export.download_log(subject=_subject(request, ids), user=gate.person(request.user))


@_heavy
@require_safe
def download_view(request: HttpRequest, list_id: int, file_format: str) -> FileResponse:
    code_list = gate.get_list(request.user, list_id)
    view = filters.view_of(code_list, gate.person(request.user), request.GET)
    return export.download(subject=code_list, format=file_format, view=view)


@_heavy
@require_safe
def download_release(request: HttpRequest, name: str, file_format: str, **ids: int) -> FileResponse:
    subject = _subject(request, ids)
    return export.download(subject=subject, format=file_format, release=get_object_or_404(subject.releases, name=name))


@require_POST
def freeze(request: HttpRequest, **ids: int) -> HttpResponse:
    subject = _subject(request, ids, Role.ADMIN)
    job = start_freeze(subject, request.POST.get("name", "").strip(), user=gate.person(request.user))
    return redirect(page_of(subject, job))


@require_safe
def compare(request: HttpRequest, **ids: int) -> HttpResponseBase:
    subject = _subject(request, ids)
    if not request.GET:
        return redirect(page_of(subject))
    old, new = (releases.get(subject, request.GET.get(side, "")) for side in ("old", "new"))
    changes = comparing.compare(old, new)
    if "csv" in request.GET:
        out, header = io.BytesIO(), ("change", "source_code", "source_name", "frequency", "before", "after", "list")
        with csv_rows(out, header, "utf-8-sig") as add:
            for change in changes:
                add([spreadsheet_safe(cell) if isinstance(cell, str) else cell for cell in change])
        out.seek(0)
        return FileResponse(out, as_attachment=True, filename=f"{old.name}-to-{new.name}.csv")
    page = Paginator(changes, 200).get_page(request.GET.get("page"))
    context = {"old": old, "new": new, "totals": comparing.totals(changes), "page": page}
    return render(request, "formats/compare.html", _context(subject) | context)


class IdRangeForm(forms.Form):
    first = forms.IntegerField()
    last = forms.IntegerField()
    renumber = forms.BooleanField(required=False)


@require_POST
def id_range(request: HttpRequest, project_id: int) -> HttpResponse:
    project, form = gate.get_project(request.user, project_id, Role.ADMIN), IdRangeForm(request.POST)
    if not form.is_valid():
        raise UserError("Give the first and the last id as whole numbers.")
    source_ids.range_set(project, **form.cleaned_data, user=gate.person(request.user))
    kept = "Every list is numbered from it." if form.cleaned_data["renumber"] else "Codes that had an id keep it."
    messages.success(request, f"The range is saved. {kept}")
    return redirect(reverse("project-export", args=[project_id]))


urlpatterns = [
    path("lists/<int:list_id>/export/", export_page, name="list-export"),
    path("lists/<int:list_id>/codes/export/<str:file_format>/", download_view, name="codes-export"),
    path("projects/<int:project_id>/export/", export_page, name="project-export"),
    path("projects/<int:project_id>/export/ids/", id_range, name="project-id-range"),
]
for start, prefix in (("lists/<int:list_id>", ""), ("projects/<int:project_id>", "project-")):
    urlpatterns += [
        path(f"{start}/export/<int:job_id>/", download, name=f"{prefix}export-download"),
        path(f"{start}/export/log/", download_log, name=f"{prefix}export-log"),
        path(f"{start}/releases/freeze/", freeze, name=f"{prefix}release-freeze"),
        path(f"{start}/releases/compare/", compare, name=f"{prefix}release-compare"),
        path(f"{start}/releases/<str:name>/<str:file_format>/", download_release, name=f"{prefix}release-file"),
    ]
