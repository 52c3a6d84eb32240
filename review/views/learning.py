"""The site admin's page for trained models."""

from django.contrib import messages
from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.views.decorators.http import require_POST, require_safe

from mapper import gate
from mapper.errors import UserError
from mapper.jobs.models import Job, JobStatus
from mapper.ranking.models import ModelVersion
from review.learning import rank_jobs, training_set, triggers


@require_safe
def overview(request: HttpRequest) -> HttpResponse:
    gate.require_site_admin(request.user)
    approvals = dict(training_set.approvals().order_by().values_list("code_list_id").annotate(Count("pk")))
    lists = [(code_list, approvals.get(code_list.pk, 0)) for code_list in gate.lists_for(request.user)]
    context = {
        "lists": lists,
        "approvals": sum(count for code_list, count in lists if code_list.trains),
        "still_needed": triggers.approvals_until_training(),
        "live": ModelVersion.objects.filter(active=True).first(),
        "versions": ModelVersion.objects.all(),
        "job": job if (job := Job.objects.filter(kind="train").first()) and job.status != JobStatus.DONE else None,
    }
    return render(request, "auto_accept/learning.html", context)


@require_POST
def train(request: HttpRequest) -> HttpResponse:
    triggers.train_soon(user=gate.require_site_admin(request.user))
    return redirect("learning")


@require_POST
def activate(request: HttpRequest) -> HttpResponse:
    from mapper.ranking import training

    gate.require_site_admin(request.user)
    choices = {str(version.pk): version for version in ModelVersion.objects.all()} | {"shipped": None}
    if (choice := request.POST.get("version", "")) not in choices:
        raise UserError("There is no such model.")
    training.activate(choices[choice])
    rank_jobs.rank_all_again()
    messages.success(request, "That model is live. Unanswered codes are being ranked again; no decision changes.")
    return redirect("learning")


urlpatterns = [
    path("learning/", overview, name="learning"),
    path("learning/train/", train, name="learning-train"),
    path("learning/activate/", activate, name="learning-activate"),
]
