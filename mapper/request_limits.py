"""How large a request may be. The web server asks before it stores a body, and the middleware gives the refusal."""

from django.conf import settings
from django.contrib.auth import get_user
from django.http import HttpRequest
from django.urls import reverse
from django.utils.module_loading import import_string

from mapper.accounts.models import User

MEGABYTE = 2**20


def uploader(request: HttpRequest) -> User | None:
    """The account behind the request's token or session, if it may send files. Only the headers are read."""
    token = import_string(settings.LEVERET_TOKEN_FINDER)(request)
    if token is not None:
        return None if token.read_only else token.user
    user = get_user(request)
    return user if isinstance(user, User) else None


def limit_for(request: HttpRequest) -> int:
    """The most bytes that the request may have. Only a signed-in person's upload may exceed an ordinary form."""
    user = uploader(request) if is_upload(request) else None
    if user is None:
        return settings.DATA_UPLOAD_MAX_MEMORY_SIZE
    if user.is_superuser and request.path == reverse("vocabulary"):
        return settings.LEVERET_MAX_ADMIN_UPLOAD_MB * MEGABYTE
    return settings.LEVERET_MAX_UPLOAD_MB * MEGABYTE


def is_small(size: int) -> bool:
    """Whether anyone may send this many bytes, so that there is no need to find out who is sending them."""
    uploads = min(settings.LEVERET_MAX_UPLOAD_MB, settings.LEVERET_MAX_ADMIN_UPLOAD_MB) * MEGABYTE
    return size <= min(settings.DATA_UPLOAD_MAX_MEMORY_SIZE, uploads)


def is_upload(request: HttpRequest) -> bool:
    return request.META.get("CONTENT_TYPE", "").lower().startswith("multipart/form-data")


def refusal(request: HttpRequest, size: int) -> str:
    """Why a body of this size is refused, or nothing if it is allowed."""
    if is_small(size) or size <= (limit := limit_for(request)):
        return ""
    if is_upload(request) and uploader(request) is None:
        return "To upload a file, sign in or send a token that may write."
    return f"This {'upload' if is_upload(request) else 'request'} is larger than the limit of {limit / MEGABYTE:,g} MB."
