"""Plots with a line for each coefficient or term."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FixedLocator, FuncFormatter, NullLocator

from linmod.arrays import Mask, Vector
from linmod.diagnostics import collinearity
from linmod.diagnostics.findings import SIGNIFICANCE
from linmod.diagnostics.overlap import NOTABLE as HIGH_VIF
from linmod.diagnostics.overlap import main_effects, overlaps
from linmod.errors import LinmodError
from linmod.fit import Fit
from linmod.inference.coefficients import tidy
from linmod.inference.options import Names
from linmod.inference.standardized import standardized as betas
from linmod.present import findings_design
from linmod.present.numbers import stars
from linmod.present.plots import marks
from linmod.present.plots.axes import padded
from linmod.present.plots.choosing import chosen, coefficients_by_term
from linmod.present.plots.panel import BLUE, GREY, VERMILION, Panel, Sheet
from linmod.present.plots.terms import require_predictors
from linmod.present.plots.text import brief, number, unquoted
from linmod.present.plots.verdicts import titled

MOST_LINES, _FEW_LINES = 100, 10


def _lollipops(ax: Axes, x: Vector, low: Vector, high: Vector, filled: Mask, colours: tuple[str, str]) -> None:
    """Filled marks in the first colour, and hollow ones in the second."""
    y = np.arange(len(x))
    ax.hlines(y, low, high, colors=np.where(filled, *colours).tolist(), linewidths=1.6, gid="intervals", zorder=2.8)
    for rows, colour, face in ((filled, colours[0], colours[0]), (~filled, colours[1], "white")):
        look: dict[str, Any] = {"markersize": 5.5, "markerfacecolor": face, "markeredgewidth": 1.2, "alpha": 1}
        marks.dots(ax, x[rows], y[rows], "estimates", colour, **look)


def coefficients(fit: Fit, *, terms: Names = None, standardized: bool = False, level: float = 0.95) -> Sheet:
    table = betas(require_predictors(fit), level) if standardized else tidy(fit, level)
    every = list(table["term"])
    if not every:
        raise LinmodError("the model has no coefficients to draw. Add an intercept or a predictor.")
    slopes = every[1:] if fit.design.layout.intercept and not standardized else every
    choices = every if terms is not None else slopes or every
    names, footnote = chosen(fit, terms, choices, coefficients_by_term(fit), MOST_LINES)
    rows = [every.index(name) for name in names]
    estimate, low, high, p_values = (
        np.asarray(table[key])[rows] for key in ("estimate", "conf_low", "conf_high", "p_value")
    )
    p_values = np.where(fit.is_perfect, np.nan, p_values)  # rounding error is no evidence
    clear = p_values < 1 - level

    def paint(ax: Axes) -> None:
        ax.set_xlim(padded(estimate, low, high, 0))
        marks.guide(ax, [0, 0], [-1, len(names)])
        _lollipops(ax, estimate, low, high, clear, (BLUE, GREY))

    count = int(clear.sum())
    share = "All" if count == len(names) > 2 else f"{count or 'None'} of"
    title = f"{share} {len(names)} coefficients {'differ' if count > 1 else 'differs'} clearly from zero"
    if len(names) == 1:
        title = f"{brief(names[0])} {'differs' if count else 'does not differ clearly'} from zero"
    if np.isnan(p_values).all():
        title = "The estimates cannot be tested"
    values = [
        "aliased" if np.isnan(value) else f"{number(value)} {stars(p_value).strip('.')}".strip()
        for value, p_value in zip(estimate.tolist(), p_values.tolist(), strict=True)
    ]
    errors = "" if fit.covariance.middle is None else f" ({fit.covariance.name})"
    subtitle = f"{100 * level:g}% intervals{errors}. * p < {SIGNIFICANCE}, ** p < 0.01, *** p < 0.001."
    x_label = "Standardized estimate" if standardized else "Estimate"
    return Sheet(
        [Panel(title, subtitle, x_label, "", paint, y_levels=list(map(unquoted, names)), y_values=values)],
        footnote=footnote,
    )


def vif(fit: Fit) -> Panel:
    table = collinearity.vif(require_predictors(fit))
    # GVIF^(1/df) is the VIF itself for a term of one column, and is on the same scale for a wider one.
    sizes = table["adjusted"].to_numpy() ** 2
    panel = _inflation(fit, table["term"].to_list(), sizes, MOST_LINES, "term")
    finding = findings_design.collinearity(fit, None)  # not the whole of `check`, which would pass over the rows
    if finding.status == "ok" and len(main_effects(fit)) < len(sizes) and (sizes >= HIGH_VIF).any():
        return replace(panel, title="Products and powers overlap their parts, by design")
    return replace(panel, title=finding.headline, status=finding.status)


def overlap(fit: Fit) -> Panel | None:
    """The VIFs that the check judges by: those among the main effects, if there are several."""
    found, is_all = overlaps(fit, 0), len(main_effects(fit)) == len(fit.design.terms.terms)
    names, sizes = [each.term for each in found], np.array([each.vif for each in found])
    panel = _inflation(fit, names, sizes, _FEW_LINES, "term" if is_all else "main effect")
    return titled(panel, fit, "collinearity") if found else None


def _inflation(fit: Fit, names: Sequence[str], every: Vector, most: int, noun: str) -> Panel:
    rows = np.argsort(-np.nan_to_num(every, nan=np.inf), kind="stable")[:most]
    sizes = every[rows]
    top = 1.25 * float(np.fmax.reduce(sizes, initial=HIGH_VIF))

    def paint(ax: Axes) -> None:
        decades = int(np.log10(top))
        ticks = [1, 2, 5, 10, 20, 50] if top < 80 else 10.0 ** np.arange(0, decades + 1, decades // 4 + 1)
        ax.set_xscale("log")
        ax.xaxis.set(major_locator=FixedLocator(list(ticks)), minor_locator=NullLocator())
        ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: number(value) if value < 1e4 else f"{value:.0e}"))
        ax.set_xlim(top**-0.025, top)
        marks.guide(ax, [HIGH_VIF] * 2, [-1, len(rows)], "limit", VERMILION)
        _lollipops(ax, sizes, np.ones(len(rows)), sizes, sizes >= HIGH_VIF, (VERMILION, BLUE))

    subtitle = f"How much the other {noun}s inflate each one's variance."
    if len(rows) < len(every):
        subtitle += f" The largest {len(rows)} of {len(every):,}."
    x_label = "VIF" if all(len(span) == 1 for span in fit.design.spans) else "VIF per degree of freedom"
    values = ["aliased" if np.isnan(size) else number(size) for size in sizes.tolist()]
    return Panel("", subtitle, x_label, "", paint, y_levels=[unquoted(names[k]) for k in rows], y_values=values)
