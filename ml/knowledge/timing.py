"""Whether a specimen was taken at one moment or collected over hours."""

import re

from ml.knowledge import files, phrases, specimens, units
from ml.text import fold
from ml.types import Term

POINT = "Pt"
TIMED = "XXX"  # LOINC's spelling for a collection of unstated length
COLLECTED = frozenset({"urine", "stool", "dialysate"})

_HOURS = re.compile(r"(?<![\d.,])(\d{1,2}) ?-?(?:h|hrs?|hours?|uur|u|std|stunden|horas|heures|ore|timer|timmar)\b")
_LENGTH = re.compile(r"\d+H")
_RATE = re.compile(r"(?:g|mol|eq|U|L)/(\d*)(d|h)$")
_SHORTEST_COLLECTION_HOURS = 8
# Nordic lists start a daily collection with `dU-` (urine) or `dF-` (stool).
_DAILY_PREFIX = re.compile(r"\s*d[uf] ?[-–—]", re.IGNORECASE)


def of_term(term: Term) -> str:
    """The time aspect that a term states, as LOINC spells it (`24H`, `12H`, `Pt`, `XXX`), or an empty string."""
    collected = bool(specimens.of_term(term) & COLLECTED)
    return _read(f"{term.name} ; {term.specimen} ; {term.local_name}", term.unit, collected)


def contradicts(one: str, other: str) -> bool:
    """LOINC uses `XXX` for any time at all, so it contradicts nothing."""
    return one != other and all(aspect == POINT or _LENGTH.fullmatch(aspect) for aspect in (one, other))


def describe(aspect: str) -> str:
    return "a single sample" if aspect == POINT else f"a collection over {aspect.removesuffix('H')} hours"


@files.cached
def _read(text: str, unit: str, collected: bool) -> str:
    stated = phrases.of_file("timing.tsv").meanings(text)
    if _DAILY_PREFIX.match(text) or "24H" in stated:
        return "24H"
    # Hours beside a blood test are the time since a dose or a meal, which is not a collection.
    if collected and (hours := _HOURS.search(fold(text))) and int(hours[1]) >= _SHORTEST_COLLECTION_HOURS:
        return f"{int(hours[1])}H"
    rate = _RATE.search(units.canonical(unit or units.in_name(text)))
    if rate and rate[2] == "d" and not rate[1]:
        return "24H"
    if rate and rate[2] == "h" and rate[1]:
        return f"{rate[1]}H"
    return next((aspect for aspect in (TIMED, POINT) if aspect in stated), "")
