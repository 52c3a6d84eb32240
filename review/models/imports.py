"""What an import replaced, kept so that it can be undone. See `review.imports.upload_undo`."""

from django.db import models

from mapper.codelists.models import CodeList
from review.models.decisions import Batch


class Replaced(models.Model):
    """An import's first row holds the list's old settings. Each later row holds a chunk of its codes' old values."""

    code_list = models.ForeignKey(CodeList, models.CASCADE, related_name="+")
    # Empty until the import commits.
    batch = models.ForeignKey(Batch, models.CASCADE, null=True, blank=True, related_name="replaced")
    settings = models.JSONField(default=dict, blank=True)
    # [code id, {field: old value}, whether the change was one that reopens a decision]
    codes = models.JSONField(default=list, blank=True)
    # [code id, the fields of its old `Carried` row, or null if it had none]
    carried = models.JSONField(default=list, blank=True)

    def __str__(self) -> str:
        return f"Replaced by batch {self.batch_id}"
