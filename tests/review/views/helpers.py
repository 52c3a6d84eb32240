"""Known candidates, so that these tests do not depend on what the ranker thinks, and a reviewer at the keyboard."""

from django.urls import reverse
from playwright.sync_api import expect

from mapper.codelists.rows import CodeRow
from mapper.ranking.models import Candidates
from mapper.vocabulary import sample
from review.decisions import services
from review.decisions.answers import Answer
from review.decisions.selectors import states_sync
from review.decisions.targets import targets_for
from review.imports import staging
from review.models import CodeState

SERUM_GLUCOSE = "Glucose [Mass/volume] in Serum or Plasma"
MOLAR_GLUCOSE = "Glucose [Moles/volume] in Serum or Plasma"
BLOOD_GLUCOSE = "Glucose [Mass/volume] in Blood"
SODIUM = "Sodium [Moles/volume] in Serum or Plasma"
CANDIDATES = (
    SERUM_GLUCOSE,
    MOLAR_GLUCOSE,
    BLOOD_GLUCOSE,
    "Glucose [Moles/volume] in Blood",
    "Glucose [Mass/volume] in Urine",
    "Glucose [Moles/volume] in Urine",
    SODIUM,
)


def rank(code_ids, names=CANDIDATES, together=()):
    ranked = [[sample.key(name), 1 / place, 0.8 / place**2] for place, name in enumerate(names, 1)]
    mapping = [[ranked[0][0], "MAPS_TO"], *([sample.key(name), role] for name, role in together)]
    Candidates.objects.filter(pk__in=code_ids).delete()
    Candidates.objects.bulk_create(
        Candidates(code_id=pk, ranker="lexical", ranked=ranked, mapping=mapping, confidence=0.8) for pk in code_ids
    )
    states_sync(code_ids)


def add_codes(code_list, count, name="Test {}", ranked=True, **fields):
    """Codes that lead the queue in the order of their ids."""
    start = code_list.codes().count()
    rows = [
        CodeRow(f"T{n}", name.format(n - start), frequency=10**6 - n, **fields) for n in range(start, start + count)
    ]
    ids = staging.codes_add(code_list, rows)
    code_list.refresh_from_db()
    if ranked:
        rank(ids)
    return ids


def state(code_id):
    return CodeState.objects.get(pk=code_id)


def stored(code_id):
    """The code's status, and its decision's targets as (role, name)."""
    found = state(code_id)
    targets = found.decision.targets.order_by("pk") if found.decision else []
    return found.status, [(target.role, target.name) for target in targets]


def approved(*names):
    return "approved", [("MAPS_TO", name) for name in names]


def answer(user, code_id, *names, status="approved", **details):
    targets, now = targets_for((sample.key(name), "MAPS_TO") for name in names), state(code_id)
    return services.decide(state=now, user=user, answer=Answer(status, targets, **details), version=now.version)


def set_policy(code_list, policy):
    code_list.policy = policy
    code_list.save(update_fields=["policy"])


class Bench:
    """The review screen in a browser."""

    def __init__(self, page, code_list, query=""):
        self.page = page
        self.problem = page.locator("#problem")
        self.rows = page.locator("#choices > :not([hidden]) .option")
        self.selected = page.locator(".option[aria-current] .name")
        page.goto(reverse("workbench", args=[code_list.pk]) + query)
        self.settle()

    def settle(self):
        self.page.wait_for_selector("#bench[data-ready]:not([aria-busy])")

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def answer(self, key="Enter"):
        """Look at the screen, as a person would, and then answer."""
        self.settle()
        self.press(key)
        self.page.wait_for_selector("#bench:not([aria-busy])")

    def comment(self, text):
        self.press("c")
        self.page.keyboard.type(text)
        self.press("Enter")

    def search(self, text):
        self.press("/")
        self.page.keyboard.type(text)
        self.press("Enter")
        expect(self.page.locator("#choices")).to_be_focused()

    def shows(self, code_id):
        expect(self.page.locator("#code article")).to_have_attribute("data-id", str(code_id))


def confirmed(preview):
    """The form that confirms a bulk action's preview."""
    return dict(preview.context["kept"])
