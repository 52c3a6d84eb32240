"""Ranks terms with a library, a trained model and the current decisions."""

from collections.abc import Iterator, Sequence

from ml.ensemble.candidates import DEPTHS, Hint, Setting, Shortlister
from ml.ensemble.memory import Memory
from ml.ensemble.model import Model
from ml.ensemble.ranker import Ranker
from ml.ensemble.scoring import Judge, Ranked, Sheet, sheet_of
from ml.indexes import Library
from ml.types import RANKERS, Example, Term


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
        weights = self.model.weights_for(setting.group, self.weights)
        judge = Judge(self.library.index, weights, self.model.calibration, setting.group)
        with self.library.lock:
            sheets = enumerate(self.sheets(terms, setting, weights, depths, hints))
            return [judge.order(sheet, ranker, top, hints[at].also if hints else ()) for at, sheet in sheets]

    def sheets(
        self,
        terms: Sequence[Term],
        setting: Setting,
        weights: Ranker,
        depths: dict[str, int] = DEPTHS,
        hints: Sequence[Hint] = (),
    ) -> Iterator[Sheet]:
        for shortlist in self.shortlister.shortlists(terms, setting, depths, hints):
            yield sheet_of(shortlist, self.memory, weights, setting.group)
