"""A project's local concepts. Everyone on the project's lists can read them, and its admins change them."""

from typing import Any

from django.contrib import messages
from django.http import FileResponse, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.views.decorators.http import require_GET, require_http_methods, require_POST

from mapper import gate
from mapper.codelists.models import Project, Role
from mapper.errors import UserError
from mapper.vocabulary.search.service import search as search_vocabulary
from review.decisions.targets import by_keys
from review.local_concepts import cdm_tables, importing, search, services, usage
from review.local_concepts.definitions import Definition, is_in_hierarchy
from review.local_concepts.forms import ConceptForm, ImportForm
from review.models import LocalConcept

PAGE_SIZE, PARENTS_OFFERED = 100, 10


@require_GET
def index(request: HttpRequest, project_id: int) -> HttpResponse:
    project, text = gate.get_project(request.user, project_id, None), request.GET.get("q", "").strip()
    page = search.page_of(project.pk, text, request.GET.get("cursor", ""), PAGE_SIZE)
    admin = gate.role_on(request.user, project) == Role.ADMIN
    rows = _described(project, page.rows)
    context = {"project": project, "page": page, "text": text, "admin": admin, "rows": rows}
    # These count across all the lists, some of which other people may not open.
    if admin:
        mapped = usage.mapped_codes(project, [concept.concept_id for concept in page.rows])
        context["rows"] = [row | {"codes": mapped.get(row["concept"].concept_id, 0)} for row in rows]
        context["awaited"] = usage.awaited(project)
    return render(request, "local_concepts/index.html", context)


def _described(project: Project, concepts: list[LocalConcept]) -> list[dict[str, Any]]:
    """Each concept with its parents, as (id, name, whether the live vocabulary still has it as standard)."""
    links = {concept: [link.parent_id for link in concept.parents.all()] for concept in concepts}
    known = by_keys((key for keys in links.values() for key in keys), project.pk)
    named = {key: (key, parent.name, is_in_hierarchy(parent)) for key, parent in known.items()}
    return [
        {"concept": concept, "parents": [named.get(key, (key, "", False)) for key in keys]}
        for concept, keys in links.items()
    ]


@require_http_methods(["GET", "POST"])
def edit(request: HttpRequest, project_id: int, concept_id: int | None = None) -> HttpResponse:
    """Without an id it defines a new concept, which a link may have filled in partly."""
    project, user = gate.get_project(request.user, project_id, Role.ADMIN), gate.person(request.user)
    context: dict[str, Any] = {"project": project}
    initial: dict[str, Any] = request.GET.dict()
    if concept_id is not None:
        context |= _described(project, [services.get(project, concept_id)])[0]
        context["codes"] = usage.mapped_codes(project, [concept_id]).get(concept_id, 0)
        context["why_kept"] = services.why_kept(project, concept_id)
        parents = ", ".join(str(key) for key, *_ in context["parents"])
        initial = vars(Definition.of(context["concept"], ())) | {"parents": parents}
    form = ConceptForm(request.POST if request.method == "POST" else None, initial, new=concept_id is None)
    if form.is_valid():
        try:
            if concept_id is None:
                concept_id, followed = services.concept_add(project, user=user, **form.cleaned_data)
            else:
                followed = services.concept_change(project, concept_id, user=user, **form.cleaned_data)
        except UserError as error:
            form.add_error(None, str(error))
        else:
            return _done(request, project, f"Saved “{form.cleaned_data['name']}” as {concept_id}.", *followed.lines())
    return render(request, "local_concepts/edit.html", context | {"form": form}, status=400 if form.errors else 200)


@require_GET
def parents(request: HttpRequest, project_id: int) -> HttpResponse:
    project, text = gate.get_project(request.user, project_id, Role.ADMIN), request.GET.get("q", "")
    hits = search.with_local(search_vocabulary(text, limit=PARENTS_OFFERED), project.pk, text, limit=PARENTS_OFFERED)
    concepts = [hit.concept for hit in hits if is_in_hierarchy(hit.concept)]
    return render(request, "local_concepts/_parents.html", {"concepts": concepts, "text": text.strip()})


@require_POST
def retire(request: HttpRequest, project_id: int, concept_id: int) -> HttpResponse:
    project, retired = gate.get_project(request.user, project_id, Role.ADMIN), "bring_back" not in request.POST
    followed = services.concept_change(project, concept_id, user=gate.person(request.user), retired=retired)
    said = f"“{services.get(project, concept_id)}” is {'retired' if retired else 'back in use'}."
    return _done(request, project, said, *followed.lines())


@require_POST
def delete(request: HttpRequest, project_id: int, concept_id: int) -> HttpResponse:
    project = gate.get_project(request.user, project_id, Role.ADMIN)
    services.concept_delete(project, concept_id, user=gate.person(request.user))
    return _done(request, project, f"The concept {concept_id} was deleted.")


@require_http_methods(["GET", "POST"])
def import_files(request: HttpRequest, project_id: int) -> HttpResponse:
    project, user = gate.get_project(request.user, project_id, Role.ADMIN), gate.person(request.user)
    form = ImportForm(request.POST if request.method == "POST" else None, request.FILES or None, label_suffix="")
    report = None
    if form.is_valid():
        try:
            report = importing.import_uploads(project, user=user, dry_run="check" in request.POST, **form.cleaned_data)
        except UserError as error:
            form.add_error(None, f"Nothing was imported. {error}")
    if report and not report.dry_run:
        for warning in report.warnings:
            messages.warning(request, warning)
        return _done(request, project, *report.lines())
    context = {"project": project, "form": form, "report": report}
    return render(request, "local_concepts/import.html", context, status=400 if form.errors else 200)


@require_GET
def export(request: HttpRequest, project_id: int) -> FileResponse:
    return cdm_tables.download(gate.get_project(request.user, project_id, None).pk)


def _done(request: HttpRequest, project: Project, *lines: str) -> HttpResponse:
    messages.success(request, " ".join(lines))
    return redirect("local-concepts", project.pk)


urlpatterns = [
    path("projects/<int:project_id>/concepts/", index, name="local-concepts"),
    path("projects/<int:project_id>/concepts/new/", edit, name="local-concept-new"),
    path("projects/<int:project_id>/concepts/parents/", parents, name="local-concept-parents"),
    path("projects/<int:project_id>/concepts/import/", import_files, name="local-concepts-import"),
    path("projects/<int:project_id>/concepts/export/", export, name="local-concepts-export"),
    path("projects/<int:project_id>/concepts/<int:concept_id>/", edit, name="local-concept"),
    path("projects/<int:project_id>/concepts/<int:concept_id>/retire/", retire, name="local-concept-retire"),
    path("projects/<int:project_id>/concepts/<int:concept_id>/delete/", delete, name="local-concept-delete"),
]
