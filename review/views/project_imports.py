"""A project's Import page, and the preview of an upload that makes many lists: mapping files or a scan report."""

from dataclasses import replace
from itertools import groupby
from operator import itemgetter
from typing import Any

from django.conf import settings
from django.contrib import messages
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.views.decorators.http import require_http_methods

from mapper import gate
from mapper.codelists import projects
from mapper.codelists.models import Project, Role, Upload
from mapper.jobs.models import ACTIVE, Job
from mapper.vocabulary import lookup
from review.imports import forms, scan_reports, scans, uploads, wizard
from review.imports.project_forms import BundleForm, FilesForm
from review.records.parsing import ImportOptions

RECENT = 5


@require_http_methods(["GET", "POST"])
def choose_files(request: HttpRequest, project_id: int) -> HttpResponse:
    user, project = gate.person(request.user), gate.get_project(request.user, project_id, Role.ADMIN)
    form = FilesForm(request.POST if request.method == "POST" else None, request.FILES or None, label_suffix="")
    if form.is_valid():
        upload = uploads.store_several(**form.cleaned_data, user=user, project=project)
        wizard.choose(upload, ImportOptions(holds="scan" if scan_reports.is_scan_report(upload.path) else "bundle"))
        return redirect("upload", upload.pk)
    jobs = Job.objects.filter(project=project, kind__in=wizard.PROJECT_JOBS).select_related("user")
    context = {"project": project, "form": form, "imports": jobs[:RECENT], "release": lookup.live_release()}
    context["most_files"] = settings.DATA_UPLOAD_MAX_NUMBER_FILES
    return render(request, "imports/project_start.html", context, status=400 if form.errors else 200)


def preview(request: HttpRequest, upload: Upload) -> HttpResponse:
    """The wizard's preview page hands over to this once it has checked that the upload is the user's."""
    project = forms.project_of(upload)
    if request.method != "POST":
        return _show(request, upload, project)
    if "discard" in request.POST:
        uploads.discard(upload)
        messages.success(request, f"{upload.file_name} was deleted from the server, and nothing was imported.")
        return redirect("project-import", project.pk)
    shown = upload.preview or {}
    if request.POST.get("stamp") != shown["stamp"]:
        messages.info(request, "Nothing is imported yet: the preview had changed, and this is the latest.")
        return redirect("upload", upload.pk)
    options = wizard.as_previewed(upload) if shown["ready"] else wizard.options_of(upload)
    if shown["holds"] == "scan":
        ticked: dict[str, Any] = _ticked_fields(request, _fields(shown, project))
    else:
        keys, offered = set(request.POST.getlist("list")), shown.get("lists", ())
        ticked = {each["key"]: each["digest"] for each in offered if each["key"] in keys}
        options = replace(options, overwrite="overwrite" in request.POST)
        upload.draft = {"left_out": [each["key"] for each in offered if each["key"] not in keys]}
        Upload.objects.filter(pk=upload.pk).update(draft=upload.draft | {"overwrite": options.overwrite})
        form = BundleForm(request.POST, upload, project)
        if form.is_valid() and (form.has_changed() or "import" not in request.POST):
            if "encoding" in form.changed_data:  # Other files may become readable, which renumbers the lists.
                Upload.objects.filter(pk=upload.pk).update(draft={})
            wizard.choose(upload, form.options())
            messages.info(request, "Nothing is imported yet: this is the preview with your latest answers.")
            return redirect("upload", upload.pk)
    if not ticked:
        messages.warning(request, "Tick at least one row to import.")
        return redirect("upload", upload.pk)
    with transaction.atomic():
        # With the lock, the second of two quick clicks finds the first one's job.
        still_here = Upload.objects.select_for_update().filter(pk=upload.pk)
        if still_here and not wizard.jobs_for(upload.pk).filter(status__in=ACTIVE).exists():
            wizard.start_lists(upload, project, options, ticked)
    return redirect("project-import", project.pk)


def _fields(shown: dict[str, Any], project: Project) -> list[dict[str, Any]]:
    """The scan's fields, each with its number on the page and with its list if it has one."""
    lists = {code_list.name: code_list for code_list in projects.lists_of(project)}
    fields = [f | {"number": n, "list": lists.get(f["name"])} for n, f in enumerate(shown.get("fields", ()))]
    for field in fields:
        if field["list"] and (reason := scans.why_closed(field["list"])):
            field |= {"mappable": False, "why_not": reason}
    return fields


def _ticked_fields(request: HttpRequest, fields: list[dict[str, Any]]) -> dict[str, scans.Wanted]:
    numbers, known, ticked = set(request.POST.getlist("field")), lookup.facets().domains, {}
    for field in fields:
        if str(field["number"]) in numbers and field["mappable"]:
            domain, vocabulary = (request.POST.get(f"{menu}-{field['number']}", "") for menu in ("domain", "coded"))
            is_offered = any(offer["vocabulary"] == vocabulary for offer in field["offers"])
            ticked[field["name"]] = scans.Wanted(
                [domain] if domain in known else [], vocabulary if is_offered else None
            )
    return ticked


def _show(request: HttpRequest, upload: Upload, project: Project) -> HttpResponse:
    shown = upload.preview or {}
    context = {"project": project, "upload": upload, "preview": shown, "release": lookup.live_release()}
    if shown["holds"] == "scan":
        fields = _fields(shown, project)
        context["tables"] = [(table, list(own)) for table, own in groupby(fields, itemgetter("table"))]
        context |= {"domains": lookup.facets().domains, "hours": uploads.CONFIDENTIAL_HOURS}
    else:
        context |= {"form": BundleForm(None, upload, project), "left_out": upload.draft.get("left_out", ())}
        context["conflicts"] = sum(each["conflicts"] for each in shown.get("lists", ()))
    return render(request, "imports/project_preview.html", context)


urlpatterns = [path("projects/<int:project_id>/import/", choose_files, name="project-import")]
