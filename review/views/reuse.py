"""The page that applies another list's decisions to a list's identical terms."""

import uuid
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path, reverse
from django.views.decorators.http import require_http_methods

from mapper import gate
from mapper.codelists.models import Role
from review.batches import reuse
from review.batches.reuse import OfferKind
from review.views import batches, request_values

# This many offers of each kind get a row. The rest share one tick box, whose value must fit in a request.
ROWS, MOST_UNLISTED = 500, 20_000


@require_http_methods(["GET", "POST"])
def apply_decisions(request: HttpRequest, list_id: int) -> HttpResponse:
    code_list, user = gate.get_list(request.user, list_id, Role.REVIEWER), gate.person(request.user)
    context: dict[str, Any] = {"code_list": code_list, "sources": reuse.sources_for(code_list, user)}
    if request.method == "GET" and not request.GET.get("source"):
        return render(request, "codes/reuse.html", context)
    source = gate.get_list(user, request_values.number((request.POST or request.GET).get("source")))
    if request.method == "POST":
        tokens = [token for value in request.POST.getlist("take") for token in value.split()]
        back, request_id = reverse("codes", args=[list_id]), request.POST.get("request_id", "")
        batch = reuse.apply(code_list, source, user, tokens, request_id=request_id, wait=False, next_url=back)
        return batches.report_and_return(request, batch, back)
    preview = reuse.preview(code_list, source, user)
    sections = [_section(kind, [offer for offer in preview.offers if offer.kind == kind]) for kind in OfferKind]
    context |= {
        "source": source,
        "preview": preview,
        "left_alone": preview.left_alone.most_common(),
        "sections": sections,
        "ticked": min(sections[0]["count"], ROWS + MOST_UNLISTED),
        "request_id": uuid.uuid4().hex,
    }
    return render(request, "codes/reuse.html", context)


def _section(kind: OfferKind, offers: list[reuse.ReuseOffer]) -> dict[str, Any]:
    unlisted = [offer.token for offer in offers[ROWS : ROWS + MOST_UNLISTED]]
    return {
        "kind": kind,
        "ticked": kind == OfferKind.OPEN,
        "count": len(offers),
        "rows": offers[:ROWS],
        "unlisted": unlisted,
        "later": max(len(offers) - ROWS - MOST_UNLISTED, 0),
    }


urlpatterns = [path("lists/<int:list_id>/codes/reuse/", apply_decisions, name="reuse")]
