"""Pairing a list's codes with the identical terms that another list has settled."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from django.db.models import QuerySet

from mapper.codelists.models import CodeList
from mapper.codelists.rows import EXTRA
from review.decisions import visibility
from review.decisions.selectors import states_of
from review.models.decisions import DONE, CodeState, Status, folded

_OWN = ("name", "specimen", "unit", "category", "local_name")


class KeyedCode(NamedTuple):
    code_id: int
    code: str
    name: str
    # The values that must all be equal for two codes to be the same term.
    key: tuple[str, ...]
    extra: dict[str, str]
    # The id is 0 if the code has no decision.
    decision_id: int


class Pairing(NamedTuple):
    # Each code that has identical terms in the other list, with those terms.
    pairs: list[tuple[KeyedCode, list[KeyedCode]]]
    # How many codes find their name there, but only with another unit, specimen or the like.
    name_only: int


def pair(code_list: CodeList, source: CodeList) -> Pairing:
    telling = {*code_list.telling_columns(), *source.telling_columns()}
    key_columns = sorted(column.removeprefix(EXTRA) for column in telling if column.startswith(EXTRA))
    settled = states_of(source).filter(visibility.in_the_open(source), settled=True, status__in=DONE)
    theirs = defaultdict(list)
    for term in _terms(settled, key_columns):
        theirs[term.key].append(term)
    names, pairs, name_only = {key[0] for key in theirs}, [], 0
    for term in _terms(states_of(code_list).exclude(status=Status.ARCHIVED), key_columns):
        if term.key in theirs:
            pairs.append((term, theirs[term.key]))
        else:
            name_only += term.key[0] in names
    return Pairing(pairs, name_only)


def _terms(states: QuerySet[CodeState], key_columns: list[str]) -> Iterator[KeyedCode]:
    """Most frequent first. A code without a name is identical to nothing."""
    columns = ("pk", "decision_id", "code__export_code", "code__extra", *(f"code__{column}" for column in _OWN))
    for pk, decision_id, code, extra, *own in states.order_by("-frequency", "pk").values_list(*columns).iterator(2000):
        name, specimen, unit, category, local_name = own
        if name.strip():
            # A unit keeps its case, since mIU/L is not MIU/L.
            key = (*map(folded, (name, specimen, category, local_name)), " ".join(unit.split()))
            yield KeyedCode(
                pk, code, name, (*key, *(extra.get(column, "") for column in key_columns)), extra, decision_id or 0
            )
