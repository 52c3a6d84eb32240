from django.conf import settings

from mapper import supervisor
from mapper.codelists.models import CodeList
from mapper.errors import UserError
from mapper.jobs.models import Job
from mapper.management.commands import serve
from mapper.vocabulary import lookup
from mapper.vocabulary.sample import load_sample
from review.imports.staging import load_sample_list
from review.learning import rank_jobs


class Command(serve.Command):
    help = "Run Leveret on a sample vocabulary and code list, in a folder and database of their own."
    port = supervisor.DEMO_PORT

    def prepare(self) -> None:

        if not settings.LEVERET_DEMO:
            raise UserError("Start the demo from the command line, so that it gets its own folder.")
        if lookup.live_release() is None:
            load_sample()
        # Ranking is the last step, so a first start that was interrupted is taken up again.
        if not (CodeList.objects.exists() and Job.objects.filter(code_list__isnull=False).exists()):
            rank_jobs.rank_list(load_sample_list(), user=None)

    def notes(self) -> list[str]:
        return [
            f"This is the demo, with sample data. What you do in it is kept in {settings.LEVERET_HOME}",
            f"For real work, run: {supervisor.serve_command()}",
        ]
