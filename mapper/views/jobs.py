"""Watch, cancel and retry jobs."""

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.views.decorators.http import require_POST, require_safe
from django_htmx.http import HttpResponseClientRedirect

from mapper import gate
from mapper.jobs import runner
from mapper.jobs.models import Job, JobStatus


@require_safe
def job_list(request: HttpRequest) -> HttpResponse:
    jobs = gate.jobs_for(request.user).select_related("user", "code_list", "project").defer("result")
    return render(request, "jobs/list.html", {"page": Paginator(jobs, 50).get_page(request.GET.get("page"))})


@require_safe
def job_detail(request: HttpRequest, job_id: int) -> HttpResponse:
    job = gate.get_job(request.user, job_id)
    return render(request, "jobs/detail.html", {"job": job, "code_list": job.code_list})


@require_safe
def job_progress(request: HttpRequest, job_id: int) -> HttpResponse:
    """What the progress bar polls. With `follow`, a finished job sends the browser on."""
    job = gate.get_job(request.user, job_id)
    if job.status == JobStatus.DONE and job.next_url and "follow" in request.GET:
        return HttpResponseClientRedirect(job.next_url)
    return _bar(request, job)


@require_POST
def job_cancel(request: HttpRequest, job_id: int) -> HttpResponse:
    job = gate.get_job(request.user, job_id, control=True)
    runner.cancel(job)
    return _bar(request, job) if "HX-Request" in request.headers else redirect(job)


@require_POST
def job_retry(request: HttpRequest, job_id: int) -> HttpResponse:
    job = gate.get_job(request.user, job_id, control=True)
    runner.retry(job, gate.person(request.user))
    return _bar(request, job) if "HX-Request" in request.headers else redirect(job)


def _bar(request: HttpRequest, job: Job) -> HttpResponse:
    response = render(request, "jobs/_progress.html", {"job": job, "stay": "follow" not in request.GET})
    if job.status == JobStatus.DONE:
        response["HX-Trigger"] = "job-done"
    return response


urlpatterns = [
    path("jobs/", job_list, name="jobs"),
    path("jobs/<int:job_id>/", job_detail, name="job"),
    path("jobs/<int:job_id>/progress/", job_progress, name="job-progress"),
    path("jobs/<int:job_id>/cancel/", job_cancel, name="job-cancel"),
    path("jobs/<int:job_id>/retry/", job_retry, name="job-retry"),
]
