"""How far learning has followed people's decisions."""

from django.db import models

from mapper.codelists.models import CodeList


class Followed(models.Model):
    """The list's decisions up to this id have been used to re-rank the codes like them."""

    code_list = models.OneToOneField(CodeList, models.CASCADE, primary_key=True, related_name="+")
    through = models.BigIntegerField(default=0)

    def __str__(self) -> str:
        return f"List {self.code_list_id} through decision {self.through}"


class Training(models.Model):
    """The state of a corpus when a model was trained on it, whether or not that model went live."""

    corpus = models.TextField(default="")
    through = models.BigIntegerField()
    approvals = models.PositiveIntegerField()
    lists = models.JSONField(default=list)

    def __str__(self) -> str:
        return f"Training on {self.approvals} approvals"
