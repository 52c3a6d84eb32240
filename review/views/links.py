"""Making a linked list from a column, and unlinking it. The forms are on a list's Settings page."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path
from django.views.decorators.http import require_POST

from mapper import gate
from mapper.accounts.models import User
from mapper.codelists.models import CodeList, Role
from mapper.codelists.projects import MAX_NAME
from mapper.errors import UserError
from review.imports import linking
from review.records import linked


class LinkForm(forms.Form):
    column = forms.CharField(strip=False, widget=forms.Select)
    holds = forms.ChoiceField(label="It holds", choices=[(name, use.label) for name, use in linking.USES.items()])
    name = forms.CharField(label="Name of the new list (optional)", max_length=MAX_NAME, required=False)


def card(code_list: CodeList, user: User) -> dict[str, Any]:
    """The context of `lists/_links.html`."""
    headers = linking.column_choices(code_list)
    form = LinkForm(initial={"column": "unit"}, label_suffix="", prefix="link")
    form.fields["column"].widget.choices = list(headers.items())
    return {
        "link_form": form,
        "links": [(each, linking.use_of(each), headers.get(each.linked_column)) for each in linked.lists_of(code_list)],
        "first_list": gate.lists_for(user).filter(pk=code_list.linked_from_id or 0).first(),
    }


@require_POST
def link(request: HttpRequest, list_id: int) -> HttpResponse:
    code_list, user = gate.get_list(request.user, list_id, Role.ADMIN), gate.person(request.user)
    linking.require_right(code_list, user)
    if not (form := LinkForm(request.POST, prefix="link")).is_valid():
        raise UserError("Choose a column, and say what it holds.")
    return redirect(linking.fill_start(linking.link(code_list, **form.cleaned_data, user=user), user))


@require_POST
def unlink(request: HttpRequest, list_id: int) -> HttpResponse:
    """`list_id` is the linked list's."""
    linked_list, user = gate.get_list(request.user, list_id), gate.person(request.user)
    first = linked_list.linked_from_id
    linking.unlink(linked_list, user=user)
    messages.success(request, f"{linked_list} is no longer linked.")
    return redirect("list-settings", first)


urlpatterns = [
    path("lists/<int:list_id>/link/", link, name="list-link"),
    path("lists/<int:list_id>/unlink/", unlink, name="list-unlink"),
]
