"""A list admin's page for auto-accept: what it will do, what it has done, and typed thresholds."""

from typing import Any

from django import forms
from django.contrib import messages
from django.db.models import Count, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path, reverse
from django.views.decorators.http import require_POST, require_safe

from mapper import gate
from mapper.codelists.models import CodeList, Policy, Role
from mapper.errors import UserError
from mapper.jobs import runner
from ml.types import RANKERS
from review.auto_accept import accepting, checking, planning, plot
from review.auto_accept.eligibility import Typed
from review.auto_accept.planning import AcceptancePlan
from review.decisions.selectors import states_of
from review.learning import rank_jobs
from review.models import Phase, Status
from review.views import batches

BATCHES_SHOWN = 50


class TypedForm(forms.Form):
    ranker = forms.ChoiceField(choices=[(ranker, ranker) for ranker in RANKERS], initial="maxent")
    threshold = forms.FloatField(label="Lowest score", widget=forms.NumberInput(attrs={"placeholder": "0.46"}))

    def typed(self) -> "Typed | None":

        return Typed(**self.cleaned_data) if self.is_valid() else None


@require_safe
def overview(request: HttpRequest, list_id: int) -> HttpResponse:

    code_list = gate.get_list(request.user, list_id, Role.ADMIN)
    form = TypedForm(request.GET if "threshold" in request.GET else None)
    plan = planning.plan(code_list, form.typed(), asked=True)
    picture = plot.of(plan)
    threshold = picture.threshold if picture else plan.threshold
    large = ("members", "order", "skipped")
    context = {
        "code_list": code_list,
        "form": form,
        "plan": plan,
        "plot": picture,
        "threshold": threshold,
        "preview": _preview(plan),
        "reviewed": _on_reviewed(plan, threshold),
        "reasons": plan.options.reasons(threshold) if threshold is not None else [],
        "may_waive": plan.typed and code_list.policy == Policy.SINGLE,
        "ranking": rank_jobs.is_ranking(code_list),
        "open": checking.standing(code_list).exclude(phase=Phase.CLOSED).defer(*large),
        "batches": code_list.acceptances.select_related("batch__author").defer(*large).reverse()[:BATCHES_SHOWN],
        "totals": states_of(code_list)
        .filter(status=Status.AUTO_ACCEPTED)
        .aggregate(accepted=Count("pk"), settled=Count("pk", filter=Q(settled=True))),
    }
    return render(request, "auto_accept/overview.html", context)


def _preview(plan: "AcceptancePlan") -> dict[str, Any] | None:
    if not plan.count:
        return None
    outlook = plan.outlook()
    surest = outlook.sizes[0] if len(outlook.sizes) > 1 else None
    return {"checks": outlook.checks, "surest": surest, "precision": plan.curve.precision[plan.batch_size - 1]}


def _on_reviewed(plan: "AcceptancePlan", threshold: float | None) -> dict[str, Any]:
    reviewed = plan.reviewed()
    taken = [right for score, right in reviewed if threshold is not None and score >= threshold]
    precision = sum(taken) / len(taken) if taken else None
    return {"codes": len(reviewed), "taken": len(taken), "wrong": len(taken) - sum(taken), "precision": precision}


@require_POST
def apply(request: HttpRequest, list_id: int) -> HttpResponse:

    code_list = gate.get_list(request.user, list_id, Role.ADMIN)
    typed, waive = TypedForm(request.POST).typed(), "waive" in request.POST
    if typed is None and ("threshold" in request.POST or "ranker" in request.POST):
        raise UserError("A typed threshold needs one of the rankers and a number.")
    if waive:
        accepting.require_waivable(code_list, typed)
    return _start(request, code_list, "accept", title="Auto-accept", typed=typed, waive=waive)


@require_POST
def check_now(request: HttpRequest, list_id: int, batch_id: int) -> HttpResponse:

    code_list = gate.get_list(request.user, list_id, Role.ADMIN)
    accepting.check_now(
        acceptance=get_object_or_404(code_list.acceptances, pk=batch_id), user=gate.person(request.user)
    )
    messages.success(request, "The batch no longer waits for more codes.")
    return redirect("auto-accept", list_id)


@require_POST
def undo(request: HttpRequest, list_id: int, batch_id: int) -> HttpResponse:
    code_list = gate.get_list(request.user, list_id, Role.ADMIN)
    acceptance = get_object_or_404(code_list.acceptances, pk=batch_id)
    return batches.undo_and_return(request, acceptance.batch, reverse("auto-accept", args=[list_id]))


def _start(request: HttpRequest, code_list: CodeList, kind: str, **params: Any) -> HttpResponse:
    params["next_url"] = reverse("auto-accept", args=[code_list.pk])
    return redirect(runner.start(kind, params, user=gate.person(request.user), code_list=code_list))


urlpatterns = [
    path("lists/<int:list_id>/auto-accept/", overview, name="auto-accept"),
    path("lists/<int:list_id>/auto-accept/apply/", apply, name="auto-accept-apply"),
    path("lists/<int:list_id>/auto-accept/<int:batch_id>/check/", check_now, name="auto-accept-check"),
    path("lists/<int:list_id>/auto-accept/<int:batch_id>/undo/", undo, name="auto-accept-undo"),
]
