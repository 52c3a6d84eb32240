"""The words that files use for a status, a role and an equivalence, as `columns.fold` leaves them."""

from mapper.codelists.columns import fold
from review.models import Equivalence, Status, TargetRole


def _all_mean(meaning: str, words: str) -> dict[str, str]:
    return dict.fromkeys(map(fold, words.split()), str(meaning))


# The file has turned this row's target down, so it is not even a suggestion.
REJECTED = frozenset(("rejected", "reject", "declined", "refused", "incorrect", "wrong"))
# Equivalences which say that the row's target is no match at all.
NOT_RELATED = frozenset(("unmatched", "nomatch", "disjoint", "notrelatedto"))
# The row's target is turned down, or nobody has confirmed it yet.
DOUBTS = REJECTED | {
    *("unchecked", "unreviewed", "unverified", "flagged", "inreview", "notreviewed", "needsreview"),
    *("verify", "ignore", "maybe", "unsure", "todo", "tbd", "draft", "pending"),
}
# Words that show a column to be about the mappings, whatever its header.
VERDICTS = DOUBTS | {"approved", "accepted", "verified"}
# Only unambiguous words are listed. `ignore` is not, because it may be about the row or about the code.
STATUSES: dict[str, str] = (
    {fold(str(word)): status.value for status in Status for word in (status.value, status.label)}
    | {
        fold(str(word)): Status.NOT_REVIEWED.value
        for status in Status
        if status in (Status.PROPOSED, Status.DISPUTED, Status.ARCHIVED)
        for word in (status.value, status.label)
    }
    | _all_mean(Status.NOT_REVIEWED, "unchecked auto_mapped auto_mapped_to_1 unreviewed pending draft suggested open")
    | _all_mean(Status.NOT_REVIEWED, " ".join(("in_review", "unmapped", *REJECTED)))
    | _all_mean(Status.NOT_CLINICAL, "ignored")
    | _all_mean(Status.APPROVED, "accepted")
)
ROLES: dict[str, str] = {fold(str(word)): role.value for role in TargetRole for word in (role.value, role.label)}
EQUIVALENCES: dict[str, str] = (
    {fold(value): value for value in Equivalence.values}
    | _all_mean("", "unreviewed")
    | _all_mean(Equivalence.EQUAL, "exact exact_match skos:exactMatch")
    | _all_mean(Equivalence.EQUIVALENT, "target_equivalent close_match skos:closeMatch")
    | _all_mean(Equivalence.WIDER, "broader target_broader broad_match skos:broadMatch")
    | _all_mean(Equivalence.NARROWER, "target_narrower narrow_match skos:narrowMatch")
    | _all_mean(Equivalence.INEXACT, "target_inexact related_match skos:relatedMatch")
)
_YES = frozenset(("1", "1.0", "true", "yes", "y", "x", "ok"))
_NO = frozenset(("0", "0.0", "false", "no", "n", "-", "na", "n/a", "null"))


def is_yes(cell: str) -> bool:
    return cell.strip().lower() in _YES


def is_no(cell: str) -> bool:
    return cell.strip().lower() in _NO
