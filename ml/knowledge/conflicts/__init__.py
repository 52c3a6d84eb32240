"""Checks that a code and a candidate contradict each other.

A check does not fire on detail that the concept leaves out, because mapping uphill is allowed. The exception is a
context, such as "suspected": leaving that out would record a disease that the patient may not have.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from ml.knowledge import context
from ml.knowledge.conflicts import drugs, labs, wording
from ml.types import MAPS_TO, Entry, Term


class Conflict(NamedTuple):
    id: str
    message: str


_CHECKS: dict[str, Callable[[Term, Entry], str]] = {
    "unit": labs.unit,
    "specimen": labs.specimen,
    "timing": labs.time,
    "scale": labs.scale,
    "population": labs.population,
    "order": labs.order,
    "side": wording.side,
    "negation": wording.negation,
    "number": wording.number,
    "type": wording.kind,
    "retired": wording.retired,
    "ingredient": drugs.ingredient,
    "brand": drugs.brand,
    "strength": drugs.strength,
    "form": drugs.form,
}
IDS = (*_CHECKS, "context", "domain")


def check(term: Term, entry: Entry, domains: Sequence[str] = (), role: str = MAPS_TO) -> list[Conflict]:
    """Each way in which `entry`, as a target in this role, contradicts `term`. The list maps to `domains`."""
    messages = {name: rule(term, entry) for name, rule in _CHECKS.items()}
    # Only an event must carry the code's context and be in the list's domains. A value or a unit need do neither.
    if role == MAPS_TO:
        messages |= {"context": context.difference(term, entry), "domain": _domain(term, entry, domains)}
    return [Conflict(name, message) for name, message in messages.items() if message]


def _domain(term: Term, entry: Entry, domains: Sequence[str]) -> str:
    if not domains or not entry.domain or entry.domain in domains:
        return ""
    if entry.domain == "Observation" and context.of_term(term).keys() & context.of(entry.name).keys():
        return ""  # OMOP records a history or a suspicion as an observation, also in a list of diagnoses.
    return f"The concept is in the {entry.domain} domain, and this list maps to {wording.listed(domains)}."
