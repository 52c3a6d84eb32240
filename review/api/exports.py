"""Exports, and frozen releases."""

from typing import Any

from django.http import FileResponse, Http404
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from mapper.codelists.models import CodeList, Role
from mapper.jobs import runner
from review.api.base import Endpoint, HeavyEndpoint, PageQuery, page_of
from review.api.jobs import JobSerializer, accepted
from review.browse import pagination
from review.exports import comparing, export, releases
from review.models import ListRelease

TAGS = ["exports"]
FORMAT = OpenApiParameter("file_format", str, OpenApiParameter.PATH, enum=list(export.FORMATS))
SUMMARY = OpenApiParameter("X-Leveret-Summary", str, OpenApiParameter.HEADER, response=[200], description="JSON.")
FILE = {(200, "application/octet-stream"): OpenApiTypes.BINARY}


def _release(code_list: CodeList, name: str) -> ListRelease:
    release = code_list.releases.filter(name=name).first()
    if release is None:
        raise Http404("This list has no such release.")
    return release


class ExportQuery(serializers.Serializer):
    unsettled = serializers.BooleanField(default=False, help_text="Let unchecked auto-accepts into ETL formats.")


class ExportDownload(HeavyEndpoint):
    def perform_content_negotiation(self, request: Request, force: bool = False) -> Any:
        """The path chooses the format, whatever the client accepts."""
        return super().perform_content_negotiation(request, force=True)


class Export(ExportDownload):
    @extend_schema(operation_id="export", tags=TAGS, parameters=[FORMAT, ExportQuery, SUMMARY], responses=FILE)
    def get(self, request: Request, list_id: int, file_format: str) -> FileResponse:
        """The list as it stands now."""
        return export.download(code_list=self.code_list(), format=file_format, **self.query(ExportQuery))


class ReleaseExport(ExportDownload):
    @extend_schema(operation_id="export_release", tags=TAGS, parameters=[FORMAT, SUMMARY], responses=FILE)
    def get(self, request: Request, list_id: int, name: str, file_format: str) -> FileResponse:
        """A frozen release: the same bytes every time."""
        code_list = self.code_list()
        return export.download(code_list=code_list, format=file_format, release=_release(code_list, name))


class ReleaseSerializer(serializers.ModelSerializer):
    formats = serializers.DictField(help_text="Each format's `summary` and `sha256`, or why it was `refused`.")

    class Meta:
        model = ListRelease
        fields = ("name", "created_at", "created_by", "vocabulary_release", "formats")


class NewReleaseSerializer(serializers.Serializer):
    name = serializers.RegexField(rf"^{releases.NAME.pattern}$")


class Releases(Endpoint):
    @extend_schema(
        operation_id="list_releases", tags=TAGS, parameters=[PageQuery], responses=page_of(ReleaseSerializer)
    )
    def get(self, request: Request, list_id: int) -> Response:
        """The list's frozen releases, newest first."""
        code_list, query = self.code_list(), self.query(PageQuery)
        page = pagination.page(code_list.releases.all(), ("-pk",), query["cursor"], query["limit"])
        return self.paged(page, ReleaseSerializer(page.rows, many=True).data)

    @extend_schema(
        operation_id="freeze_release", tags=TAGS, request=NewReleaseSerializer, responses={202: JobSerializer}
    )
    def post(self, request: Request, list_id: int) -> Response:
        """Freeze the list under a name. The release is there once the job is done."""
        code_list, name = self.code_list(Role.ADMIN), self.body(NewReleaseSerializer)["name"]
        releases.check_name(code_list, name)
        params = {"title": f"Freeze release {name}", "name": name}
        return accepted(runner.start("freeze", params, user=self.user, code_list=code_list, unique=f"{list_id} {name}"))


class DifferenceSerializer(serializers.Serializer):
    kind = serializers.ChoiceField(("added", "changed", "dropped"))
    code = serializers.CharField()
    name = serializers.CharField()
    frequency = serializers.IntegerField(allow_null=True)
    before = serializers.CharField()
    after = serializers.CharField()


class Changes(HeavyEndpoint):
    @extend_schema(operation_id="compare_releases", tags=TAGS, responses=DifferenceSerializer(many=True))
    def get(self, request: Request, list_id: int, name: str, older: str) -> Response:
        """What this release added, changed and dropped since an older one, most frequent first."""
        code_list = self.code_list()
        changes = comparing.compare(_release(code_list, older), _release(code_list, name))
        return Response(DifferenceSerializer(changes, many=True).data)
