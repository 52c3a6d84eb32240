"""Where a project's answers name local ids, and which ids are free."""

from collections.abc import Collection
from typing import NamedTuple

from django.db.models import Count, F, Max, QuerySet

from mapper.bulk import chunks
from mapper.codelists.models import Project
from mapper.errors import UserError
from mapper.vocabulary import lookup
from mapper.vocabulary.models import LOCAL_IDS
from review.decisions.targets import TargetSpec
from review.models import Carried, Status, Target
from review.records import source_ids
from review.records.types import MAPPED

MOST_AWAITED = 20


class Awaited(NamedTuple):
    """An id that imported mappings use and nobody has defined, with what their file said of it."""

    concept_id: int
    name: str
    domain: str
    codes: int


def history(project: Project) -> QuerySet[Target]:
    """Every target with a local id that was ever stored in the project."""
    return Target.objects.filter(concept_id__gte=LOCAL_IDS.start, decision__code__code_list__project=project)


def _standing(project: Project, statuses: Collection[str]) -> QuerySet[Target]:
    return history(project).filter(
        decision__code__state__decision=F("decision"), decision__code__state__status__in=statuses
    )


def mapped_codes(project: Project, ids: Collection[int]) -> dict[int, int]:
    """How many codes are mapped to each of these concepts. One with none is absent."""
    uses = _standing(project, MAPPED).filter(concept_id__in=ids).values_list("concept_id")
    return dict(uses.annotate(Count("decision", distinct=True)).order_by())


def codes_by_list(project: Project, ids: Collection[int]) -> dict[int, list[int]]:
    """The ids of the codes that are mapped to any of these concepts, by the id of their list."""
    found: dict[int, set[int]] = {}
    columns = ("concept_id", "decision__code__code_list", "decision__code")
    for concept_id, code_list_id, code_id in _standing(project, MAPPED).values_list(*columns) if ids else ():
        if concept_id in ids:
            found.setdefault(code_list_id, set()).add(code_id)
    return {code_list_id: sorted(code_ids) for code_list_id, code_ids in found.items()}


def awaited(project: Project) -> list[Awaited]:
    """The undefined local ids that the most codes wait for."""
    waiting = _standing(project, [Status.INVALID_TARGET]).filter(concept_id__lt=LOCAL_IDS.stop)
    undefined = waiting.exclude(concept_id__in=project.local_concepts.values("concept_id")).values_list("concept_id")
    rows = undefined.annotate(Max("name"), Max("domain"), codes=Count("decision", distinct=True))
    found = list(map(Awaited._make, rows.order_by("-codes", "concept_id")[:MOST_AWAITED]))
    released = lookup.by_keys(each.concept_id for each in found)
    return [each for each in found if each.concept_id not in released]


def next_id(project: Project) -> int:
    """A free id. Ids that an imported file has named are skipped, or its codes would get the new concept."""
    taken: set[int | None] = {*project.local_concepts.values_list("concept_id", flat=True)}
    taken.update(history(project).values_list("concept_id", flat=True).distinct())
    drafts = Carried.objects.filter(code__code_list__project=project).values_list("draft__targets", flat=True)
    taken.update(TargetSpec(*target).concept_id for targets in drafts.iterator() for target in targets or ())
    for page in chunks(number for number in LOCAL_IDS if number not in taken):
        if free := set(page) - source_ids.taken(project.pk, page) - lookup.by_keys(page).keys():
            return min(free)
    raise UserError("No id is left for a local concept.")
