from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("ranking", "0001_initial")]

    operations = [migrations.AddField(model_name="candidates", name="readings", field=models.JSONField(default=list))]
