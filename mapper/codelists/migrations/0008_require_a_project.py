from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("codelists", "0007_join_the_default_project")]

    operations = [
        migrations.AlterField(
            model_name="codelist",
            name="project",
            field=models.ForeignKey(on_delete=models.PROTECT, related_name="lists", to="codelists.project"),
        ),
    ]
