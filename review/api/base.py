"""What every endpoint shares: who may call it, how often, and how refusals and pages look."""

import json
from collections.abc import Mapping
from functools import cache
from typing import IO, Any

from django.conf import settings
from drf_spectacular.extensions import OpenApiAuthenticationExtension
from drf_spectacular.utils import inline_serializer
from rest_framework import exceptions, parsers, permissions, serializers, throttling
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param
from rest_framework.views import APIView

from mapper import gate
from mapper.accounts.models import User
from mapper.codelists.models import CodeList, Project, Role
from mapper.errors import Unavailable, UserError
from mapper.middleware import NOT_UNICODE
from review.browse import pagination
from review.models import Token

PAGE_SIZE, MAX_PAGE_SIZE = 100, 1000
RETRY_SECONDS = 10


class BearerScheme(OpenApiAuthenticationExtension):
    target_class = "review.api.tokens.TokenAuthentication"
    name = "token"

    def get_security_definition(self, auto_schema: Any) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer"}


class MayWrite(permissions.BasePermission):
    message = "This token is read-only."

    def has_permission(self, request: Request, view: APIView) -> bool:
        read_only = isinstance(request.auth, Token) and request.auth.read_only
        return not read_only or request.method in permissions.SAFE_METHODS


class Throttle(throttling.UserRateThrottle):
    def get_rate(self) -> str:
        return settings.LEVERET_API_RATE


class HeavyThrottle(throttling.UserRateThrottle):
    scope = "heavy"

    def get_rate(self) -> str:
        return settings.LEVERET_API_HEAVY_RATE


class JsonParser(parsers.JSONParser):
    def parse(
        self, stream: IO[Any], media_type: str | None = None, parser_context: Mapping[str, Any] | None = None
    ) -> Any:
        try:
            data = super().parse(stream, media_type, parser_context)
            # JSON can encode a lone surrogate, which neither the database nor a reply can hold.
            json.dumps(data, ensure_ascii=False).encode()
        except RecursionError:
            raise exceptions.ParseError("The JSON is nested too deeply.") from None
        except UnicodeEncodeError:
            raise exceptions.ParseError(NOT_UNICODE) from None
        return data


class PageQuery(serializers.Serializer):
    cursor = serializers.CharField(default="", allow_blank=True, help_text="Follow `next`, which holds it.")
    limit = serializers.IntegerField(min_value=1, max_value=MAX_PAGE_SIZE, default=PAGE_SIZE)


def row_id(*, required: bool = False, **options: Any) -> serializers.IntegerField:
    """An id, within what the database can hold."""
    return serializers.IntegerField(min_value=1, max_value=2**63 - 1, required=required, **options)


@cache
def page_of(item: type[serializers.BaseSerializer]) -> serializers.Serializer:
    """The schema of what `Endpoint.paged` returns."""
    links = {name: serializers.URLField(allow_null=True) for name in ("next", "previous")}
    return inline_serializer(item.__name__.removesuffix("Serializer") + "Page", links | {"results": item(many=True)})


class Endpoint(APIView):
    permission_classes: tuple[type[permissions.BasePermission], ...] = (permissions.IsAuthenticated, MayWrite)
    throttle_classes: tuple[type[throttling.BaseThrottle], ...] = (Throttle,)
    parser_classes: tuple[type[parsers.BaseParser], ...] = (JsonParser,)
    # OPTIONS is left out, because it would answer without asking the gate.
    http_method_names = ["get", "head", "post"]

    @property
    def user(self) -> User:
        return gate.person(self.request.user)

    def code_list(self, role: Role = Role.VIEWER) -> CodeList:
        return gate.get_list(self.user, self.kwargs["list_id"], role)

    def project(self, role: Role | None = Role.VIEWER) -> Project:
        return gate.get_project(self.user, self.kwargs["project_id"], role)

    def body(self, form: type[serializers.Serializer]) -> dict[str, Any]:
        return _valid(form(data=self.request.data))

    def query(self, form: type[serializers.Serializer]) -> dict[str, Any]:
        return _valid(form(data=self.request.query_params))

    def paged(self, page: pagination.Page, results: Any) -> Response:
        url = self.request.build_absolute_uri()
        cursors = {"next": page.next, "previous": page.previous}
        links = {name: replace_query_param(url, "cursor", at) if at else None for name, at in cursors.items()}
        return Response(links | {"results": results})

    def handle_exception(self, exc: Exception) -> Response:
        if isinstance(exc, Unavailable):
            return Response({"detail": str(exc)}, status=503, headers={"Retry-After": str(RETRY_SECONDS)})
        if isinstance(exc, UserError):
            return Response({"detail": str(exc)}, status=400)
        if isinstance(exc, exceptions.ValidationError):
            return Response({"detail": "Some fields are not valid.", "fields": exc.detail}, status=400)
        return super().handle_exception(exc)


class HeavyEndpoint(Endpoint):
    throttle_classes = (Throttle, HeavyThrottle)
    # The web server runs these apart from pages and saves, so that many at once never keep a reviewer waiting.
    thread_pool = "heavy"


class UploadEndpoint(HeavyEndpoint):
    parser_classes = (parsers.MultiPartParser,)


def _valid(form: serializers.Serializer) -> dict[str, Any]:
    form.is_valid(raise_exception=True)
    return dict(form.validated_data)
