"""Every list joins the default project and keeps its own members. The project has none, so nobody's access widens.

This step stands alone because PostgreSQL cannot change a table's rows and its columns in one transaction.
"""

from django.db import migrations


def join(apps, schema_editor):
    alias = schema_editor.connection.alias
    lists = apps.get_model("codelists", "CodeList").objects.using(alias)
    if lists.exists():
        projects = apps.get_model("codelists", "Project").objects.using(alias)
        lists.update(project=projects.create(name="Default project", is_default=True))


class Migration(migrations.Migration):
    dependencies = [("codelists", "0006_projects")]

    operations = [migrations.RunPython(join)]
