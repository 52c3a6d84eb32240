"""What people decide, and each code's current state."""

from django.conf import settings
from django.db import models
from django.utils import timezone

from mapper.codelists.models import CodeList, SourceCode


class Status(models.TextChoices):
    NOT_REVIEWED = "not_reviewed", "Not reviewed"
    AUTO_ACCEPTED = "auto_accepted", "Auto-accepted"
    APPROVED = "approved", "Approved"
    FLAGGED = "flagged", "Flagged"
    NO_MATCH = "no_match", "No match"
    NOT_CLINICAL = "not_clinical", "Not clinical"
    PROPOSED = "proposed", "Awaiting a second person"
    DISPUTED = "disputed", "Awaiting reconciliation"
    REOPENED = "reopened", "Reopened: the code changed"
    INVALID_TARGET = "invalid_target", "Target no longer valid"


class Equivalence(models.TextChoices):
    EQUAL = "EQUAL", "Equal: identical"
    EQUIVALENT = "EQUIVALENT", "Equivalent: same meaning"
    WIDER = "WIDER", "Wider: the concept is more general than the code"
    NARROWER = "NARROWER", "Narrower: the concept is more specific than the code"
    INEXACT = "INEXACT", "Inexact: they partly overlap"
    UNMATCHED = "UNMATCHED", "Unmatched: no concept fits"


class TargetRole(models.TextChoices):
    MAPS_TO = "MAPS_TO", "Event"
    MAPS_TO_VALUE = "MAPS_TO_VALUE", "Value"
    MAPS_TO_UNIT = "MAPS_TO_UNIT", "Unit"
    MAPS_TO_OPERATOR = "MAPS_TO_OPERATOR", "Operator"
    MAPS_TO_TYPE = "MAPS_TO_TYPE", "Type"
    MAPS_TO_NUMBER = "MAPS_TO_NUMBER", "Number"


class Batch(models.Model):
    """Decisions that were made together and are undone together."""

    class Kind(models.TextChoices):
        BULK = "bulk"
        IMPORT = "import"
        AUTO_ACCEPT = "auto_accept"
        UPLOAD = "upload"
        UPGRADE = "upgrade"

    code_list = models.ForeignKey(CodeList, models.CASCADE, related_name="batches")
    kind = models.CharField(max_length=20, choices=Kind)
    note = models.TextField(blank=True)
    author = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, blank=True, related_name="+")
    created_at = models.DateTimeField(default=timezone.now)
    undone_at = models.DateTimeField(null=True, blank=True)

    def __str__(self) -> str:
        return f"{self.kind} {self.pk}"


class Decision(models.Model):
    """One answer for one code. Rows are only ever added; an undo adds one."""

    code = models.ForeignKey(SourceCode, models.CASCADE, related_name="decisions")
    status = models.CharField(max_length=20, choices=Status)
    # Only an answer until the list's policy makes it a decision.
    proposal = models.BooleanField(default=False)
    machine = models.BooleanField(default=False)
    author = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, blank=True, related_name="+")
    author_name = models.TextField(blank=True)
    decided_at = models.DateTimeField(default=timezone.now)
    equivalence = models.CharField(max_length=12, choices=Equivalence, blank=True)
    comment = models.TextField(blank=True)
    vocabulary_release = models.TextField(blank=True)
    batch = models.ForeignKey(Batch, models.CASCADE, null=True, blank=True, related_name="decisions")
    # What was on screen: the code's name, unit and specimen, and each ranker's first candidate and score.
    seen = models.JSONField(default=dict, blank=True)

    def __str__(self) -> str:
        return f"{self.status} by {self.author_name}"


class Target(models.Model):
    """A copy of a concept, never a link into a release, so that history reads after any upgrade."""

    decision = models.ForeignKey(Decision, models.CASCADE, related_name="targets")
    role = models.CharField(max_length=20, choices=TargetRole, default=TargetRole.MAPS_TO)
    concept_id = models.BigIntegerField(null=True, blank=True, db_index=True)
    vocabulary = models.TextField(blank=True)
    code = models.TextField(blank=True)
    name = models.TextField(blank=True)
    domain = models.TextField(blank=True)
    # Who added this target and when, where an imported file said so.
    created_by = models.TextField(blank=True)
    created_at = models.DateTimeField(null=True, blank=True)

    def __str__(self) -> str:
        return f"{self.vocabulary} {self.code}"


class CodeState(models.Model):
    """Where a code stands. A save is a conditional update on `version`."""

    code = models.OneToOneField(SourceCode, models.CASCADE, primary_key=True, related_name="state")
    code_list = models.ForeignKey(CodeList, models.CASCADE, related_name="+")
    status = models.CharField(max_length=20, choices=Status, default=Status.NOT_REVIEWED)
    decision = models.ForeignKey(Decision, models.SET_NULL, null=True, blank=True, related_name="+")
    # May reach the ETL: complete under the policy, with valid targets, and checked if the machine made it.
    settled = models.BooleanField(default=False)
    # Drawn to check a batch of auto-accepts: it leads the queue and looks like any undecided code.
    check_sample = models.BooleanField(default=False)
    assignee = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, blank=True, related_name="+")
    version = models.PositiveIntegerField(default=0)
    # Copies from the code and its candidates, so that one index serves each order of the queue.
    frequency = models.BigIntegerField(default=0)
    confidence = models.FloatField(null=True, blank=True)
    has_conflict = models.BooleanField(default=False)

    def __str__(self) -> str:
        return f"{self.code_id}: {self.status}"


class Comment(models.Model):
    code = models.ForeignKey(SourceCode, models.CASCADE, related_name="comments")
    author = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    text = models.TextField()
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return self.text
