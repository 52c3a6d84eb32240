"""The page of a list's batches, taking one back, and telling people what one did."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path, reverse
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_GET, require_http_methods

from mapper import gate
from mapper.codelists.models import Role
from mapper.jobs.models import JobStatus
from mapper.middleware import in_background
from mapper.wording import counted
from review.batches import listing
from review.batches.undoing import role_needed, take_back
from review.browse import pagination
from review.decisions import batch_jobs
from review.models import Batch

PAGE_SIZE = 50


@require_GET
def batches(request: HttpRequest, list_id: int) -> HttpResponse:
    code_list, user = gate.get_list(request.user, list_id, Role.REVIEWER), gate.person(request.user)
    page = pagination.page(listing.undoable_by(code_list, user), ("-pk",), request.GET.get("cursor", ""), PAGE_SIZE)
    rows = listing.listed(code_list, user, [batch.pk for batch in page.rows])
    return render(request, "codes/batches.html", {"code_list": code_list, "page": page, "rows": rows})


@require_http_methods(["GET", "POST"])
def undo(request: HttpRequest, list_id: int, batch_id: int) -> HttpResponse:
    """Ask first, since an old batch may hold a great deal of work."""
    batch = _own_batch(request, list_id, batch_id)
    if request.method == "POST":
        return undo_and_return(request, batch, reverse("batches", args=[list_id]))
    (row,) = listing.listed(batch.code_list, gate.person(request.user), [batch.pk])
    return render(request, "codes/undo.html", {"code_list": batch.code_list, "row": row})


@require_GET
def report(request: HttpRequest, list_id: int, batch_id: int) -> HttpResponse:
    """Where a batch's job leads: say what it did, and go on to `next`. Until it is done, show the job."""
    batch, next_url = _own_batch(request, list_id, batch_id), request.GET.get("next", "")
    job = batch_jobs.latest_job(batch)
    if job and job.status != JobStatus.DONE:
        return redirect(job)
    if job and job.kind == batch_jobs.UNDO_JOB:
        _say_undone(request, batch, job.result["undone"])
    elif not batch.undo_started_at:
        say_what_changed(request, batch)
    local = next_url.startswith("/") and url_has_allowed_host_and_scheme(next_url, allowed_hosts=None)
    return redirect(next_url if local else reverse("batches", args=[list_id]))


def _own_batch(request: HttpRequest, list_id: int, batch_id: int) -> Batch:
    batch = get_object_or_404(gate.get_list(request.user, list_id, Role.REVIEWER).batches, pk=batch_id)
    gate.get_list(request.user, list_id, role_needed(batch, gate.person(request.user)))
    return batch


def report_and_return(request: HttpRequest, batch: Batch, next_url: str) -> HttpResponse:
    """Say what a bulk action did and go to `next_url`, by way of the job's page if it was left to one."""
    if job := batch_jobs.latest_job(batch):
        return redirect(job.next_url)
    say_what_changed(request, batch)
    return redirect(next_url)


def undo_and_return(request: HttpRequest, batch: Batch, next_url: str) -> HttpResponse:
    """Take the batch back and go to `next_url`, by way of the job's page if the batch is large."""
    already, script = bool(batch.undone_at), in_background(request)
    taken = take_back(batch, gate.person(request.user), wait=script, next_url=next_url)
    if script:
        return JsonResponse({"undone": taken.count})
    if taken.job:
        return redirect(taken.job)
    if already:
        messages.success(request, "This is already undone.")
    else:
        _say_undone(request, batch, taken.count)
    return redirect(next_url)


def _say_undone(request: HttpRequest, batch: Batch, undone: int) -> None:
    work = "assignments" if batch.kind == Batch.Kind.ASSIGN else "answers"
    said, rest = f"Undone on {counted(undone, 'code')}.", f"Later {work} were left alone."
    if batch.kind == Batch.Kind.ARCHIVE:
        said = f"{counted(undone, 'code')} brought back." if undone else "Nothing was left to undo."
        rest = f"{counted(batch.size - undone, 'code')} had already been brought back or deleted."
    messages.success(request, f"{said} {rest}" if undone < batch.size else said)


def say_what_changed(request: HttpRequest, batch: Batch) -> None:
    waiting = " A proposal counts once another person agrees." if batch.proposed else ""
    messages.success(request, f"{listing.summary(batch.code_list, batch, gate.person(request.user))}.{waiting}")
    if batch.skipped:
        why = "already so" if batch.kind == Batch.Kind.ASSIGN else "as the preview said, or changed since"
        messages.warning(request, f"Left alone: {counted(batch.skipped, 'code')} ({why}).")


urlpatterns = [
    path("lists/<int:list_id>/changes/", batches, name="batches"),
    path("lists/<int:list_id>/changes/<int:batch_id>/", report, name="batch-report"),
    path("lists/<int:list_id>/changes/<int:batch_id>/undo/", undo, name="batch-undo"),
]
