"""Export, then import into a new list, loses nothing."""

from dataclasses import asdict

import pytest
from django.db import transaction
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from mapper.codelists import cells
from mapper.codelists.keys import Keying
from mapper.codelists.rows import CodeRow
from mapper.millis import from_millis
from review.decisions import services
from review.decisions.answers import Answer
from review.decisions.builders import Recorded
from review.decisions.targets import targets_for
from review.imports import staging
from review.models import Batch, Equivalence, Status, TargetRole
from review.models.decisions import DONE
from tests.review.formats.helpers import GLUCOSE, UNIT, A, B, bring, exported, records, the_list

AWKWARD = [*"\"\\,;'=+-@|&%<> \t\n", "\r\n", "\\n", '\\"', '""', "血糖", "سكر", "Ω", "é", "😀", "007", "_x000D_"]
pieces = st.sampled_from(AWKWARD) | st.characters(categories=("L", "N", "P", "S"))
texts = st.lists(pieces, max_size=7).map("".join).map(cells.text)
words = texts.filter(bool)
code_rows = st.builds(
    CodeRow,
    code=words,
    name=words,
    specimen=texts,
    unit=texts,
    category=texts,
    local_name=texts,
    examples=texts,
    frequency=st.none() | st.integers(0, 10**12),
    extra=st.fixed_dictionaries({"ward": texts, "comment": texts, "Unit": texts, '=a\\"b': texts}),
    supplied=st.lists(st.sampled_from([str(A), "A10BA02"]), unique=True).map(sorted),
    suggested=st.just([]),
    line=st.just(0),
)
links = st.lists(
    st.tuples(st.sampled_from([A, B, GLUCOSE.id, UNIT]), st.sampled_from(TargetRole.values)),
    min_size=1,
    max_size=3,
    unique=True,
)
said = st.fixed_dictionaries(
    {
        "status": st.sampled_from(sorted(set(Status.values) - {Status.PROPOSED, Status.DISPUTED, Status.ARCHIVED})),
        "links": links,
        "equivalence": st.sampled_from(["", *Equivalence.values]),
        "comment": texts,
        "author": texts.map(lambda text: f"reviewer1{text}"),
        "time": st.integers(10**12, 2 * 10**12),
        "checked": st.booleans(),
    }
)


def vars_of(record):
    return asdict(record) | dict.fromkeys(("id", "last_id", "list_id", "source_concept_id", "batch_kind"))


def fill(entries, keying):
    code_list = staging.get_or_create_list("Ward")
    ids = staging.codes_add(code_list, [row for row, _ in entries], keying=keying)
    rows = []
    for pk, (_, answer) in zip(ids, entries, strict=True):
        status, machine = answer["status"], answer["status"] == Status.AUTO_ACCEPTED
        targets = () if status in (Status.NO_MATCH, Status.NOT_CLINICAL) else targets_for(answer["links"])
        settled = status in DONE and (answer["checked"] or not machine)
        if status != Status.NOT_REVIEWED:
            given = Answer(status, targets, answer["equivalence"], answer["comment"])
            rows.append(Recorded(pk, given, answer["author"], from_millis(answer["time"]), machine, settled))
    services.record_many(batch=Batch.objects.create(code_list=code_list, kind=Batch.Kind.IMPORT), rows=rows)


@pytest.mark.parametrize("format", ["usagi", "table", "xlsx"])
@settings(
    max_examples=40,
    phases=[Phase.generate],
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
@given(
    entries=st.lists(st.tuples(code_rows, said), min_size=1, max_size=4, unique_by=lambda entry: entry[0].code),
    keying=st.sampled_from([Keying(), Keying(("unit", "extra:ward"), "_"), Keying(("name",), ":", True)]),
)
def test_export_then_import_loses_nothing(vocabulary, format, entries, keying):
    with transaction.atomic():
        fill(entries, keying)
        bring(exported(format)[0], "Copy", machines=[])
        original, copy = ([vars_of(r) for r in records(name).values()] for name in ("Ward", "Copy"))
        keyings = the_list().keying, the_list("Copy").keying
        transaction.set_rollback(True)
    for mine, theirs in zip(original, copy, strict=True):
        assert theirs == mine
    assert keyings[0] == keyings[1]
