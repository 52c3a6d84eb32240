from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("codelists", "0012_drug_level")]

    operations = [
        migrations.AddField(
            model_name="codelist", name="origin_digest", field=models.TextField(blank=True, default="")
        ),
    ]
