"""Ranks terms: shortlists, the learned ranker, and the confidence of each candidate."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ml import arrays
from ml.arrays import Array
from ml.ensemble.memory import Memory
from ml.ensemble.model import Model
from ml.ensemble.ranker import Ranker, matrix
from ml.ensemble.shortlist import DEPTHS, Hint, Setting, Shortlist, Shortlister
from ml.library import Library
from ml.types import RANKERS, Example, Link, Term

# Log odds that are rules, not learned: a concept's own code, a domain that the list did not ask for, LOINC's advice.
RULES = {"code": 1.5, "off_domain": -2.0, "discouraged": -1.5}
# What calibration may look at, besides the ranker's odds.
SIGNS = ("near_own", "near_other", "best_match", "explains_name", "near_vote", "has_unit", "common")
NEAR_TIE, REUSE, ALIKE, SHOWN = 0.5, 0.93, 0.8, 5
_JOINER = re.compile(r"\b(?:with|and|in|due to|secondary to|caused by)\b")


class Ranked(NamedTuple):
    """Candidates, best first. The fields after `firsts` describe the first one."""

    keys: list[int]
    scores: list[float]
    confidences: list[float]
    firsts: dict[str, tuple[int, float]]
    logit: float = 0.0
    signs: tuple[float, ...] = ()
    matched: str = ""  # the name, synonym or non-standard name that fits best
    reused: tuple[Link, ...] = ()  # all the targets of a decision on the same name
    doubts: tuple[str, ...] = ()


def single_scores(shortlist: Shortlist) -> dict[str, Array]:
    """Each single ranker's scores. It does not propose a candidate that it scores 0."""
    f, none = shortlist.features, np.zeros(len(shortlist.rows))
    lexical = 0.3 * f["best_match"] + 0.3 * f["explains_name"] + 0.2 * f["name_match"] + 0.1 * f["spelling"]
    toki = np.asarray(f["toki"], float)
    return {
        "lexical": np.maximum(lexical + 0.1 * f["explains_specimen"], f["code"]),
        "maxent": none + f.get("maxent", 0),
        "whoosh": none + f.get("whoosh", 0),
        "toki": (toki > 0) / (1 + np.exp(20 - 20 * toki)),
    }


class Engine:
    def __init__(
        self, library: Library, model: Model, examples: Sequence[Example], weights: Ranker | None = None
    ) -> None:
        """`examples` are the current decisions; `model` may have been trained on fewer."""
        self.library, self.model, self.weights = library, model, weights or Ranker.load()
        with library.lock:
            self.memory = Memory(library, examples)
            self.shortlister = Shortlister(library, model, self.memory)

    def rank(
        self,
        terms: Sequence[Term],
        ranker: str = "ensemble",
        top: int = 100,
        setting: Setting = Setting(),  # noqa: B008
        hints: Sequence[Hint] = (),
    ) -> list[Ranked]:
        if ranker not in RANKERS:
            raise ValueError(f"There is no ranker called {ranker!r}.")
        depths = DEPTHS | {"lexical": max(top, DEPTHS["lexical"])}
        if ranker == "toki":
            depths |= {"toki": top, "subword": top, "sentence": 2 * top}
        elif ranker in ("maxent", "whoosh"):
            depths[ranker] = top
        with self.library.lock:
            shortlists = self.shortlister.shortlists(terms, setting, depths, hints)
            return [
                self._order(shortlist, ranker, top, setting.group, hints[at].also if hints else ())
                for at, shortlist in enumerate(shortlists)
            ]

    def _order(self, shortlist: Shortlist, ranker: str, top: int, group: int, suggested: Sequence[int]) -> Ranked:
        index, rows, features = self.library.index, shortlist.rows, shortlist.features
        if not len(rows):
            return Ranked([], [], [], {})
        logits = self.weights.logits(matrix(features, len(rows), self.weights.names)).astype(float)
        logits += sum(weight * features[name] for name, weight in RULES.items())
        chances = np.exp(arrays.log_softmax(np.append(logits, 0)))[:-1]
        scores, keys, ties = single_scores(shortlist) | {"ensemble": chances}, index.keys[rows], index.name_order[rows]
        orders = {name: np.lexsort((ties, -values))[: np.count_nonzero(values)] for name, values in scores.items()}
        firsts = {name: (int(keys[o[0]]), float(scores[name][o[0]])) for name, o in orders.items() if len(o)}

        best = orders["ensemble"][0]
        chance = float(np.clip(chances[best], 1e-6, 1 - 1e-6))
        logit = float(np.log(chance / (1 - chance)))
        signs = tuple(float(np.broadcast_to(features.get(name, 0), len(rows))[best]) for name in SIGNS)
        first = self.model.calibration.chance(logit, signs, group)
        confidences = np.minimum(chances * (1 - first) / (1 - chance), first)
        confidences[best] = first

        order = orders[ranker]
        if suggested:
            lifted = np.flatnonzero(np.isin(keys, suggested) & ~np.isin(np.arange(len(keys)), order[:SHOWN]))[
                : SHOWN - 1
            ]
            rest = order[~np.isin(order, lifted)]
            order = np.concatenate([rest[: SHOWN - len(lifted)], lifted, rest[SHOWN - len(lifted) :]])
        order = order[:top]
        ranked = Ranked(
            keys[order].tolist(), scores[ranker][order].tolist(), confidences[order].tolist(), firsts, logit, signs
        )
        return self._with_company(ranked, shortlist, order[0]) if len(order) else ranked

    def _with_company(self, ranked: Ranked, shortlist: Shortlist, first: int) -> Ranked:
        """Adds the targets that belong with the first candidate, and the reasons why it needs a person."""
        memory, near, features = self.memory, shortlist.near, shortlist.features
        reused: tuple[Link, ...] = ()
        more = False
        if near is not None:
            alike = np.flatnonzero((memory.rows[near.entries] == shortlist.rows[first]) & (near.similarity > ALIKE))
            if len(alike):
                same, close = memory.in_context(shortlist.query, near)
                nearest = alike[np.argmax(close[alike])]
                targets = memory.examples[near.entries[nearest]].targets
                # A unit or value target belongs to its row, so only a twin in unit and specimen passes all of them on.
                reused = targets if near.similarity[nearest] > REUSE and same[nearest, :2].all() else ()
                more = len(targets) > 1 and not reused
        value = {name: np.asarray(features[name])[first] for name in ("loinc", "explains_name")}
        if not (reused or value["loinc"]) and value["explains_name"] < 0.7:
            more = more or bool(_JOINER.search(shortlist.query.english))
        tie = len(ranked.scores) > 1 and ranked.confidences[1] > NEAR_TIE * ranked.confidences[0]
        return ranked._replace(
            matched=self.library.index.strings(shortlist.names[first : first + 1])[0],
            reused=reused,
            doubts=("near_tie",) * tie + ("more_targets",) * bool(more),
        )
