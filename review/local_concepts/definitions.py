"""A local concept as plain data, and the rules that make one acceptable. The form, the API and files all use them."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

from mapper.codelists import vocabulary_ids
from mapper.codelists.columns import listing
from mapper.errors import UserError
from mapper.vocabulary import lookup
from mapper.vocabulary.models import ALWAYS_FROM, LOCAL_IDS, Concept
from review.decisions.targets import by_keys
from review.local_concepts.search import search_text
from review.models import LocalConcept

DEFAULT_VOCABULARY, DEFAULT_CLASS = "Local", "Undefined"
MAX_PARENTS = 20
ID_RULE = f"A local concept's id must be a whole number from {LOCAL_IDS[0]} to {LOCAL_IDS[-1]}."
# The domains that the CDM's tables take, which a local concept may have even if no loaded concept has.
_CDM_DOMAINS = """Condition, Device, Drug, Episode, Ethnicity, Gender, Meas Value, Meas Value Operator, Measurement,
    Note, Observation, Procedure, Provider, Race, Route, Spec Anatomic Site, Specimen, Type Concept, Unit, Visit"""
# The text fields, with what a message calls each, and its length in the CDM.
_TEXTS = {
    "name": ("name", 255),
    "code": ("code", 50),
    "vocabulary": ("vocabulary id", 20),
    "concept_class": ("class", 20),
}


@dataclass(frozen=True)
class Definition:
    """An empty domain is the first parent's, and an empty code is the id."""

    concept_id: int
    name: str
    parents: tuple[int, ...] = ()
    domain: str = ""
    vocabulary: str = ""
    concept_class: str = ""
    code: str = ""
    valid_start: date = ALWAYS_FROM
    retired_on: date | None = None

    @classmethod
    def of(cls, row: LocalConcept, parents: Iterable[int]) -> "Definition":
        described = (row.domain, row.vocabulary, row.concept_class, row.code, row.valid_start, row.retired_on)
        return cls(row.concept_id, row.name, tuple(sorted(parents)), *described)

    def as_columns(self) -> dict[str, Any]:
        """The values of the `LocalConcept` that stores this."""
        columns = {name: value for name, value in vars(self).items() if name != "parents"}
        return columns | {"search_text": search_text(self.name, self.code)}


def domains() -> list[str]:
    return sorted({*(domain.strip() for domain in _CDM_DOMAINS.split(",")), *lookup.facets().domains})


class Rules:
    """Checks definitions that are saved together, so that one may be another's parent."""

    def __init__(self, definitions: Collection[Definition], stored: Mapping[int, Definition]) -> None:
        """`stored` has all the project's concepts as they stand."""
        self._stored = stored
        self._own = {**stored, **{each.concept_id: each for each in definitions}}
        self._released = by_keys({key for each in definitions for key in (each.concept_id, *each.parents)}, None)
        self._domains = {domain.casefold(): domain for domain in domains()}
        self._codes = {
            (each.vocabulary, each.code): concept_id
            for concept_id, each in stored.items()
            if self._own[concept_id] is each
        }
        self._standard_vocabularies: dict[str, bool] = {}

    def checked(self, given: Definition) -> Definition:
        """The definition as it will be stored."""
        if given.concept_id not in LOCAL_IDS:
            raise UserError(ID_RULE)
        before = self._stored.get(given.concept_id)
        if before is None and given.concept_id in self._released:
            raise UserError("The loaded vocabulary already has a concept with this id.")
        defaults = {"code": str(given.concept_id), "vocabulary": DEFAULT_VOCABULARY, "concept_class": DEFAULT_CLASS}
        texts: dict[str, Any] = {name: _text(name, getattr(given, name), defaults.get(name, "")) for name in _TEXTS}
        found = replace(given, **texts, parents=tuple(sorted(set(given.parents))))
        if len(found.parents) > MAX_PARENTS:
            raise UserError(f"A local concept may have up to {MAX_PARENTS} parents.")
        # A parent that an upgrade has retired does not stand in the way of another correction.
        for parent in set(found.parents) - set(before.parents if before else ()):
            if not self.may_be_parent(parent):
                raise UserError(f"The parent {parent} is not a valid standard concept, nor one of the project's own.")
        if (not before or before.vocabulary != found.vocabulary) and self._is_standard(found.vocabulary):
            raise UserError(
                f"“{found.vocabulary}” is a standard vocabulary's id. A local concept needs one of your own."
            )
        if (owner := self._codes.setdefault((found.vocabulary, found.code), found.concept_id)) != found.concept_id:
            raise UserError(f"The local concept {owner} has the same vocabulary id and code.")
        return replace(found, domain=self._domain(given))

    def may_be_parent(self, concept_id: int) -> bool:
        """A classification concept, such as a LOINC group or an ATC class, has descendants too."""
        if own := self._own.get(concept_id):
            return own.retired_on is None
        concept = self._released.get(concept_id)
        return concept is not None and is_in_hierarchy(concept)

    def _is_standard(self, vocabulary: str) -> bool:
        if vocabulary not in self._standard_vocabularies:
            self._standard_vocabularies[vocabulary] = vocabulary_ids.is_standard(vocabulary)
        return self._standard_vocabularies[vocabulary]

    def _domain(self, given: Definition) -> str:
        parent = next((self._own.get(key) or self._released.get(key) for key in given.parents), None)
        domain = " ".join((given.domain or (parent.domain if parent else "")).split())
        if domain.casefold() not in self._domains:
            raise UserError(f"The domain must be one of: {listing(self._domains.values(), 50)}.")
        return self._domains[domain.casefold()]


def is_in_hierarchy(concept: Concept) -> bool:
    """CONCEPT_ANCESTOR holds only the valid standard and classification concepts."""
    return bool(concept.concept_id and concept.standard and not concept.invalid_reason)


def _text(field: str, value: str, default: str) -> str:
    text, (label, longest) = " ".join(value.split()) or default, _TEXTS[field]
    if not 0 < len(text) <= longest or not text.isprintable():
        raise UserError(f"A local concept's {label} must be 1 to {longest} printable characters.")
    return text
