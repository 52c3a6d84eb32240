"""Projects: their settings, members, progress and queue, and moving a list between them."""

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from mapper import gate
from mapper.accounts.models import User
from mapper.codelists.models import ListSettings, Project, Role, Stage
from mapper.errors import UserError
from review.api.base import Endpoint, PageQuery, page_of, row_id
from review.api.codes import CodeSerializer
from review.api.lists import AmountSerializer, ListSerializer, SharedSettingsSerializer, require_valid
from review.browse import overview, pagination, project_queue
from review.decisions import visibility
from review.lists import members, projects
from review.lists.forms import ProjectForm

_ROLES = {role.label: role for role in Role}
MOST_QUEUED = 100


class ProjectSerializer(serializers.ModelSerializer):
    class Meta:
        model = Project
        fields = ("id", "name", "is_default", "shared", *(f.name for f in ListSettings._meta.fields), "created_at")


class NewProjectSerializer(serializers.Serializer):
    name = serializers.CharField(max_length=200)


class Projects(Endpoint):
    @extend_schema(operation_id="list_projects", parameters=[PageQuery], responses=page_of(ProjectSerializer))
    def get(self, request: Request) -> Response:
        """The projects that you are a member of, or in which you can open a list."""
        query = self.query(PageQuery)
        page = pagination.page(gate.projects_for(self.user, None), ("pk",), query["cursor"], query["limit"])
        return self.paged(page, ProjectSerializer(page.rows, many=True).data)

    @extend_schema(operation_id="create_project", request=NewProjectSerializer, responses={201: ProjectSerializer})
    def post(self, request: Request) -> Response:
        """Create an empty project. This needs a site admin."""
        project = projects.project_create(self.body(NewProjectSerializer)["name"], user=self.user)
        return Response(ProjectSerializer(project).data, status=201)


class ProjectDetail(Endpoint):
    http_method_names = ["get", "head", "patch"]

    @extend_schema(operation_id="get_project", responses=ProjectSerializer)
    def get(self, request: Request, **path: Any) -> Response:
        """A project, with the settings that its new lists start with."""
        return Response(ProjectSerializer(self.project(None)).data)

    @extend_schema(operation_id="change_project", request=SharedSettingsSerializer, responses=ProjectSerializer)
    def patch(self, request: Request, **path: Any) -> Response:
        """Rename the project, or change what its new lists start with."""
        project = self.project(Role.ADMIN)
        require_valid(form := ProjectForm.changing(project, self.body(SharedSettingsSerializer)))
        projects.project_change(project, form.settings(), user=self.user)
        return Response(ProjectSerializer(project).data)


class DeleteProject(Endpoint):
    @extend_schema(operation_id="delete_project", request=None, responses={204: None})
    def post(self, request: Request, **path: Any) -> Response:
        """Delete a project that has no lists."""
        projects.project_delete(self.project(Role.ADMIN), user=self.user)
        return Response(status=204)


class SharingSerializer(serializers.Serializer):
    shared = serializers.BooleanField()
    confirm = serializers.BooleanField(default=False, help_text=projects.SHARING_REVEALS)


class Sharing(Endpoint):
    @extend_schema(operation_id="share_project", request=SharingSerializer, responses=ProjectSerializer)
    def post(self, request: Request, **path: Any) -> Response:
        """Let every project learn from this one, or stop that. Without `confirm`, the refusal says what it reveals."""
        project, body = self.project(Role.ADMIN), self.body(SharingSerializer)
        projects.project_share(project, shared=body["shared"], confirmed=body["confirm"], user=self.user)
        return Response(ProjectSerializer(project).data)


class MemberSerializer(serializers.Serializer):
    username = serializers.CharField(max_length=150)
    role = serializers.ChoiceField(list(_ROLES), allow_null=True, help_text="Null removes the member.")


class Members(Endpoint):
    @extend_schema(operation_id="list_project_members", responses=MemberSerializer(many=True))
    def get(self, request: Request, **path: Any) -> Response:
        """Who has a role on every list of the project."""
        rows = self.project(Role.ADMIN).memberships.order_by("user__username").values_list("user__username", "role")
        return Response([{"username": username, "role": Role(role).label} for username, role in rows])

    @extend_schema(operation_id="set_project_member", request=MemberSerializer, responses=MemberSerializer(many=True))
    def post(self, request: Request, **path: Any) -> Response:
        """Give someone a role in the project, or take it away."""
        project, body = self.project(Role.ADMIN), self.body(MemberSerializer)
        if (member := User.objects.filter(username=body["username"]).first()) is None:
            raise UserError(f"There is no account called “{body['username']}”. A site admin can invite them.")
        members.member_set(project, member=member, role=_ROLES.get(body["role"]), by=self.user)
        return self.get(request)


class FiguresSerializer(AmountSerializer):
    left = AmountSerializer()
    mapped = AmountSerializer(source="coverage.mapped")
    no_match = AmountSerializer(source="coverage.no_match")
    awaiting_check = AmountSerializer(source="coverage.awaiting_check")


class ListFiguresSerializer(serializers.Serializer):
    id = serializers.IntegerField(source="list.pk")
    name = serializers.CharField(source="list.name")
    progress = FiguresSerializer()


class OverviewSerializer(serializers.Serializer):
    total = FiguresSerializer()
    lists = ListFiguresSerializer(many=True, help_text="The list with the most records left comes first.")


class ProjectOverview(Endpoint):
    @extend_schema(operation_id="get_overview", responses=OverviewSerializer)
    def get(self, request: Request, **path: Any) -> Response:
        """What is left, across the project's lists that you can open. Archived lists do not count."""
        figures = overview.of_lists(gate.lists_for(self.user).filter(project=self.project(None), stage=Stage.OPEN))
        lists = [{"list": code_list, "progress": progress} for code_list, progress in figures.items()]
        return Response(OverviewSerializer({"total": overview.total(figures), "lists": lists}).data)


class QueueQuery(serializers.Serializer):
    limit = serializers.IntegerField(min_value=1, max_value=MOST_QUEUED, default=20)


class QueuedCodeSerializer(CodeSerializer):
    list_id = serializers.IntegerField(source="code.code_list_id")


class Queue(Endpoint):
    @extend_schema(operation_id="get_queue", parameters=[QueueQuery], responses=QueuedCodeSerializer(many=True))
    def get(self, request: Request, **path: Any) -> Response:
        """The codes that you would review next, across the project's lists. None is held for you."""
        lists = gate.lists_for(self.user, Role.REVIEWER).filter(project=self.project(None))
        states = project_queue.upcoming(lists, self.user, limit=self.query(QueueQuery)["limit"], hold=False)
        shown = {
            each.code.pk: each
            for code_list in {state.code_list for state in states}
            for each in visibility.show(code_list, self.user, [s for s in states if s.code_list_id == code_list.pk])
        }
        return Response(QueuedCodeSerializer([shown[state.pk] for state in states], many=True).data)


class MoveListSerializer(serializers.Serializer):
    project_id = row_id(required=True)
    confirm = serializers.BooleanField(default=False, help_text="Needed if that project is shared with the site.")


class MoveList(Endpoint):
    @extend_schema(operation_id="move_list", request=MoveListSerializer, responses=ListSerializer)
    def post(self, request: Request, **path: Any) -> Response:
        """Move the list to another project. This needs an admin of both."""
        code_list, body = self.code_list(Role.ADMIN), self.body(MoveListSerializer)
        to = gate.get_project(self.user, body["project_id"], Role.ADMIN)
        projects.list_move(code_list, to=to, confirmed=body["confirm"], user=self.user)
        return Response(ListSerializer(self.code_list()).data)
