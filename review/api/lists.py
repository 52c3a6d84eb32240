"""Lists, their progress, and uploading and ranking their codes."""

from typing import Any

from django.forms import BaseForm
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.fields import empty
from rest_framework.request import Request
from rest_framework.response import Response

from mapper import gate
from mapper.codelists import keys, vocabulary_ids
from mapper.codelists.columns import LABELS
from mapper.codelists.forms import NewListForm
from mapper.codelists.models import CodeList, DrugLevel, Policy, Role
from mapper.errors import UserError
from ml.types import RANKERS
from review.api.base import Endpoint, HeavyEndpoint, PageQuery, UploadEndpoint, page_of, row_id
from review.api.concepts import names
from review.api.jobs import JobSerializer, accepted
from review.browse import pagination, stats
from review.formats.table import CHOOSABLE
from review.imports import uploads, wizard
from review.lists import administration
from review.lists.forms import SettingsForm
from review.records.parsing import ImportOptions

_CODED_IN = "The vocabulary that the codes are already in, such as ICD10."


class ListSerializer(serializers.ModelSerializer):
    project_id = serializers.IntegerField()

    class Meta:
        model = CodeList
        fields = (
            *("id", "name", "source_vocabulary_id", "target_vocabularies", "target_domains", "ranker", "policy"),
            *("auto_accept", "required_precision", "trains", "archived", "key_columns", "extra_columns", "created_at"),
            *("project_id", "coded_in", "linked_column", "linked_role", "drug_level"),
        )


class NewListSerializer(serializers.Serializer):
    name = serializers.CharField(max_length=200)
    source_vocabulary_id = serializers.CharField(max_length=20, required=False, help_text="By default, from the name.")
    project_id = row_id(help_text="By default, the default project.")
    target_vocabularies = names(default=empty, required=False, help_text="By default, the project's.")
    target_domains = names(default=empty, required=False, help_text="By default, the project's.")


class ListQuery(PageQuery):
    name = serializers.CharField(max_length=200, required=False, help_text="The exact name.")
    project_id = row_id()


class Lists(Endpoint):
    @extend_schema(operation_id="list_lists", parameters=[ListQuery], responses=page_of(ListSerializer))
    def get(self, request: Request) -> Response:
        """The lists that you can open."""
        query = self.query(ListQuery)
        cursor, limit = query.pop("cursor"), query.pop("limit")
        page = pagination.page(gate.lists_for(self.user).filter(**query), ("pk",), cursor, limit)
        return self.paged(page, ListSerializer(page.rows, many=True).data)

    @extend_schema(operation_id="create_list", request=NewListSerializer, responses={201: ListSerializer})
    def post(self, request: Request) -> Response:
        """Create an empty list with its project's defaults. This needs an admin of the project."""
        body = self.body(NewListSerializer)
        project = gate.get_project(self.user, body.pop("project_id", None), Role.ADMIN)
        blank = project.new_list(source_vocabulary_id=vocabulary_ids.for_new_list(body["name"], project))
        form = NewListForm({**NewListForm(instance=blank).initial, **body}, instance=blank)
        require_valid(form)
        return Response(ListSerializer(form.save()).data, status=201)


def require_valid(form: BaseForm) -> None:
    if not form.is_valid():
        raise serializers.ValidationError({name: list(map(str, errors)) for name, errors in form.errors.items()})


class SharedSettingsSerializer(serializers.Serializer):
    """What a list and a project both have."""

    name = serializers.CharField(required=False)
    target_vocabularies = serializers.ListField(child=serializers.CharField(), max_length=100, required=False)
    target_domains = serializers.ListField(child=serializers.CharField(), max_length=100, required=False)
    drug_level = serializers.ChoiceField(DrugLevel.choices, required=False)
    ranker = serializers.ChoiceField(RANKERS, required=False)
    policy = serializers.ChoiceField(Policy.choices, required=False)
    auto_accept = serializers.BooleanField(required=False)
    required_precision = serializers.FloatField(required=False, help_text="A share, such as 0.95.")
    trains = serializers.BooleanField(required=False)

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        """A misspelt setting must not pass for a saved one."""
        if unknown := self.initial_data.keys() - self.fields.keys():
            raise serializers.ValidationError(
                {name: ["This is not a setting that can be changed."] for name in unknown}
            )
        return attrs


class SettingsSerializer(SharedSettingsSerializer):
    source_vocabulary_id = serializers.CharField(required=False)
    coded_in = serializers.CharField(required=False, allow_blank=True, help_text=_CODED_IN)
    reveal = serializers.BooleanField(default=False, help_text="End blind mapping although answers are still hidden.")


class ListDetail(Endpoint):
    http_method_names = ["get", "head", "patch"]

    @extend_schema(operation_id="get_list", responses=ListSerializer)
    def get(self, request: Request, **path: Any) -> Response:
        """One list's settings."""
        return Response(ListSerializer(self.code_list()).data)

    @extend_schema(operation_id="change_list", request=SettingsSerializer, responses=ListSerializer)
    def patch(self, request: Request, **path: Any) -> Response:
        """Change the settings that you name, and leave the others as they are."""
        code_list = self.code_list(Role.ADMIN)
        body = self.body(SettingsSerializer)
        reveal, form = body.pop("reveal"), SettingsForm.changing(code_list, body)
        require_valid(form)
        try:
            administration.settings_change(code_list, form.settings(), user=self.user, reveal=reveal)
        except administration.WouldReveal as refusal:
            raise UserError(f'{refusal} To go ahead, also send "reveal": true.') from refusal
        return Response(ListSerializer(code_list).data)


class ShareSerializer(serializers.Serializer):
    status = serializers.CharField()
    codes = serializers.IntegerField()
    records = serializers.IntegerField()


class AmountSerializer(serializers.Serializer):
    codes = serializers.IntegerField()
    records = serializers.IntegerField()


class ProgressSerializer(serializers.Serializer):
    mapped = AmountSerializer(source="progress.coverage.mapped", help_text="Approved, or auto-accepted and settled.")
    no_match = AmountSerializer(source="progress.coverage.no_match")
    awaiting_check = AmountSerializer(source="progress.coverage.awaiting_check", help_text="Unsettled auto-accepts.")
    codes = serializers.IntegerField(source="progress.codes")
    codes_done = serializers.IntegerField(source="progress.codes_done", help_text="The three above, and not clinical.")
    codes_settled = serializers.IntegerField(source="progress.codes_settled")
    records = serializers.IntegerField(source="progress.records")
    records_done = serializers.IntegerField(source="progress.records_done")
    statuses = ShareSerializer(source="progress.statuses", many=True)
    codes_to_reach = serializers.DictField(child=serializers.IntegerField(), help_text="By percent of records.")
    pace = serializers.FloatField(help_text="Answers per working day.")
    agreement_percent = serializers.FloatField(allow_null=True)


class ListProgress(Endpoint):
    @extend_schema(operation_id="get_progress", responses=ProgressSerializer)
    def get(self, request: Request, **path: Any) -> Response:
        """The dashboard's figures."""
        return Response(ProgressSerializer(stats.dashboard(self.code_list())).data)


class FileSerializer(serializers.Serializer):
    """How to read a file. `columns` has a label for each field that a `..._column` can be named for."""

    columns = LABELS

    file = serializers.FileField(help_text="CSV, TSV or Excel.")
    sheet = serializers.CharField(max_length=200, required=False)
    encoding = serializers.CharField(max_length=40, required=False, help_text="Such as cp1250.")
    header_line = serializers.IntegerField(min_value=1, max_value=1000, required=False)
    source_vocabulary = serializers.CharField(max_length=200, required=False, help_text="Where the file has several.")
    key = serializers.ListField(
        child=serializers.CharField(max_length=200),
        max_length=20,
        required=False,
        help_text="Columns that join the code.",
    )
    separator = serializers.ChoiceField(list(keys.SEPARATORS), required=False)
    short_codes = serializers.BooleanField(allow_null=True, default=None)

    def get_fields(self) -> dict[str, serializers.Field]:
        return super().get_fields() | {
            f"{field}_column": serializers.CharField(max_length=200, required=False, allow_blank=True, help_text=label)
            for field, label in self.columns.items()
        }


class UploadSerializer(FileSerializer):
    coded_in = serializers.CharField(max_length=40, required=False, help_text=_CODED_IN)
    whole = serializers.BooleanField(default=False, help_text="Codes that the file lacks have vanished.")


class MappingsSerializer(FileSerializer):
    columns = CHOOSABLE

    file = serializers.FileField(help_text="A Usagi file, a SOURCE_TO_CONCEPT_MAP or a plain table.")
    suggestions = serializers.BooleanField(default=False, help_text="The file's targets are not decisions.")
    machines = serializers.ListField(
        child=serializers.CharField(max_length=200),
        max_length=100,
        required=False,
        help_text="Authors who are machines.",
    )
    overwrite = serializers.BooleanField(default=False, help_text="The file wins over decisions made here.")
    skip_review = serializers.BooleanField(default=False, help_text="The answers skip a second or blind review.")


class FileEndpoint(UploadEndpoint):
    def start_import(self, serializer: type[FileSerializer], holds: str) -> Response:
        code_list, body = self.code_list(Role.ADMIN), self.body(serializer)
        file, named = body.pop("file"), {field: body.pop(f"{field}_column", None) for field in serializer.columns}
        options = ImportOptions(holds=holds, columns=named, **body)
        upload = uploads.store(file=file, user=self.user, code_list=code_list, options=options)
        return accepted(wizard.start(upload, code_list, options))


class Uploads(FileEndpoint):
    @extend_schema(operation_id="upload_codes", request=UploadSerializer, responses={202: JobSerializer})
    def post(self, request: Request, **path: Any) -> Response:
        """Import a code list, all or nothing, and then rank it. Columns that you do not name are guessed."""
        return self.start_import(UploadSerializer, "codes")


class Imports(FileEndpoint):
    @extend_schema(operation_id="import_mappings", request=MappingsSerializer, responses={202: JobSerializer})
    def post(self, request: Request, **path: Any) -> Response:
        """Import finished mappings, all or nothing. The job's result counts any conflicts."""
        return self.start_import(MappingsSerializer, "mappings")


class Ranking(HeavyEndpoint):
    @extend_schema(operation_id="rank_list", request=None, responses={202: JobSerializer})
    def post(self, request: Request, **path: Any) -> Response:
        """Rank the open codes again, and auto-accept."""
        return accepted(administration.ranking_restart(self.code_list(Role.ADMIN), user=self.user))
