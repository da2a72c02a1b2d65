"""The model's plots."""

from typing import Any

lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure

from linmod.model.core import CoreMethods
lazy from linmod.present.plots import draw


class PlotMethods(CoreMethods):
    __slots__ = ()

    def plot(self, kind: str = "diagnostics", *, ax: Axes | None = None, **options: Any) -> Figure:
        """A Matplotlib figure, titled with its finding. Keep it with `.savefig(path)`, or open it with `.show()`.

        Args:
            kind: "diagnostics", a panel of the main checks.
                Of residuals: "residuals", "qq", "scale_location", "histogram", "studentized", "order", "actual".
                Of influence: "cooks", "leverage", "cooks_leverage".
                By predictor: "predictors", "added_variable", "partial_residual", "vif".
                Of the model: "fit", "effects", "coefficients", "confounder", "selection".
            ax: Axes to draw into, for a plot of one panel.
            labels: True names every row that there is room for, False none, and None the notable ones.
            terms: The predictors or coefficients to show.
            columns: How many panels stand side by side.
            x: The predictor along the axis of "fit" and "confounder".
            by: What the lines of "fit", "effects" and "confounder" are drawn for.
            at: Values for predictors in "fit" and "effects", as in `means`.
            level: Of the intervals in "fit", "effects" and "coefficients".
            interval: The band of "fit": "confidence", "prediction" or None.
            segments: Whether "fit" joins each row to its fitted value.
            standardized: Whether "coefficients" shows beta coefficients.
        """
        return draw(self._fit, kind, ax=ax, **options)
