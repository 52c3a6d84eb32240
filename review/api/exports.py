"""Exports and frozen releases. Most endpoints serve a list or a project, whichever their path names."""

from typing import Any

from django.http import FileResponse, Http404
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema, extend_schema_view
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from mapper.codelists.models import Role
from review.api.base import Endpoint, HeavyEndpoint, PageQuery, page_of
from review.api.codes import FILTERS
from review.api.jobs import JobSerializer, accepted
from review.browse import filters, pagination
from review.exports import comparing, export, releases
from review.exports.stored import ListOrProject
from review.models import FrozenRelease
from review.records import source_ids
from review.tasks.exports import start_freeze

TAGS = ["exports"]
FORMAT = OpenApiParameter("file_format", str, OpenApiParameter.PATH, enum=list(export.FORMATS))
VIEW_FORMAT = OpenApiParameter("file_format", str, OpenApiParameter.PATH, enum=list(export.VIEW_FORMATS))
SUMMARY = OpenApiParameter("X-Leveret-Summary", str, OpenApiParameter.HEADER, response=[200], description="JSON.")
FILE = {(200, "application/octet-stream"): OpenApiTypes.BINARY}


def _subject(endpoint: Endpoint, role: Role = Role.VIEWER) -> ListOrProject:
    return endpoint.code_list(role) if "list_id" in endpoint.kwargs else endpoint.project(role)


def _release(subject: ListOrProject, name: str) -> FrozenRelease:
    release = subject.releases.filter(name=name).first()
    if release is None:
        raise Http404("There is no such release.")
    return release


class ExportQuery(serializers.Serializer):
    unsettled = serializers.BooleanField(default=False, help_text="Let unchecked auto-accepts into ETL formats.")


class ExportDownload(HeavyEndpoint):
    def perform_content_negotiation(self, request: Request, force: bool = False) -> Any:
        """The path chooses the format, whatever the client accepts."""
        return super().perform_content_negotiation(request, force=True)


class Export(ExportDownload):
    @extend_schema(operation_id="export", tags=TAGS, parameters=[FORMAT, ExportQuery, SUMMARY], responses=FILE)
    def get(self, request: Request, file_format: str, **path: int) -> FileResponse:
        """The mappings as they stand now."""
        return export.download(subject=_subject(self), format=file_format, **self.query(ExportQuery))


class ViewExport(ExportDownload):
    @extend_schema(operation_id="export_view", tags=TAGS, parameters=[VIEW_FORMAT, *FILTERS, SUMMARY], responses=FILE)
    def get(self, request: Request, list_id: int, file_format: str) -> FileResponse:
        """The codes that these filters find, in their order."""
        code_list = self.code_list()
        view = filters.view_of(code_list, self.user, request.query_params)
        return export.download(subject=code_list, format=file_format, view=view)


class Log(ExportDownload):
    @extend_schema(operation_id="export_log", tags=TAGS, responses=FILE)
    def get(self, request: Request, **path: int) -> FileResponse:
        """Every answer, undo and comment that the caller may see, as CSV."""
        return export.download_log(subject=_subject(self), user=self.user)


class ReleaseExport(ExportDownload):
    @extend_schema(operation_id="export_release", tags=TAGS, parameters=[FORMAT, SUMMARY], responses=FILE)
    def get(self, request: Request, name: str, file_format: str, **path: int) -> FileResponse:
        """A frozen release: the same bytes every time."""
        subject = _subject(self)
        return export.download(subject=subject, format=file_format, release=_release(subject, name))


class ReleaseSerializer(serializers.ModelSerializer):
    formats = serializers.DictField(help_text="Each format's `summary` and `sha256`, or why it was `refused`.")

    class Meta:
        model = FrozenRelease
        fields = ("name", "created_at", "created_by", "vocabulary_release", "formats")


class NewReleaseSerializer(serializers.Serializer):
    name = serializers.RegexField(rf"^{releases.NAME.pattern}$")


class Releases(Endpoint):
    @extend_schema(
        operation_id="list_releases", tags=TAGS, parameters=[PageQuery], responses=page_of(ReleaseSerializer)
    )
    def get(self, request: Request, **path: int) -> Response:
        """The frozen releases, newest first."""
        subject, query = _subject(self), self.query(PageQuery)
        page = pagination.page(subject.releases.all(), ("-pk",), query["cursor"], query["limit"])
        return self.paged(page, ReleaseSerializer(page.rows, many=True).data)

    @extend_schema(
        operation_id="freeze_release", tags=TAGS, request=NewReleaseSerializer, responses={202: JobSerializer}
    )
    def post(self, request: Request, **path: int) -> Response:
        """Freeze a release under a name. It is there once the job is done."""
        subject = _subject(self, Role.ADMIN)
        return accepted(start_freeze(subject, self.body(NewReleaseSerializer)["name"], user=self.user))


class DifferenceSerializer(serializers.Serializer):
    kind = serializers.ChoiceField(comparing.KINDS)
    code = serializers.CharField()
    name = serializers.CharField()
    frequency = serializers.IntegerField(allow_null=True)
    before = serializers.CharField()
    after = serializers.CharField()
    list_name = serializers.CharField()


class Changes(HeavyEndpoint):
    @extend_schema(operation_id="compare_releases", tags=TAGS, responses=DifferenceSerializer(many=True))
    def get(self, request: Request, name: str, older: str, **path: int) -> Response:
        """What this release added, changed and dropped since an older one, most frequent first."""
        subject = _subject(self)
        changes = comparing.compare(_release(subject, older), _release(subject, name))
        return Response(DifferenceSerializer(changes, many=True).data)


def _for_projects(endpoint: type[Endpoint], **operation_ids: str) -> type[Endpoint]:
    """The same endpoint, with operation ids of its own in the schema."""
    renamed = {method: extend_schema(operation_id=name) for method, name in operation_ids.items()}
    return extend_schema_view(**renamed)(type(f"Project{endpoint.__name__}", (endpoint,), {}))


ProjectExport = _for_projects(Export, get="export_project")
ProjectLog = _for_projects(Log, get="export_project_log")
ProjectReleases = _for_projects(Releases, get="list_project_releases", post="freeze_project_release")
ProjectReleaseExport = _for_projects(ReleaseExport, get="export_project_release")
ProjectChanges = _for_projects(Changes, get="compare_project_releases")


class IdRangeSerializer(serializers.Serializer):
    first = serializers.IntegerField()
    last = serializers.IntegerField()
    renumber = serializers.BooleanField(default=False, write_only=True, help_text="Also replace the ids in use.")


class SourceIds(Endpoint):
    @extend_schema(operation_id="get_id_range", tags=TAGS, responses=IdRangeSerializer)
    def get(self, request: Request, project_id: int) -> Response:
        """The concept ids from which the project's source codes get theirs."""
        ids = source_ids.range_of(self.project().pk)
        return Response({"first": ids[0], "last": ids[-1]})

    @extend_schema(operation_id="set_id_range", tags=TAGS, request=IdRangeSerializer, responses=IdRangeSerializer)
    def post(self, request: Request, project_id: int) -> Response:
        """Set them. Codes that have an id keep it, unless `renumber` is true."""
        source_ids.range_set(self.project(Role.ADMIN), **self.body(IdRangeSerializer), user=self.user)
        return self.get(request, project_id)
