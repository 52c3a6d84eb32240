import csv
import io

import pytest
from django.core.management import call_command
from django.urls import reverse

from mapper.ranking.models import Candidates
from mapper.vocabulary import loading, releases, sample
from mapper.vocabulary.sample import key
from review.decisions import services
from review.decisions.answers import Answer
from review.decisions.selectors import states_of
from review.decisions.targets import TargetSpec, targets_for
from review.exports.export import export
from review.lists import upgrade
from review.lists.target_changes import TargetChange
from review.models import Batch, Decision, Status
from tests.mapper.vocabulary.helpers import GLUCOSE, athena, retire


@pytest.fixture
def approve(code_list, reviewer):
    states = iter(states_of(code_list).order_by("pk"))

    def approve(*links, comment=""):
        state = next(states)
        pairs = [(key(link), "MAPS_TO") if isinstance(link, str) else link for link in links]
        answer = Answer(Status.APPROVED, targets_for(pairs), comment=comment)
        return services.decide(state=state, user=reviewer, answer=answer, version=state.version)

    return approve


def now(state):
    state.refresh_from_db()
    return state.status, state.settled


def etl_targets(code_list):
    export(subject=code_list, format="stcm", out=(out := io.BytesIO()))
    return [int(row["target_concept_id"]) for row in csv.DictReader(io.StringIO(out.getvalue().decode()))]


def proposed(state):
    state.refresh_from_db()
    offered = upgrade.proposals(map(TargetSpec.copy_of, state.decision.targets.order_by("pk")))
    return [(heir.concept.name, heir.role) for answer in offered for heir in answer]


def test_a_retired_target_keeps_its_decision_and_comment_and_leaves_the_etl(approve, code_list, rows, tmp_path):
    state, other = approve("Asthma", comment="Checked with the ward"), approve("Sepsis")
    first = state.decision
    retire(rows, "Asthma", ("Concept replaced by", "Pneumonia"))
    call_command("load_vocabulary", sample.write_athena(tmp_path / "new", rows), stdout=io.StringIO())

    assert (now(state), now(other)) == ((Status.INVALID_TARGET, False), (Status.APPROVED, True))
    assert proposed(state) == [("Pneumonia", "MAPS_TO")]
    assert state.decision.comment == "Checked with the ward"
    kept = Decision.objects.get(pk=first.pk)
    assert (kept.author_name, kept.targets.get().name) == ("reviewer1", "Asthma")
    assert etl_targets(code_list) == [key("Sepsis")]

    (path := tmp_path / "usagi.csv").write_text("the last export")
    call_command("export_mappings", "--list", code_list.name, "--format", "usagi", "--out", path, stdout=io.StringIO())
    (row,) = (row for row in csv.DictReader(io.StringIO(path.read_text())) if row["conceptId"] == str(key("Asthma")))
    assert (row["mappingStatus"], row["comment"]) == ("INVALID_TARGET", "Checked with the ward")


def test_the_preview_names_each_kind_of_change_and_changes_nothing(approve, rows, tmp_path):
    states = [approve(name) for name in ("Asthma", "Asthma", "Anemia", "Sepsis", "Migraine", "Pneumonia")]
    retire(rows, "Asthma", ("Concept was_a to", "Disorder of respiratory system"))
    retire(rows, "Anemia", ("Maps to", "Iron deficiency anemia"), reason="")
    rows["Sepsis"].domain = "Observation"
    del rows["Migraine"]
    staged = loading.stage([sample.write_athena(tmp_path, rows)])

    damage = {found.name: found for found in upgrade.preview(staged).damage}
    assert {name: (d.change, d.codes, [s.certain for s in d.successors]) for name, d in damage.items()} == {
        "Asthma": (TargetChange.RETIRED, 2, [False]),
        "Anemia": (TargetChange.NOT_STANDARD, 1, [True]),
        "Sepsis": (TargetChange.MOVED, 1, []),
        "Migraine": (TargetChange.MISSING, 1, []),
    }
    assert damage["Asthma"].records == states[0].frequency + states[1].frequency
    assert {now(state) for state in states} == {(Status.APPROVED, True)}

    loading.switch(staged.name)
    loading.switch(staged.name)
    assert [now(state)[0] for state in states] == [Status.INVALID_TARGET] * 5 + [Status.APPROVED]
    assert Batch.objects.get(kind=Batch.Kind.UPGRADE).size == 5
    assert (proposed(states[3]), proposed(states[4])) == ([("Sepsis", "MAPS_TO")], [])


def test_approving_a_moved_target_again_ends_the_matter(approve, reviewer, rows, tmp_path):
    state = approve("Sepsis")
    rows["Sepsis"].domain = "Observation"
    release = loading.load([sample.write_athena(tmp_path, rows)])
    state.refresh_from_db()
    answer = Answer(Status.APPROVED, targets_for([(key("Sepsis"), "MAPS_TO")]))
    services.decide(state=state, user=reviewer, answer=answer, version=state.version)
    assert (upgrade.requeue(release), now(state)) == (0, (Status.APPROVED, True))


def test_a_proposal_keeps_the_other_targets_and_their_roles(approve, rows, tmp_path):
    valued = approve("History of event", (key("Asthma"), "MAPS_TO_VALUE"))
    split = approve("Anemia")
    retire(rows, "Asthma", ("Concept replaced by", "Pneumonia"))
    retire(rows, "Anemia", ("Maps to", "History of event"), ("Maps to value", "Sepsis"), reason="")
    loading.load([sample.write_athena(tmp_path, rows)])
    assert proposed(valued) == [("History of event", "MAPS_TO"), ("Pneumonia", "MAPS_TO_VALUE")]
    assert proposed(split) == [("History of event", "MAPS_TO"), ("Sepsis", "MAPS_TO_VALUE")]


def test_alternative_successors_are_never_proposed_together(approve, rows, tmp_path):
    state = approve("Asthma", "Sepsis")
    retire(rows, "Asthma", ("Concept poss_eq to", "Pneumonia"), ("Concept poss_eq to", "Anemia"))
    loading.load([sample.write_athena(tmp_path, rows)])
    offered = upgrade.proposals(map(TargetSpec.copy_of, state.decision.targets.order_by("pk")))
    assert [[heir.concept.name for heir in answer] for answer in offered] == [
        ["Pneumonia", "Sepsis"],
        ["Anemia", "Sepsis"],
    ]


def test_loading_the_right_download_after_a_wrong_one_gives_decisions_back(approve, code_list, rows, tmp_path):
    healed, dead = approve("Asthma"), approve("Sepsis")
    del rows["Sepsis"]
    loading.load([sample.write_athena(tmp_path / "wrong", {n: row for n, row in rows.items() if n != "Asthma"})])
    assert etl_targets(code_list) == []
    loading.load([sample.write_athena(tmp_path / "right", rows)])
    assert (now(healed), now(dead)) == ((Status.APPROVED, True), (Status.INVALID_TARGET, False))
    assert healed.decision.author_name == "reviewer1"


def test_decisions_on_the_table_alone_attach_to_athena_by_code(approve, code_list, rows, tmp_path):
    loading.load([sample.write_loinc_table(tmp_path / "loinc")])
    state = approve((-9900010, "MAPS_TO"))
    assert state.decision.targets.get().concept_id is None
    rows[GLUCOSE].domain = "Observation"
    staged = loading.stage([athena(tmp_path / "athena", rows)])
    assert (upgrade.preview(staged).attached, upgrade.preview(staged).damage) == (1, [])
    loading.switch(staged.name)
    assert (now(state), etl_targets(code_list)) == ((Status.APPROVED, True), [key(GLUCOSE)])


def test_a_switch_that_was_killed_halfway_exports_no_dead_target(
    approve, code_list, site_admin, client, rows, tmp_path
):
    state = approve("Asthma")
    retire(rows, "Asthma", reason="D")
    release = loading.stage([sample.write_athena(tmp_path, rows)])
    releases.point(releases.LIVE, release)
    releases.point(releases.STAGED, None)
    assert (now(state), etl_targets(code_list)) == ((Status.APPROVED, True), [])

    client.force_login(site_admin)
    assert "Update these codes" in client.get(reverse("vocabulary-upgrade")).text
    client.post(reverse("vocabulary-switch"), {"release": release.name})
    assert now(state) == (Status.INVALID_TARGET, False)


def test_ranked_lists_are_ranked_again_after_a_real_change(code_list, rows, tmp_path, monkeypatch):
    ranked = []
    monkeypatch.setattr("review.learning.rank_jobs.rank_list", lambda code_list, user: ranked.append(code_list))
    rows["Asthma"].name = "Wheezing disease"
    loading.load([folder := sample.write_athena(tmp_path, rows)])
    Candidates.objects.create(code=code_list.codes().first())
    loading.load([folder])
    assert ranked == []
    sample.load_sample()
    assert ranked == [code_list]


def test_the_page_previews_then_switches(approve, site_admin, client, rows, tmp_path, django_assert_num_queries):
    state = approve("Asthma")
    retire(rows, "Asthma", ("Concept replaced by", "Pneumonia"))
    rows["Pneumonia"].name = "<b>Pneumonia</b>"
    staged = loading.stage([sample.write_athena(tmp_path, rows)])
    client.force_login(site_admin)
    with django_assert_num_queries(30, exact=False) as few:
        page = client.get(reverse("vocabulary-upgrade")).text
    assert "1 code will go back to review" in page and "&lt;b&gt;Pneumonia" in page
    count = len(few)
    for _ in range(5):
        approve("Asthma")
    with django_assert_num_queries(count):
        client.get(reverse("vocabulary-upgrade"))

    client.post(reverse("vocabulary-switch"), {"release": staged.name})
    assert now(state) == (Status.INVALID_TARGET, False)
    assert Batch.objects.get(kind=Batch.Kind.UPGRADE).author == site_admin
    assert "6 codes need a person" in client.get(reverse("vocabulary-upgrade")).text
