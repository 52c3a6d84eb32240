"""An evaluation's plots, as SVG."""

import io
from collections.abc import Mapping, Sequence
from statistics import fmean

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ml.evaluation import metrics
from ml.evaluation.experiments import TokiTrial, Trial
from ml.evaluation.metrics import CUTOFFS, DEPTH, RankingOutcome
from ml.evaluation.tables import PUBLISHED_THRESHOLD
from ml.types import RANKERS

# Okabe and Ito's colours, with markers for print.
_STYLES = dict(
    zip(RANKERS, zip(("#0072b2", "#009e73", "#d55e00", "#cc79a7", "#e69f00"), "os^vD", strict=True), strict=True)
)
_NOT_FOUND = 2.5 * DEPTH


def top_k(splits: Sequence[Trial]) -> bytes:
    figure, (axes,) = _figure(1, 3.6)
    for ranker in splits[0].outcomes:
        _line(axes, ranker, CUTOFFS, [fmean(metrics.top(one.outcomes[ranker], k) for one in splits) for k in CUTOFFS])
    axes.set(xscale="log", xlabel="Candidates shown", ylabel="Codes with a target among them (%)", ylim=(0, 102))
    axes.set_xticks(CUTOFFS, [str(k) for k in CUTOFFS])
    axes.minorticks_off()
    return _svg(figure, legend_of=axes)


def growth(steps: Sequence[Trial]) -> bytes:
    figure, panels = _figure(3, 3.6)
    sizes = [step.decisions for step in steps]
    for axes, k in zip(panels, (1, 5), strict=False):
        for ranker in steps[0].outcomes:
            _line(axes, ranker, sizes, [metrics.top(step.outcomes[ranker], k) for step in steps])
        axes.set(ylabel=f"Top {k} (%)", ylim=(-2, 102))
    panels[2].plot(sizes, [step.concepts for step in steps], "k-", label="Concepts")
    panels[2].plot(sizes, [step.words for step in steps], "k--", label="Words")
    panels[2].set(ylabel="Distinct in the corpus")
    panels[2].legend(frameon=False)
    for axes in panels:
        axes.set(xlabel="Decisions learnt")
        axes.xaxis.set_major_locator(MaxNLocator(4, integer=True))
    return _svg(figure, legend_of=panels[0])


def rank_against_score(scored: Mapping[str, list[RankingOutcome]]) -> bytes:
    figure, panels = _figure(len(scored), 3.2, share_y=True)
    for axes, (ranker, outcomes) in zip(panels, scored.items(), strict=True):
        points = [outcome.score for outcome in outcomes], [min(one.ranks, default=_NOT_FOUND) for one in outcomes]
        axes.scatter(*points, s=10, alpha=0.3, linewidths=0, color=_STYLES[ranker][0], rasterized=True)
        if ranker == "maxent":
            axes.axvline(PUBLISHED_THRESHOLD, color="black", linestyle=":", linewidth=1)
        axes.set(title=ranker, yscale="log", xlabel="First score", ylim=(0.75, 1.4 * _NOT_FOUND))
        axes.set_yticks([1, 5, 20, DEPTH, _NOT_FOUND], ["1", "5", "20", str(DEPTH), "absent"])
        axes.minorticks_off()
    panels[0].set(ylabel="Rank of the target")
    return _svg(figure)


def toki(trials: Sequence[TokiTrial]) -> bytes:
    figure, (axes,) = _figure(1, 1.2 + 0.27 * len(trials))
    for k, marker in ((1, "o"), (10, "s"), (DEPTH, "^")):
        axes.plot([metrics.top(trial.outcomes, k) for trial in trials], range(len(trials)), marker, label=f"Top {k}")
    axes.set_yticks(range(len(trials)), [trial.label for trial in trials])
    axes.set(xlabel="Codes with a target among the candidates (%)", ylim=(len(trials) - 0.5, -0.5))
    return _svg(figure, legend_of=axes)


def _figure(panels: int, height: float, *, share_y: bool = False) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(10, height), layout="constrained")
    row = list(figure.subplots(1, panels, sharey=share_y, squeeze=False)[0])
    for axes in row:
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(color="#e5e5e5")
        axes.set_axisbelow(True)
    return figure, row


def _line(axes: Axes, ranker: str, x: Sequence[float], y: Sequence[float]) -> None:
    colour, marker = _STYLES[ranker]
    axes.plot(x, y, color=colour, marker=marker, markersize=4, label=ranker)


def _svg(figure: Figure, legend_of: Axes | None = None) -> bytes:
    if legend_of:
        figure.legend(*legend_of.get_legend_handles_labels(), loc="outside upper center", ncols=5, frameon=False)
    out = io.BytesIO()
    with matplotlib.rc_context({"svg.hashsalt": "leveret"}):  # The same results give the same bytes.
        figure.savefig(out, format="svg", dpi=160, metadata={"Date": None})
    return out.getvalue()
