"""Applying another list's decisions to identical terms."""

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from mapper import gate
from mapper.codelists.models import Role
from review.api.base import HeavyEndpoint, row_id
from review.api.codes import DecisionSerializer
from review.api.deciding import TAGS, BatchSerializer
from review.batches import reuse
from review.decisions import bulk_actions


class SourceQuery(serializers.Serializer):
    source_id = row_id(required=True, help_text="The list whose decisions are offered.")


class OfferSerializer(serializers.Serializer):
    token = serializers.CharField(help_text="Send it in `take` to accept this offer.")
    kind = serializers.CharField(help_text="open, doubtful or disagrees. The page ticks the open ones.")
    doubt = serializers.CharField()
    code_id = serializers.IntegerField(source="code.pk")
    code = serializers.CharField(source="code.export_code")
    name = serializers.CharField(source="code.name")
    status = serializers.CharField()
    current = DecisionSerializer(allow_null=True)
    their_code = serializers.CharField()
    decision = DecisionSerializer()


class ReusePreviewSerializer(serializers.Serializer):
    offers = OfferSerializer(many=True)
    agreeing = serializers.IntegerField(help_text="Codes that already have the same answer.")
    left_alone = serializers.DictField(child=serializers.IntegerField(), help_text="How many codes, for each reason.")


class ReuseSerializer(SourceQuery):
    take = serializers.ListField(child=serializers.CharField(max_length=60), min_length=1)
    request_id = serializers.CharField(max_length=64, allow_blank=True, default="", help_text="Makes a retry safe.")


class Reuse(HeavyEndpoint):
    @extend_schema(operation_id="preview_reuse", tags=TAGS, parameters=[SourceQuery], responses=ReusePreviewSerializer)
    def get(self, request: Request, **path: Any) -> Response:
        """The codes that would change if they took the decision of an identical term on another list."""
        code_list = self.code_list(Role.REVIEWER)
        source = gate.get_list(self.user, self.query(SourceQuery)["source_id"])
        return Response(ReusePreviewSerializer(reuse.preview(code_list, source, self.user)).data)

    @extend_schema(operation_id="apply_reuse", tags=TAGS, request=ReuseSerializer, responses={201: BatchSerializer})
    def post(self, request: Request, **path: Any) -> Response:
        """Take these offers as one batch, under the list's policy. One that has changed since is skipped."""
        code_list, body = self.code_list(Role.REVIEWER), self.body(ReuseSerializer)
        source = gate.get_list(self.user, body["source_id"])
        batch = reuse.apply(code_list, source, self.user, body["take"], request_id=body["request_id"])
        bulk_actions.finish(batch)
        return Response(BatchSerializer(batch).data, status=201)
