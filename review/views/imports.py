"""Importing finished mappings: choose a file, answer the preview's questions, settle conflicts, import."""

from dataclasses import asdict, replace
from pathlib import PurePath

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.views.decorators.http import require_http_methods

from mapper import gate
from mapper.codelists import projects
from mapper.codelists.files import Choices
from mapper.codelists.forms import FileForm
from mapper.codelists.models import Role, Upload
from mapper.jobs import runner
from mapper.jobs.models import Job
from mapper.vocabulary import lookup
from review.formats.table import CHOOSABLE
from review.imports import codes, staging
from review.imports.mappings import ImportOptions, Report
from review.models import Batch
from review.views.projects import project_to_add_to
from review.views.uploads import get_upload

RECENT = 5


@require_http_methods(["GET", "POST"])
def choose_file(request: HttpRequest, list_id: int | None = None) -> HttpResponse:
    user, project = gate.person(request.user), project_to_add_to(request) if list_id is None else None
    code_list = gate.get_list(user, list_id, Role.ADMIN) if list_id is not None else None
    form = FileForm(request.POST if request.method == "POST" else None, request.FILES or None, label_suffix="")
    if form.is_valid():
        upload = codes.upload_store(
            file=form.cleaned_data["file"], user=user, code_list=code_list, choices=Choices(), project=project
        )
        return _start_preview(upload, ImportOptions())
    jobs = list(code_list.jobs.filter(kind="import_mappings")[:RECENT]) if code_list else []
    batches = Batch.objects.in_bulk([job.result["batch"] for job in jobs if job.result.get("batch")])
    context = {
        "code_list": code_list,
        "project": project,
        "frame": "list_base.html" if code_list else "base.html",
        "form": form,
        "release": lookup.live_release(),
        "imports": [(job, batches.get(job.result.get("batch"))) for job in jobs],
    }
    return render(request, "formats/import.html", context, status=400 if form.errors else 200)


def _start_preview(upload: Upload, options: ImportOptions) -> HttpResponse:
    params = {"title": f"Preview {upload.file_name}", "upload": upload.pk, "options": asdict(options)}
    # Without the list, the job and what it read are not open to the list's other members.
    return redirect("import-preview", runner.start("preview_mappings", params, user=upload.user).pk)


@require_http_methods(["GET", "POST"])
def preview(request: HttpRequest, job_id: int) -> HttpResponse:
    job = get_object_or_404(gate.jobs_for(request.user), pk=job_id, kind="preview_mappings")
    upload, shown = get_upload(request, job.params["upload"]), _options_shown(job)
    report = Report(**job.result["report"]) if "report" in job.result else None
    if request.method == "POST":
        asked = _options_asked(request.POST, job, shown)
        if "import" in request.POST and asked == shown and report and not report.has_errors:
            return _start_import(request, upload, shown, report)
        if "import" in request.POST:
            messages.info(request, "Nothing is imported yet: this is the preview with your new answers.")
        return _start_preview(upload, asked)
    questions = job.result.get("questions", {})
    context = {
        "code_list": upload.code_list,
        "frame": "list_base.html" if upload.code_list else "base.html",
        "upload": upload,
        "job": job,
        "report": report,
        "options": shown,
        "questions": questions,
        "pickers": [(name, label, questions.get("columns", {}).get(name)) for name, label in CHOOSABLE.items()],
        "name": " ".join(PurePath(upload.file_name).stem.split()),
    }
    return render(request, "formats/preview.html", context)


def _options_shown(job: Job) -> ImportOptions:
    """The options of this preview, with what was guessed filled in."""
    options, questions = ImportOptions(**job.params["options"]), job.result.get("questions", {})
    return replace(options, machines=questions.get("machines", options.machines))


def _options_asked(data: QueryDict, job: Job, shown: ImportOptions) -> ImportOptions:
    questions = job.result.get("questions", {})
    if (sheet := data.get("sheet", "")) != questions.get("sheet", ""):
        return ImportOptions(sheet=sheet)
    was = questions.get("columns", {})
    asked = {name: data.get(f"column-{name}", "") for name in CHOOSABLE} if questions.get("headers") else {}
    offered = {author for author, _ in questions.get("authors", ())}
    ticked = {*data.getlist("machines"), *(set(shown.machines or ()) - offered)}
    changed = replace(
        shown,
        encoding=data.get("encoding", "").strip()[:40],
        columns=shown.columns | {name: header for name, header in asked.items() if header != was.get(name, "")},
        source_vocabulary=data.get("source_vocabulary", ""),
        suggestions=data.get("targets") == "suggestions",
        hold_machines="hold_machines" in data,
    )
    # Other columns may name other authors, who are then guessed afresh.
    same_authors = "report" in job.result and (changed.columns, changed.encoding) == (shown.columns, shown.encoding)
    return replace(changed, machines=sorted(ticked) if same_authors else None)


def _start_import(request: HttpRequest, upload: Upload, options: ImportOptions, report: Report) -> HttpResponse:
    name = upload.code_list.name if upload.code_list else staging.list_name(request.POST.get("name", ""))
    if upload.code_list is None and projects.find_list(name, upload.project):
        messages.error(request, f"There is already a list called {name}. Choose another name, or import from its page.")
        return redirect(request.path)
    options = replace(
        options,
        overwrite="overwrite" in request.POST and report.conflict_count > 0,
        conflicts_seen=report.conflicts_digest,
        take=request.POST.getlist("take"),
    )
    params = {"title": f"Import {upload.file_name}", "upload": upload.pk, "name": name, "options": asdict(options)}
    job = runner.start(
        "import_mappings",
        params,
        user=upload.user,
        code_list=upload.code_list,
        project=upload.project,
        unique=str(upload.pk),
    )
    return redirect("list-import", job.code_list_id) if job.code_list_id else redirect(job)


urlpatterns = [
    path("lists/import/", choose_file, name="list-import-new"),
    path("lists/<int:list_id>/import/", choose_file, name="list-import"),
    path("imports/<int:job_id>/", preview, name="import-preview"),
]
