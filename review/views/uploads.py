"""Uploading a code list, for the first time or again: choose a file, correct the preview, import."""

from pathlib import PurePath
from typing import Any

from django.db import transaction
from django.http import FileResponse, HttpRequest, HttpResponse, HttpResponseBase, QueryDict
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.views.decorators.http import require_http_methods, require_POST

from mapper import gate
from mapper.codelists import vocabulary_ids
from mapper.codelists.files import Choices
from mapper.codelists.forms import ChoicesForm, FileForm, NewListForm
from mapper.codelists.models import CodeList, Project, Role, Upload
from mapper.errors import UserError
from mapper.jobs.models import Job
from mapper.vocabulary import lookup
from review.imports import codes
from review.views.projects import project_to_add_to


@require_http_methods(["GET", "POST"])
def new_list(request: HttpRequest) -> HttpResponse:
    return _choose_file(request, None, "lists/new.html", {"project": project_to_add_to(request)})


@require_http_methods(["GET", "POST"])
def upload_again(request: HttpRequest, list_id: int) -> HttpResponse:
    """Also where an import and its ranking are watched."""
    code_list = gate.get_list(request.user, list_id, Role.ADMIN)
    context = {
        "importing": code_list.jobs.filter(kind__in=("import_upload", "recode")).first(),
        "ranking": code_list.jobs.filter(kind="rank").first(),
    }
    # After the jobs: an import that shows as done is no longer watched, so its codes must show too.
    code_list.refresh_from_db(fields=["visible_through"])
    return _choose_file(request, code_list, "lists/upload.html", context)


def _choose_file(request: HttpRequest, code_list: CodeList | None, template: str, context: dict) -> HttpResponse:
    form = FileForm(request.POST if request.method == "POST" else None, request.FILES or None, label_suffix="")
    if form.is_valid():
        user, choices = gate.person(request.user), Choices(whole=True)
        upload = codes.upload_store(
            file=form.cleaned_data["file"],
            user=user,
            code_list=code_list,
            choices=choices,
            project=context.get("project"),
        )
        codes.upload_choose(upload, choices)
        return redirect("upload", upload.pk)
    context = context | {"form": form, "code_list": code_list, "release": lookup.live_release()}
    return render(request, template, context, status=400 if form.errors else 200)


def get_upload(request: HttpRequest, upload_id: int) -> Upload:
    """Only its uploader may open a file, and only while they may still import it."""
    upload = get_object_or_404(Upload, pk=upload_id, user=gate.person(request.user))
    if upload.code_list_id is None:
        upload.project = gate.get_project(request.user, upload.project_id, Role.ADMIN)
    else:
        gate.get_list(request.user, upload.code_list_id, Role.ADMIN)
    if not upload.path.exists():
        raise UserError("The uploaded file is no longer here. Upload it again.")
    return upload


@require_http_methods(["GET", "POST"])
def preview(request: HttpRequest, upload_id: int) -> HttpResponseBase:
    upload = get_upload(request, upload_id)
    if "problems" in request.GET and upload.problems_path.exists():
        return FileResponse(upload.problems_path.open("rb"), as_attachment=True, filename="problems.csv")
    if codes.is_importing(upload):
        return redirect("list-upload", upload.code_list_id)
    if request.method == "GET":
        return _show(request, upload)
    form = ChoicesForm(request.POST, Choices(**upload.choices), upload.preview or {})
    if not form.is_valid():
        return _show(request, upload, form=form)
    codes.upload_choose(upload, form.choices())
    return redirect("upload", upload.pk)


@require_POST
def start_import(request: HttpRequest, upload_id: int) -> HttpResponse:
    upload = get_upload(request, upload_id)
    if codes.is_importing(upload):
        return redirect("list-upload", upload.code_list_id)
    if not _is_ready(upload):
        return _show(request, upload, status=400)
    list_form = _list_form(upload, request.POST)
    if upload.code_list is None and not list_form.is_valid():
        return _show(request, upload, status=400, list_form=list_form)
    with transaction.atomic():
        code_list = upload.code_list or list_form.save()
        codes.import_start(upload, code_list)
    return redirect("list-upload", code_list.pk)


def _list_form(upload: Upload, data: QueryDict | None = None) -> NewListForm:
    project, name = upload.project or Project.default(), " ".join(PurePath(upload.file_name).stem.split())
    initial = {"name": name, "source_vocabulary_id": vocabulary_ids.for_new_list(name, project)}
    return NewListForm(data, instance=project.new_list(), initial=initial)


def _is_ready(upload: Upload) -> bool:
    return bool(upload.preview and not upload.preview.get("error") and not upload.preview["blocked"])


def _show(request: HttpRequest, upload: Upload, status: int = 200, **bound_forms: Any) -> HttpResponse:
    context = {
        "upload": upload,
        "code_list": upload.code_list,
        "frame": "list_base.html" if upload.code_list else "base.html",
        "again": bool(upload.code_list and upload.code_list.visible_through),
        "preview": upload.preview,
        "ready": _is_ready(upload),
        "job": None if upload.preview else Job.objects.filter(kind="preview_upload", params__upload=upload.pk).first(),
        "release": lookup.live_release(),
        "form": ChoicesForm(None, Choices(**upload.choices), upload.preview or {}),
        "list_form": _list_form(upload),
    }
    return render(request, "lists/preview.html", context | bound_forms, status=status)


urlpatterns = [
    path("lists/new/", new_list, name="list-new"),
    path("lists/<int:list_id>/upload/", upload_again, name="list-upload"),
    path("uploads/<int:upload_id>/", preview, name="upload"),
    path("uploads/<int:upload_id>/import/", start_import, name="upload-import"),
]
