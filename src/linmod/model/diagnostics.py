"""The methods that say how far a fit can be trusted."""

from collections.abc import Sequence

from linmod.data.output import Table
from linmod.model.core import CoreMethods
lazy from linmod.diagnostics.collinearity import measures, vif
lazy from linmod.diagnostics.confounders import confounders
lazy from linmod.diagnostics.exceptions import exceptions
lazy from linmod.diagnostics.flagged import Cutoff, Cutoffs
lazy from linmod.diagnostics.influence import augmented, dfbetas, influence
lazy from linmod.diagnostics.residual_tests import breusch_pagan, reset, shapiro
lazy from linmod.diagnostics.robustness import robustness
lazy from linmod.diagnostics.serial import DurbinWatson, durbin_watson
lazy from linmod.inference.results import TestResult
lazy from linmod.present.diagnostic_tables import Collinearity
lazy from linmod.present.findings import Findings, check


class DiagnosticMethods(CoreMethods):
    __slots__ = ()

    def check(
        self,
        order: str | None = None,
        cluster: str | None = None,
        *,
        vif: Cutoff = None,
        leverage: Cutoff = None,
        cooks: Cutoff = None,
        dfbetas: Cutoff = None,
    ) -> Findings:
        """Can this fit be trusted? One finding for each check, worst first.

        Args:
            order: The column that puts the rows in time order, to check their independence.
            cluster: The column that groups the rows, likewise.
            vif: Warn of any VIF above this. Each cut-off is a number or "textbook", which here is 5.
            leverage: Flag rows above this multiple of the mean leverage; "textbook" is 2.
            cooks: Flag rows above this Cook's distance; "textbook" is 4 / (n − k − 1).
            dfbetas: Flag rows with a larger DFBETAS; "textbook" is 2 / √n.
        """
        return check(self._fit, order, cluster, vif=vif, leverage=leverage, cooks=cooks, dfbetas=dfbetas)

    def robustness(
        self, level: float = 0.95, *, leverage: Cutoff = None, cooks: Cutoff = None, dfbetas: Cutoff = None
    ) -> Table:
        """For each coefficient: does its conclusion survive HC3 errors, or deleting one row or the flagged ones?

        `loo_low` and `loo_high` span the estimates without any one row, and `flips` counts the rows whose
        deletion changes its significance at 1 − `level`. The cut-offs choose the flagged rows, as in `check`.
        """
        fit = self._fit
        return fit.output.table(robustness(fit, level, Cutoffs.of(fit, leverage, cooks, dfbetas)))

    def exceptions(self, level: float = 0.95, top: int | None = None) -> Table:
        """The rows outside the interval that the other rows predict for them, worst first; or the `top` few.

        `by_chance` is how many rows a true model would put as far out, and `p_adjusted` the Bonferroni p-value.
        """
        return self._fit.output.table(exceptions(self._fit, level, top).table)

    def confounders(self, among: str | Sequence[str] | None = None) -> Table:
        """The slopes that reverse, vanish or emerge when one unused column, or one `among` these, is added.

        This is exploratory: whether a column should be controlled for is a matter of causes, not of the data.
        """
        return self._fit.output.table(confounders(self._fit, [among] if isinstance(among, str) else among))

    def augment(self) -> Table:
        """The data with broom's columns: .fitted, .resid, .hat, .sigma, .cooksd and .std.resid."""
        return self._fit.source.beside(augmented(self._fit))

    def influence(self) -> Table:
        """For each input row: hat, rstandard, rstudent, cooks_d, dffits and covratio."""
        return self._fit.output.rows(influence(self._fit))

    def dfbetas(self) -> Table:
        """For each input row, by how many standard errors it moves each coefficient."""
        return self._fit.output.rows(dfbetas(self._fit))

    def vif(self) -> Table:
        """Each term's variance inflation, generalised for several columns: term, df, vif, adjusted, tolerance."""
        return self._fit.output.table(vif(self._fit))

    def collinearity(self) -> Collinearity:
        """The textbook measures, as the tables `.overall`, `.columns` and `.condition_indices`."""
        return Collinearity(measures(self._fit), self._fit.output)

    def durbin_watson(self, order: str | None = None) -> DurbinWatson:
        """The two-sided test for correlation of successive errors. `order` names the time column."""
        return durbin_watson(self._fit, order)

    def breusch_pagan(self) -> TestResult:
        """The studentized test for a variance that changes with the predictors."""
        return breusch_pagan(self._fit)

    def shapiro(self) -> TestResult:
        """The Shapiro-Wilk test of the residuals' normality, for up to 5,000 observations."""
        return shapiro(self._fit)

    def reset(self) -> TestResult:
        """Ramsey's test of the model's form, with the squares and cubes of the fitted values."""
        return reset(self._fit)
