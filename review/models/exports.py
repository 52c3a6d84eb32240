"""What exports must remember: frozen releases, and the concept ids that codes were given."""

from django.db import models
from django.utils import timezone

from mapper.codelists.models import CodeList, Project


class FrozenRelease(models.Model):
    """A list or a whole project as it stood at one moment, already written in every format."""

    code_list = models.ForeignKey(CodeList, models.CASCADE, null=True, blank=True, related_name="releases")
    project = models.ForeignKey(Project, models.CASCADE, null=True, blank=True, related_name="releases")
    name = models.CharField(max_length=60)
    created_by = models.TextField(blank=True)
    created_at = models.DateTimeField(default=timezone.now)
    vocabulary_release = models.TextField()
    # {format: {"summary": ..., "sha256": ...}}, or {format: {"refused": reason}}.
    formats = models.JSONField(default=dict)

    class Meta:
        ordering = ("-created_at", "-id")
        constraints = (
            models.UniqueConstraint(fields=("code_list", "name"), name="one_release_per_name"),
            models.UniqueConstraint(fields=("project", "name"), name="one_project_release_per_name"),
            models.CheckConstraint(
                condition=models.Q(code_list=None, project__isnull=False)
                | models.Q(code_list__isnull=False, project=None),
                name="release_of_a_list_or_a_project",
            ),
        )

    def __str__(self) -> str:
        return self.name


class ReleaseFile(models.Model):
    """A slice of one of a release's files, compressed. It is in the database so that a backup holds it."""

    release = models.ForeignKey(FrozenRelease, models.CASCADE, related_name="files")
    format = models.CharField(max_length=20)
    position = models.PositiveIntegerField()
    data = models.BinaryField()

    class Meta:
        constraints = (models.UniqueConstraint(fields=("release", "format", "position"), name="one_slice_per_place"),)

    def __str__(self) -> str:
        return f"{self.format} {self.position}"


class IdRange(models.Model):
    """The concept ids that a project's admin has set aside for its source codes, both ends included."""

    project = models.OneToOneField(Project, models.CASCADE, primary_key=True, related_name="+")
    first = models.BigIntegerField()
    last = models.BigIntegerField()

    def __str__(self) -> str:
        return f"{self.first} to {self.last}"


class IdBlock(models.Model):
    """Consecutive concept ids that were given to consecutive rows of `SourceCode`. See `review.records.source_ids`."""

    # Empty once the list is deleted or renumbered. The block stays, so that its ids never come to mean other codes.
    code_list = models.ForeignKey(CodeList, models.SET_NULL, null=True, blank=True, related_name="id_blocks")
    first_code = models.BigIntegerField()
    first_id = models.BigIntegerField()
    size = models.PositiveIntegerField()

    def __str__(self) -> str:
        return f"{self.size} ids from {self.first_id}"
