"""What another vocabulary release does to the decisions already made, and what a person is offered instead."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice, product
from typing import Any

from django.db.models import Count, Sum
from django.dispatch import receiver

from mapper.accounts.models import User
from mapper.bulk import chunks
from mapper.codelists.models import CodeList
from mapper.vocabulary import lookup, releases
from mapper.vocabulary.lookup import Successor
from mapper.vocabulary.models import Concept
from mapper.vocabulary.releases import Release
from mapper.vocabulary.signals import switched
from ml.types import MAPS_TO
from review.decisions import services, visibility
from review.decisions.answers import Answer
from review.decisions.builders import Recorded
from review.decisions.selectors import states_of
from review.decisions.targets import TargetSpec, resolve
from review.learning import rank_jobs
from review.lists import coded, recovery
from review.lists.target_changes import TargetChange, change_of
from review.models import Batch, CodeState, LocalConcept, Status

MAPPED = (Status.APPROVED, Status.AUTO_ACCEPTED)
MAX_PROPOSALS = 5
_USED = tuple(f"decision__targets__{name}" for name in ("concept_id", "vocabulary", "code", "domain"))


def _used(concept_id: int | None, vocabulary: str, code: str, domain: str) -> TargetSpec:
    """The target without the fields that no release can change, so that all its uses are counted together."""
    return TargetSpec(MAPS_TO, concept_id, vocabulary, code, domain=domain)


def _local_ids() -> set[tuple[int, int]]:
    """Each local concept, with its project first. No release can change these."""
    return set(LocalConcept.objects.values_list("project", "concept_id"))


@dataclass
class Damage:
    """One target that needs a person, and the codes that use it."""

    used: TargetSpec
    name: str
    change: TargetChange
    concept: Concept | None
    successors: list[Successor]
    codes: int = 0
    records: int = 0


@dataclass
class UpgradePreview:
    # Those that carry the most records first.
    damage: list[Damage] = field(default_factory=list)
    # Targets chosen from the LOINC table alone that have an OMOP id in this release.
    attached: int = 0
    # The reverse: targets that stay valid as LOINC codes, in a release that has no OMOP ids.
    detached: int = 0
    checked: int = 0


def preview(release: Release, statuses: Sequence[str] = MAPPED) -> UpgradePreview:
    """How the targets of the codes with these statuses fare in a release. Changes nothing."""
    states = CodeState.objects.filter(status__in=statuses, decision__targets__isnull=False)
    columns, local = ("code_list__project", *_USED, "decision__targets__name"), _local_ids()
    rows = states.values_list(*columns).annotate(Count("pk"), Sum("frequency")).order_by()
    uses = [
        (_used(*used), name, codes, records)
        for project_id, *used, name, codes, records in rows
        if (project_id, used[0]) not in local
    ]
    with releases.pinned(release):
        concepts = lookup.resolve(used.ref for used, *_ in uses)
        heirs = lookup.successors(concept.key for concept in concepts.values() if not concept.is_target)
    damage: dict[TargetSpec, Damage] = {}
    for used, name, codes, records in uses:
        concept = concepts.get(used.ref)
        if change := change_of(used, concept, release):
            successors = heirs.get(concept.key, []) if concept else []
            found = damage.setdefault(used, Damage(used, name, change, concept, successors))
            found.codes, found.records = found.codes + codes, found.records + records
    sound = {used for used, *_ in uses} - damage.keys()
    return UpgradePreview(
        sorted(damage.values(), key=lambda found: (-found.records, -found.codes, found.name)),
        attached=sum(not used.concept_id and bool(concepts[used.ref].concept_id) for used in sound),
        detached=sum(bool(used.concept_id) and not concepts[used.ref].concept_id for used in sound),
        checked=len(sound) + len(damage),
    )


def proposals(targets: Iterable[TargetSpec], project_id: int | None = None) -> list[list[Successor]]:
    """A code's whole answer with each dead target replaced and roles kept: several, if the vocabulary offers a choice.

    There is none if a dead target has no successor.
    """
    refs = [(target.ref, target.role) for target in targets]
    concepts = resolve((ref for ref, _ in refs), project_id)
    heirs = lookup.successors(concept.key for concept in concepts.values())
    choices = []
    for ref, role in refs:
        concept = concepts.get(ref)
        if concept is None or not (concept.is_target or concept.key in heirs):
            return []
        found = heirs.get(concept.key, [Successor(concept, MAPS_TO, (), True)])
        found = [heir._replace(role=role) if heir.role == MAPS_TO else heir for heir in found]
        offered = dict.fromkeys(heir.choice for heir in found if heir.choice) or [()]
        choices.append([[heir for heir in found if heir.choice in (choice, ())] for choice in offered])
    answers = islice(product(*choices), MAX_PROPOSALS) if choices else ()
    return [list({(heir.concept.key, heir.role): heir for heir in chain(*parts)}.values()) for parts in answers]


def codes_by_list(damage: Iterable[Damage], statuses: Sequence[str] = MAPPED) -> dict[int, list[int]]:
    """The ids of the codes that use these targets, by the id of their list."""
    targets, states = {found.used for found in damage}, CodeState.objects.filter(status__in=statuses)
    found: dict[int, set[int]] = defaultdict(set)
    rows, local = states.values_list("code_list__project", "code_list_id", "pk", *_USED), _local_ids()
    for project_id, code_list_id, pk, *used in rows.iterator() if targets else ():
        if _used(*used) in targets and (project_id, used[0]) not in local:
            found[code_list_id].add(pk)
    return {code_list_id: sorted(ids) for code_list_id, ids in found.items()}


@dataclass
class UpgradeOutcome:
    """What making a release live does. The codes are counted by the id of their list."""

    preview: UpgradePreview
    queued: Counter[int]
    recovered: Counter[int]
    # These wait for a person already, and still will. The targets of the `unconfirmed` ones are valid.
    left: Counter[int]
    unconfirmed: int


def outcome(release: Release) -> UpgradeOutcome:
    """What switching to the release would do, counted by the functions that the switch uses. Changes nothing."""
    found = preview(release, (*MAPPED, Status.INVALID_TARGET))
    queued = Counter({pk: len(ids) for pk, ids in _to_be_queued(release, found.damage).items() if ids})
    recovered = {code.code_id: code.code_list_id for code in recovery.recoverable(release)}
    waiting = CodeState.objects.filter(status=Status.INVALID_TARGET).values_list("pk", "code_list_id")
    left = {pk: code_list_id for pk, code_list_id in waiting if pk not in recovered}
    dead = chain(*codes_by_list(found.damage, [Status.INVALID_TARGET]).values())
    return UpgradeOutcome(found, queued, Counter(recovered.values()), Counter(left.values()), len(left.keys() - dead))


def _to_be_queued(release: Release, damage: Iterable[Damage]) -> dict[int, set[int]]:
    """On a coded list the release itself gives some codes new targets, and leaves others without any."""
    found = defaultdict(set, {pk: set(ids) for pk, ids in codes_by_list(damage).items()})
    with releases.pinned(release):
        for code_list in coded.lists():
            for row in coded.changes(code_list):
                (found[code_list.pk].discard if row.settled else found[code_list.pk].add)(row.code_id)
    return found


def requeue(release: Release, user: User | None = None) -> int:
    """Send each code whose target did not survive back to review, and return how many. Safe to run twice."""
    damage = preview(release).damage
    dead = {found.used for found in damage}
    return send_back(codes_by_list(damage), lambda t: _used(*t.ref, t.domain) in dead, release.label, user)


def send_back(
    by_list: Mapping[int, list[int]], is_dead: Callable[[TargetSpec], bool], note: str, user: User | None
) -> int:
    """Mark those of these codes that still map to a dead target as "Target no longer valid", and return how many."""
    queued = 0
    for code_list_id, ids in by_list.items():
        batch = Batch.objects.create(code_list_id=code_list_id, kind=Batch.Kind.UPGRADE, author=user, note=note)
        for chunk in chunks(ids):
            states = list(CodeState.objects.filter(pk__in=chunk))
            visibility.load_answers(states)
            answers = {
                state: Answer.of(state.decision) for state in states if state.status in MAPPED and state.decision
            }
            rows = [
                Recorded(state.pk, replace(answer, status=Status.INVALID_TARGET), machine=True, version=state.version)
                for state, answer in answers.items()
                if any(map(is_dead, answer.targets))
            ]
            queued += len(rows) - len(services.record_many(batch=batch, rows=rows))
    return queued


@receiver(switched)
def _on_switch(release: Release, user: User | None, changed: bool, **_: Any) -> str:
    """Returns what an admin should be told."""
    # This comes first, so that the codes which the vocabulary maps anew are not sent to review.
    for code_list in coded.lists():
        coded.settle(code_list)
    queued, recovered = requeue(release, user), recovery.recover(release)
    for code_list in CodeList.objects.all() if changed else ():
        # Before the first release, a list could be uploaded but not ranked.
        awaited = releases.previous() is None and states_of(code_list).exists()
        if awaited or code_list.coded_in or states_of(code_list).filter(code__candidates__isnull=False).exists():
            rank_jobs.rank_list(code_list, user=user)
    said = [f"Codes sent back to review because their target changed: {queued:,}."] * bool(queued)
    return " ".join(said + [f"Codes whose decision is valid again: {recovered:,}."] * bool(recovered))
