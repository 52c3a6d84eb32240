"""A mapping's target as plain data, and what the live vocabulary makes of it."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from mapper.errors import UserError
from mapper.millis import from_millis, to_millis
from mapper.vocabulary import lookup
from mapper.vocabulary.models import LOINC, Concept
from ml.types import MAPS_TO
from review.models import Target

LOINC_CODE = re.compile(r"(L[APG])?[0-9]{1,7}-[0-9]")


class TargetSpec(NamedTuple):
    """A target outside the database. Frozen releases store these as lists, so the order of the fields is fixed."""

    role: str = MAPS_TO
    concept_id: int | None = None
    vocabulary: str = ""
    code: str = ""
    name: str = ""
    domain: str = ""
    created_by: str = ""
    # In epoch milliseconds.
    created_at: int = 0
    # Only `LiveTargets.refreshed` sets this: the live vocabulary has the target as a valid standard concept.
    valid: bool = False

    @classmethod
    def of(cls, concept: Concept, role: str = MAPS_TO) -> "TargetSpec":
        return cls(role, concept.concept_id, concept.vocabulary, concept.code, concept.name, concept.domain)

    @classmethod
    def from_columns(cls, *values: Any) -> "TargetSpec":
        """From the values of a stored `Target`, in the order of `COLUMNS`."""
        return cls._make((*values[:-1], to_millis(values[-1]), False))

    @classmethod
    def copy_of(cls, target: Target) -> "TargetSpec":
        return cls.from_columns(*(getattr(target, column) for column in COLUMNS))

    @classmethod
    def named(cls, reference: str) -> "TargetSpec":
        """From an OMOP id or a LOINC code. Any other text is kept as a code of no known vocabulary."""
        prefix, _, value = reference.rpartition(":")
        if prefix in ("", "OMOP") and lookup.CONCEPT_ID.fullmatch(value):
            return cls(concept_id=int(value))
        if prefix in ("", LOINC) and LOINC_CODE.fullmatch(value):
            return cls(vocabulary=LOINC, code=value)
        return cls(code=reference)

    def as_columns(self) -> dict[str, Any]:
        """The values of the `Target` that stores this."""
        created_at = from_millis(self.created_at) if self.created_at else None
        return dict(zip(COLUMNS, self, strict=False)) | {"created_at": created_at}

    @property
    def ref(self) -> lookup.Ref:
        return lookup.Ref(self.concept_id, self.vocabulary, self.code)

    @property
    def reference(self) -> str:
        return str(self.concept_id) if self.concept_id else self.code

    @property
    def identity(self) -> tuple[str, str, str]:
        """Vocabulary and code come first, because they hold in every release, with or without OMOP ids."""
        if self.concept_id and not (self.vocabulary and self.code):
            return self.role, "", str(self.concept_id)
        return self.role, self.vocabulary, self.code

    def __str__(self) -> str:
        role = "" if self.role == MAPS_TO else f" ({self.role})"
        return f"{self.reference} {self.name}".strip() + role


# The columns of `Target`.
COLUMNS = TargetSpec._fields[:-1]


class LiveTargets:
    """Some targets, looked up in the live vocabulary all at once."""

    def __init__(self, targets: Iterable[TargetSpec]) -> None:
        refs = {target.ref for target in targets}
        self._concepts = lookup.resolve(refs) if refs else {}

    def concept(self, target: TargetSpec) -> Concept | None:
        return self._concepts.get(target.ref)

    def require(self, target: TargetSpec) -> Concept:
        if (concept := self.concept(target)) is None:
            named = target.concept_id or f"“{target.vocabulary} {target.code}”"
            raise UserError(f"The loaded vocabulary has no concept {named}.")
        return concept

    def valid(self, mapping: Iterable[TargetSpec]) -> list[Concept] | None:
        """The mapping's concepts, or None unless every one of them is a valid standard concept."""
        found = [self.concept(target) for target in mapping]
        valid = [concept for concept in found if concept and concept.is_target]
        return valid if len(valid) == len(found) else None

    def refreshed(self, target: TargetSpec) -> TargetSpec:
        """The target with the live vocabulary's id, name and domain, where it has the concept."""
        if (concept := self.concept(target)) is None:
            return target._replace(valid=False)
        described = (concept.concept_id, concept.vocabulary, concept.code, concept.name, concept.domain)
        return TargetSpec(target.role, *described, target.created_by, target.created_at, concept.is_target)


def with_vocabularies(mappings: Sequence[Sequence[TargetSpec]]) -> list[tuple[TargetSpec, ...]]:
    """The mappings, with a vocabulary for each bare concept code that only one vocabulary has."""
    bare = {t.code for mapping in mappings for t in mapping if not (t.concept_id or t.vocabulary)}
    homes = defaultdict(set)
    for concept in lookup.by_codes(bare) if bare else ():
        homes[concept.code].add(concept.vocabulary)
    sure = {code: vocabularies.pop() for code, vocabularies in homes.items() if len(vocabularies) == 1}
    return [
        tuple(t if t.concept_id or t.vocabulary else t._replace(vocabulary=sure.get(t.code, "")) for t in mapping)
        for mapping in mappings
    ]


def targets_for(links: Iterable[tuple[int, str]]) -> tuple[TargetSpec, ...]:
    """Targets from the (concept key, role) pairs of a form."""
    pairs = list(links)
    concepts = lookup.by_keys([key for key, _ in pairs if abs(key) < 2**63])
    for key, _ in pairs:
        if key not in concepts:
            raise UserError(f"The loaded vocabulary has no concept {key}.")
    return tuple(TargetSpec.of(concepts[key], role) for key, role in pairs)
