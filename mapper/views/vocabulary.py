"""The vocabulary page: what is live, and loading another."""

from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.utils.dateparse import parse_datetime
from django.views.decorators.http import require_http_methods, require_POST

from mapper import gate
from mapper.accounts.models import User
from mapper.errors import UserError
from mapper.jobs import runner
from mapper.jobs.models import Job, JobStatus
from mapper.tasks.vocabulary import LOAD, SWITCH
from mapper.vocabulary import downloads, inbox, loading, releases


@require_http_methods(["GET", "HEAD", "POST"])
def vocabulary(request: HttpRequest) -> HttpResponse:
    user, error = gate.require_site_admin(request.user), ""
    if request.method == "POST":
        try:
            return redirect(_start_load(request, user))
        except UserError as refusal:
            error = str(refusal)
    live = releases.live()
    job = Job.objects.filter(kind__in=(LOAD, SWITCH)).first()
    built_at = parse_datetime(live.built_at) if live else None
    superseded = job and not job.is_active and built_at and job.created_at < built_at
    context = {
        "live": live,
        "built_at": built_at,
        "partitions": sorted(live.partitions, key=lambda partition: -partition.size) if live else [],
        "staged": releases.staged(),
        "previous": loading.way_back(),
        "job": job if job and job.status != JobStatus.DONE and not superseded else None,
        "inbox": inbox.folder(),
        "contents": inbox.contents(),
        "error": error,
        "max_upload_mb": settings.LEVERET_MAX_ADMIN_UPLOAD_MB,
        "max_expanded_gb": settings.LEVERET_MAX_VOCABULARY_GB,
    }
    return render(request, "vocabulary/vocabulary.html", context, status=400 if error else 200)


def _start_load(request: HttpRequest, user: User) -> Job:
    if settings.LEVERET_DEMO:
        raise UserError(releases.DEMO_REFUSAL)
    names, files = list(dict.fromkeys(request.POST.getlist("inbox"))), request.FILES.getlist("files")
    upload = inbox.receive(files) if files else ""
    try:
        # Faults that show without reading the files, such as a missing one, are refused before a job starts.
        with downloads.opened(inbox.paths(names, upload)):
            pass
    except UserError:
        inbox.forget(upload)
        raise
    return runner.start(LOAD, {"title": "Load a vocabulary", "inbox": names, "upload": upload}, user=user)


@require_POST
def switch(request: HttpRequest) -> HttpResponse:
    user = gate.require_site_admin(request.user)
    name = loading.find(request.POST.get("release", "")).name
    return redirect(runner.start(SWITCH, {"title": "Switch the vocabulary", "release": name}, user=user, unique=name))


@require_POST
def discard(request: HttpRequest) -> HttpResponse:
    gate.require_site_admin(request.user)
    loading.discard(request.POST.get("release", ""))
    messages.success(request, "The waiting release was discarded. Nothing else has changed.")
    return redirect("vocabulary")


urlpatterns = [
    path("vocabulary/", vocabulary, name="vocabulary"),
    path("vocabulary/switch/", switch, name="vocabulary-switch"),
    path("vocabulary/discard/", discard, name="vocabulary-discard"),
]
