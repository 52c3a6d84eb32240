"""The page that shows what a release does to the decisions, before and after the switch."""

from collections import Counter

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path
from django.views.decorators.http import require_safe

from mapper import gate
from mapper.vocabulary import releases
from review.lists import upgrade
from review.models import Status


@require_safe
def upgrade_page(request: HttpRequest) -> HttpResponse:
    """Previews the waiting release. With none waiting, it lists the targets that still need a person."""
    user = gate.require_site_admin(request.user)
    live, staged = releases.live(), releases.staged()
    context: dict[str, object] = {"live": live, "staged": staged}
    if release := staged or live:
        statuses = upgrade.MAPPED if staged else (*upgrade.MAPPED, Status.INVALID_TARGET)
        preview = upgrade.preview(release, statuses)
        codes = upgrade.codes_by_list(preview.damage, statuses)
        changes = Counter(found.change for found in preview.damage)
        context |= {
            "release": release,
            "preview": preview,
            "page": Paginator(preview.damage, 100).get_page(request.GET.get("page")),
            "changes": [(change.label, changes[change]) for change in upgrade.TargetChange],
            "codes": sum(map(len, codes.values())),
            "lists": [(code_list, len(codes[code_list.pk])) for code_list in gate.lists_for(user).filter(pk__in=codes)],
            # A switch that was interrupted has left these in place.
            "unqueued": not staged and bool(upgrade.preview(release).damage),
            "dropped": sorted(live.versions.keys() - staged.versions.keys()) if live and staged else [],
        }
    return render(request, "vocabulary/upgrade.html", context)


urlpatterns = [path("vocabulary/upgrade/", upgrade_page, name="vocabulary-upgrade")]
