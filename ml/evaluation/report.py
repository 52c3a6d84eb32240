"""One HTML page with an evaluation's tables and plots. It loads nothing from elsewhere."""

from base64 import b64encode
from collections.abc import Iterator, Mapping
from html import escape

from ml.evaluation import plots, tables
from ml.evaluation.experiments import Results
from ml.evaluation.tables import ResultTable

_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Leveret evaluation</title>
<style>
:root { color-scheme: light dark; font: 15px/1.5 system-ui, sans-serif }
main { max-width: 84rem; margin: 2rem auto; padding: 0 1rem }
h2 { margin-top: 2.5rem }
p { max-width: 48rem }
img { width: 100%%; max-width: 68rem; border-radius: 6px }
div { overflow-x: auto; margin: 1rem 0 }
summary { cursor: pointer }
table { border-collapse: collapse; font-size: 0.9rem; font-variant-numeric: tabular-nums }
th, td { padding: 0.25rem 0.45rem; border-bottom: 1px solid #8884; text-align: right; vertical-align: bottom }
.text { text-align: left }
</style>
<main>
<h1>Leveret evaluation</h1>
%s
</main>
</html>
"""


def page(results: Results, found: Mapping[str, ResultTable], about: str) -> str:
    return _PAGE % "\n".join([f"<p>{escape(about)}</p>", *_sections(results, found)])


def _sections(results: Results, found: Mapping[str, ResultTable]) -> Iterator[str]:
    yield (
        "<p>Figures are percentages. Top 5 is the share of codes with a target among the first five candidates. "
        "Precision, recall and F1 count pairs of a code and a concept. "
        "No model learnt from a decision that it is asked.</p>"
    )
    if results.splits:
        yield "<h2>Random splits</h2>"
        yield (
            f"<p>The mean of {len(results.splits)} splits, each learning from four names in five and asked the fifth: "
            "what to expect on the rest of a list that is well under way, if it is like the part already decided.</p>"
        )
        yield _table(found["summary"])
        yield _image(plots.top_k(results.splits), "Share of codes with a target among the first candidates, by ranker")
        yield _folded("Each split", found["splits"])
        yield "<h2>Rank against score</h2>"
        yield (
            "<p>Each dot is a code asked in a split. The dotted line on Maxent is the paper's 0.46. The thresholds "
            "are picked with hindsight, so new codes will do worse; a list's auto-accept page allows for that.</p>"
        )
        yield _image(plots.rank_against_score(tables.pooled(results)), "Rank of the target against the first score")
        yield _table(found["thresholds"])
    if "lists" in results.plan.experiments:
        yield "<h2>Whole lists held out</h2>"
        if results.lists:
            yield "<p>Each list is ranked by a model that learnt from the others: what to expect on a new list.</p>"
            yield _table(found["lists"])
        else:
            yield "<p>Not run: it needs approvals on two lists or more.</p>"
    if results.growth:
        yield "<h2>Corpus growth</h2>"
        yield "<p>The same held-out codes, ranked as the other decisions are learnt in the order they were made.</p>"
        yield _image(plots.growth(results.growth), "Accuracy, concepts and words against the decisions learnt")
        yield _folded("Each step", found["growth"])
    if results.toki:
        yield "<h2>TOKI's stages and negatives</h2>"
        yield (
            f"<p>TOKI alone, on one split. A stage sees up to {results.plan.toki_pairs:,} pairs, so more negatives "
            "mean fewer positives. A stage that does not improve on validation is dropped, so rows can be equal.</p>"
        )
        yield _image(plots.toki(results.toki), "TOKI's accuracy for each choice of negatives")
        yield _table(found["toki"])


def _table(table: ResultTable) -> str:
    kinds = [' class="text"' if isinstance(cell, str) else "" for cell in table.rows[0]]

    def row(tag: str, cells: list[str]) -> str:
        inner = "".join(f"<{tag}{kind}>{escape(cell)}</{tag}>" for kind, cell in zip(kinds, cells, strict=True))
        return f"<tr>{inner}</tr>"

    body = "\n".join(row("td", [tables.text(cell) or "–" for cell in cells]) for cells in table.rows)
    return f'<div tabindex="0"><table><thead>{row("th", list(table.header))}</thead><tbody>{body}</tbody></table></div>'


def _folded(title: str, table: ResultTable) -> str:
    return f"<details><summary>{title}</summary>{_table(table)}</details>"


def _image(svg: bytes, description: str) -> str:
    return f'<img alt="{escape(description)}" src="data:image/svg+xml;base64,{b64encode(svg).decode()}">'
