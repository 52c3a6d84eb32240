"""What ranking leaves in the database. All of it can be rebuilt."""

from pathlib import Path

from django.conf import settings
from django.db import models

from mapper.codelists.models import SourceCode


class Candidates(models.Model):
    """A code's ranked list."""

    code = models.OneToOneField(SourceCode, models.CASCADE, primary_key=True, related_name="candidates")
    ranker = models.CharField(max_length=20)
    # The vocabulary release, the trained model and the indexes that made this list.
    version = models.CharField(max_length=200)
    # [concept key, score, confidence], best first.
    ranked = models.JSONField(default=list)
    # {ranker: [concept key, score]}: each ranker's own first candidate.
    firsts = models.JSONField(default=dict)
    # The first candidate with the targets that belong with it, as [concept key, role].
    mapping = models.JSONField(default=list)
    confidence = models.FloatField(default=0.0)
    # Ids of the conflict checks that any target of that mapping fails.
    conflicts = models.JSONField(default=list)
    # Other reasons why the first candidate needs a person: "near_tie", "more_targets", "context", "own_code".
    doubts = models.JSONField(default=list)
    # [word, meanings]: how the ranker read the code, from which pages tell what a concept lacks and adds.
    readings = models.JSONField(default=list)

    def __str__(self) -> str:
        return f"Candidates for {self.code_id}"


class ModelVersion(models.Model):
    """One training run. Its files are in a folder of this name; each corpus has at most one active version."""

    name = models.CharField(max_length=32, unique=True)
    # See `corpora.Corpus.key`.
    corpus = models.TextField(default="")
    active = models.BooleanField(default=False)
    examples = models.PositiveIntegerField(default=0)
    # The encoders that it was trained on. With others, only its Maxent and Whoosh parts apply.
    fingerprint = models.CharField(max_length=100)
    metrics = models.JSONField(default=dict)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ("-id",)
        constraints = (models.UniqueConstraint(fields=("corpus",), condition=models.Q(active=True), name="one_active"),)

    def __str__(self) -> str:
        return f"Model {self.pk}"

    @property
    def folder(self) -> Path:
        return settings.LEVERET_HOME / "ranking" / "models" / self.name
