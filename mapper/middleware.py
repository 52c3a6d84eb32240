"""Refusals that apply to every page."""

import json
import logging
from collections.abc import Callable
from typing import Any

from django.contrib.auth.middleware import LoginRequiredMiddleware
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase, JsonResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils.deprecation import MiddlewareMixin
from django.utils.http import urlencode

from mapper import request_limits
from mapper.errors import DISK_FULL, UserError, is_disk_full

logger = logging.getLogger(__name__)

NOT_UNICODE = "The text holds half of a Unicode character (a lone surrogate)."
API_ERRORS = {
    400: "The request could not be understood.",
    404: "There is no such endpoint. The reference is at /api/docs/.",
    500: "Something went wrong on the server. Its log has the cause.",
}


def in_background(request: HttpRequest) -> bool:
    """Whether a script made this request, and would follow a redirect without anyone seeing it."""
    headers = request.headers
    return (
        "HX-Request" in headers
        or headers.get("Sec-Fetch-Mode", "navigate") != "navigate"
        or headers.get("X-Requested-With") == "XMLHttpRequest"
        or headers.get("Accept", "").startswith("application/json")
    )


def is_api(request: HttpRequest) -> bool:
    return f"{request.path}/".startswith("/api/")


def refuse(request: HttpRequest, message: str, status: int) -> HttpResponse:
    if is_api(request) or in_background(request):
        return JsonResponse({"detail": message}, status=status)
    return render(request, "400.html", {"message": message}, status=status)


class JsonErrorsMiddleware(MiddlewareMixin):
    """Under /api/, replaces the error pages that Django makes before or after an endpoint runs."""

    def process_response(self, request: HttpRequest, response: HttpResponse) -> HttpResponse:
        if is_api(request) and response.status_code >= 400 and response.get("Content-Type") != "application/json":
            response.content = json.dumps({"detail": API_ERRORS.get(response.status_code, response.reason_phrase)})
            response["Content-Type"], response["Content-Length"] = "application/json", len(response.content)
        return response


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
        length = str(request.META.get("CONTENT_LENGTH", ""))
        reason = request_limits.refusal(request, int(length) if length.isdecimal() else 0)
        return refuse(request, reason, 413) if reason else None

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
        if isinstance(exception, UnicodeEncodeError) and exception.reason == "surrogates not allowed":
            return refuse(request, NOT_UNICODE, 400)
        return None
