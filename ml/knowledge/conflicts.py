"""Checks that a code and a candidate contradict each other.

A check fires on what both sides state, not on detail that the concept leaves out: mapping uphill is allowed.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from ml.knowledge import drugs, files, phrases, specimens, statements, timing, units
from ml.types import MAPS_TO, Entry, Term


class Conflict(NamedTuple):
    id: str
    message: str


def check(term: Term, entry: Entry, domains: Sequence[str] = (), role: str = MAPS_TO) -> list[Conflict]:
    """Each way in which `entry`, as a target in this role, contradicts `term`. The list maps to `domains`."""
    found = [Conflict(name, message) for name, rule in _CHECKS.items() if (message := rule(term, entry))]
    # The list's domains are those of its events. A value or a unit is expected to be in another.
    if role == MAPS_TO and domains and entry.domain and entry.domain not in domains:
        message = f"The concept is in the {entry.domain} domain, and this list maps to {_listed(domains)}."
        found.append(Conflict("domain", message))
    return found


def _unit(term: Term, entry: Entry) -> str:
    if entry.axes is None:
        return ""
    unit = term.unit or units.in_name(term.name)
    allowed, measured = units.properties(unit), entry.axes.property
    meanings = files.table("properties.tsv")
    meaning = meanings.get(measured.lower())
    if not allowed or not meaning or any(meanings.get(other.lower()) == meaning for other in allowed):
        return ""
    if measured == "PrThr" and units.is_cut_off(unit):
        return ""
    if any(units.canonical(unit) == units.canonical(example) for example in entry.example_units.split(";")):
        return ""
    return f"The concept measures {meaning} ({measured}), which is not reported in {unit}."


def _specimen(term: Term, entry: Entry) -> str:
    if entry.axes is None:
        return ""
    stated, system = specimens.of_term(term), specimens.of_system(entry.axes.system)
    if not stated or not system or specimens.compatible(stated, system):
        return ""
    if not term.specimen and stated <= specimens.in_name(entry.axes.component):
        return ""  # The word names the analyte, as in "Horse serum proteins IgE".
    return f"The code's specimen is {specimens.describe(stated)}, and the concept's is {specimens.describe(system)}."


def _timing(term: Term, entry: Entry) -> str:
    if entry.axes is None:
        return ""
    stated, aspect = timing.of_term(term), entry.axes.time
    is_rate = entry.axes.property.endswith("Rat") and aspect == timing.POINT  # a collection of any length
    if timing.contradicts(stated, aspect) and not is_rate and specimens.of_system(entry.axes.system) & timing.COLLECTED:
        return f"The code is for {timing.describe(stated)}, and the concept for {timing.describe(aspect)}."
    ours, theirs = statements.of(term.name).minutes, statements.of(entry.name).minutes
    if ours and theirs and not ours & theirs:
        return f"The code is timed at {min(ours):g} minutes, and the concept at {min(theirs):g}."
    return ""


def _side(term: Term, entry: Entry) -> str:
    theirs = statements.of(entry.name).kinds.get("side")
    if not theirs or theirs & statements.implied_kinds(f"{term.name} ; {term.local_name}", "side"):
        return ""
    if ours := statements.of(term.name).kinds.get("side"):
        both = ours == {"left", "right"} and "bilateral" in theirs
        return "" if both else f"The code says {_listed(ours)}, and the concept says {_listed(theirs)}."
    return f"The concept says {_listed(theirs)}, and the code names no side."


def _negation(term: Term, entry: Entry) -> str:
    ours, theirs = statements.of(term.name), statements.of(entry.name)
    if phrase := _denied_by_one(ours, theirs):
        return f"The code rules out “{phrase}”, and the concept states it."
    if phrase := _denied_by_one(theirs, ours):
        return f"The concept rules out “{phrase}”, and the code states it."
    return ""


def _denied_by_one(one: statements.Statements, other: statements.Statements) -> str:
    for stems, phrase in one.denied.items():
        if stems <= other.affirmed and not stems <= one.affirmed and not any(stems & also for also in other.denied):
            return phrase
    return ""


def _number(term: Term, entry: Entry) -> str:
    if entry.domain == "Drug":
        return ""
    theirs = statements.of(entry.name).numbers
    for label, numbers in statements.of(term.name).numbers.items():
        if label in theirs and not numbers & theirs[label]:
            return f"The code says “{label} {_listed(numbers)}”, and the concept “{label} {_listed(theirs[label])}”."
    return ""


def _type(term: Term, entry: Entry) -> str:
    theirs = statements.of(entry.name).kinds
    for group, kinds in statements.of(term.name).kinds.items():
        if group != "side" and group in theirs and not kinds & theirs[group]:
            return f"The code says {_listed(kinds)}, and the concept says {_listed(theirs[group])}."
    return ""


def _strength(term: Term, entry: Entry) -> str:
    if entry.domain != "Drug":
        return ""
    ours, theirs = drugs.strengths(term.name), drugs.strengths(entry.name)
    # A name may give a pack's weight or only one ingredient's strength, so only the side with fewer must be matched.
    fewer, more = sorted((theirs, ours), key=len)
    if any(any(map(one.comparable, more)) and not any(map(one.equals, more)) for one in fewer):
        ours_text, theirs_text = (", ".join(dict.fromkeys(one.text for one in side)) for side in (ours, theirs))
        return f"The code's strength is {ours_text}, and the concept's is {theirs_text}."
    return ""


def _form(term: Term, entry: Entry) -> str:
    if entry.domain != "Drug":
        return ""
    ours, theirs = map(phrases.of_file("drug_forms.tsv").by_group, (term.name, entry.name))
    for group in ("route", "form", "release"):
        if group in ours and group in theirs and not ours[group] & theirs[group]:
            return f"The code's {group} is {_listed(ours[group])}, and the concept's is {_listed(theirs[group])}."
    return ""


def _listed(kinds: Sequence[str] | set[str] | frozenset[str]) -> str:
    return " or ".join(sorted(kinds)).replace("_", " ")


_CHECKS: dict[str, Callable[[Term, Entry], str]] = {
    "unit": _unit,
    "specimen": _specimen,
    "timing": _timing,
    "side": _side,
    "negation": _negation,
    "number": _number,
    "type": _type,
    "strength": _strength,
    "form": _form,
}
IDS = (*_CHECKS, "domain")
