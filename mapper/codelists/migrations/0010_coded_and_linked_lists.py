import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("codelists", "0009_undo_uploads"),
    ]

    operations = [
        migrations.AddField(
            model_name="codelist",
            name="coded_in",
            field=models.CharField(blank=True, default="", max_length=20),
        ),
        migrations.AddField(
            model_name="codelist",
            name="linked_column",
            field=models.TextField(blank=True, default=""),
        ),
        migrations.AddField(
            model_name="codelist",
            name="linked_from",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="linked_lists",
                to="codelists.codelist",
            ),
        ),
        migrations.AddField(
            model_name="codelist",
            name="linked_role",
            field=models.CharField(blank=True, default="", max_length=20),
        ),
    ]
