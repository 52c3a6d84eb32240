"""The concepts that a project defines for itself, where nothing standard fits."""

from django.db import models

from mapper.codelists.models import Project
from mapper.vocabulary.models import ALWAYS_FROM, ALWAYS_TO, AXIS_COLUMNS, Concept

_LOINC_ONLY = dict.fromkeys((*AXIS_COLUMNS, "related_names", "example_units"), "")


class LocalConcept(models.Model):
    """A project's own concept. It is in the main database, so upgrades leave it alone and backups hold it.

    Each project has its own ids, so two hospitals can both keep their 2000000001.
    """

    project = models.ForeignKey(Project, models.CASCADE, related_name="local_concepts")
    concept_id = models.BigIntegerField()
    # The lengths are those of the CDM's CONCEPT table.
    name = models.CharField(max_length=255)
    domain = models.CharField(max_length=20)
    vocabulary = models.CharField(max_length=20)
    concept_class = models.CharField(max_length=20)
    code = models.CharField(max_length=50)
    valid_start = models.DateField(default=ALWAYS_FROM)
    retired_on = models.DateField(null=True, blank=True)
    # The words of the name and code as the search splits them, each after a space.
    search_text = models.TextField(blank=True)
    changed_by = models.TextField(blank=True)
    changed_at = models.DateTimeField(auto_now=True)

    class Meta:
        constraints = (models.UniqueConstraint(fields=("project", "concept_id"), name="one_local_concept_per_id"),)
        indexes = (models.Index(fields=("project", "code"), name="local_concept_by_code"),)

    def __str__(self) -> str:
        return self.name

    def as_concept(self) -> Concept:
        """In the shape of a release's concept, so that pages and exports need not tell the two apart."""
        return Concept(
            key=self.concept_id,
            concept_id=self.concept_id,
            name=self.name,
            domain=self.domain,
            vocabulary=self.vocabulary,
            concept_class=self.concept_class,
            code=self.code,
            standard="" if self.retired_on else "S",
            invalid_reason="D" if self.retired_on else "",
            valid_start=self.valid_start,
            valid_end=self.retired_on or ALWAYS_TO,
            common_rank=0,
            discouraged=False,
            **_LOINC_ONLY,
        )


class LocalParent(models.Model):
    """A local concept is a kind of this concept, which is a standard one or another of the project's own."""

    concept = models.ForeignKey(LocalConcept, models.CASCADE, related_name="parents")
    parent_id = models.BigIntegerField(db_index=True)

    class Meta:
        constraints = (models.UniqueConstraint(fields=("concept", "parent_id"), name="one_link_per_parent"),)

    def __str__(self) -> str:
        return f"{self.concept_id} is a {self.parent_id}"
