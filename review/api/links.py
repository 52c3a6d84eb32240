"""Linked lists of questions, answers and units."""

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from mapper.codelists.models import Role
from mapper.codelists.projects import MAX_NAME
from review.api.base import Endpoint, HeavyEndpoint
from review.api.jobs import JobSerializer, accepted
from review.api.lists import ListSerializer
from review.imports import linking
from review.records import linked


class NewLinkSerializer(serializers.Serializer):
    column = serializers.CharField(max_length=200, help_text="Its header.")
    holds = serializers.ChoiceField(list(linking.USES))
    name = serializers.CharField(max_length=MAX_NAME, required=False, help_text="Of the new list.")


class Links(HeavyEndpoint):
    @extend_schema(operation_id="list_links", responses=ListSerializer(many=True))
    def get(self, request: Request, **path: Any) -> Response:
        """The lists that were made from this one's columns."""
        return Response(ListSerializer(linked.lists_of(self.code_list()), many=True).data)

    @extend_schema(operation_id="link_column", request=NewLinkSerializer, responses={202: JobSerializer})
    def post(self, request: Request, **path: Any) -> Response:
        """Make a linked list of a column's distinct values. This needs an admin of the project."""
        made = linking.link(self.code_list(Role.ADMIN), **self.body(NewLinkSerializer), user=self.user)
        return accepted(linking.fill_start(made, self.user))


class Unlink(Endpoint):
    @extend_schema(operation_id="unlink_list", request=None, responses=ListSerializer)
    def post(self, request: Request, **path: Any) -> Response:
        """End this list's link to the list that it was made from. This needs an admin of the project."""
        linking.unlink(self.code_list(), user=self.user)
        return Response(ListSerializer(self.code_list()).data)
