"""A third person chooses between two blind answers."""

import hashlib
from dataclasses import replace

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.views.decorators.http import require_http_methods

from mapper import gate
from mapper.accounts.models import User
from mapper.codelists.models import CodeList, Role
from mapper.errors import UserError
from review.browse import queue, stats
from review.decisions import services, visibility
from review.decisions.answers import Answer
from review.decisions.selectors import get_state
from review.models import CodeState, Status
from review.views import request_values
from review.workbench import candidates

LISTED = 20


@require_http_methods(["GET", "POST"])
def reconcile(request: HttpRequest, list_id: int) -> HttpResponse:
    code_list, user = gate.get_list(request.user, list_id, Role.REVIEWER), gate.person(request.user)
    wanted = request.POST.get("code") if request.method == "POST" else request.GET.get("code")
    state = get_state(code_list, request_values.number(wanted)) if wanted or request.method == "POST" else None
    problem = ""
    if state and request.method == "POST":
        try:
            _choose(request, code_list, user, state)
        except UserError as error:
            problem = str(error)
        else:
            messages.success(request, f"Reconciled: {state.code.name}.")
            return redirect("reconcile", list_id)

    waiting = list(queue.disputes(code_list, user).select_related("code")[:LISTED])
    shown = next(iter(visibility.show(code_list, user, [state] if state else waiting[:1])), None)
    sides = (
        [(answer, candidates.stored(answer, code_list.project_id)) for answer in shown.proposals]
        if shown and shown.may_reconcile
        else []
    )
    if shown:
        candidates.explained([option for _, option in sides if option], shown.code, user)
    axes = [option.concept.axes for _, option in sides if option and option.concept.axes]
    context = {
        "code_list": code_list,
        "shown": shown,
        "sides": sides,
        "alike": bool(sides) and Answer.of(sides[0][0]).agrees_with(Answer.of(sides[-1][0])),
        "axes": list(zip(axes[0]._fields, *axes, strict=True)) if len(axes) == 2 else [],
        "problem": problem,
        "comment": request.POST.get("comment", ""),
        "others": [other for other in waiting if shown and other.pk != shown.code.pk],
        "disputed": sum(s.codes for s in stats.of_list(code_list).statuses if s.status == Status.DISPUTED),
    }
    return render(request, "codes/reconcile.html", context, status=409 if problem else 200)


def _choose(request: HttpRequest, code_list: CodeList, user: User, state: CodeState) -> None:
    (shown,) = visibility.show(code_list, user, [state])
    version, side = request_values.number(request.POST.get("version")), request_values.number(request.POST.get("side"))
    comment = request.POST.get("comment", "")
    # A double click sends the same choice twice, and the second must not be told that nothing was saved.
    request_id = hashlib.sha256(repr((version, side, comment)).encode()).hexdigest()
    if services.was_stored(state, user, request_id):
        return
    if version != shown.version:
        raise services.Stale(shown)
    chosen = next((answer for answer in shown.proposals if answer.pk == side), None)
    if chosen is None or not shown.may_reconcile:
        raise UserError("Only a third person can choose, and only between the code's two answers.")
    answer = replace(Answer.of(chosen), comment=comment)
    services.decide(state=state, user=user, answer=answer, version=version, request_id=request_id)


urlpatterns = [path("lists/<int:list_id>/reconcile/", reconcile, name="reconcile")]
