"""The evidence for `check`: which passes are made, in what order, and what one finding means for another."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from linmod.arrays import Mask
from linmod.diagnostics.curvature import Bend, curvature
from linmod.diagnostics.findings import ALARM_LEVEL, SIGNIFICANCE
from linmod.diagnostics.flagged import Cutoffs, Listed, Standouts, outlier_limit, standouts
from linmod.diagnostics.patterns import Patterns, fitted_axis, patterns, predictor_axes
from linmod.diagnostics.refit import refit_without
from linmod.diagnostics.robust import hc3_errors, is_robust
from linmod.diagnostics.robustness import robustness
from linmod.diagnostics.shape import Shape, shape
from linmod.diagnostics.spread import Spread, spread
from linmod.errors import LinmodError
from linmod.fit import Fit
from linmod.inference.coefficients import tidy
from linmod.inference.distributions import t_p_value

NOTABLE_SHARE, SERIOUS_SHARE = 0.02, 0.25  # of the residual sum of squares, in the outliers
GROSS = 2.5  # times the Bonferroni limit: a value this far out is worth a look in data of any size
HIGH_LEVERAGE, TIMES_THE_MEAN = 0.5, 5
_TINY_LEVERAGE = 0.01
_MOST_SET_ASIDE = 20
_SMALL_CELLS = 200_000  # below this, a further pass costs next to nothing
_MOST_CELLS = 200_000_000


@dataclass(eq=False)
class Assessment:
    """Each part is computed when it is first needed. The fit must have its rows, and residuals."""

    fit: Fit
    cutoffs: Cutoffs

    @cached_property
    def rows(self) -> Standouts:
        return standouts(self.fit, self.cutoffs)

    @cached_property
    def outlier_share(self) -> float:
        return min(self.rows.outlier_squares / self.fit.df_residual, 1.0)

    def _outliers_beyond(self, allowance: float) -> bool:
        worst = self.rows.most_rstudent / allowance
        matters = self.outlier_share >= NOTABLE_SHARE or worst > GROSS * outlier_limit(self.fit)
        return matters and worst > outlier_limit(self.fit, ALARM_LEVEL)

    @cached_property
    def rest(self) -> Fit:
        """The fit whose patterns are judged. A few outliers are set aside, or they would fail every check."""
        fit, count = self.fit, len(self.rows.outliers)
        if not self._outliers_beyond(1) or count > min(max(fit.nobs // 100, 2), _MOST_SET_ASIDE):
            return fit
        try:
            rest = refit_without(fit, self.rows.outliers.positions)
        except LinmodError:  # they were all the rows of a level, say
            return fit
        return rest if rest.df_residual > 1 else fit

    @cached_property
    def patterns(self) -> Patterns:
        rest = self.rest
        return patterns(rest, predictor_axes(rest) + fitted_axis(rest), self.rows.most_hat > _TINY_LEVERAGE)

    @cached_property
    def spread(self) -> Spread | None:
        return None if self.rest.is_perfect else spread(self.patterns)

    @property
    def is_uneven(self) -> bool:
        return self.spread is not None and self.spread.is_uneven

    @cached_property
    def bends(self) -> list[Bend]:
        if self.rest.is_perfect:
            return []
        doubtful = is_robust(self.fit) or (self.spread is not None and self.spread.p_value < SIGNIFICANCE)
        return curvature(self.rest, self.patterns, doubtful)

    @property
    def is_curved(self) -> bool:
        return bool(self.bends) and self.bends[0].status != "ok"

    @cached_property
    def shape(self) -> Shape | None:
        return None if self.rest.is_perfect else shape(self.patterns, self.rest is not self.fit)

    @property
    def allowance(self) -> float:
        """How many times the usual spread is normal where the residuals spread most."""
        return 1 + 2 * self.spread.variation if self.spread and (self.is_uneven or is_robust(self.fit)) else 1.0

    @property
    def has_outliers(self) -> bool:
        """An uneven spread excuses a large residual, unless its row also sways the fit."""
        sways = not self.cutoffs.chosen and np.isin(self.rows.outliers.positions[:1], self.influential.positions).any()
        return self._outliers_beyond(1 if sways else self.allowance)

    @cached_property
    def hc3_effect(self) -> tuple[str, float] | None:
        """The coefficient whose standard error HC3 changes most, and the ratio."""
        own = tidy(self.rest)
        ratios = hc3_errors(self.rest) / own["std_error"]
        changes = np.nan_to_num(np.abs(np.log(np.maximum(ratios, 1e-9))), nan=-1.0)
        changes[: int(self.fit.design.layout.intercept)] = -1
        if changes.max(initial=-1) < 0:
            return None
        return own["term"][int(changes.argmax())], float(ratios[changes.argmax()])

    @cached_property
    def robustness(self) -> pl.DataFrame | None:
        """The table of `robustness`, where it is cheap or a row moves a slope far."""
        cells, rows = self.fit.tally.used * self.fit.solution.width, self.rows.flagged
        is_wanted = cells <= _SMALL_CELLS or (
            (self._moves_far(rows) & self._of_numbers(rows)).any() and cells <= _MOST_CELLS
        )
        return robustness(self.fit, cutoffs=self.cutoffs) if is_wanted else None

    @cached_property
    def fragile(self) -> Mask:
        """The slopes whose significance changes with one row, with the flagged rows, or with HC3 errors."""
        fragile = np.zeros(self.fit.solution.width, dtype=bool)
        if (table := self.robustness) is not None:
            significant = pl.col("p_value") < SIGNIFICANCE
            others = ["p_without_flagged"] + ["p_robust"] * (not is_robust(self.fit))
            changes = [(pl.col(name) < SIGNIFICANCE) != significant for name in others]
            fragile[:] = table.select(pl.any_horizontal(pl.col("flips") > 0, *changes).fill_null(False)).to_series()
            fragile[: int(self.fit.design.layout.intercept)] = False
        return fragile

    def _moves_far(self, rows: Listed) -> Mask:
        return np.asarray((np.abs(rows.dfbetas) > 1) & (rows.moved >= 0))

    def _of_numbers(self, rows: Listed) -> Mask:
        """Whether each row moves a numeric predictor's slope. A small group's mean plainly rests on its few rows."""
        return np.append(~self.fit.design.layout.discrete, False)[rows.moved]

    @cached_property
    def influential(self) -> Listed:
        """The flagged rows that call for an alarm, since a true model has some large DFBETAS too."""
        fit, rows = self.fit, self.rows.flagged
        if self.cutoffs.chosen:
            return rows
        if not len(rows := rows[self._moves_far(rows)]):
            return rows
        # Bonferroni's bound, with each row's part of the chance in proportion to its leverage.
        chance = t_p_value(rows.rstudent / self.allowance, fit.df_residual - 1) * fit.solution.rank
        surprising = chance < ALARM_LEVEL * rows.hat
        remote = rows.hat > max(HIGH_LEVERAGE, TIMES_THE_MEAN * fit.solution.rank / fit.nobs)
        if (table := self.robustness) is None:
            remote[:] = False
        else:  # a remote row matters if a significant slope depends on trusting it
            p_value, p_robust, flips = table.select("p_value", "p_robust", "flips").to_numpy()[rows.moved].T
            remote &= (p_value < SIGNIFICANCE) & (p_robust >= SIGNIFICANCE) & (flips > 0)
        return rows[surprising | (self._of_numbers(rows) & (remote | (rows.hat == 1)))]
