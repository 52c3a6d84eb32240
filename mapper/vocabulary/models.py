"""The tables of a release. They live in the release's own SQLite file, which `build` writes and nothing changes."""

from datetime import date

from django.db import models

from ml.types import Axes

LOINC = "LOINC"
# The dates that the CDM uses for "since always" and "until further notice".
ALWAYS_FROM, ALWAYS_TO = date(1970, 1, 1), date(2099, 12, 31)
# The ids that OMOP leaves to each site. The CDM stores an id as a 32-bit integer.
LOCAL_IDS = range(2_000_000_001, 2**31)


class Relation(models.IntegerChoices):
    """The relationships that a release keeps."""

    MAPS_TO = 1, "Maps to"
    MAPS_TO_VALUE = 2, "Maps to value"
    # From a brand or a salt that has no "Maps to" of its own.
    INGREDIENT = 3, "Has ingredient"
    ATC_DRUG = 4, "ATC - RxNorm"
    PARENT = 5, "Is a"
    REPLACED_BY = 6, "Concept replaced by"
    SAME_AS = 7, "Concept same_as to"
    ALT_TO = 8, "Concept alt_to to"
    WAS_A = 9, "Concept was_a to"
    POSSIBLY_EQUAL = 10, "Concept poss_eq to"
    PANEL_CONTAINS = 11, "Panel contains"


# From a non-standard concept to the standard concepts that record its event.
LEADS_TO = (Relation.MAPS_TO, Relation.INGREDIENT)


class Concept(models.Model):
    # The OMOP id, or for a term that only the LOINC table has, its code's digits negated. Never exported as an id.
    key = models.BigIntegerField(primary_key=True)
    concept_id = models.BigIntegerField(null=True)
    name = models.TextField()
    domain = models.TextField()
    vocabulary = models.TextField()
    concept_class = models.TextField()
    code = models.TextField()
    # "S" (standard), "C" (classification) or empty.
    standard = models.TextField()
    # "U" (upgraded), "D" (deleted) or empty.
    invalid_reason = models.TextField()
    valid_start = models.DateField()
    valid_end = models.DateField()
    axis_component = models.TextField()
    axis_property = models.TextField()
    axis_time = models.TextField()
    axis_system = models.TextField()
    axis_scale = models.TextField()
    axis_method = models.TextField()
    related_names = models.TextField()
    example_units = models.TextField()
    # LOINC's rank among the most used tests, from 1; 0 when it has none.
    common_rank = models.IntegerField()
    discouraged = models.BooleanField()

    class Meta:
        managed = False
        db_table = "concept"

    def __str__(self) -> str:
        return self.name

    @property
    def is_target(self) -> bool:
        return self.standard == "S" and not self.invalid_reason

    @property
    def is_local(self) -> bool:
        return self.key in LOCAL_IDS

    @property
    def axes(self) -> Axes | None:
        axes = Axes(*(getattr(self, column) for column in AXIS_COLUMNS))
        return axes if any(axes) else None


AXIS_COLUMNS = tuple(f"axis_{axis}" for axis in Axes._fields)


class Synonym(models.Model):
    pk = models.CompositePrimaryKey("key", "position")
    key = models.BigIntegerField()
    position = models.IntegerField()
    name = models.TextField()

    class Meta:
        managed = False
        db_table = "synonym"

    def __str__(self) -> str:
        return self.name


class Relationship(models.Model):
    """Valid rows only, and never from a concept to itself."""

    pk = models.CompositePrimaryKey("source_id", "kind", "target_id")
    source = models.ForeignKey(Concept, models.DO_NOTHING, db_column="source", related_name="outgoing")
    kind = models.SmallIntegerField(choices=Relation)
    target = models.ForeignKey(Concept, models.DO_NOTHING, db_column="target", related_name="incoming")

    class Meta:
        managed = False
        db_table = "relationship"

    def __str__(self) -> str:
        return f"{self.source_id} {self.get_kind_display()} {self.target_id}"
