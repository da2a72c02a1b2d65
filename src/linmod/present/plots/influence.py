"""Plots of how much single rows move the fit."""

import numpy as np
from matplotlib.axes import Axes

from linmod.errors import LinmodError
from linmod.fit import Fit
from linmod.present.plots import marks
from linmod.present.plots.axes import number_ticks, padded
from linmod.present.plots.panel import BLUE, GREY, Panel
from linmod.present.plots.text import number
from linmod.present.plots.verdicts import require_residuals, titled
from linmod.views.clouds import Cloud
from linmod.views.residuals import residual_cloud

_COOKS = "Cook's distance"


def _cooks_cloud(fit: Fit, *names: str) -> Cloud:
    if not require_residuals(fit).solution.rank:
        raise LinmodError('the model has no coefficients for a row to move. Plot its "residuals" instead.')
    return residual_cloud(fit, *names)


def cooks(fit: Fit, *, labels: bool | None = None) -> Panel:
    cloud = _cooks_cloud(fit, "cooks")
    points, top = cloud.points, 1.12 * cloud.points.y.max() or 1.0

    def paint(ax: Axes) -> None:
        ax.set_xlim(padded(points.x, margin=0.03))
        ax.set_ylim(-top / 50, top)
        number_ticks(ax.xaxis, whole=True)
        if not cloud.is_whole and cloud.bins is not None:
            marks.density(ax, cloud.bins)
        marks.segments(ax, points.x, 0, points.y, "stems", BLUE, 1.0 if cloud.rows <= 150 else 0.4)
        marks.dots(ax, points.x, points.y, crowd=max(cloud.rows, 101))

    panel = Panel("", "How far deleting each row would move the fit.", "Row", _COOKS, paint)
    return marks.with_rows(titled(panel, fit, "influence"), fit, cloud, labels)


def _contour_levels(largest: float) -> list[float]:
    """R's 0.5 and 1, and round values about the largest distance if no row reaches those."""
    if not 0 < largest < 0.5:
        return [0.5, 1.0]
    steps = [float(f"{step}e{np.floor(np.log10(largest)):.0f}") for step in (0.5, 1, 2, 5, 10)]
    above = int(np.searchsorted(steps, largest))
    return steps[above - 1 : above + 1] + [1.0] * (largest > 0.2)


def leverage(fit: Fit, *, labels: bool | None = None) -> Panel:
    cloud, rank = _cooks_cloud(fit, "leverage", "cooks"), fit.solution.rank
    x, y = cloud.points.x, cloud.points.y
    right, (bottom, top) = min(1.12 * x.max(), 1.0) or 1.0, padded(y, 0, margin=0.12)
    hats = right * np.linspace(0.05, 1, 96) ** 2
    levels = _contour_levels(float(residual_cloud(fit, "cooks").points.y.max()))
    contours = [(each, sign * np.sqrt(each * rank * (1 - hats) / hats)) for each in levels for sign in (1, -1)]
    shown = [(each, curve) for each, curve in contours if bottom < curve[-1] < top]
    # Each value stands where its contour enters the plot if they meet on the right, as they do at a leverage of 1.
    places = [int(np.argmax(np.abs(curve) < 0.8 * min(top, -bottom))) if right > 0.9 else -1 for _, curve in shown]

    def paint(ax: Axes) -> None:
        ax.set_xlim(-right / 50, right)
        ax.set_ylim(bottom, top)
        marks.line(ax, [0, right], [0, 0], "reference", GREY, 0.6, zorder=2.5)
        for (each, curve), place in zip(shown, places, strict=True):
            marks.guide(ax, hats, curve, f"contour {each:g}")
            marks.contour_value(ax, hats[place], curve[place], number(each))
        marks.scatter(ax, cloud)

    subtitle = "Dashed: contours of Cook's distance."
    lines = np.tile(hats[::2], len(shown)), np.ravel([curve[::2] for _, curve in shown])
    words = hats[places], np.array([curve[place] for (_, curve), place in zip(shown, places, strict=True)])
    panel = Panel("", subtitle, "Leverage", "Standardized residual", paint, obstacles=lines, reserved=words)
    return marks.with_rows(titled(panel, fit, "influence"), fit, cloud, labels)


def cooks_leverage(fit: Fit, *, labels: bool | None = None) -> Panel:
    cloud, rank = _cooks_cloud(fit, "cooks_leverage", "leverage"), fit.solution.rank
    right, top = 1.12 * cloud.points.x.max() or 1.0, 1.15 * cloud.points.y.max() or 1.0
    largest = float(np.abs(residual_cloud(fit, "leverage").points.y).max())
    sizes = np.arange(1, 5) * float(f"{max(largest / 4, 1):.1g}")
    sizes = sizes[sizes < largest + sizes[0]]
    ends = np.minimum(right, top * rank / sizes**2)  # D = r² / p × h / (1 − h)
    heights = sizes**2 / rank * ends

    def paint(ax: Axes) -> None:
        ax.set_xlim(-right / 50, right)
        ax.set_ylim(-top / 50, top)
        for size, x, y in zip(sizes, ends, heights, strict=True):
            marks.guide(ax, [0, x], [0, y], f"contour {size:g}")
            marks.contour_value(ax, 0.96 * x, 0.96 * y, number(size))
        marks.scatter(ax, cloud)

    subtitle = "Dashed: contours of the standardized residual's size."
    panel = Panel("", subtitle, "Leverage / (1 − leverage)", _COOKS, paint, reserved=(0.96 * ends, 0.96 * heights))
    return marks.with_rows(titled(panel, fit, "influence"), fit, cloud, labels)
