"""Version 0.2.0 ranked with what every list had taught. A job replaces the candidates that may show too much."""

from django.db import migrations


def rank_again(apps, schema_editor):
    alias = schema_editor.connection.alias
    members = apps.get_model("codelists", "Membership").objects.using(alias).filter(user__is_superuser=False)
    if members.exists() and apps.get_model("codelists", "CodeList").objects.using(alias).count() > 1:
        jobs, params = apps.get_model("jobs", "Job").objects.using(alias), {"title": "Keep lists' suggestions apart"}
        job = jobs.create(kind="rank_within_access", queue="train", params=params)
        apps.get_model("jobs", "Chunk").objects.using(alias).create(job=job, position=0)


class Migration(migrations.Migration):
    dependencies = [("jobs", "0002_projects"), ("review", "0015_undo_mappings_imports")]

    operations = [migrations.RunPython(rank_again, migrations.RunPython.noop)]
