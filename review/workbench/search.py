"""A reviewer's concept search: the list's own vocabularies first, in the order asked for."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from mapper.codelists.models import CodeList
from mapper.errors import UserError
from mapper.vocabulary.models import Concept
from mapper.vocabulary.search.service import search
from review.local_concepts.search import with_local
from review.workbench import candidates

FIRST, MOST = 20, 100
# The vocabulary filter's value for the vocabularies that the list maps to.
LIST_TARGETS = "*"


class Order(NamedTuple):
    label: str
    key: Callable[[Concept], Any]
    # Only LOINC terms have this field, so the order is offered only for them.
    axis: bool = False


def _by(field: str) -> Callable[[Concept], tuple[bool, str]]:
    """Empty values come last."""
    return lambda concept: (not getattr(concept, field), getattr(concept, field).casefold())


# Ties keep the order of the match.
ORDERS = {
    "": Order("Match", lambda concept: 0),
    "name": Order("Name", _by("name")),
    "use": Order("Most used", lambda concept: concept.common_rank or math.inf, axis=True),
    **{
        axis: Order(axis.capitalize(), _by(f"axis_{axis}"), axis=True)
        for axis in ("component", "property", "time", "system", "scale", "method")
    },
    "domain": Order("Domain", _by("domain")),
    "vocabulary": Order("Vocabulary", _by("vocabulary")),
    "class": Order("Class", _by("concept_class")),
    "code": Order("Code", _by("code")),
}


class SearchResults(NamedTuple):
    options: list[candidates.Option]
    # They lie outside the list's own vocabularies, because those had none.
    widened: bool = False
    # Asking for `everything` would give more.
    more: bool = False


def find(
    code_list: CodeList,
    text: str,
    *,
    domains: Sequence[str] = (),
    vocabularies: Sequence[str] = (),
    classes: Sequence[str] = (),
    order: str = "",
    everything: bool = False,
) -> SearchResults:
    """Sorts the best MOST hits by `order`, and returns the FIRST of them or, with `everything`, all."""
    if order not in ORDERS:
        raise UserError(f"Sort the results by one of: {', '.join(filter(None, ORDERS))}.")
    own, limit = list(vocabularies) == [LIST_TARGETS], MOST if order or everything else FIRST + 1
    for among in (code_list.target_vocabularies, []) if own else (vocabularies,):
        if hits := search(text, domains=domains, vocabularies=among, classes=classes, limit=limit):
            break
    widened = bool(hits) and own and among != code_list.target_vocabularies
    # The project's local concepts count among each of its lists' own vocabularies.
    filters = {"domains": domains, "vocabularies": () if own else vocabularies, "classes": classes}
    hits = with_local(hits, code_list.project_id, text, limit=limit, **filters)
    rows = sorted(candidates.found(hits), key=lambda option: ORDERS[order].key(option.concept))
    return SearchResults(rows if everything else rows[:FIRST], widened, not everything and len(hits) > FIRST)
