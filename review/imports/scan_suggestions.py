"""Which fields of a scan report are worth mapping, and to which domain.

A suggested field comes ticked, and a ticked field's values are stored. So a field is suggested only when its name says
what it holds, and never when its name or its values look like those of an identifier.
"""

import re
from typing import NamedTuple

from mapper.codelists import limits
from review.imports.scan_reports import ScannedField

# The first that matches a word of the name wins, so that `lab_unit` is a unit and `drug_route` a route.
_DOMAINS = {
    "Visit": r"(ward|care|nursing|hospital) ?unit|visit|encounter|admission ?type",
    "Unit": r"\w*units?|uom|\w*uom|eenheid|einheit",
    "Route": r"route",
    "Specimen": r"specimen|spec type|sample ?type|fluid|material",
    "Gender": r"gender|sex|geslacht",
    "Race": r"race",
    "Ethnicity": r"ethnic\w*",
    "Provider": r"special(i)?ty",
    "Condition": r"diag\w*|dx|icd\w*|conditions?|problems?|disease|reason\w*",
    "Drug": r"drugs?|drugitems|medic(ation|ine)s?|meds?|rx|prescriptions?|atc|ndc|vaccines?|immuni[sz]ations?",
    "Procedure": r"proc|procedure\w*|operations?|surgery|cpt\w*|opcs\w*",
    "Device": r"devices?|implants?",
    "Measurement": r"labs?|laboratory|labevents|labitems|tests?|loinc|analyte|measurements?|vitals?",
    "Observation": r"observations?|allerg\w*|smoking|marital|questions?",
}
# A field that is named only like this holds whatever its table is about.
_GENERIC = re.compile(r"((source|item|long|short) ?)?(code|description|desc|item|label|title|term|text)")
_ANSWER = re.compile(r"((result|source) ?)?(value|result|answer|interpretation)( text)?")
_TYPED_IN = re.compile(r"text|note|comment")
# Whatever their table is about, these name things and not people.
_ITEM = re.compile(r"item( ?name)?")
_PERSONAL = re.compile(
    r"\b(patient|person|subject|mrn|ssn|bsn|nhs|passport|address|street|city|zip|post ?code|phone|e ?mail|birth\w*|dob"
    r"|(first|last|sur|full|given|family|maiden|user) ?name|user|doctor|physician|nurse|author|by|\w*edby|prescriber"
    r"|surgeon|provider|comments?|notes?|remarks?)\b"
)
_KEY_OR_TIME = re.compile(r"\b(\w*date|\w*time|id|uuid|key|no|nr|num|number)$")
_NOT_A_WORD = re.compile(r"[\d\W_]+|\d{4}-\d\d-\d\dT.*|[0-9a-f-]{32,}", re.IGNORECASE)
# With more scanned rows than this, a field in which most of them differ identifies its rows.
_ENOUGH_ROWS = 20


class Suggestion(NamedTuple):
    is_worth_mapping: bool
    # Empty if nothing points to one.
    domain: str = ""
    why_not: str = ""


def suggest(field: ScannedField) -> Suggestion:
    if reason := why_unmappable(field):
        return Suggestion(False, why_not=reason)
    name = _words(field.name)
    domain = _domain(name)
    if not domain and _GENERIC.fullmatch(name):
        domain = _domain(_words(field.table))
    elif not domain and _ANSWER.fullmatch(name):
        domain = "Meas Value"
        if _TYPED_IN.search(_words(field.table)):
            return Suggestion(False, domain, "It may hold notes that identify people.")
    # A patient's sex is a category, although its field is named after the patient.
    if _PERSONAL.search(name) and domain not in ("Gender", "Race", "Ethnicity", "Provider"):
        return Suggestion(False, why_not="It may identify people.")
    rows = field.rows_checked or field.records
    if rows > _ENOUGH_ROWS and 2 * max(field.distinct, len(field.values)) > rows:
        return Suggestion(False, domain, "Most rows have a value of their own, as identifiers do.")
    if _KEY_OR_TIME.search(name) or 2 * sum(bool(_NOT_A_WORD.fullmatch(v)) for v, _ in field.codes) > len(field.codes):
        return Suggestion(False, domain, "It holds numbers, dates or keys.")
    return Suggestion(bool(domain or _ITEM.fullmatch(name)), domain)


def why_unmappable(field: ScannedField) -> str:
    """Why no list can be made from the field, if none can."""
    if field.is_free_text:
        return "WhiteRabbit took it for free text, and counted its words instead of its values."
    if not field.codes:
        hidden = field.is_truncated
        return "All its values are hidden by the minimum cell count." if hidden else "The report has no values for it."
    if any(len(value) > limits.MAX_TERM_LENGTH for value, _ in field.codes):
        return f"It has a value longer than the limit of {limits.MAX_TERM_LENGTH:,} characters."
    if len(field.codes) > limits.MAX_ROWS:
        return f"It has more than the limit of {limits.MAX_ROWS:,} values."
    return ""


def _words(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return " ".join(re.findall(r"[^\W_]+", spaced.lower()))


def _domain(words: str) -> str:
    return next((domain for domain, pattern in _DOMAINS.items() if re.search(rf"\b({pattern})\b", words)), "")
