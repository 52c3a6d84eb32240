"""The site's trainings become those of the default project."""

from django.db import migrations, models


def assign(apps, schema_editor):
    alias = schema_editor.connection.alias
    for project in apps.get_model("codelists", "Project").objects.using(alias).filter(is_default=True):
        apps.get_model("review", "Training").objects.using(alias).update(corpus=str(project.pk))


class Migration(migrations.Migration):
    dependencies = [("codelists", "0008_require_a_project"), ("review", "0009_undo_uploads")]

    operations = [
        migrations.AddField(model_name="training", name="corpus", field=models.TextField(default="")),
        migrations.RunPython(assign),
    ]
