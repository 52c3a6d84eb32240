import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('codelists', '0005_split_codes_and_draft'),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name='ProjectMembership',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('role', models.PositiveSmallIntegerField(choices=[(1, 'viewer'), (2, 'reviewer'), (3, 'admin')])),
            ],
        ),
        migrations.AlterField(
            model_name='codelist',
            name='name',
            field=models.CharField(max_length=200),
        ),
        migrations.CreateModel(
            name='Project',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('target_vocabularies', models.JSONField(blank=True, default=list)),
                ('target_domains', models.JSONField(blank=True, default=list)),
                ('ranker', models.CharField(default='ensemble', max_length=20)),
                ('policy', models.CharField(choices=[('single', 'Single review'), ('second', 'A second person approves'), ('dual', 'Blind dual mapping')], default='single', max_length=10)),
                ('auto_accept', models.BooleanField(default=True)),
                ('required_precision', models.FloatField(default=0.95)),
                ('trains', models.BooleanField(default=True)),
                ('name', models.CharField(max_length=200, unique=True)),
                ('is_default', models.BooleanField(default=False)),
                ('shared', models.BooleanField(default=False)),
                ('created_at', models.DateTimeField(auto_now_add=True)),
            ],
            options={
                'ordering': ('-is_default', 'name'),
                'constraints': [models.UniqueConstraint(condition=models.Q(('is_default', True)), fields=('is_default',), name='one_default_project')],
            },
        ),
        migrations.AddField(
            model_name='codelist',
            name='project',
            field=models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='lists', to='codelists.project'),
        ),
        migrations.AddField(
            model_name='upload',
            name='project',
            field=models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='codelists.project'),
        ),
        migrations.AddConstraint(
            model_name='codelist',
            constraint=models.UniqueConstraint(fields=('name', 'project'), name='one_list_per_name'),
        ),
        migrations.AddField(
            model_name='projectmembership',
            name='project',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='memberships', to='codelists.project'),
        ),
        migrations.AddField(
            model_name='projectmembership',
            name='user',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='project_memberships', to=settings.AUTH_USER_MODEL),
        ),
        migrations.AddConstraint(
            model_name='projectmembership',
            constraint=models.UniqueConstraint(fields=('project', 'user'), name='one_role_per_project'),
        ),
    ]
