from typing import Any

from mapper.codelists.models import CodeList
from mapper.command import LeveretCommand
from mapper.jobs import runner
from mapper.jobs.models import Job, JobStatus
from review.auto_accept import accepting
from review.learning import rank_jobs


class Command(LeveretCommand):
    help = "Learn from all the decisions that people have made, then rank the unanswered codes again."

    def handle(self, *args: Any, **options: Any) -> None:
        result = runner.run_now("train", {"title": "Train a model"}).result
        # This run does what background learning was about to do.
        queued = Job.objects.filter(kind__in=("learn", "train"), status=JobStatus.WAITING, user=None).exclude(queue="")
        for code_list in CodeList.objects.filter(jobs__in=queued):
            accepting.follow(
                code_list, accept=code_list.pk not in result["renewed"] and not rank_jobs.is_ranking(code_list)
            )
        queued.delete()
        rank_jobs.rank_all_again(result["renewed"], now=True)
        if not result["models"]:
            self.stdout.write("There are no approvals to learn from, so the shipped weights are in use.")
        for model in result["models"]:
            outcome = "is live" if model["live"] else "did worse on held-out decisions, so the live one stays"
            self.stdout.write(f"Model {model['version']}, trained on {model['examples']:,} approvals, {outcome}.")
