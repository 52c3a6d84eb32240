"""The ways in which a vocabulary release can invalidate a target."""

from django.db.models import TextChoices

from mapper.vocabulary.models import Concept
from mapper.vocabulary.releases import Release
from review.decisions.targets import TargetSpec


class TargetChange(TextChoices):
    RETIRED = "retired", "Retired"
    NOT_STANDARD = "not_standard", "No longer standard"
    MOVED = "moved", "Moved to another domain"
    MISSING = "missing", "Not in this release"


def change_of(target: TargetSpec, concept: Concept | None, release: Release) -> TargetChange | None:
    """`concept` is what the release has for the target. None means that the target still holds."""
    if concept is None or (target.concept_id and not concept.concept_id and release.has_omop_ids):
        return TargetChange.MISSING
    if not concept.is_target:
        return TargetChange.RETIRED if concept.invalid_reason else TargetChange.NOT_STANDARD
    # Without an id the domain was only inferred from the LOINC table.
    if target.concept_id and concept.concept_id and target.domain not in ("", concept.domain):
        return TargetChange.MOVED
    return None
