"""Refusals that apply to every page."""

import logging
from collections.abc import Callable
from typing import Any

from django.conf import settings
from django.contrib.auth.middleware import LoginRequiredMiddleware
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase, JsonResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils.deprecation import MiddlewareMixin
from django.utils.http import urlencode

from mapper.errors import DISK_FULL, UserError, is_disk_full

logger = logging.getLogger(__name__)


def in_background(request: HttpRequest) -> bool:
    """Whether a script made this request, and would follow a redirect without anyone seeing it."""
    headers = request.headers
    return (
        "HX-Request" in headers
        or headers.get("Sec-Fetch-Mode", "navigate") != "navigate"
        or headers.get("X-Requested-With") == "XMLHttpRequest"
        or headers.get("Accept", "").startswith("application/json")
    )


def refuse(request: HttpRequest, message: str, status: int) -> HttpResponse:
    if request.path.startswith("/api/") or in_background(request):
        return JsonResponse({"detail": message}, status=status)
    return render(request, "400.html", {"message": message}, status=status)


class SignInRequiredMiddleware(LoginRequiredMiddleware):
    """A save that was redirected to the sign-in page would look like a success, so scripts get a 401."""

    def handle_no_permission(self, request: HttpRequest, view_func: Callable[..., HttpResponseBase]) -> Any:
        if not in_background(request):
            return super().handle_no_permission(request, view_func)
        response = refuse(request, "Your sign-in has expired. Sign in again.", 401)
        if page := request.headers.get("HX-Current-URL"):
            response["HX-Redirect"] = f"{reverse('sign-in')}?{urlencode({'next': page})}"
        return response


class RefusalMiddleware(MiddlewareMixin):
    """Refuses oversized requests and NUL bytes, and shows a UserError or a full disk as a message."""

    def process_request(self, request: HttpRequest) -> HttpResponse | None:
        length = request.META.get("CONTENT_LENGTH", "")
        megabytes = int(length) / 2**20 if str(length).isdecimal() else 0
        if megabytes > settings.LEVERET_MAX_UPLOAD_MB:
            admin = getattr(request.user, "is_superuser", False)
            limit = settings.LEVERET_MAX_ADMIN_UPLOAD_MB if admin else settings.LEVERET_MAX_UPLOAD_MB
            if megabytes > limit:
                return refuse(request, f"This upload is larger than the limit of {limit:,} MB.", 413)
        return None

    def process_view(
        self, request: HttpRequest, view: object, args: object, kwargs: dict[str, Any]
    ) -> HttpResponse | None:
        if any(isinstance(value, int) and value >= 2**63 for value in kwargs.values()):
            raise Http404  # No database holds such an id, and SQLite cannot be asked for it.
        fields = list(request.GET.lists())
        if not getattr(view, "csrf_exempt", False):  # The API reads and checks its own bodies.
            fields += request.POST.lists()
        if "\0" in request.path or any("\0" in text for name, values in fields for text in (name, *values)):
            return refuse(request, "Text cannot contain a NUL byte.", 400)
        return None

    def process_exception(self, request: HttpRequest, exception: Exception) -> HttpResponse | None:
        if is_disk_full(exception):
            logger.error("The disk is full: %s", exception)
            return refuse(request, DISK_FULL, 507)
        if isinstance(exception, UserError):
            return refuse(request, str(exception), 400)
        return None
