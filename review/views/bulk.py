"""Bulk actions from the code table. Each shows what it will change before it runs."""

import hashlib
import uuid
from collections import Counter
from dataclasses import replace
from typing import Any

from django.contrib import messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path, reverse
from django.views.decorators.http import require_POST

from mapper import gate
from mapper.codelists.models import CodeList, Role
from mapper.errors import UserError
from mapper.vocabulary import lookup
from mapper.vocabulary.models import Concept
from review.batches import listing
from review.browse import filters, stats
from review.decisions import answers, assessment, assignment, bulk_actions, services
from review.decisions.answers import Answer
from review.decisions.archiving import Move
from review.decisions.bulk_actions import BulkAction
from review.decisions.targets import LiveTargets, TargetSpec
from review.lists import archive
from review.models import Batch, CodeState, Status, TargetRole
from review.views import batches, request_values
from review.workbench import candidates, search

PREVIEW = 50
PREVIEWED = ("pk", "shown", "frequency", "assignee", "has_conflict")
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
FOR_ADMINS = {
    ASSIGN: "Assign or share out",
    Move.ARCHIVE.value: "Archive",
    Move.BRING_BACK.value: "Bring back from the archive",
    Move.DELETE.value: "Delete for good",
}


def actions_for(admin: bool) -> dict[str, str]:
    return ANSWERS | (FOR_ADMINS if admin else {})


@require_POST
def bulk(request: HttpRequest, list_id: int) -> HttpResponse:
    """Act on the ticked codes, or on all that the query string's view holds."""
    form, action = request.POST, request.POST.get("action", "")
    code_list = gate.get_list(request.user, list_id, Role.ADMIN if action in FOR_ADMINS else Role.REVIEWER)
    if action not in actions_for(admin=True):
        raise UserError("Choose what to do with the codes.")
    user, request_id = gate.person(request.user), form.get("request_id", "")
    view, states = request_values.selected(request, code_list)
    kept = {name: form.get(name, "") for name in ("action", "scope", "role")} | {"code": ",".join(form.getlist("code"))}
    context = {"code_list": code_list, "action": action, "title": actions_for(admin=True)[action], "kept": kept}

    target = None
    if action in (ADD, Status.APPROVED):
        text = form.get("concept", "").strip()
        if (concept := _named(code_list, text)) is None:
            return _pick(request, code_list, text, context)
        role = (
            form.get("role") or candidates.ConceptInRole(concept).usual_role
            if action == ADD
            else TargetRole.MAPS_TO.value
        )
        if role not in TargetRole.values:
            raise UserError("Choose one of the roles on offer.")
        target = TargetSpec.of(concept, role)
    answer = None
    if action in answers.ANSWERABLE:
        answer = answers.checked_for(
            code_list, Answer(action, (target,) if target else (), comment=form.get("comment", ""))
        )

    people = assignment.reviewers_of(code_list)
    chosen = people.filter(pk__in=request_values.numbers(form.getlist("person"))).values_list("pk", flat=True)
    asked = BulkAction(answer, target if action == ADD else None, list(chosen) if action == ASSIGN else None)
    if action in Move.values:
        asked = BulkAction(move=action)

    as_of, fingerprint = services.mark(), _fingerprint(states, with_candidates=action in (AS_SHOWN, ADD))
    # A double click or a reload. It is looked for last, since the first click may have just changed the fingerprint.
    if earlier := bulk_actions.sent_before(code_list, user, request_id):
        return _report(request, earlier)
    if form.get("fingerprint") == fingerprint:
        asked = replace(asked, as_of=request_values.number(form.get("as_of")))
        back = _table_url(request, list_id)
        batch = bulk_actions.start(code_list, states, user, asked, request_id=request_id, wait=False, next_url=back)
        return _report(request, batch)

    if action in (AS_SHOWN, ADD):
        assessment.catch_up(code_list)
    previewed = {"fingerprint": fingerprint, "as_of": as_of, "request_id": uuid.uuid4().hex}
    context |= _preview(view, states, asked) | {
        "targets": [target] if target else [],
        "changed": "fingerprint" in form,
        "kept": kept | {"concept": form.get("concept", "")} | previewed,
        "comment": form.get("comment", ""),
        "people": people,
        "is_move": action in Move.values,
        "contents": action == Move.DELETE and archive.contents_of(states.filter(status=Status.ARCHIVED)),
    }
    return render(request, "codes/confirm.html", context)


def _preview(view: filters.CodeFilter, states: QuerySet[CodeState], action: BulkAction) -> dict[str, Any]:
    """Every figure here is about the codes that would change, not about all that were chosen."""
    code_list = view.code_list
    preview = bulk_actions.preview(code_list, states, view.user, action)
    columns = view.sortable(states).order_by(*view.order).values_list(*PREVIEWED, named=True)
    changing = [row for row in columns if row.pk in preview.changing]
    ids = [row.pk for row in changing[:PREVIEW]]
    head = sorted(CodeState.objects.filter(pk__in=ids), key=lambda state: ids.index(state.pk))
    firsts, statuses = candidates.first_candidates(ids), Counter(row.shown for row in changing)
    return {
        "count": len(changing),
        "left_alone": preview.left_alone.most_common(),
        "records": sum(row.frequency for row in changing),
        "list_records": stats.list_records(stats.of_list(code_list)),
        "answered": len(changing) - statuses[Status.NOT_REVIEWED],
        "approved": statuses[Status.APPROVED],
        "undecided": len(changing) - statuses[Status.APPROVED] - statuses[Status.FLAGGED],
        "assigned": sum(row.assignee is not None for row in changing),
        "conflicts": sum(row.has_conflict for row in changing),
        "rows": [
            {"shown": shown, "first": firsts.get(shown.code.pk)}
            for shown in assessment.show(code_list, view.user, head)
        ],
    }


def _report(request: HttpRequest, batch: Batch) -> HttpResponse:
    return batches.report_and_return(request, batch, _table_url(request, batch.code_list_id))


def _named(code_list: CodeList, text: str) -> Concept | None:
    """The one standard or local concept that an id or a LOINC code stands for."""
    named = TargetSpec.named(text[:50])
    if (concept := LiveTargets([named], code_list.project_id).concept(named)) and concept.is_target:
        return concept
    keys = lookup.by_supplied([text[:50]]).get(text, [])
    return lookup.by_keys(keys)[keys[0]] if len(keys) == 1 else None


def _pick(request: HttpRequest, code_list: CodeList, text: str, context: dict) -> HttpResponse:
    """Words, or a code that leads to several concepts, are searched for."""
    hits = search.find(code_list, text, vocabularies=[search.LIST_TARGETS]).options
    concepts = {part.concept.key: part.concept for hit in hits for part in hit.parts if part.concept.is_target}
    if not concepts:
        problem = f"“{text[:50]}” is not the concept id or LOINC code of a standard concept, and no name matches it."
        messages.error(request, f"{problem} Nothing was changed.")
        return redirect(_table_url(request, code_list.pk))
    return render(request, "codes/pick.html", context | {"text": text, "concepts": concepts.values()})


def _fingerprint(states: QuerySet[CodeState], with_candidates: bool) -> str:
    """A digest that changes if other codes would now be affected, or they would show something else."""
    fields = ("pk", "version", "shown", "code__candidates__mapping") if with_candidates else ("pk",)
    return hashlib.sha256(repr(list(states.order_by("pk").values_list(*fields))).encode()).hexdigest()


def _table_url(request: HttpRequest, list_id: int) -> str:
    return reverse("codes", args=[list_id], query=request.GET)


@require_POST
def bulk_undo(request: HttpRequest, list_id: int, batch_id: int) -> HttpResponse:
    code_list = gate.get_list(request.user, list_id, Role.REVIEWER)
    batch = get_object_or_404(Batch, pk=batch_id, code_list=code_list, kind__in=listing.FROM_THE_TABLE)
    return batches.undo_and_return(request, batch, _table_url(request, list_id))


urlpatterns = [
    path("lists/<int:list_id>/codes/bulk/", bulk, name="bulk"),
    path("lists/<int:list_id>/codes/bulk/<int:batch_id>/undo/", bulk_undo, name="bulk-undo"),
]
