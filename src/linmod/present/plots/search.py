"""The path of a model search."""

import numpy as np
from matplotlib.axes import Axes

from linmod.arrays import Vector
from linmod.errors import LinmodError, counted
from linmod.fit import Fit
from linmod.present.numbers import common_format
from linmod.present.plots import marks
from linmod.present.plots.axes import padded
from linmod.present.plots.panel import BLUE, GREY, VERMILION, Panel
from linmod.present.plots.text import unquoted
from linmod.selection.criteria import TITLES

_MOST_STEPS = 100
_SIGNS = {"add": "+", "drop": "−"}


def _distinct_texts(values: Vector) -> list[str]:
    """In one notation, and with the digits to show how the values differ."""
    finite = values[np.isfinite(values)]
    spread = np.ptp(finite) if len(finite) else 0
    digits = int(np.clip(np.log10(np.abs(finite).max() / spread) + 3, 4, 10)) if spread else 5
    texts = common_format(values.tolist(), digits)
    return [text.replace("-", "−") * bool(np.isfinite(value)) for text, value in zip(texts, values, strict=True)]


def selection(fit: Fit) -> Panel:
    if fit.search is None:
        raise LinmodError("this model was not chosen by a search. Plot the result of step() or rfe().")
    history, description = fit.search.history, fit.search.description
    criterion, actions = history["criterion"][-1], history["action"]
    # A p-value or an F belongs to one move, and traces no path; the residual sum of squares does.
    is_of_models = criterion in TITLES and criterion != "p"
    values = np.array(history["value" if is_of_models else "rss"], dtype=np.float64)
    steps = [
        f"{_SIGNS[action]} {unquoted(term)}" if term else "Start"
        for action, term in zip(actions, history["term"], strict=True)
    ]
    shown = np.arange(len(steps))
    subtitle = f"Each move of the {description}."
    if len(steps) > _MOST_STEPS:
        shown = np.delete(shown, slice(_MOST_STEPS // 2, -_MOST_STEPS // 2))
        subtitle += f" The {len(steps) - _MOST_STEPS:,} in the middle are left out."
    x, y = values[shown], np.arange(len(shown))

    def paint(ax: Axes) -> None:
        ax.set_xlim(padded(x, margin=0.08))
        marks.line(ax, x, y, "path", GREY, 1.2, zorder=2.5)
        marks.dots(ax, x, y, "steps", BLUE, 1, alpha=1)
        marks.dots(ax, x[-1:], y[-1:], "chosen", VERMILION, alpha=1, marker="D", markersize=6.5)

    moves = {"added": actions.count("add"), "dropped": actions.count("drop")}
    done = " and ".join(f"{verb} {counted(count, 'term')}" for verb, count in moves.items() if count)
    label = TITLES[criterion] if is_of_models else "Residual sum of squares"
    texts = _distinct_texts(x)
    title = f"The search {done or 'kept the model as it was'}"
    return Panel(title, subtitle, label, "", paint, y_levels=[steps[k] for k in shown], y_values=texts)
