"""A list's codes and answers as records, a page at a time, checked against the live vocabulary.

Everybody gets the same records, so they hide what is hidden from anyone: proposals, auto-accepts that were drawn for
checking, and on a blind list all that was said about a code that is not done.
"""

from array import array
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from mapper.bulk import reported_chunks
from mapper.codelists.models import CodeList
from mapper.codelists.rows import FIELDS, CodeRow
from mapper.errors import UserError
from mapper.millis import to_millis
from mapper.progress import Progress, silent
from mapper.ranking.models import Candidates
from mapper.vocabulary import lookup, source_codes
from mapper.vocabulary.releases import Release
from ml.types import MAPS_TO
from review.decisions.answers import credited
from review.decisions.targets import COLUMNS, LiveTargets, TargetSpec
from review.decisions.visibility import in_the_open, is_secret
from review.models import Batch, Carried, CodeState, Comment, Decision, Status, Target
from review.models.decisions import PENDING
from review.records import linked, source_ids
from review.records.types import MAPPED, Record

PAGE = 2000
_STATE = ("shown", "is_open", "settled", "version", "last_id", "decision_id", "assignee__username")
_ANSWER = ("code_id", "machine", "author_name", "equivalence", "comment", "comment_by", "decided_at", "batch__kind")


def live_release() -> Release:
    if (release := lookup.live_release()) is None:
        raise UserError("No vocabulary is loaded, so targets cannot be checked. Load one first.")
    return release


def records(
    code_list: CodeList, progress: Progress = silent, *, drafts: bool = True, only: Sequence[int] | None = None
) -> Iterator[Record]:
    """In the order of upload, or `only` these codes of the list in this order.

    `drafts` adds discussions, scores, and suggestions for the undecided codes.
    """
    # The ids are read first. Just after an import PostgreSQL has no statistics, and would sort the list for each page.
    codes = code_list.codes().exclude(state__status=Status.ARCHIVED)
    ids = array("q", codes.order_by("id").values_list("id", flat=True).iterator() if only is None else only)
    numbering = source_ids.Numbering(code_list)
    for page_ids in reported_chunks(ids, progress, "Reading the list", PAGE):
        page = _own_answers(code_list, page_ids)
        linked.combine(code_list, page)
        _add_source_concepts(code_list, page, numbering)
        if drafts:
            _add_drafts(page)
            _add_discussions({pk: r for pk, r in page.items() if not is_secret(code_list, r.status)})
        check_targets(list(page.values()), code_list.project_id)
        yield from (page[pk] for pk in page_ids if pk in page)


def linked_parts(code_list: CodeList, ids: Sequence[int]) -> dict[int, list[linked.LinkedAnswer]]:
    """What the linked lists say of these codes, and which of that an export would hold."""
    return linked.combine(code_list, _own_answers(code_list, ids)) if linked.lists_of(code_list).exists() else {}


def linked_extras(code_list: CodeList, ids: Sequence[int]) -> dict[int, list[linked.LinkedAnswer]]:
    """The values and units that an export adds to these codes' stored answers."""
    parts = linked_parts(code_list, ids)
    return {pk: [part for part in parts[pk] if part.used and part.role != MAPS_TO] for pk in parts}


def _own_answers(code_list: CodeList, ids: Sequence[int]) -> dict[int, Record]:
    states = CodeState.objects.annotate(is_open=in_the_open(code_list)).order_by("pk")
    columns = ("pk", "code__export_code", *_STATE, *(f"code__{name}" for name in FIELDS))
    rows = states.filter(pk__in=ids).values_list(*columns)
    page, decision_ids = {}, []
    for pk, code, shown, is_open, settled, version, last_id, decision_id, assignee, *fields in rows:
        record = page[pk] = Record(code, CodeRow(**dict(zip(FIELDS, fields, strict=True))), shown, id=pk)
        record.version, record.last_id, record.reviewer = version, last_id, assignee or ""
        record.list_id = code_list.pk
        if decision_id and is_open and shown not in PENDING:
            record.settled = settled
            decision_ids.append(decision_id)
    _add_answers(page, decision_ids)
    return page


def _add_source_concepts(code_list: CodeList, page: dict[int, Record], numbering: source_ids.Numbering) -> None:
    """A code of a coded list is one of the vocabulary's concepts, whoever has mapped it."""
    codes = {record.row.code for record in page.values()}
    concepts = source_codes.find(code_list.coded_in, codes) if code_list.coded_in else {}
    for pk, record in page.items():
        in_athena = concept.concept_id if (concept := concepts.get(record.row.code)) else None
        record.source_concept_id = in_athena or source_ids.given(record.row.extra) or numbering.id_of(pk)


def _add_answers(page: dict[int, Record], decision_ids: list[int]) -> None:
    targets: dict[int, list[Any]] = defaultdict(list)
    stored = Target.objects.filter(decision_id__in=decision_ids).order_by("pk")
    for decision_id, *values in stored.values_list("decision_id", *COLUMNS):
        targets[decision_id].append(values)
    decided = Decision.objects.filter(pk__in=decision_ids).values_list("pk", *_ANSWER)
    for pk, code_id, *answer, comment, comment_by, when, kind in decided:
        record = page[code_id]
        record.machine, record.author, record.equivalence = answer
        record.comment = credited(comment, comment_by)
        record.decided_at, record.batch_kind = to_millis(when), kind or ""
        author, time = record.author, record.decided_at
        if kind == Batch.Kind.IMPORT:
            author, time = "", 0
        record.targets = tuple(
            TargetSpec(role, concept_id, vocabulary, code, name, domain, by or author, to_millis(at) or time)
            for role, concept_id, vocabulary, code, name, domain, by, at in targets[pk]
        )


def _add_drafts(page: dict[int, Record]) -> None:
    scored = set()
    for pk, score, reviewer, draft in Carried.objects.filter(pk__in=page).values_list(
        "pk", "score", "reviewer", "draft"
    ):
        record = page[pk]
        record.score, record.reviewer = score, record.reviewer or reviewer
        scored.add(pk)
        if draft and record.status == Status.NOT_REVIEWED:
            record.take_draft(draft)
    by_machine = CodeState.objects.filter(pk__in=[pk for pk in page.keys() - scored if page[pk].machine])
    for pk, then in by_machine.values_list("pk", "decision__seen__accepted"):
        if then:
            page[pk].score = then["confidence"]
            scored.add(pk)
    ranked = list(Candidates.objects.filter(pk__in=page).values_list("pk", "confidence", "mapping"))
    open_ids = {pk for pk, record in page.items() if record.status == Status.NOT_REVIEWED and not record.targets}
    for pk in open_ids:
        page[pk].targets = tuple(map(TargetSpec.named, page[pk].row.suggested))
    for pk, confidence, mapping in ranked:
        record = page[pk]
        if pk not in scored and (pk in open_ids or record.machine):
            record.score = confidence
        if pk in open_ids and not record.targets:
            record.targets = tuple(TargetSpec(role, key, created_by="<auto>") for key, role in mapping if key > 0)
            record.guessed = True


def _add_discussions(page: dict[int, Record]) -> None:
    comments = Comment.objects.filter(code_id__in=page).order_by("pk")
    for pk, author, text in comments.values_list("code_id", "author__username", "text"):
        page[pk].discussion = f"{page[pk].discussion}\n{author}: {text}".lstrip("\n")


def check_targets(page: Sequence[Record], project_id: int | None) -> None:
    """Fill in each target from the live vocabulary. A mapping with any target that is not valid there is marked."""
    live = LiveTargets((target for record in page for target in record.targets), project_id)
    for record in page:
        if record.status in MAPPED and live.valid(record.targets) is None:
            record.if_valid = {"status": record.status, "settled": record.settled}
            record.status, record.settled = Status.INVALID_TARGET.value, False
        record.targets = tuple(map(live.refreshed, record.targets))
