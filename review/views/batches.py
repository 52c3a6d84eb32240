"""Taking a batch back from a page."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect
from django.template.defaultfilters import pluralize

from mapper import gate
from mapper.middleware import in_background
from review.batches.undoing import take_back
from review.models import Batch


def codes(count: int) -> str:
    return f"{count:,} code{pluralize(count)}"


def undo_and_return(request: HttpRequest, batch: Batch, next_url: str) -> HttpResponse:
    """Take the batch back and go to `next_url`, by way of the job's page if the batch is large."""
    already, script = bool(batch.undone_at), in_background(request)
    undone, job = take_back(batch, gate.person(request.user), wait=script, next_url=next_url)
    if script:
        return JsonResponse({"undone": undone})
    if job:
        return redirect(job)
    work = "assignments" if batch.kind == Batch.Kind.ASSIGN else "answers"
    later = f" Later {work} were left alone." if undone < batch.size else ""
    messages.success(request, "This is already undone." if already else f"Undone on {codes(undone)}.{later}")
    return redirect(next_url)
