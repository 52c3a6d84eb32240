"""Making many of a project's lists at once: from files of mappings, or from a WhiteRabbit scan report."""

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from mapper.codelists.models import Role
from review.api.base import UploadEndpoint
from review.api.jobs import JobSerializer, accepted
from review.api.lists import MappingsSerializer
from review.imports import archives, scan_reports, scans, uploads, wizard
from review.records.parsing import ImportOptions


class BundleSerializer(serializers.Serializer):
    files = serializers.ListField(
        child=serializers.FileField(allow_empty_file=True), min_length=1, help_text=f"Files or zips. {archives.SUMMARY}"
    )

    def get_fields(self) -> dict[str, serializers.Field]:
        of_one_file = MappingsSerializer().get_fields()
        shared = ("encoding", "suggestions", "machines", "overwrite", "skip_review")
        return super().get_fields() | {name: of_one_file[name] for name in shared}


class ScanSerializer(serializers.Serializer):
    file = serializers.FileField(help_text="A WhiteRabbit scan report.")


class ScanImportSerializer(ScanSerializer):
    field = serializers.ListField(
        child=serializers.CharField(max_length=400), min_length=1, max_length=1000, help_text="Each as TABLE.FIELD."
    )
    coded_in = serializers.CharField(
        required=False, max_length=100, help_text="The vocabulary, such as ICD10, that all these fields' codes are in."
    )


class VocabularyOfferSerializer(serializers.Serializer):
    vocabulary = serializers.CharField()
    share = serializers.FloatField(help_text="Of the field's values, from 0 to 1.")


class ScannedFieldSerializer(serializers.Serializer):
    name = serializers.CharField(help_text="TABLE.FIELD")
    table = serializers.CharField()
    field = serializers.CharField()
    type = serializers.CharField()
    values = serializers.IntegerField(help_text="How many the report lists.")
    mappable = serializers.BooleanField(help_text="Whether a list can be made from it.")
    suggested = serializers.BooleanField()
    domain = serializers.CharField(help_text="The target domain that its list would get.")
    why_not = serializers.CharField()
    truncation = serializers.CharField(help_text="Empty if the report has all its values.")
    sampling = serializers.CharField(help_text="Empty if the scan read the whole table.")
    offers = VocabularyOfferSerializer(many=True, help_text="The vocabularies that have most of its values.")


class ProjectImports(UploadEndpoint):
    @extend_schema(operation_id="import_into_project", request=BundleSerializer, responses={202: JobSerializer})
    def post(self, request: Request, **path: Any) -> Response:
        """Make or update one list for each file or source vocabulary. The job's result has `lists` and `failed`."""
        project, body = self.project(Role.ADMIN), self.body(BundleSerializer)
        upload = uploads.store_several(files=body.pop("files"), user=self.user, project=project)
        return accepted(wizard.start_lists(upload, project, ImportOptions(holds="bundle", **body)))


class ScanFields(UploadEndpoint):
    @extend_schema(operation_id="read_scan_report", request=ScanSerializer, responses=ScannedFieldSerializer(many=True))
    def post(self, request: Request, **path: Any) -> Response:
        """A scan report's fields, and which are worth mapping. Nothing is kept."""
        project, body = self.project(Role.ADMIN), self.body(ScanSerializer)
        upload = uploads.store_several(files=[body["file"]], user=self.user, project=project)
        try:
            return Response(scans.fields_of(scan_reports.read(upload.path)))
        finally:
            uploads.discard(upload)


class ScanImports(UploadEndpoint):
    @extend_schema(operation_id="import_scan_report", request=ScanImportSerializer, responses={202: JobSerializer})
    def post(self, request: Request, **path: Any) -> Response:
        """Make or update one list for each field that you name, and rank it. Nothing of the others is kept."""
        project, body = self.project(Role.ADMIN), self.body(ScanImportSerializer)
        upload = uploads.store_several(files=[body["file"]], user=self.user, project=project)
        wanted = dict.fromkeys(body["field"], scans.Wanted(coded_in=body.get("coded_in")))
        return accepted(wizard.start_lists(upload, project, ImportOptions(holds="scan"), wanted))
