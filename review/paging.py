"""Paging by position in the order, so that a page far down a long list costs what the first one does."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from django.core import signing
from django.db.models import Model, QuerySet

from mapper.errors import UserError

M = TypeVar("M", bound=Model)


@dataclass(frozen=True)
class Page(Generic[M]):
    rows: list[M]
    # Cursors of the neighbouring pages, empty where there is none.
    next: str
    previous: str


def reverse(order: Sequence[str]) -> tuple[str, ...]:
    return tuple(field[1:] if field.startswith("-") else f"-{field}" for field in order)


def page(rows: QuerySet[M], order: Sequence[str], cursor: str, size: int) -> Page[M]:
    """`order` must end in a unique field and hold no nulls."""
    signer = signing.Signer(salt=f"page {' '.join(order)}")
    try:
        backwards, position = signer.unsign_object(cursor) if cursor else (False, [])
    except signing.BadSignature:
        raise UserError("This page link does not belong to this view. Start again from the first page.") from None
    found = _following(rows, reverse(order) if backwards else order, position, size + 1)
    more, found = len(found) > size, found[:size][:: -1 if backwards else 1]

    def link(wanted: bool, back: bool) -> str:
        if not wanted or not found:
            return ""
        return signer.sign_object([back, [getattr(found[0 if back else -1], f.lstrip("-")) for f in order]])

    return Page(found, next=link(more or backwards, False), previous=link(more if backwards else bool(cursor), True))


def _following(rows: QuerySet[M], order: Sequence[str], position: Sequence[Any], limit: int) -> list[M]:
    """One index range per field, nearest first. A single OR of them would read every tie before the position."""
    rows = rows.order_by(*order)
    if not position:
        return list(rows[:limit])
    found: list[M] = []
    for depth in reversed(range(len(order))):
        tied = {field.lstrip("-"): value for field, value in zip(order[:depth], position, strict=False)}
        beyond = f"{order[depth][1:]}__lt" if order[depth].startswith("-") else f"{order[depth]}__gt"
        found += rows.filter(**tied, **{beyond: position[depth]})[: limit - len(found)]
    return found
