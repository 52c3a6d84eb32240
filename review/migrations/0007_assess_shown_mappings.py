"""Judge answered codes by their own targets, count settled records, and sort the numbers in codes by size."""

from django.db import migrations, models

from review.models.decisions import natural_key

CHUNK_SIZE = 2000


def refresh_states(apps, schema_editor):
    states = apps.get_model("review", "CodeState").objects
    states.exclude(status="not_reviewed").update(outdated=True)
    # Empty totals are counted again when they are next read.
    apps.get_model("review", "Ledger").objects.update(counted_through=0, bands={}, counts={})
    last = 0
    while keys := list(states.filter(pk__gt=last).order_by("pk").values_list("pk", "code_key")[:CHUNK_SIZE]):
        with schema_editor.connection.cursor() as cursor:
            rows = [(natural_key(key)[:100], pk) for pk, key in keys]
            cursor.executemany("UPDATE review_codestate SET code_key = %s WHERE code_id = %s", rows)
        last = keys[-1][0]


class Migration(migrations.Migration):
    dependencies = [("review", "0006_correct_stored_answers")]

    operations = [
        migrations.AddField(model_name="codestate", name="outdated", field=models.BooleanField(default=False)),
        migrations.AddIndex(
            model_name="codestate",
            index=models.Index(
                condition=models.Q(("outdated", True)), fields=["code_list", "code"], name="state_outdated"
            ),
        ),
        migrations.RunPython(refresh_states, migrations.RunPython.noop),
    ]
