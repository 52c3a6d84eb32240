"""Version 0.2.0 exported each code as 2,100,000,000 plus its row number. Those ids stay, whatever range is set."""

from itertools import groupby

from django.db import migrations

OFFSET, LAST_ID = 2_100_000_000, 2**31 - 1


def keep_ids(apps, schema_editor):
    IdBlock, SourceCode = apps.get_model("review", "IdBlock"), apps.get_model("codelists", "SourceCode")
    for code_list in apps.get_model("codelists", "CodeList").objects.all():
        codes = SourceCode.objects.filter(code_list=code_list, id__lte=min(code_list.visible_through, LAST_ID - OFFSET))
        ids, blocks = codes.order_by("id").values_list("id", flat=True), []
        for _, run in groupby(enumerate(ids), key=lambda pair: pair[1] - pair[0]):
            first, *rest = (pk for _, pk in run)
            blocks.append(IdBlock(code_list=code_list, first_code=first, first_id=OFFSET + first, size=1 + len(rest)))
        IdBlock.objects.bulk_create(blocks, batch_size=500)


class Migration(migrations.Migration):
    dependencies = [("review", "0013_project_releases")]

    operations = [migrations.RunPython(keep_ids, migrations.RunPython.noop)]
