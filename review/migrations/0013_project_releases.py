import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("codelists", "0011_project_imports"),
        ("review", "0012_local_concepts"),
    ]

    operations = [
        migrations.RenameModel("ListRelease", "FrozenRelease"),
        migrations.CreateModel(
            name="IdBlock",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("first_code", models.BigIntegerField()),
                ("first_id", models.BigIntegerField()),
                ("size", models.PositiveIntegerField()),
            ],
        ),
        migrations.CreateModel(
            name="IdRange",
            fields=[
                (
                    "project",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="codelists.project",
                    ),
                ),
                ("first", models.BigIntegerField()),
                ("last", models.BigIntegerField()),
            ],
        ),
        migrations.AddField(
            model_name="frozenrelease",
            name="project",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="releases",
                to="codelists.project",
            ),
        ),
        migrations.AlterField(
            model_name="frozenrelease",
            name="code_list",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="releases",
                to="codelists.codelist",
            ),
        ),
        migrations.AddConstraint(
            model_name="frozenrelease",
            constraint=models.UniqueConstraint(fields=("project", "name"), name="one_project_release_per_name"),
        ),
        migrations.AddConstraint(
            model_name="frozenrelease",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(("code_list", None), ("project__isnull", False)),
                    models.Q(("code_list__isnull", False), ("project", None)),
                    _connector="OR",
                ),
                name="release_of_a_list_or_a_project",
            ),
        ),
        migrations.AddField(
            model_name="idblock",
            name="code_list",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="id_blocks",
                to="codelists.codelist",
            ),
        ),
    ]
