"""Applying another list's decisions to identical terms. The page and the API call `preview` and `apply`."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from django.db.models import QuerySet, TextChoices

from mapper import gate
from mapper.accounts.models import User
from mapper.bulk import chunks
from mapper.codelists.models import CodeList, Role, SourceCode
from mapper.errors import UserError
from ml.types import MAPS_TO_VALUE
from review.batches import identical_terms
from review.batches.identical_terms import KeyedCode
from review.decisions import bulk_actions, copying, visibility
from review.decisions.bulk_actions import BulkAction
from review.decisions.selectors import states_of
from review.models import Batch, CodeState, Decision, Status
from review.models.decisions import DONE
from review.records import linked, snapshot

NAME_ONLY = "with the same name but another unit, specimen or the like"
SPLIT = "that the other list answers in more than one way"
LOSES_VALUE = "There it also has a value from a linked list, which would not come with it."


class OfferKind(TextChoices):
    OPEN = "open", "Identical terms"
    DOUBTFUL = "doubtful", "Worth a look first"
    DISAGREES = "disagrees", "Disagreements"


@dataclass(frozen=True)
class ReuseOffer:
    """A code that would change if it took the other list's decision."""

    kind: OfferKind
    code: SourceCode
    # The code as this person sees it.
    version: int
    status: str
    current: Decision | None
    their_code: str
    decision: Decision
    # The reason, if the offer is doubtful.
    doubt: str = ""

    @property
    def token(self) -> str:
        """The offer's id. It has both sides' versions, so `apply` skips a code if either has changed since."""
        return f"{self.code.pk}.{self.version}.{self.decision.pk}"

    @property
    def status_label(self) -> str:
        return Status(self.status).label


@dataclass
class ReusePreview:
    # Most frequent first.
    offers: list[ReuseOffer] = field(default_factory=list)
    agreeing: int = 0
    left_alone: Counter[str] = field(default_factory=Counter)


def sources_for(code_list: CodeList, user: User) -> QuerySet[CodeList]:
    return gate.lists_for(user).exclude(pk=code_list.pk).select_related("project").order_by("project__name", "name")


def preview(code_list: CodeList, source: CodeList, user: User) -> ReusePreview:
    """Both lists must have come through the gate. Changes nothing."""
    if source == code_list:
        raise UserError("Choose another list than this one.")
    pairs, name_only = identical_terms.pair(code_list, source)
    found = ReusePreview(left_alone=Counter({NAME_ONLY: name_only}))
    decisions: dict[int, Decision] = {}
    for page in chunks({term.decision_id for _, theirs in pairs for term in theirs}):
        decisions |= visibility.with_targets(Decision.objects.filter(pk__in=page).defer("seen", "before")).in_bulk()
    chosen = list(_chosen(pairs, decisions, found))
    # A value that comes from a linked list is no part of a decision, and "Smoker" without its "No" says the opposite.
    loses_values = not linked.lists_of(code_list).filter(linked_role=MAPS_TO_VALUE).exists()
    for chunk in chunks(chosen):
        states = CodeState.objects.filter(pk__in=[ours.code_id for ours, *_ in chunk])
        shown = {each.code.pk: each for each in visibility.show(code_list, user, states)}
        extras = snapshot.linked_extras(source, [theirs.code_id for _, theirs, _ in chunk]) if loses_values else {}
        valued = {pk for pk, parts in extras.items() if any(part.role == MAPS_TO_VALUE for part in parts)}
        offers = [
            _offer(shown[ours.code_id], theirs, decision, theirs.code_id in valued) for ours, theirs, decision in chunk
        ]
        offered = {offer.code.pk: offer for offer in offers if offer}
        # The bulk action's own preview applies the list's policy, so only what can really be stored is offered.
        planned = bulk_actions.preview(code_list, states.filter(pk__in=offered), user, _action(offered.values()))
        found.offers += [offer for pk, offer in offered.items() if pk in planned.changing]
        found.agreeing += len(chunk) - len(offered) + planned.left_alone.pop(bulk_actions.ALREADY_SO, 0)
        found.left_alone.update(planned.left_alone)
    found.left_alone = +found.left_alone
    return found


def apply(
    code_list: CodeList,
    source: CodeList,
    user: User,
    tokens: Collection[str],
    *,
    request_id: str = "",
    wait: bool = True,
    next_url: str = "",
) -> Batch:
    """Take the offers with these tokens as one batch of this person's answers. The batch counts the rest as skipped."""
    gate.get_list(user, code_list.pk, Role.REVIEWER)
    if earlier := bulk_actions.sent_before(code_list, user, request_id):
        return earlier
    if not (wanted := set(tokens)):
        raise UserError("Tick at least one code.")
    taken = [offer for offer in preview(code_list, source, user).offers if offer.token in wanted]
    ids = {token.partition(".")[0] for token in wanted}
    codes = [pk for pk in states_of(code_list).values_list("pk", flat=True) if str(pk) in ids]
    return bulk_actions.start(
        code_list, codes, user, _action(taken), request_id=request_id, wait=wait, next_url=next_url
    )


def _action(offers: Collection[ReuseOffer]) -> BulkAction:
    versions = {offer.code.pk: offer.version for offer in offers}
    return BulkAction(copies={offer.code.pk: offer.decision.pk for offer in offers}, versions=versions)


def _chosen(
    pairs: list[tuple[KeyedCode, list[KeyedCode]]], decisions: dict[int, Decision], found: ReusePreview
) -> Iterator[tuple[KeyedCode, KeyedCode, Decision]]:
    """Each code with the one term whose decision it is offered: by preference the same code, else a person's."""
    # A name such as "Other" can stand on thousands of codes, so each group of identical terms is judged only once.
    judged: dict[tuple[str, ...], tuple[dict[str, KeyedCode], KeyedCode | None]] = {}
    for ours, theirs in pairs:
        if ours.key not in judged:
            best = min(theirs, key=lambda term: decisions[term.decision_id].machine)
            answer = copying.answer_from(decisions[best.decision_id])
            united = all(answer.agrees_with(copying.answer_from(decisions[term.decision_id])) for term in theirs)
            judged[ours.key] = {term.code: term for term in theirs}, best if united else None
        by_code, common = judged[ours.key]
        if term := by_code.get(ours.code) or common:
            yield ours, term, decisions[term.decision_id]
        else:
            found.left_alone[SPLIT] += 1


def _offer(shown: visibility.Shown, theirs: KeyedCode, decision: Decision, loses_value: bool) -> ReuseOffer | None:
    """The offer for one code, or None if the code is already settled on the same answer."""
    current, doubt = shown.answer, LOSES_VALUE if loses_value else _doubt(shown, theirs, decision)
    kind = OfferKind.DOUBTFUL if doubt else OfferKind.OPEN
    if current and shown.status in (*DONE, Status.PROPOSED):
        if not copying.answer_from(current).agrees_with(copying.answer_from(decision)):
            kind = OfferKind.DISAGREES
        elif shown.settled:
            return None
    return ReuseOffer(kind, shown.code, shown.version, shown.status, current, theirs.code, decision, doubt)


def _doubt(shown: visibility.Shown, theirs: KeyedCode, decision: Decision) -> str:
    if shown.status in (Status.FLAGGED, Status.DISPUTED):
        return "A reviewer here has doubts about this code."
    if decision.machine:
        return "No person decided this there."
    for column, value in shown.code.extra.items():
        if value and (other := theirs.extra.get(column)) and other != value:
            return f"Its {column} is “{value}” here and “{other}” there."
    return ""
