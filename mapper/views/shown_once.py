"""Showing a new secret once, on the page that follows a redirect, so that reloading does not make another.

The secret crosses the redirect in a short-lived cookie. The session would write it to the database.
"""

import json
from typing import Any

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

COOKIE = "leveret_shown_once"
SECONDS = 60


def redirect_with(request: HttpRequest, page: str, values: dict[str, str]) -> HttpResponse:
    """Send the browser to the page of this name, whose view calls `render_with`."""
    response = redirect(page)
    response.set_signed_cookie(
        COOKIE,
        json.dumps(values),
        salt=_salt(request),
        max_age=SECONDS,
        path=response["Location"],
        secure=settings.SESSION_COOKIE_SECURE,
        httponly=True,
        samesite="Strict",
    )
    return response


def render_with(request: HttpRequest, template: str, context: dict[str, Any], status: int = 200) -> HttpResponse:
    """Render the page with the values that were sent to it, and forget them."""
    values = request.get_signed_cookie(COOKIE, default=None, salt=_salt(request), max_age=SECONDS)
    response = render(request, template, context | json.loads(values or "{}"), status=status)
    if values:
        response.delete_cookie(COOKIE, path=request.path)
    return response


def _salt(request: HttpRequest) -> str:
    """Tie the cookie to the account, so that the next person to sign in at this browser is not shown the secret."""
    return str(request.user.pk)
