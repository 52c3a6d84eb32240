import csv
import io

import pytest
from django.core.management import call_command

from mapper.codelists.models import CodeList
from mapper.vocabulary import sample
from review.decisions import services
from review.decisions.answers import Answer
from review.decisions.selectors import states_of
from review.decisions.targets import targets_for
from review.exports import consistent_read
from review.learning import rank_jobs
from review.models import Status


@pytest.fixture
def ranked(monkeypatch):
    """The ids of the codes that `map_codes` asked to have ranked. Ranking itself is slow, and is left out."""
    ids = []
    monkeypatch.setattr(rank_jobs, "rank_list_now", lambda code_list, code_ids, **_: ids.extend(code_ids))
    return ids


@pytest.fixture
def map_codes(db, held_jobs, tmp_path):
    def run(content, *options, name="First"):
        (tmp_path / "codes.csv").write_text(content, encoding="utf-8")
        run.said = io.StringIO()
        call_command("map_codes", tmp_path / "codes.csv", "--list", name, *options, stderr=run.said)
        return CodeList.objects.get(name=name)

    return run


@pytest.fixture
def decide(site_admin):
    """Each target is a concept's name, or that and a role."""

    def run(code_list, code, *targets, status=Status.APPROVED, user=site_admin):
        links = [(sample.key(t), "MAPS_TO") if isinstance(t, str) else (sample.key(t[0]), t[1]) for t in targets]
        state = state_of(code_list, code)
        return services.decide(state=state, user=user, answer=Answer(status, targets_for(links)), version=state.version)

    return run


def state_of(code_list, code):
    code_list.refresh_from_db()
    return states_of(code_list).get(code__export_code=code)


def records(code_list):
    with consistent_read.reading(code_list, drafts=False) as (_, found):
        return {record.code: record for record in found}


def settled(code_list):
    """What an ETL would get: each settled code's targets, by role."""
    found = records(code_list).values()
    return {
        r.code: [(t.role.removeprefix("MAPS_TO").strip("_"), t.name) for t in r.targets] for r in found if r.settled
    }


def csv_file(path):
    return list(csv.DictReader(io.StringIO(path.read_text(encoding="utf-8-sig"))))
