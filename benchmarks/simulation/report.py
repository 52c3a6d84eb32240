"""The simulation's table and plots, from the results that each set left in a folder."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

PRECISION = 0.95
WINDOW = 150
Json = dict[str, Any]


def write(folder: Path) -> str:
    results = sorted((json.loads(path.read_text()) for path in folder.glob("*.json")), key=lambda r: r["set"])
    _plot(results).savefig(folder / "simulation.png", dpi=80)
    text = "\n".join([*_table(results), "", *_trust(results)]) + "\n"
    (folder / "simulation.md").write_text(text)
    return text


def _whole(result: Json) -> list[Json]:
    return [run for run in result["runs"] if run["finished"]]


def _total(run: Json, name: str) -> int:
    return sum(batch[name] for batch in run["batches"])


def _searches(ranks: list[int]) -> str:
    return f"{np.mean([not 0 < rank <= 5 for rank in ranks]):.1%}"


def _all_seeds(result: Json, whole: Json) -> str:
    """The share of the list settled: the mean, and the range. Further seeds count their first check alone."""
    again = [run for run in result["runs"] if run["learning"] == whole["learning"]]
    shares = [_total(run, "settled") / len(whole["ranks"]) for run in again]
    return f"{np.mean(shares):.1%} ({min(shares):.0%}–{max(shares):.0%})"


def _table(results: list[Json]) -> list[str]:
    heads = ["Set", "Codes", "Learning", "Settled unseen", "Right", "Checked", "Settled per check"]
    heads += ["First right", "Searches", "Usagi's searches", "Settled, all seeds"]
    rows = [heads, ["---"] * len(heads)]
    for result in results:
        for run in _whole(result):
            settled, usagi = _total(run, "settled"), result["usagi"]
            rows.append(
                [
                    result["set"],
                    f"{len(run['ranks']):,}",
                    "on" if run["learning"] else "off",
                    f"{settled} ({settled / len(run['ranks']):.1%})",
                    f"{1 - _total(run, 'settled_wrong') / settled:.1%}" if settled else "–",
                    str(run["checked"]),
                    f"{settled / run['checked']:.1f}" if run["checked"] else "–",
                    f"{np.mean([rank == 1 for rank in run['ranks'].values()]):.1%}",
                    _searches([run["ranks"][code] for code in usagi]),
                    _searches(list(usagi.values())),
                    _all_seeds(result, run),
                ]
            )
    return [f"| {' | '.join(row)} |" for row in rows]


def _trust(results: list[Json]) -> list[str]:
    runs = [run for result in results for run in result["runs"] if run["batches"]]
    settling = [run for run in runs if _total(run, "settled")]
    lines = [f"Runs with a check: {len(runs)}. Runs that settled codes: {len(settling)}."]
    for name, what in (("confirmed", "settled batch"), ("settled", "batch's unseen codes")):
        good = sum(all(b[f"{name}_wrong"] <= (1 - PRECISION) * b[name] for b in run["batches"]) for run in settling)
        lines.append(f"Of those, every {what} met {PRECISION:.0%} in {good}.")
    return lines


def _plot(results: list[Json]) -> Figure:
    figure = Figure(figsize=(11, 2.3 * len(results) + 0.5), layout="constrained")
    grid = figure.subplots(len(results), 2, squeeze=False)
    for result, (right, accepted) in zip(results, grid, strict=True):
        for run in _whole(result):
            label, colour = ("learning on", "#0f6b63") if run["learning"] else ("learning off", "#b3701c")
            hits, codes = np.array(run["first_right"]), len(run["ranks"])
            window = min(WINDOW, len(hits))
            rolling = np.convolve(hits, np.ones(window), "valid") / window
            right.plot(np.arange(window, len(hits) + 1), 100 * rolling, color=colour, label=label)
            accepted.plot(100 * np.array(run["accepted"]) / codes, color=colour, label=f"accepted, {label}")
            accepted.plot(100 * np.array(run["settled"]) / codes, ":", color=colour, label=f"settled, {label}")
        right.set(title=f"{result['set']}: first candidate right", ylabel=f"% of the last {WINDOW}", ylim=(0, 101))
        accepted.set(title="auto-accepted", ylabel="% of the list", ylim=(-1, 80))
        right.set_xlim(left=0)
    for top, bottom in zip(grid[0], grid[-1], strict=True):
        top.legend(fontsize="small")
        bottom.set_xlabel("decisions made")
    return figure
