"""Frozen releases of a list, and what an imported file said beyond its decisions."""

from django.db import models
from django.utils import timezone

from mapper.codelists.models import CodeList, SourceCode


class ListRelease(models.Model):
    """A list as it stood at one moment, already written in every format."""

    code_list = models.ForeignKey(CodeList, models.CASCADE, related_name="releases")
    name = models.CharField(max_length=60)
    created_by = models.TextField(blank=True)
    created_at = models.DateTimeField(default=timezone.now)
    vocabulary_release = models.TextField()
    # {format: {"summary": ..., "sha256": ...}}, or {format: {"refused": reason}}.
    formats = models.JSONField(default=dict)

    class Meta:
        ordering = ("-created_at", "-id")
        constraints = (models.UniqueConstraint(fields=("code_list", "name"), name="one_release_per_name"),)

    def __str__(self) -> str:
        return self.name


class ReleaseFile(models.Model):
    """A slice of one of a release's files, compressed. It is in the database so that a backup holds it."""

    release = models.ForeignKey(ListRelease, models.CASCADE, related_name="files")
    format = models.CharField(max_length=20)
    position = models.PositiveIntegerField()
    data = models.BinaryField()

    class Meta:
        constraints = (models.UniqueConstraint(fields=("release", "format", "position"), name="one_slice_per_place"),)

    def __str__(self) -> str:
        return f"{self.format} {self.position}"


class Carried(models.Model):
    """What a Usagi file said about a code that no decision holds, so that an export can say it again."""

    code = models.OneToOneField(SourceCode, models.CASCADE, primary_key=True, related_name="carried")
    score = models.FloatField(default=0.0)
    reviewer = models.TextField(blank=True)
    # An undecided entry's own status, author, time, equivalence, comment and suggested targets.
    draft = models.JSONField(default=dict, blank=True)

    def __str__(self) -> str:
        return f"Carried for {self.code_id}"
