"""Adding, correcting, retiring and deleting local concepts. Pages, the API and the command all call these."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

from django.db import transaction
from django.shortcuts import get_object_or_404
from django.utils import timezone

from mapper import gate
from mapper.accounts.models import User
from mapper.bulk import chunks
from mapper.codelists.models import Project, Role
from mapper.errors import UserError
from mapper.vocabulary import releases
from review.lists import recovery, upgrade
from review.local_concepts import hierarchy, usage
from review.local_concepts.definitions import Definition, Rules
from review.models import LocalConcept, LocalParent
from review.records import source_ids

MAX_CONCEPTS = 50_000
HELD_BY_A_CODE = (
    "The exports give this id to one of the project's source codes. To free it, renumber the codes in another range, "
    "on the project's Export page."
)


class AffectedCodes(NamedTuple):
    """What a change of concepts did to the codes that use them."""

    sent_back: int = 0
    recovered: int = 0

    def lines(self) -> list[str]:
        said = (
            ("Codes sent back to review because their target changed", self.sent_back),
            ("Codes whose decision is valid again", self.recovered),
        )
        return [f"{text}: {count:,}." for text, count in said if count]


def get(project: Project, concept_id: int) -> LocalConcept:
    """One concept of a project that came through the gate, or a 404."""
    return get_object_or_404(project.local_concepts, concept_id=concept_id)


def stored(project: Project) -> dict[int, Definition]:
    links = hierarchy.links_of(project.pk)
    return {row.concept_id: Definition.of(row, links.get(row.concept_id, ())) for row in project.local_concepts.all()}


@contextmanager
def locked(project: Project, user: User | None) -> Iterator[dict[int, Definition]]:
    """The project's concepts, which nobody else can change inside the block. A command has no user."""
    if user:
        gate.get_project(user, project.pk, Role.ADMIN)
    if not releases.require().has_omop_ids:
        raise UserError(
            "Local concepts need OMOP concept ids, and only the LOINC table is loaded. Load Athena's files."
        )
    with transaction.atomic():
        Project.objects.select_for_update(no_key=True).get(pk=project.pk)
        yield stored(project)


def concept_add(
    project: Project, *, user: User, concept_id: int | None = None, **fields: Any
) -> tuple[int, AffectedCodes]:
    """Define a concept with the `Definition` fields given, and return its id. Without one, it gets a free id."""
    with locked(project, user) as before:
        given = Definition(usage.next_id(project) if concept_id is None else concept_id, **fields)
        if not given.parents:
            raise UserError("Give the concept a parent, so that a study of the broader concept finds its records.")
        new = Rules([given], before).checked(given)
        if new.concept_id in before:
            raise UserError(f"The id {new.concept_id} is taken by “{before[new.concept_id].name}”.")
        if source_ids.taken(project.pk, [new.concept_id]):
            raise UserError(HELD_BY_A_CODE)
        # A second click on the button would otherwise make a twin under the next id.
        for other in before.values() if concept_id is None else ():
            if (other.name.casefold(), other.domain, other.retired_on) == (new.name.casefold(), new.domain, None):
                raise UserError(f"The project already has “{other.name}”, as {other.concept_id}.")
        store(project, [new], before, user)
    return new.concept_id, follow(project, [new], before, user)


def concept_change(
    project: Project, concept_id: int, *, user: User, retired: bool | None = None, **fields: Any
) -> AffectedCodes:
    """Correct any `Definition` field but the id, or retire the concept, or bring it back."""
    with locked(project, user) as before:
        old = before[get(project, concept_id).concept_id]
        if retired is not None:
            fields["retired_on"] = (old.retired_on or timezone.localdate()) if retired else None
        given = replace(old, **fields)
        if old.parents and not given.parents:
            raise UserError("The concept must keep a parent.")
        new = Rules([given], before).checked(given)
        store(project, [new], before, user)
    return follow(project, [new], before, user)


def why_kept(project: Project, concept_id: int) -> str:
    """Why the concept cannot be deleted, or nothing if it can."""
    if usage.history(project).filter(concept_id=concept_id).exists():
        return "A code is or was mapped to this concept, so it can be retired but not deleted."
    if LocalParent.objects.filter(concept__project=project, parent_id=concept_id).exists():
        return "This concept is the parent of another, so it can be retired but not deleted."
    return ""


def concept_delete(project: Project, concept_id: int, *, user: User) -> None:
    """Only a concept that was never used can go, so that an id in an export or a history never gets a new meaning."""
    with locked(project, user):
        concept = get(project, concept_id)
        if reason := why_kept(project, concept_id):
            raise UserError(reason)
        concept.delete()


def check_together(definitions: Collection[Definition], before: Mapping[int, Definition]) -> None:
    """The rules that hold for the project's concepts as a whole."""
    after = {**before, **{each.concept_id: each for each in definitions}}
    if len(after) > MAX_CONCEPTS:
        raise UserError(f"A project may have up to {MAX_CONCEPTS:,} local concepts.")
    hierarchy.require_no_loop({concept_id: list(each.parents) for concept_id, each in after.items()})


def store(
    project: Project, definitions: Collection[Definition], before: Mapping[int, Definition], user: User | None
) -> None:
    """Write checked definitions. Call it inside `locked`, and `follow` after it."""
    check_together(definitions, before)
    author = user.get_username() if user else ""
    for page in chunks(definitions):
        project.local_concepts.filter(concept_id__in=[each.concept_id for each in page]).delete()
        rows = [LocalConcept(project=project, changed_by=author, **each.as_columns()) for each in page]
        LocalConcept.objects.bulk_create(rows)
        LocalParent.objects.bulk_create(
            LocalParent(concept=row, parent_id=parent)
            for row, each in zip(rows, page, strict=True)
            for parent in each.parents
        )


def follow(
    project: Project, definitions: Collection[Definition], before: Mapping[int, Definition], user: User | None
) -> AffectedCodes:
    """Treat the codes as a vocabulary upgrade does: a retired or moved target needs a person, and a valid one holds."""
    dead = {
        new.concept_id
        for new in definitions
        if (old := before.get(new.concept_id)) and (new.retired_on or new.domain != old.domain)
    }
    by_list = usage.codes_by_list(project, dead)
    recovered = recovery.recover(releases.require(), project)
    sent_back = upgrade.send_back(by_list, lambda target: target.concept_id in dead, "A local concept changed", user)
    return AffectedCodes(sent_back, recovered)
