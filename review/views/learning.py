"""The site admin's page for trained models."""

from collections.abc import Collection

from django.contrib import messages
from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path, reverse
from django.views.decorators.http import require_POST, require_safe

from mapper import gate
from mapper.accounts.models import User
from mapper.codelists.models import Project
from mapper.errors import UserError
from mapper.jobs.models import Job, JobStatus
from mapper.ranking import corpora
from mapper.ranking.corpora import Corpus
from mapper.ranking.models import ModelVersion
from review.learning import rank_jobs, training_set, triggers


@require_safe
def overview(request: HttpRequest) -> HttpResponse:
    from mapper.ranking import artifacts  # Imported late, since the ranker is slow to import.

    gate.require_site_admin(request.user)
    every = corpora.every()
    corpus = _corpus(request.GET.get("corpus"), every)
    approvals = dict(training_set.approvals().order_by().values_list("code_list_id").annotate(Count("pk")))
    lists = gate.lists_for(request.user).filter(pk__in=corpus.lists.union(every.get(corpus, ())))
    context = {
        "corpus": corpus,
        "corpora": _labels(every),
        "lists": [(code_list, approvals.get(code_list.pk, 0)) for code_list in lists.select_related("project")],
        "approvals": sum(approvals.get(list_id, 0) for list_id in corpus.lists),
        "still_needed": triggers.approvals_until_training(corpus),
        "live": artifacts.active_version(corpus),
        "versions": ModelVersion.objects.filter(corpus=corpus.key),
        "job": job if (job := Job.objects.filter(kind="train").first()) and job.status != JobStatus.DONE else None,
    }
    return render(request, "auto_accept/learning.html", context)


def _corpus(key: str | None, every: Collection[Corpus]) -> Corpus:
    """The one that is named, or else the first."""
    in_order = sorted(every, key=_order) or [Corpus(Project.default().pk, frozenset(), frozenset(), frozenset())]
    if found := next((corpus for corpus in in_order if key in (None, corpus.key)), None):
        return found
    raise UserError("The lists or their members have changed since this page was opened. Open Learning again.")


def _order(corpus: Corpus) -> tuple[int, list[int]]:
    return corpus.project_id, sorted(corpus.guests)


def _labels(every: Collection[Corpus]) -> list[tuple[str, str]]:
    projects, people = Project.objects.in_bulk(), dict(User.objects.values_list("pk", "username"))
    labels = []
    for corpus in sorted(every, key=_order):
        guests = " and ".join(sorted(people[pk] for pk in corpus.guests))
        labels.append((corpus.key, f"{projects[corpus.project_id]}{guests and f': the lists open to {guests}'}"))
    return labels


@require_POST
def train(request: HttpRequest) -> HttpResponse:
    triggers.train_soon(user=gate.require_site_admin(request.user))
    return redirect("learning")


@require_POST
def activate(request: HttpRequest) -> HttpResponse:
    from mapper.ranking import artifacts, training

    gate.require_site_admin(request.user)
    every = corpora.every()
    corpus = _corpus(request.POST.get("corpus"), every)
    choices = {str(each.pk): each for each in ModelVersion.objects.filter(corpus=corpus.key)} | {"shipped": None}
    if (choice := request.POST.get("version", "")) not in choices:
        raise UserError("There is no such model.")
    before = {each: artifacts.active_version(each) for each in every}
    training.activate(corpus, choices[choice])
    # Other corpora may have borrowed the model.
    rank_jobs.rank_all_again(
        [pk for each in every if artifacts.active_version(each) != before[each] for pk in every[each]]
    )
    messages.success(request, "That model is live. Unanswered codes are being ranked again; no decision changes.")
    return redirect(reverse("learning", query={"corpus": corpus.key}))


urlpatterns = [
    path("learning/", overview, name="learning"),
    path("learning/train/", train, name="learning-train"),
    path("learning/activate/", activate, name="learning-activate"),
]
