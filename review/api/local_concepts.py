"""A project's local concepts."""

from typing import Any

from django.http import FileResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from mapper.codelists.models import Project, Role
from review.api.base import Endpoint, HeavyEndpoint, PageQuery, UploadEndpoint, page_of, row_id
from review.local_concepts import cdm_tables, importing, search, services
from review.local_concepts.definitions import MAX_PARENTS
from review.models import LocalConcept

TAGS = ["local concepts"]


class LocalConceptSerializer(serializers.ModelSerializer):
    parents = serializers.SerializerMethodField()

    class Meta:
        model = LocalConcept
        fields = (
            *("concept_id", "name", "domain", "vocabulary", "concept_class", "code", "parents"),
            *("valid_start", "retired_on", "changed_by", "changed_at"),
        )

    def get_parents(self, concept: LocalConcept) -> list[int]:
        return sorted(link.parent_id for link in concept.parents.all())


class FollowedSerializer(serializers.Serializer):
    sent_back = serializers.IntegerField(help_text="Codes that went back to review, as their target changed.")
    recovered = serializers.IntegerField(help_text="Codes that waited for the concept, and have their decision back.")


class SavedConceptSerializer(FollowedSerializer):
    concept = LocalConceptSerializer()


class ConceptChangeSerializer(serializers.Serializer):
    name = serializers.CharField(required=False)
    parents = serializers.ListField(child=row_id(required=True), max_length=MAX_PARENTS, required=False)
    domain = serializers.CharField(required=False, help_text="At first, that of the first parent.")
    vocabulary = serializers.CharField(required=False, help_text="At first, Local.")
    concept_class = serializers.CharField(required=False, help_text="At first, Undefined.")
    code = serializers.CharField(required=False, help_text="At first, the id.")


class NewConceptSerializer(ConceptChangeSerializer):
    concept_id = row_id(help_text="Above 2 billion. Without it, the concept gets a free id.")
    name = serializers.CharField()
    parents = serializers.ListField(child=row_id(required=True), min_length=1, max_length=MAX_PARENTS)


class CorrectionSerializer(ConceptChangeSerializer):
    retired = serializers.BooleanField(required=False)


class LocalConceptQuery(PageQuery):
    q = serializers.CharField(max_length=300, required=False, help_text="Words, a concept id or a code.")


def _saved(project: Project, concept_id: int, followed: services.AffectedCodes) -> dict[str, Any]:
    return SavedConceptSerializer({"concept": services.get(project, concept_id), **followed._asdict()}).data


class Concepts(Endpoint):
    @extend_schema(
        operation_id="list_local_concepts",
        tags=TAGS,
        parameters=[LocalConceptQuery],
        responses=page_of(LocalConceptSerializer),
    )
    def get(self, request: Request, **path: Any) -> Response:
        """The project's local concepts, retired ones included."""
        project, query = self.project(None), self.query(LocalConceptQuery)
        page = search.page_of(project.pk, query.get("q", ""), query["cursor"], query["limit"])
        return self.paged(page, LocalConceptSerializer(page.rows, many=True).data)

    @extend_schema(
        operation_id="add_local_concept",
        tags=TAGS,
        request=NewConceptSerializer,
        responses={201: SavedConceptSerializer},
    )
    def post(self, request: Request, **path: Any) -> Response:
        """Define a concept that the project's codes can be mapped to."""
        project = self.project(Role.ADMIN)
        added = services.concept_add(project, user=self.user, **self.body(NewConceptSerializer))
        return Response(_saved(project, *added), status=201)


class Detail(Endpoint):
    http_method_names = ["get", "head", "patch"]

    @extend_schema(operation_id="get_local_concept", tags=TAGS, responses=LocalConceptSerializer)
    def get(self, request: Request, project_id: int, concept_id: int) -> Response:
        """One local concept."""
        return Response(LocalConceptSerializer(services.get(self.project(None), concept_id)).data)

    @extend_schema(
        operation_id="change_local_concept", tags=TAGS, request=CorrectionSerializer, responses=SavedConceptSerializer
    )
    def patch(self, request: Request, project_id: int, concept_id: int) -> Response:
        """Correct, retire or bring back a concept. Retiring it or changing its domain sends its codes to review."""
        project = self.project(Role.ADMIN)
        followed = services.concept_change(project, concept_id, user=self.user, **self.body(CorrectionSerializer))
        return Response(_saved(project, concept_id, followed))


class Delete(Endpoint):
    @extend_schema(operation_id="delete_local_concept", tags=TAGS, request=None, responses={204: None})
    def post(self, request: Request, project_id: int, concept_id: int) -> Response:
        """Delete a concept that no code was ever mapped to."""
        services.concept_delete(self.project(Role.ADMIN), concept_id, user=self.user)
        return Response(status=204)


class ConceptFilesSerializer(serializers.Serializer):
    file = serializers.FileField(help_text="Shaped like CONCEPT, perhaps with a column parent_concept_id.")
    relationships = serializers.FileField(default=None, help_text="A CONCEPT_RELATIONSHIP with “Is a” rows.")
    overwrite = serializers.BooleanField(default=False, help_text="Replace concepts that the file describes anew.")
    dry_run = serializers.BooleanField(default=False, help_text="Only say what would happen.")


class ConceptImportSerializer(serializers.Serializer):
    added = serializers.IntegerField()
    replaced = serializers.IntegerField()
    unchanged = serializers.IntegerField()
    sent_back = serializers.IntegerField(source="followed.sent_back")
    recovered = serializers.IntegerField(source="followed.recovered")
    warnings = serializers.ListField(child=serializers.CharField())


class LocalConceptImport(UploadEndpoint):
    @extend_schema(
        operation_id="import_local_concepts",
        tags=TAGS,
        request=ConceptFilesSerializer,
        responses=ConceptImportSerializer,
    )
    def post(self, request: Request, **path: Any) -> Response:
        """Import your own concepts, all or nothing."""
        report = importing.import_uploads(self.project(Role.ADMIN), user=self.user, **self.body(ConceptFilesSerializer))
        return Response(ConceptImportSerializer(report).data)


class LocalConceptExport(HeavyEndpoint):
    @extend_schema(
        operation_id="export_local_concepts", tags=TAGS, responses={(200, "application/zip"): OpenApiTypes.BINARY}
    )
    def get(self, request: Request, **path: Any) -> FileResponse:
        """A zip of the concepts' rows for CONCEPT, CONCEPT_RELATIONSHIP, CONCEPT_ANCESTOR and VOCABULARY."""
        return cdm_tables.download(self.project(None).pk)
