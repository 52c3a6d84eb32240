"""Lists whose codes are already in a vocabulary such as ICD10. Its "Maps to" rows settle them."""

from collections.abc import Iterator, Sequence
from functools import partial

from django.db.models import QuerySet

from mapper.accounts.models import User
from mapper.codelists.models import CodeList, SourceCode, Stage
from mapper.progress import Progress, silent
from mapper.vocabulary import releases, source_codes
from review.decisions import derived, services
from review.decisions.answers import Answer
from review.decisions.builders import Recorded
from review.decisions.selectors import states_of
from review.decisions.targets import TargetSpec
from review.models import Batch, CodeState, Equivalence, Status

JOB = "settle_coded"
KIND = Batch.Kind.VOCABULARY


def lists() -> QuerySet[CodeList]:
    return CodeList.objects.exclude(coded_in="").exclude(stage=Stage.DELETED)


def set_vocabulary(code_list: CodeList, vocabulary: str) -> None:
    """Store the setting. `settle` is what acts on it."""
    CodeList.objects.filter(pk=code_list.pk).update(coded_in=vocabulary)
    code_list.coded_in = vocabulary


def needs_settling(code_list: CodeList) -> bool:
    return bool(code_list.coded_in) or derived.standing(code_list, KIND).exists()


def settle(code_list: CodeList, progress: Progress = silent) -> None:
    """Make the vocabulary's answers on the list agree with its setting and with the live release."""
    with derived.lock(code_list), releases.pinned():
        code_list.refresh_from_db()
        for batch in derived.standing(code_list, KIND):
            if batch.undo_started_at or batch.note != code_list.coded_in:
                _clear_setting(batch)
                services.undo_finish(batch, [services.answers_undo], progress=progress)
        code_list.refresh_from_db()
        if _can_follow(code_list):
            derived.follow(code_list, KIND, partial(_answers, code_list.coded_in), code_list.coded_in, progress)


def changes(code_list: CodeList) -> Iterator[Recorded]:
    """What `settle` would store under the current release."""
    if _can_follow(code_list):
        yield from derived.changes(code_list, KIND, partial(_answers, code_list.coded_in), code_list.coded_in)


def _can_follow(code_list: CodeList) -> bool:
    """Whether the list's vocabulary is loaded. If a release lacks it altogether, the earlier answers stay."""
    return code_list.coded_in in source_codes.vocabularies()


def _answers(vocabulary: str, code_ids: Sequence[int]) -> dict[int, Answer]:
    codes = dict(SourceCode.objects.filter(pk__in=code_ids).values_list("pk", "code"))
    concepts = source_codes.find(vocabulary, set(codes.values()))
    mappings, found = source_codes.maps_to(concepts.values()), {}
    for pk, code in codes.items():
        if (concept := concepts.get(code)) and concept.key in mappings:
            targets = tuple(TargetSpec.of(target, role) for target, role in mappings[concept.key])
            # "Maps to" does not say whether the target is equal or wider.
            found[pk] = Answer(Status.APPROVED, targets, Equivalence.EQUAL.value if concept.is_target else "")
    return found


def settled(code_list: CodeList) -> QuerySet[CodeState]:
    return states_of(code_list).filter(derived.SETTLED_BY_VOCABULARY)


def summary(code_list: CodeList) -> str:
    if not code_list.coded_in:
        return "The codes are not read as those of a vocabulary."
    total = states_of(code_list).exclude(status=Status.ARCHIVED).count()
    return f"Codes settled by {code_list.coded_in}: {settled(code_list).count():,} of {total:,}."


def undo(batch: Batch, user: User | None, progress: Progress = silent) -> int:
    """Return the vocabulary's codes to the queue. The setting goes too, or the next import would settle them again."""
    with derived.lock(batch.code_list):
        _clear_setting(batch)
        return services.answers_undo(batch, user, progress)


def _clear_setting(batch: Batch) -> None:
    CodeList.objects.filter(pk=batch.code_list_id, coded_in=batch.note).update(coded_in="")
    batch.code_list.refresh_from_db()
