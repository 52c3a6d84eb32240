"""The pages that archive a list, bring it back, and delete it."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.views.decorators.http import require_http_methods, require_POST

from mapper import gate
from mapper.errors import UserError
from review.lists import archive


@require_POST
def list_archive(request: HttpRequest, list_id: int) -> HttpResponse:
    code_list = gate.get_list_to_archive(request.user, list_id)
    archive.list_archive(code_list, user=gate.person(request.user))
    messages.success(request, f"{code_list} is archived.")
    return redirect("home")


@require_POST
def list_bring_back(request: HttpRequest, list_id: int) -> HttpResponse:
    code_list = gate.get_list_to_archive(request.user, list_id)
    archive.list_bring_back(code_list, user=gate.person(request.user))
    messages.success(request, f"{code_list} is open for review again.")
    return redirect("home")


@require_http_methods(["GET", "POST"])
def list_delete(request: HttpRequest, list_id: int) -> HttpResponse:
    code_list, user, refusal = gate.get_list_to_archive(request.user, list_id), gate.person(request.user), ""
    if request.method == "POST":
        try:
            return redirect(archive.list_delete(code_list, user=user, confirmation=request.POST.get("name", "")))
        except UserError as error:
            refusal = str(error)
    context = {"code_list": code_list, "contents": archive.list_contents(code_list), "refusal": refusal}
    return render(request, "lists/delete.html", context, status=400 if refusal else 200)


urlpatterns = [
    path("lists/<int:list_id>/archive/", list_archive, name="list-archive"),
    path("lists/<int:list_id>/bring-back/", list_bring_back, name="list-bring-back"),
    path("lists/<int:list_id>/delete/", list_delete, name="list-delete"),
]
