"""What an admin asks of auto-accept. A batch may be large, so it is done in the background."""

from typing import Any

from mapper.accounts.models import User
from mapper.errors import UserError
from mapper.jobs.runner import Run, handler
from review.auto_accept import accepting
from review.auto_accept.eligibility import Typed
from review.learning import rank_jobs


@handler("accept")
def accept(run: Run) -> dict[str, Any]:
    typed = Typed(*run.params["typed"]) if run.params["typed"] else None
    count = accepting.accept(
        code_list=rank_jobs.list_of(run),
        user=_admin(run),
        typed=typed,
        waive=run.params["waive"],
        progress=run.progress,
    )
    return {"accepted": count}


def _admin(run: Run) -> User:
    if run.job.user is None:
        raise UserError("The account that asked for this no longer exists.")
    return run.job.user
