"""Bulk actions from the code table. Each shows what it will change before it runs."""

import hashlib

from django.contrib import messages
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse, JsonResponse, QueryDict
from django.shortcuts import get_object_or_404, redirect, render
from django.template.defaultfilters import pluralize
from django.urls import path, reverse
from django.views.decorators.http import require_POST

from mapper.accounts import gate
from mapper.accounts.models import User
from mapper.codelists.models import CodeList, Membership, Role
from mapper.errors import UserError
from mapper.middleware import in_background
from mapper.vocabulary import lookup
from ml.types import MAPS_TO
from review import answers, decisions, filters, options, visibility
from review.answers import Answer
from review.models import Batch, CodeState, Status
from review.models.decisions import FINAL
from review.views import reading

PREVIEW = 50
AS_SHOWN, ASSIGN = "as_shown", "assign"
ANSWERS = {
    AS_SHOWN: "Approve as shown",
    Status.APPROVED.value: "Map to one concept",
    Status.FLAGGED.value: "Flag",
    Status.NO_MATCH.value: "Mark as no match",
    Status.NOT_CLINICAL.value: "Mark as not clinical",
    Status.NOT_REVIEWED.value: "Clear",
}


def actions_for(admin: bool) -> dict[str, str]:
    return ANSWERS | ({ASSIGN: "Assign or share out"} if admin else {})


def reviewers_of(code_list: CodeList) -> QuerySet[User]:
    members = Membership.objects.filter(code_list=code_list, role__gte=Role.REVIEWER).values("user")
    return User.objects.filter(Q(pk__in=members) | Q(is_superuser=True), is_active=True).order_by("username")


@require_POST
def bulk(request: HttpRequest, list_id: int) -> HttpResponse:
    """Act on the ticked codes, or on all that the query string's view holds."""
    form, action = request.POST, request.POST.get("action", "")
    code_list = gate.get_list(request.user, list_id, Role.ADMIN if action == ASSIGN else Role.REVIEWER)
    user = gate.person(request.user)
    if action not in actions_for(admin=True):
        raise UserError("Choose what to do with the codes.")
    view, ticked = filters.view_of(code_list, user, request.GET), reading.numbers(form.getlist("code"))
    states = view.qs if form.get("scope") == "all" else decisions.states_of(code_list).filter(pk__in=ticked)
    if action == AS_SHOWN:
        states = states.exclude(shown__in=(*FINAL, Status.DISPUTED))
    try:
        answer = None if action in (AS_SHOWN, ASSIGN) else _answer(action, form)
    except UserError as error:
        messages.error(request, str(error))
        return _back(request, list_id)

    as_of = decisions.mark()
    count, fingerprint = _fingerprint(states, with_candidates=action == AS_SHOWN)
    if form.get("fingerprint") == fingerprint:
        if action == ASSIGN:
            _assign(request, code_list, states)
        else:
            _answer_all(request, code_list, states, answer)
        return _back(request, list_id)

    head = visibility.show(code_list, user, view.sortable(states).order_by(*view.order)[:PREVIEW])
    firsts = options.first_candidates([row.code.pk for row in head])
    context = {
        "code_list": code_list,
        "action": action,
        "title": actions_for(admin=True)[action],
        "answer": answer,
        "count": count,
        "answered": states.exclude(shown=Status.NOT_REVIEWED).count(),
        "conflicts": states.filter(has_conflict=True).count(),
        "changed": "fingerprint" in form,
        "kept": {name: form.get(name, "") for name in ("action", "scope", "concept")}
        | {"code": ",".join(map(str, ticked)), "fingerprint": fingerprint, "as_of": as_of},
        "comment": form.get("comment", ""),
        "people": reviewers_of(code_list),
        "rows": [{"shown": row, "first": firsts.get(row.code.pk)} for row in head],
    }
    return render(request, "codes/confirm.html", context)


def _answer(status: str, form: QueryDict) -> Answer:
    keys: list[int] = []
    if status == Status.APPROVED:
        text = form.get("concept", "").strip()[:50]
        keys = lookup.by_supplied([text]).get(text, [])
        if len(keys) != 1:
            raise UserError(
                f"“{text}” is not the concept id or LOINC code of one standard concept. Nothing was changed."
            )
    targets = answers.targets_for((key, MAPS_TO) for key in keys)
    return answers.checked(Answer(status, targets, comment=form.get("comment", "")))


def _fingerprint(states: QuerySet[CodeState], with_candidates: bool) -> tuple[int, str]:
    """The count, and a digest that changes if other codes or other candidates would now be affected."""
    fields = ("pk", "code__candidates__mapping") if with_candidates else ("pk",)
    rows = list(states.order_by("pk").values_list(*fields))
    return len(rows), hashlib.sha256(repr(rows).encode()).hexdigest()


def _codes(count: int) -> str:
    return f"{count:,} code{pluralize(count)}"


def _answer_all(request: HttpRequest, code_list: CodeList, states: QuerySet[CodeState], answer: Answer | None) -> None:
    user, as_of = gate.person(request.user), reading.number(request.POST.get("as_of"))
    batch = decisions.decide_many(code_list=code_list, states=states, user=user, answer=answer, as_of=as_of)
    messages.success(request, f"{batch.note}: {_codes(batch.size)}.")
    if batch.skipped:
        reasons = "already so, answered by a colleague meanwhile, or with nothing valid to approve"
        messages.warning(request, f"Left alone: {_codes(batch.skipped)} ({reasons}).")


def _assign(request: HttpRequest, code_list: CodeList, states: QuerySet[CodeState]) -> None:
    user = gate.person(request.user)
    people = list(reviewers_of(code_list).filter(pk__in=reading.numbers(request.POST.getlist("person"))))
    if people:
        count = decisions.share_out(code_list=code_list, states=states, reviewers=people, user=user)
    else:
        count = decisions.assign(code_list=code_list, states=states, assignee=None, user=user)
    messages.success(request, f"Assigned {_codes(count)} to {', '.join(map(str, people)) or 'nobody'}.")


def _back(request: HttpRequest, list_id: int) -> HttpResponse:
    return redirect(reverse("codes", args=[list_id], query=request.GET))


@require_POST
def bulk_undo(request: HttpRequest, list_id: int, batch_id: int) -> HttpResponse:
    code_list = gate.get_list(request.user, list_id, Role.REVIEWER)
    batch = get_object_or_404(Batch, pk=batch_id, code_list=code_list, kind=Batch.Kind.BULK)
    undone = decisions.batch_undo(batch=batch, user=gate.person(request.user))
    if in_background(request):
        return JsonResponse({"undone": undone})
    later = " Later answers were left alone." if undone < batch.size else ""
    messages.success(request, f"Undone on {_codes(undone)}.{later}")
    return _back(request, list_id)


urlpatterns = [
    path("lists/<int:list_id>/codes/bulk/", bulk, name="bulk"),
    path("lists/<int:list_id>/codes/bulk/<int:batch_id>/undo/", bulk_undo, name="bulk-undo"),
]
