"""A mapping's target as plain data, and what the live vocabulary and the project's local concepts make of it.

A function that is given no project knows the release's concepts only.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from mapper.bulk import chunks
from mapper.errors import UserError
from mapper.millis import from_millis, to_millis
from mapper.vocabulary import lookup
from mapper.vocabulary.models import LOCAL_IDS, LOINC, Concept
from ml.types import MAPS_TO
from review.models import LocalConcept, Target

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
        """What makes two targets the same. It is their vocabulary and code, which hold with or without OMOP ids.

        A local concept is the other way round: its code can be corrected, and its id cannot.
        """
        if self.concept_id and (self.concept_id in LOCAL_IDS or not (self.vocabulary and self.code)):
            return self.role, "", str(self.concept_id)
        return self.role, self.vocabulary, self.code

    def __str__(self) -> str:
        role = "" if self.role == MAPS_TO else f" ({self.role})"
        return f"{self.reference} {self.name}".strip() + role


# The columns of `Target`.
COLUMNS = TargetSpec._fields[:-1]


def by_keys(keys: Iterable[int], project_id: int | None) -> dict[int, Concept]:
    """`lookup.by_keys`, with the project's local concepts."""
    wanted = {key for key in keys if abs(key) < 2**63}
    local = _local(project_id, "concept_id", {key for key in wanted if key in LOCAL_IDS})
    return lookup.by_keys(wanted) | {concept.key: concept for concept in local}


def resolve(refs: Iterable[lookup.Ref], project_id: int | None) -> dict[lookup.Ref, Concept]:
    """`lookup.resolve`, with the project's local concepts. Their ids keep their meaning even if a release has them."""
    wanted = set(refs)
    found = lookup.resolve(wanted) if wanted else {}
    ids = {ref.concept_id for ref in wanted if ref.concept_id and ref.concept_id in LOCAL_IDS}
    by_id = {concept.concept_id: concept for concept in _local(project_id, "concept_id", ids)}
    coded = [ref for ref in wanted if not ref.concept_id and ref not in found]
    by_code = {(c.vocabulary, c.code): c for c in _local(project_id, "code", {ref.code for ref in coded})}
    found |= {ref: by_id[ref.concept_id] for ref in wanted if ref.concept_id in by_id}
    return found | {ref: by_code[ref.vocabulary, ref.code] for ref in coded if (ref.vocabulary, ref.code) in by_code}


def follow_local_corrections(targets: Iterable[Target], project_id: int) -> None:
    """Give loaded targets their local concept's present name and code, for a page. The stored rows are history."""
    local = [(target.concept_id, target) for target in targets if target.concept_id and target.concept_id in LOCAL_IDS]
    concepts = {concept.concept_id: concept for concept in _local(project_id, "concept_id", dict(local))}
    for concept_id, target in local:
        if concept := concepts.get(concept_id):
            target.name, target.vocabulary, target.code = concept.name, concept.vocabulary, concept.code


def _local(project_id: int | None, field: str, values: Iterable[int | str]) -> list[Concept]:
    own = LocalConcept.objects.filter(project=project_id)
    pages = chunks(values) if project_id else ()
    return [row.as_concept() for page in pages for row in own.filter(**{f"{field}__in": page})]


class LiveTargets:
    """Some targets, looked up all at once in the live vocabulary and among the project's local concepts."""

    def __init__(self, targets: Iterable[TargetSpec], project_id: int | None = None) -> None:
        self._concepts = resolve((target.ref for target in targets), project_id)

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


def targets_for(links: Iterable[tuple[int, str]], project_id: int | None = None) -> tuple[TargetSpec, ...]:
    """Targets from the (concept key, role) pairs of a form."""
    pairs = list(links)
    concepts = by_keys((key for key, _ in pairs), project_id)
    for key, _ in pairs:
        if key not in concepts:
            raise UserError(f"The loaded vocabulary has no concept {key}.")
    return tuple(TargetSpec.of(concepts[key], role) for key, role in pairs)
