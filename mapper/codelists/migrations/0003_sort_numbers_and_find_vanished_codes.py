from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("codelists", "0002_sort_keys_and_unfinished_batch")]

    operations = [
        # A column's keys are built again when somebody next sorts by it.
        migrations.RunSQL("DELETE FROM codelists_sortkey", "DELETE FROM codelists_sortkey"),
        migrations.RemoveIndex(model_name="sortkey", name="sort_key_order"),
        migrations.AddField(
            model_name="sortkey", name="number", field=models.FloatField(default=0), preserve_default=False
        ),
        migrations.AddIndex(
            model_name="sortkey",
            index=models.Index(fields=["code_list", "column", "number", "text", "code"], name="sort_key_order"),
        ),
        migrations.AddIndex(
            model_name="sourcecode",
            index=models.Index(fields=["code_list", "id"], condition=models.Q(vanished=True), name="vanished_codes"),
        ),
    ]
