"""The site's models become those of the default project.

A list that may not learn from all that a model knows does without it, until it has a model of its own.
"""

from django.db import migrations, models


def assign(apps, schema_editor):
    alias = schema_editor.connection.alias
    for project in apps.get_model("codelists", "Project").objects.using(alias).filter(is_default=True):
        apps.get_model("ranking", "ModelVersion").objects.using(alias).update(corpus=str(project.pk))


class Migration(migrations.Migration):
    dependencies = [("codelists", "0008_require_a_project"), ("ranking", "0002_candidates_readings")]

    operations = [
        migrations.AddField(model_name="modelversion", name="corpus", field=models.TextField(default="")),
        migrations.RemoveConstraint(model_name="modelversion", name="one_active"),
        migrations.AddConstraint(
            model_name="modelversion",
            constraint=models.UniqueConstraint(condition=models.Q(active=True), fields=("corpus",), name="one_active"),
        ),
        migrations.RunPython(assign),
    ]
