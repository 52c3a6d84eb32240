"""What the review screen saves. Its script shows the `detail` of any refusal."""

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template.loader import render_to_string
from django.urls import path, reverse
from django.views.decorators.http import require_POST

from mapper.codelists.models import Role
from review.decisions import history, services
from review.decisions.selectors import states_of
from review.models import Equivalence, Status
from review.models.decisions import FINAL
from review.views import request_values
from review.workbench.same_name import undecided_namesakes


def _stale(error: services.Stale) -> JsonResponse:
    return JsonResponse({"detail": str(error)}, status=409)


@require_POST
def decide(request: HttpRequest, list_id: int, code_id: int) -> HttpResponse:
    code_list, user, state = request_values.open_code(request, list_id, code_id, Role.REVIEWER)
    answer, version = (
        request_values.posted_answer(code_list, request.POST),
        request_values.number(request.POST.get("version")),
    )
    # An earlier attempt whose reply was lost is the reviewer's own answer, so replacing it is no collision.
    if state.last and state.last.author_id == user.pk and state.last.request_id in request.POST.getlist("attempt"):
        version = state.version
    try:
        saved = services.decide(
            state=state, user=user, answer=answer, version=version, request_id=request.POST.get("request_id", "")
        )
    except services.Stale as error:
        return _stale(error)
    reply = {"version": saved.version, "status": saved.status, "label": Status(saved.status).label, "offers": ""}
    if answer.status in FINAL and (same := undecided_namesakes(code_list, user, state)).rows:
        context = {
            "code": state.code,
            "offers": same,
            "answer": answer,
            "label": Status(answer.status).label,
            "equivalence": dict(Equivalence.choices).get(answer.equivalence),
        }
        reply["offers"] = render_to_string("workbench/_offers.html", context)
    return JsonResponse(reply)


@require_POST
def undo(request: HttpRequest, list_id: int, code_id: int) -> HttpResponse:
    _, user, state = request_values.open_code(request, list_id, code_id, Role.REVIEWER)
    version, request_id = request_values.number(request.POST.get("version")), request.POST.get("request_id", "")
    try:
        saved = services.undo(state=state, user=user, version=version, request_id=request_id, own_only=True)
    except services.Stale as error:
        return _stale(error)
    return JsonResponse({"version": saved.version})


@require_POST
def comment(request: HttpRequest, list_id: int, code_id: int) -> HttpResponse:
    code_list, user, state = request_values.open_code(request, list_id, code_id, Role.REVIEWER)
    services.comment_add(state=state, user=user, text=request.POST.get("comment", ""))
    events = history.of_code(code_list, user, state)
    return JsonResponse({"history": render_to_string("workbench/_history.html", {"events": events})})


@require_POST
def same_name(request: HttpRequest, list_id: int, code_id: int) -> HttpResponse:
    """Give the posted answer to the `offer`s, each of them `code id:version`."""
    code_list, user, state = request_values.open_code(request, list_id, code_id, Role.REVIEWER)
    versions = {
        pk: request_values.number(version) for pk, version in request_values.pairs(request.POST.getlist("offer"))
    }
    batch = services.decide_many(
        code_list=code_list,
        states=states_of(code_list).filter(pk__in=versions, name_key=state.name_key),
        user=user,
        answer=request_values.posted_answer(code_list, request.POST),
        versions=versions,
        same_name=True,
        request_id=request.POST.get("request_id", ""),
    )
    undo_url = reverse("bulk-undo", args=[list_id, batch.pk])
    return JsonResponse({"size": batch.size, "skipped": batch.skipped, "undo": undo_url})


urlpatterns = [
    path("lists/<int:list_id>/review/<int:code_id>/decide/", decide, name="workbench-decide"),
    path("lists/<int:list_id>/review/<int:code_id>/undo/", undo, name="workbench-undo"),
    path("lists/<int:list_id>/review/<int:code_id>/comment/", comment, name="workbench-comment"),
    path("lists/<int:list_id>/review/<int:code_id>/same-name/", same_name, name="workbench-same-name"),
]
