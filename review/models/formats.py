"""What an imported file said beyond its decisions."""

from typing import Any

from django.db import models

from mapper.codelists.models import SourceCode


class Carried(models.Model):
    """What a Usagi file said about a code that no decision holds, so that an export can say it again."""

    code = models.OneToOneField(SourceCode, models.CASCADE, primary_key=True, related_name="carried")
    score = models.FloatField(default=0.0)
    reviewer = models.TextField(blank=True)
    # An undecided entry's own status, author, time, equivalence, comment and suggested targets.
    draft = models.JSONField(default=dict, blank=True)

    def __str__(self) -> str:
        return f"Carried for {self.code_id}"

    def said(self) -> dict[str, Any]:
        return {"score": self.score, "reviewer": self.reviewer, "draft": self.draft}
