"""Version 0.2.0 marked a batch as undone before it began. An undo that was then interrupted gets a job to finish it."""

from django.db import migrations, models


def finish_interrupted_undos(apps, schema_editor):
    batches = apps.get_model("review", "Batch").objects
    batches.update(undo_started_at=models.F("undone_at"))
    standing = apps.get_model("review", "CodeState").objects.filter(last__batch__undone_at__isnull=False)
    for batch in batches.filter(pk__in=set(standing.values_list("last__batch", flat=True).distinct())):
        batches.filter(pk=batch.pk).update(undone_at=None)
        params = {"batch": batch.pk, "title": "Finish an interrupted undo"}
        jobs = apps.get_model("jobs", "Job").objects
        job = jobs.create(kind="take_back", queue="default", params=params, code_list_id=batch.code_list_id)
        apps.get_model("jobs", "Chunk").objects.create(job=job, position=0)


class Migration(migrations.Migration):
    dependencies = [("jobs", "0001_initial"), ("review", "0003_resumable_batches")]

    operations = [migrations.RunPython(finish_interrupted_undos, migrations.RunPython.noop)]
