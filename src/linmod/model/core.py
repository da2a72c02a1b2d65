"""The methods that read a fit: coefficients, summary, rows and predictions."""

from typing import Any, Literal

from linmod.data.inputs import as_source
from linmod.data.output import Series, Table
from linmod.design.contrasts import contrast_table
from linmod.fit import Fit
from linmod.inference import coefficients, fitted, measures, prediction
from linmod.inference.covariance import covariance_of
from linmod.inference.new_data import read_like
from linmod.present.summary import Summary, brief, summarise


class CoreMethods:
    __slots__ = ("_fit",)

    def __init__(self, fit: Fit) -> None:
        self._fit = fit

    def __repr__(self) -> str:
        return brief(self._fit)

    @property
    def formula(self) -> str:
        """The formula as R prints it, with `.` written out."""
        return self._fit.design.request.formula

    @property
    def terms(self) -> list[str]:
        """The terms' labels, in R's order."""
        return list(self._fit.design.terms.labels)

    @property
    def nobs(self) -> int:
        """The number of observations. Rows of zero weight do not count."""
        return self._fit.nobs

    @property
    def coefficients(self) -> dict[str, float]:
        """The estimates by R's names, NaN for an aliased column."""
        return dict(zip(self._fit.design.names, coefficients.estimates(self._fit).tolist(), strict=True))

    @property
    def aliased(self) -> dict[str, dict[str, float]]:
        """Each aliased column as a sum of others, such as `{"total": {"x": 1.0, "z": 1.0}}`."""
        return coefficients.aliased(self._fit)

    def summary(self) -> Summary:
        """R's summary, with the rows left out and the cause of each aliased column."""
        return summarise(self._fit)

    def tidy(self, level: float = 0.95, vcov: str | None = None, cluster: Any = None, lag: int | None = None) -> Table:
        """One row per coefficient: term, estimate, std_error, statistic, p_value, conf_low, conf_high.

        `vcov`, `cluster` and `lag` are as in `lm`. If any is given, they replace the model's own for this table.
        """
        fit = self._fit
        return fit.output.table(coefficients.tidy(fit, level, covariance_of(fit, vcov, cluster, lag)))

    def confint(self, level: float = 0.95) -> Table:
        """Confidence intervals: term, conf_low, conf_high."""
        table = coefficients.tidy(self._fit, level)
        return self._fit.output.table({name: table[name] for name in ("term", "conf_low", "conf_high")})

    def glance(self) -> Table:
        """One row of measures of the whole fit."""
        return self._fit.output.table({name: [value] for name, value in measures.glance(self._fit)._asdict().items()})

    def vcov(self) -> Table:
        """The coefficients' covariance matrix. Its rows are in the order of its columns."""
        names = self._fit.design.names
        return self._fit.output.matrix(coefficients.vcov(self._fit), names, names)

    def model_matrix(self) -> Table:
        """R's model matrix, with a row of nulls for each row left out."""
        return self._fit.output.rows(fitted.model_matrix(self._fit))

    def contrasts(self, factor: str) -> Table:
        """How a factor's levels are coded: the column `level`, then one column per contrast."""
        return self._fit.output.table(contrast_table(self._fit.design.variables, factor))

    def fitted(self) -> Series:
        """The fitted value of each input row, null where the row was left out."""
        return self._fit.output.column(fitted.fitted_values(self._fit))

    def residuals(self) -> Series:
        """The response less the fitted value, null where the row was left out."""
        return self._fit.output.column(fitted.residuals(self._fit))

    def left_out(self) -> Table:
        """Each row that the model does not use: row, reason."""
        return self._fit.output.table(fitted.left_out(self._fit))

    def predict(
        self,
        new: Any = None,
        interval: Literal["confidence", "prediction"] | None = None,
        level: float = 0.95,
        *,
        weights: Any = None,
    ) -> Series | Table:
        """Predictions for each row of `new`, or of the fitted data.

        With an `interval` the result is a table of fit, lower, upper and extrapolated, which marks a row
        further from the centre of the data than any fitted row. `weights` are the new rows' precisions,
        for the prediction interval of a weighted fit.
        """
        source = None if new is None else read_like(self._fit, as_source(new))
        table = prediction.predict(self._fit, source, interval, level, weights)
        output = self._fit.output if source is None else source.output
        return output.column(table) if interval is None else output.rows(table)
