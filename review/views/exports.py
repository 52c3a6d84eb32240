"""Exporting a list, freezing releases of it, and comparing them."""

import io
from collections import Counter

from django.core.paginator import Paginator
from django.http import FileResponse, HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path, reverse
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from mapper import gate
from mapper.codelists.models import CodeList, Role
from mapper.csv_writing import csv_rows, spreadsheet_safe
from mapper.errors import UserError
from mapper.jobs import runner
from mapper.jobs.models import Job, JobStatus
from mapper.vocabulary import lookup
from review.exports import comparing, releases
from review.exports.catalogue import FORMATS, get_format
from review.tasks.formats import export_path


@require_http_methods(["GET", "POST"])
def export_page(request: HttpRequest, list_id: int) -> HttpResponse:
    code_list = gate.get_list(request.user, list_id)
    if request.method == "POST":
        job = _start_export(request, code_list)
        return redirect(reverse("list-export", args=[list_id], query={"job": job.pk}))
    vocabulary, wanted = lookup.live_release(), request.GET.get("job", "")
    jobs = code_list.jobs.filter(kind__in=("export", "freeze"))
    context = {
        "code_list": code_list,
        "vocabulary": vocabulary,
        "formats": [(f, f.refusal(vocabulary is None or vocabulary.has_omop_ids)) for f in FORMATS.values()],
        "releases": list(code_list.releases.defer("formats")),
        "job": jobs.filter(pk=int(wanted)).first() if wanted.isdecimal() and len(wanted) < 19 else None,
        "may_freeze": gate.role_on(request.user, code_list) == Role.ADMIN,
    }
    return render(request, "formats/export.html", context)


def _start_export(request: HttpRequest, code_list: CodeList) -> Job:
    format, name = get_format(request.POST.get("format", "")), request.POST.get("release", "")
    params = {
        "title": f"Export as {format.label}",
        "format": format.name,
        "release": name and releases.get(code_list, name).name,
        "unsettled": "unsettled" in request.POST,
    }
    unique = " ".join(map(str, (code_list.pk, *params.values())))
    return runner.start("export", params, user=gate.person(request.user), code_list=code_list, unique=unique)


@require_safe
def download(request: HttpRequest, list_id: int, job_id: int) -> FileResponse:
    code_list = gate.get_list(request.user, list_id)
    job = get_object_or_404(code_list.jobs, pk=job_id, kind="export", status=JobStatus.DONE)
    try:
        file = export_path(job).open("rb")
    except FileNotFoundError as error:
        raise UserError("This file is no longer kept. Export the list again.") from error
    content_type = FORMATS[job.params["format"]].content_type
    return FileResponse(file, as_attachment=True, filename=job.result["file_name"], content_type=content_type)


@require_POST
def freeze(request: HttpRequest, list_id: int) -> HttpResponse:
    code_list, name = gate.get_list(request.user, list_id, Role.ADMIN), request.POST.get("name", "").strip()
    releases.check_name(code_list, name)
    page = reverse("list-export", args=[list_id])
    params = {"title": f"Freeze release {name}", "name": name, "next_url": page}
    user = gate.person(request.user)
    job = runner.start("freeze", params, user=user, code_list=code_list, unique=f"{list_id} {name}")
    return redirect(f"{page}?job={job.pk}")


@require_safe
def compare(request: HttpRequest, list_id: int) -> HttpResponseBase:
    code_list = gate.get_list(request.user, list_id)
    if not request.GET:
        return redirect("list-export", list_id)
    old, new = (releases.get(code_list, request.GET.get(side, "")) for side in ("old", "new"))
    changes = comparing.compare(old, new)
    if "csv" in request.GET:
        out = io.BytesIO()
        with csv_rows(
            out, ("change", "source_code", "source_name", "frequency", "before", "after"), "utf-8-sig"
        ) as add:
            for change in changes:
                add([spreadsheet_safe(cell) if isinstance(cell, str) else cell for cell in change])
        out.seek(0)
        return FileResponse(out, as_attachment=True, filename=f"{old.name}-to-{new.name}.csv")
    codes, records = Counter(change.kind for change in changes), Counter[str]()
    for change in changes:
        records[change.kind] += change.frequency or 0
    context = {
        "code_list": code_list,
        "old": old,
        "new": new,
        "totals": [(kind, codes[kind], records[kind]) for kind in ("added", "changed", "dropped")],
        "page": Paginator(changes, 200).get_page(request.GET.get("page")),
    }
    return render(request, "formats/compare.html", context)


urlpatterns = [
    path("lists/<int:list_id>/export/", export_page, name="list-export"),
    path("lists/<int:list_id>/export/<int:job_id>/", download, name="export-download"),
    path("lists/<int:list_id>/releases/freeze/", freeze, name="release-freeze"),
    path("lists/<int:list_id>/releases/compare/", compare, name="release-compare"),
]
