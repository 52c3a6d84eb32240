from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("review", "0010_trainings_by_corpus"),
    ]

    operations = [
        migrations.AlterField(
            model_name="batch",
            name="kind",
            field=models.CharField(
                choices=[
                    ("bulk", "Bulk"),
                    ("import", "Import"),
                    ("auto_accept", "Auto Accept"),
                    ("upload", "Upload"),
                    ("upgrade", "Upgrade"),
                    ("assign", "Assign"),
                    ("archive", "Archive"),
                    ("vocabulary", "Vocabulary"),
                    ("question", "Question"),
                ],
                max_length=20,
            ),
        ),
    ]
