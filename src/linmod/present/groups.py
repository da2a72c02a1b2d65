"""The printed table of many models: one line for each group."""

import html

import numpy as np

from linmod.arrays import Vector
from linmod.data.notebook import notebook_html
from linmod.errors import counted
from linmod.present.numbers import STAR_LEGEND, aligned, common_format, stars, without_noise
lazy from linmod.groups.results import Results

_MOST_TERMS = 6


def text(results: Results, most: int) -> str:
    title, rows, notes = _parts(results, most)
    left = [*range(results.keys.width), *([len(rows[0]) - 1] if rows[0][-1] == "Note" else [])]
    return "\n".join([title, "", *aligned(rows, left, "  "), "---", *notes])


def page(results: Results, most: int) -> str:
    title, (head, *body), notes = _parts(results, most)

    def line(cells: list[str], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    table = f"<table><thead>{line(head, 'th')}</thead><tbody>{''.join(line(row, 'td') for row in body)}</tbody></table>"
    return notebook_html(f"<p>{html.escape(title)}</p>{table}<p>{'<br>'.join(map(html.escape, notes))}</p>")


def _parts(results: Results, most: int) -> tuple[str, list[list[str]], list[str]]:
    count, glance, table = results.keys.height, results.glance(), results.tidy(0.95, most)
    measures = glance.head(most)
    terms = table["term"].unique(maintain_order=True).to_list()
    keys = zip(results.by, results.keys.head(most), strict=True)
    lines = [[name, *("NA" if key is None else str(key) for key in column)] for name, column in keys]
    lines.append(["n", *("NA" if n is None else f"{n:,}" for n in measures["nobs"])])
    for term in terms[:_MOST_TERMS]:
        rows = np.flatnonzero((table["term"] == term).to_numpy())
        marks = [stars(p_value) for p_value in table["p_value"].to_numpy()[rows]]
        cells = [""] * measures.height
        for owner, number, mark in zip(results.owners[rows], _numbers(results.estimate[rows]), marks, strict=True):
            cells[owner] = f"{number} {mark:<3}"
        lines.append([f"{term}    ", *cells])
    lines.append(["Sigma", *_numbers(measures["sigma"].to_numpy())])
    lines.append(["R-squared", *("NA" if r is None else f"{r:.4f}" for r in measures["r_squared_centered"])])
    if measures["reason"].is_not_null().any():
        lines.append(["Note", *(reason.partition(". ")[0] for reason in measures["reason"].fill_null(""))])

    notes = [f"Signif. codes:  {STAR_LEGEND}", f"The stars use {results.errors} standard errors."]
    if left_out := int(glance["left_out"].sum()):
        notes.append(f"{counted(left_out, 'row')} left out.")
    if degenerate := count - glance["reason"].null_count():
        notes.append(f"{counted(degenerate, 'group')} with undefined results; the column reason says why.")
    hidden = [
        counted(n, f"more {what}") for n, what in [(count - most, "group"), (len(terms) - _MOST_TERMS, "term")] if n > 0
    ]
    if hidden:
        notes.append(f"Not shown: {' and '.join(hidden)}. The tidy and glance tables, or --json, have them all.")
    title = f"{results.formula}, by {', '.join(results.by)}: {counted(count, 'group')}"
    return title, [list(row) for row in zip(*lines, strict=True)], notes


def _numbers(values: Vector) -> list[str]:
    return [cell.replace("NaN", "NA") for cell in common_format(without_noise(values.tolist(), 13), 4)]
