"""Reading the requests of the review pages."""

import re
from collections.abc import Iterable

from django.db.models import QuerySet
from django.http import HttpRequest, QueryDict

from mapper import gate
from mapper.accounts.models import User
from mapper.codelists.models import CodeList, Role
from mapper.errors import UserError
from review.browse import filters
from review.decisions.answers import Answer, erased_in
from review.decisions.selectors import get_state, states_of
from review.decisions.targets import targets_for
from review.models import CodeState

MAX_NUMBERS = 5_000


def number(text: str | None) -> int:
    if not re.fullmatch(r"-?[0-9]{1,18}", text or ""):
        raise UserError(f"“{(text or '')[:40]}” is not a whole number. Reload the page and try again.")
    return int(text or "")


def numbers(texts: Iterable[str]) -> list[int]:
    """From repeated fields, each of which may hold several with commas between."""
    found = [number(piece) for text in texts for piece in text.split(",") if piece]
    if len(found) > MAX_NUMBERS:
        raise UserError(f"A request may name up to {MAX_NUMBERS:,} codes.")
    return found


def pairs(texts: Iterable[str]) -> list[tuple[int, str]]:
    """From fields such as `3004501:MAPS_TO`."""
    return [(number(first), second) for first, _, second in (text.partition(":") for text in texts)]


def posted_answer(code_list: CodeList, form: QueryDict) -> Answer:
    targets = targets_for(pairs(form.getlist("target")), code_list.project_id)
    texts = (form.get("equivalence", ""), form.get("comment", ""))
    return Answer(form.get("status", ""), targets, *texts, erased=erased_in(form))


def open_code(
    request: HttpRequest, list_id: int, code_id: int, role: Role = Role.VIEWER
) -> tuple[CodeList, User, CodeState]:
    code_list = gate.get_list(request.user, list_id, role)
    return code_list, gate.person(request.user), get_state(code_list, code_id)


def selected(request: HttpRequest, code_list: CodeList) -> tuple[filters.CodeFilter, QuerySet[CodeState]]:
    """The query string's view, and the codes that the table's form chose: the ticked ones, or all in the view."""
    view = filters.view_of(code_list, gate.person(request.user), request.GET)
    ticked = numbers(request.POST.getlist("code"))
    return view, view.qs if request.POST.get("scope") == "all" else states_of(code_list).filter(pk__in=ticked)


def has_role(user: User, code_list: CodeList, role: Role) -> bool:
    return (gate.role_on(user, code_list) or 0) >= role
