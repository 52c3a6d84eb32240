"""Archiving a list or its codes, bringing them back, and deleting them."""

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from mapper import gate
from mapper.codelists.models import Role
from mapper.errors import UserError
from review.api.base import Endpoint, HeavyEndpoint, row_id
from review.api.deciding import BatchSerializer
from review.api.jobs import JobSerializer, accepted
from review.api.lists import ListSerializer
from review.decisions import archiving, bulk_actions
from review.decisions.selectors import states_of
from review.lists import archive

MOST_CODES = 5_000


class ArchiveList(Endpoint):
    @extend_schema(operation_id="archive_list", request=None, responses=ListSerializer)
    def post(self, request: Request, list_id: int) -> Response:
        """Make the list read-only. Its exports and releases stay."""
        code_list = gate.get_list_to_archive(self.user, list_id)
        archive.list_archive(code_list, user=self.user)
        return Response(ListSerializer(self.code_list()).data)


class BringBackList(Endpoint):
    @extend_schema(operation_id="bring_back_list", request=None, responses=ListSerializer)
    def post(self, request: Request, list_id: int) -> Response:
        """Open an archived list for review again."""
        code_list = gate.get_list_to_archive(self.user, list_id)
        archive.list_bring_back(code_list, user=self.user)
        return Response(ListSerializer(self.code_list()).data)


class DeleteListSerializer(serializers.Serializer):
    name = serializers.CharField(max_length=200, default="", help_text="The list's name, as a safeguard.")


class DeleteList(Endpoint):
    @extend_schema(operation_id="delete_list", request=DeleteListSerializer, responses={202: JobSerializer})
    def post(self, request: Request, **path: Any) -> Response:
        """Delete an archived list for good. Without its `name`, the refusal says what would go."""
        code_list = gate.get_list_to_archive(self.user, path["list_id"])
        name = self.body(DeleteListSerializer)["name"]
        return accepted(archive.list_delete(code_list, user=self.user, confirmation=name))


class MoveSerializer(serializers.Serializer):
    action = serializers.ChoiceField(archiving.Move.values, help_text="Only archived codes can be deleted.")
    codes = serializers.ListField(child=row_id(required=True), min_length=1, max_length=MOST_CODES)


class ArchiveCodes(HeavyEndpoint):
    @extend_schema(operation_id="archive_codes", request=MoveSerializer, responses={201: BatchSerializer})
    def post(self, request: Request, **path: Any) -> Response:
        """Archive the codes with these ids, bring them back, or delete them for good."""
        code_list, body = self.code_list(Role.ADMIN), self.body(MoveSerializer)
        states = states_of(code_list).filter(pk__in=body["codes"])
        if missing := set(body["codes"]).difference(states.values_list("pk", flat=True)):
            raise UserError(f"This list has no code with the id {min(missing)}, so nothing was changed.")
        batch = bulk_actions.start(code_list, states, self.user, bulk_actions.BulkAction(move=body["action"]))
        return Response(BatchSerializer(batch).data, status=201)
