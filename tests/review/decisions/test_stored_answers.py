"""The migration that brings what version 0.2.0 stored into line with the rules of deciding."""

from importlib import import_module

from django.apps import apps

from mapper.codelists.models import Policy
from review.decisions import services
from review.decisions.answers import Answer
from review.decisions.builders import Recorded
from review.models import Batch, CodeState, Decision, Status
from tests.review.decisions.helpers import FLAG, A, B, answer, approval, bulk, state, use_policy


def test_old_rows_end_as_they_would_be_stored_today(code_list, ids, reviewer, reviewer2, list_admin):
    retired, agreed, disputed = ids[:3]
    answer(retired, reviewer, approval(A))
    upgrade = Batch.objects.create(code_list=code_list, kind=Batch.Kind.UPGRADE)
    returned = Answer(Status.INVALID_TARGET, approval(A).targets)
    services.record_many(batch=upgrade, rows=[Recorded(retired, returned, machine=True)])
    use_policy(code_list, Policy.DUAL)
    proposals = bulk(code_list, [agreed, disputed], reviewer, approval(A, comment="Seen it"))
    answer(agreed, reviewer2, approval(A))
    answer(disputed, reviewer2, approval(B))
    answer(disputed, list_admin, FLAG)

    Batch.objects.update(proposed=0)
    Decision.objects.update(comment_by="")
    CodeState.objects.filter(pk=disputed).update(status=Status.FLAGGED)
    CodeState.objects.filter(pk=retired).update(decision=state(retired).last)
    for operation in import_module("review.migrations.0006_correct_stored_answers").Migration.operations:
        operation.code(apps, None)

    assert Batch.objects.get(pk=proposals.pk).proposed == 2
    assert (state(retired).decision.author, state(agreed).decision.comment_by) == (reviewer, "reviewer1")
    assert state(disputed).status == Status.DISPUTED
