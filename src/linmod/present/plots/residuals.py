"""Plots of the residuals. Each takes its title from the check that it illustrates."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from linmod.diagnostics.flagged import outlier_limit
from linmod.fit import Fit
from linmod.inference.measures import glance
from linmod.present.plots import marks
from linmod.present.plots.axes import number_ticks, padded
from linmod.present.plots.panel import BLUE, VERMILION, Panel
from linmod.present.plots.text import brief, number
from linmod.present.plots.verdicts import axis_name, order_title, require_residuals, residual_label, titled
from linmod.views.clouds import EXTREMES
from linmod.views.quantiles import normal_plot
from linmod.views.residuals import residual_cloud, residual_counts

_FITTED = "Fitted value"
_MOST_IN_RUG = 300  # beyond this only the tails get ticks, where bars are too low to see


def residuals(fit: Fit, *, labels: bool | None = None) -> Panel:
    cloud = residual_cloud(require_residuals(fit), "residuals")
    subtitle = "Residuals against fitted values, with their trend."
    panel = Panel("", subtitle, _FITTED, residual_label(fit), marks.about_zero(cloud))
    return marks.with_rows(titled(panel, fit, "linearity"), fit, cloud, labels)


def order(fit: Fit, *, labels: bool | None = None) -> Panel:
    cloud = residual_cloud(require_residuals(fit), "order")

    def paint(ax: Axes) -> None:
        marks.about_zero(cloud)(ax)
        number_ticks(ax.xaxis, whole=True)

    panel = Panel(
        order_title(fit), "Residuals in the order of the data, with their trend.", "Row", residual_label(fit), paint
    )
    return marks.with_rows(panel, fit, cloud, labels)


def scale_location(fit: Fit, *, labels: bool | None = None) -> Panel:
    cloud = residual_cloud(require_residuals(fit), "scale_location")

    def paint(ax: Axes) -> None:
        marks.frame(ax, cloud, y=0)
        marks.scatter(ax, cloud)
        marks.smoother(ax, cloud)

    panel = Panel("", "The size of the residuals, with its trend.", _FITTED, "√|Standardized residual|", paint)
    return marks.with_rows(titled(panel, fit, "variance"), fit, cloud, labels)


def studentized(fit: Fit, *, labels: bool | None = None) -> Panel:
    cloud = residual_cloud(require_residuals(fit), "studentized")
    limit = outlier_limit(fit)
    # With few degrees of freedom the limit is so far out that showing it would flatten the data.
    is_near = limit <= 3 * np.abs(cloud.points.y).max(initial=0)

    def paint(ax: Axes) -> None:
        marks.frame(ax, cloud, y=[-limit, limit] if is_near else 0)
        marks.level(ax, 0)
        for height in (-limit, limit) if is_near else ():
            marks.level(ax, height, "limit", VERMILION)
        marks.scatter(ax, cloud)

    subtitle = f"By chance, only 1 sample in 20 has a row beyond ±{number(limit)}." if limit > 0 else ""
    panel = Panel("", subtitle, _FITTED, "Studentized residual", paint)
    return marks.with_rows(titled(panel, fit, "outliers"), fit, cloud, labels)


def qq(fit: Fit, *, labels: bool | None = None) -> Panel:
    cloud = residual_cloud(require_residuals(fit), "qq")
    normal = normal_plot(cloud)
    points = normal.points

    def paint(ax: Axes) -> None:
        z = np.linspace(points.x.min(), points.x.max(), 61)
        straight = normal.intercept + normal.slope * z[[0, -1]]
        ax.set_xlim(padded(points.x))
        ax.set_ylim(padded(points.y, straight, margin=0.09))
        marks.band(ax, z, *normal.band(z))
        marks.guide(ax, z[[0, -1]], straight)
        marks.dots(ax, *normal.middle, "quantiles", crowd=500, alpha=1, markersize=2.8)
        marks.dots(ax, points.x, points.y, crowd=min(cloud.rows, len(points.x) + len(normal.middle[0])))

    subtitle = "Normal errors keep each point in the band 95% of the time."
    panel = Panel("", subtitle, "Normal quantile", "Standardized residual", paint, obstacles=normal.middle)
    return marks.with_rows(titled(panel, fit, "normality"), fit, cloud, labels, points)


def histogram(fit: Fit) -> Panel:
    heights = residual_cloud(require_residuals(fit), "residuals").points.y
    bars = int(np.clip(2.5 * fit.nobs ** (1 / 3), 5, 80))
    edges = np.asarray(MaxNLocator(bars + 2, steps=[1, 2, 5, 10]).tick_values(heights.min(), heights.max()))
    counts = residual_counts(fit, edges)
    rug = heights if fit.tally.used <= _MOST_IN_RUG else np.delete(np.sort(heights), slice(EXTREMES, -EXTREMES))
    x = np.linspace(edges[0], edges[-1], 301)
    expected = fit.nobs * (edges[1] - edges[0]) * np.exp(-((x / fit.sigma) ** 2) / 2) / (fit.sigma * np.sqrt(2 * np.pi))

    def paint(ax: Axes) -> None:
        ax.set_xlim(padded(edges, margin=0.02))
        ax.set_ylim(0, 1.06 * max(counts.max(), expected.max()))
        number_ticks(ax.yaxis, whole=True)
        marks.bars(ax, edges, counts)
        marks.line(ax, x, expected, "normal")
        marks.line(ax, rug, np.zeros(len(rug)), "rug", BLUE, linestyle="", marker=2, markersize=5, alpha=0.6)

    subtitle = "Residuals, with the normal curve that the model assumes."
    return titled(Panel("", subtitle, residual_label(fit), "Observations", paint), fit, "normality")


def actual(fit: Fit, *, labels: bool | None = None) -> Panel:
    cloud, response = residual_cloud(fit, "actual"), axis_name(fit)

    def paint(ax: Axes) -> None:
        marks.frame(ax, cloud)
        marks.guide(ax, ax.get_xlim(), ax.get_xlim())
        marks.scatter(ax, cloud)

    share = glance(fit).r_squared_centered
    explained = "none" if not share > 0.005 else "over 99%" if 0.99 < share < 1 else f"{share:.0%}"
    title = f"The model explains {explained} of the variation in {brief(fit.design.terms.response)}"
    panel = Panel(title, "On the line, the prediction is exact.", f"Predicted {response}", f"Actual {response}", paint)
    return marks.with_rows(panel, fit, cloud, labels)
