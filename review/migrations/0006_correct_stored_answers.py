"""Bring what version 0.2.0 stored into line with today's rules of deciding."""

from django.db import migrations
from django.db.models import Count, F

# The places in `Decision.before` that hold the ids of the earlier decision, proposal and rival.
DECISION, ANSWERS = 1, slice(1, 4)


def describe_batches(apps, schema_editor):
    batches, decisions = apps.get_model("review", "Batch").objects, apps.get_model("review", "Decision").objects
    batches.filter(kind="bulk", note__in=("Approved as shown", "Added a target")).update(as_shown=True)
    proposals = decisions.filter(proposal=True, batch__isnull=False)
    for batch_id, count in list(proposals.values_list("batch").annotate(Count("pk"))):
        batches.filter(pk=batch_id).update(proposed=count)


def credit_comments(apps, schema_editor):
    """A comment that repeats the answer before it was carried over from that answer's author."""
    decisions = apps.get_model("review", "Decision").objects
    commented = decisions.exclude(comment="").exclude(author=None).order_by("pk")
    for pk, author, comment, before in list(commented.values_list("pk", "author_name", "comment", "before")):
        source = decisions.filter(pk__in=filter(None, before[ANSWERS]), comment=comment, machine=False).first()
        if source and (writer := source.comment_by or source.author_name) != author:
            decisions.filter(pk=pk).update(comment_by=writer)


def correct_states(apps, schema_editor):
    states = apps.get_model("review", "CodeState").objects
    states.filter(status="flagged", rival__isnull=False).update(status="disputed")
    # A code that the machine sent back to review rests on the answer that it had, not on the machine's row.
    returned = states.filter(decision=F("last"), decision__batch__kind__in=("upload", "upgrade"))
    for pk, before in list(returned.values_list("pk", "decision__before")):
        if before and before[DECISION]:
            states.filter(pk=pk).update(decision=before[DECISION])
    # Empty totals are counted again when they are next read.
    apps.get_model("review", "Ledger").objects.update(counted_through=0, bands={}, counts={})


class Migration(migrations.Migration):
    dependencies = [("review", "0005_batch_details")]

    operations = [
        migrations.RunPython(step, migrations.RunPython.noop)
        for step in (describe_batches, credit_comments, correct_states)
    ]
