"""Bulk actions from the code table. Each shows what it will change before it runs."""

import hashlib

from django.contrib import messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.template.defaultfilters import pluralize
from django.urls import path, reverse
from django.views.decorators.http import require_POST

from mapper import gate
from mapper.codelists.models import CodeList, Role
from mapper.errors import UserError
from mapper.vocabulary import lookup
from mapper.vocabulary.models import Concept
from review.browse import stats
from review.decisions import answers, assignment, builders, services, visibility
from review.decisions.answers import Answer
from review.decisions.targets import TargetSpec
from review.models import Batch, CodeState, Status, TargetRole
from review.views import batches, reading
from review.workbench import candidates, search

PREVIEW = 50
AS_SHOWN, ADD, ASSIGN = "as_shown", "add", "assign"
ANSWERS = {
    AS_SHOWN: "Approve as shown",
    Status.APPROVED.value: "Map to one concept",
    ADD: "Add a target",
    Status.FLAGGED.value: "Flag",
    Status.NO_MATCH.value: "Mark as no match",
    Status.NOT_CLINICAL.value: "Mark as not clinical",
    Status.NOT_REVIEWED.value: "Clear",
}
# The actions that build on what each code shows, and the statuses that they leave out.
LEFT_OUT = {AS_SHOWN: builders.NOT_APPROVED_AS_SHOWN, ADD: builders.NOT_EXTENDED}
UNDOABLE = (Batch.Kind.BULK, Batch.Kind.ASSIGN)


def actions_for(admin: bool) -> dict[str, str]:
    return ANSWERS | ({ASSIGN: "Assign or share out"} if admin else {})


@require_POST
def bulk(request: HttpRequest, list_id: int) -> HttpResponse:
    """Act on the ticked codes, or on all that the query string's view holds."""
    form, action = request.POST, request.POST.get("action", "")
    code_list = gate.get_list(request.user, list_id, Role.ADMIN if action == ASSIGN else Role.REVIEWER)
    if action not in actions_for(admin=True):
        raise UserError("Choose what to do with the codes.")
    view, states = reading.selected(request, code_list)
    if action in LEFT_OUT:
        states = states.exclude(shown__in=LEFT_OUT[action])
    kept = {name: form.get(name, "") for name in ("action", "scope", "role")} | {"code": ",".join(form.getlist("code"))}
    context = {"code_list": code_list, "action": action, "title": actions_for(admin=True)[action], "kept": kept}

    target = None
    if action in (ADD, Status.APPROVED):
        text = form.get("concept", "").strip()
        if (concept := _named(text)) is None:
            return _pick(request, code_list, text, context)
        role = form.get("role") or candidates.Part(concept).usual_role if action == ADD else TargetRole.MAPS_TO.value
        if role not in TargetRole.values:
            raise UserError("Choose one of the roles on offer.")
        target = TargetSpec.of(concept, role)
    answer = None
    if action in answers.ANSWERABLE:
        answer = answers.checked(Answer(action, (target,) if target else (), comment=form.get("comment", "")))

    as_of = services.mark()
    fingerprint = _fingerprint(states, with_candidates=action in LEFT_OUT)
    if form.get("fingerprint") == fingerprint:
        if action == ASSIGN:
            _assign(request, code_list, states)
        else:
            _answer_all(request, code_list, states, answer, target if action == ADD else None)
        return _back(request, list_id)

    head = visibility.show(code_list, view.user, view.sortable(states).order_by(*view.order)[:PREVIEW])
    firsts = candidates.first_candidates([row.code.pk for row in head])
    summary = stats.summary(code_list, states)
    context |= {
        "targets": [target] if target else [],
        "summary": summary,
        "count": summary.codes,
        "answered": sum(share.codes for share in summary.statuses if share.status != Status.NOT_REVIEWED),
        "undecided": sum(s.codes for s in summary.statuses if s.status not in (Status.APPROVED, Status.FLAGGED)),
        "assigned": action == ASSIGN and states.exclude(assignee=None).count(),
        "conflicts": action == AS_SHOWN and states.filter(has_conflict=True).count(),
        "changed": "fingerprint" in form,
        "kept": kept | {"concept": form.get("concept", ""), "fingerprint": fingerprint, "as_of": as_of},
        "comment": form.get("comment", ""),
        "people": assignment.reviewers_of(code_list),
        "rows": [{"shown": row, "first": firsts.get(row.code.pk)} for row in head],
    }
    return render(request, "codes/confirm.html", context)


def _named(text: str) -> Concept | None:
    """The one standard concept that an id or a LOINC code stands for."""
    keys = lookup.by_supplied([text[:50]]).get(text, [])
    return lookup.by_keys(keys)[keys[0]] if len(keys) == 1 else None


def _pick(request: HttpRequest, code_list: CodeList, text: str, context: dict) -> HttpResponse:
    """Words, or a code that leads to several concepts, are searched for."""
    hits = search.find(code_list, text, vocabularies=[search.LIST_TARGETS]).options
    concepts = {part.concept.key: part.concept for hit in hits for part in hit.parts if part.concept.is_target}
    if not concepts:
        problem = f"“{text[:50]}” is not the concept id or LOINC code of a standard concept, and no name matches it."
        messages.error(request, f"{problem} Nothing was changed.")
        return _back(request, code_list.pk)
    return render(request, "codes/pick.html", context | {"text": text, "concepts": concepts.values()})


def _fingerprint(states: QuerySet[CodeState], with_candidates: bool) -> str:
    """A digest that changes if other codes would now be affected, or they would show something else."""
    fields = ("pk", "version", "shown", "code__candidates__mapping") if with_candidates else ("pk",)
    return hashlib.sha256(repr(list(states.order_by("pk").values_list(*fields))).encode()).hexdigest()


def _codes(count: int) -> str:
    return f"{count:,} code{pluralize(count)}"


def _answer_all(
    request: HttpRequest,
    code_list: CodeList,
    states: QuerySet[CodeState],
    answer: Answer | None,
    adding: TargetSpec | None,
) -> None:
    user, as_of = gate.person(request.user), reading.number(request.POST.get("as_of"))
    batch = services.decide_many(
        code_list=code_list, states=states, user=user, answer=answer, as_of=as_of, adding=adding
    )
    messages.success(request, f"{batch.note}: {_codes(batch.size)}.")
    if batch.skipped:
        reasons = "already so, answered by a colleague meanwhile, or with nothing valid to approve"
        messages.warning(request, f"Left alone: {_codes(batch.skipped)} ({reasons}).")


def _assign(request: HttpRequest, code_list: CodeList, states: QuerySet[CodeState]) -> None:
    user = gate.person(request.user)
    people = list(assignment.reviewers_of(code_list).filter(pk__in=reading.numbers(request.POST.getlist("person"))))
    if people:
        count = services.share_out(code_list=code_list, states=states, reviewers=people, user=user)
    else:
        count = services.assign(code_list=code_list, states=states, assignee=None, user=user)
    messages.success(request, f"Assigned {_codes(count)} to {', '.join(map(str, people)) or 'nobody'}.")


def _back(request: HttpRequest, list_id: int) -> HttpResponse:
    return redirect(reverse("codes", args=[list_id], query=request.GET))


@require_POST
def bulk_undo(request: HttpRequest, list_id: int, batch_id: int) -> HttpResponse:
    code_list = gate.get_list(request.user, list_id, Role.REVIEWER)
    batch = get_object_or_404(Batch, pk=batch_id, code_list=code_list, kind__in=UNDOABLE)
    return batches.undo_and_return(request, batch, reverse("codes", args=[list_id], query=request.GET))


urlpatterns = [
    path("lists/<int:list_id>/codes/bulk/", bulk, name="bulk"),
    path("lists/<int:list_id>/codes/bulk/<int:batch_id>/undo/", bulk_undo, name="bulk-undo"),
]
