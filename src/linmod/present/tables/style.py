"""The options of a table, checked, and how they turn an estimate into cells."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

from linmod.errors import LinmodError, choose
from linmod.inference.options import check_count
from linmod.present.tables.cells import Cell

UNCERTAINTIES = ("se", "ci", "t", "p", "none")
MEASURES = {
    "nobs": "Observations",
    "r_squared": "R²",
    "adj_r_squared": "Adjusted R²",
    "sigma": "Residual std. error",
    "statistic": "F",
    "df_residual": "Residual df",
    "log_lik": "Log-likelihood",
    "aic": "AIC",
    "bic": "BIC",
}
USUAL_MEASURES = ("nobs", "r_squared", "adj_r_squared", "sigma", "aic")
USUAL_STARS = (0.05, 0.01, 0.001)

_USUAL_DECIMALS, _MOST_DECIMALS, _LARGEST_FIXED = 3, 7, 1e12


@dataclass(frozen=True)
class Style:
    uncertainty: str = "se"
    level: float = 0.95
    stars: tuple[float, ...] = USUAL_STARS  # the p-values below which there are one, two, ... stars
    digits: int | None = None

    def notation(self, estimate: float, error: float = math.nan) -> str:
        """The format of an estimate and its error. Unless digits are given, the error keeps two of its own."""
        if self.digits is not None:
            return f".{self.digits}f"
        size = error if error > 1e-9 * abs(estimate) else abs(estimate)
        needed = 1 - math.floor(math.log10(size)) if 0 < size < math.inf else 0
        if needed > _MOST_DECIMALS or max(abs(estimate), size) >= _LARGEST_FIXED:
            return f".{_USUAL_DECIMALS}e"
        return f".{max(needed, _USUAL_DECIMALS)}f"

    def marks(self, p_value: float) -> str:
        return "*" * sum(p_value < limit for limit in self.stars)

    def cells(self, row: Mapping[str, float]) -> tuple[Cell, Cell]:
        """A row of the tidy table as its estimate, and what stands under it."""
        estimate, error, p_value = row["estimate"], row["std_error"], row["p_value"]
        if math.isnan(estimate):
            return Cell("aliased"), Cell()
        notation = self.notation(estimate, error)
        above = Cell(format(estimate, notation), estimate, self.marks(p_value))
        if self.uncertainty == "none" or math.isnan(error):
            return above, Cell()
        if self.uncertainty == "ci":
            return above, Cell(f"[{row['conf_low']:{notation}}, {row['conf_high']:{notation}}]")
        if self.uncertainty == "p" and p_value < 0.001:
            return above, Cell("(<0.001)")
        beneath = {"se": (error, notation), "t": (row["statistic"], ".2f"), "p": (p_value, ".3f")}
        value, notation = beneath[self.uncertainty]
        return above, Cell(f"({value:{notation}})", value) if math.isfinite(value) else Cell()

    def legend(self) -> list[str]:
        beneath = {
            "se": "Standard errors in parentheses.",
            "ci": f"{100 * self.level:g}% confidence intervals in brackets.",
            "t": "t statistics in parentheses.",
            "p": "p-values in parentheses.",
        }
        marks = ", ".join(f"{'*' * count} p < {limit:g}" for count, limit in enumerate(self.stars, start=1))
        return [line for line in (beneath.get(self.uncertainty), marks) if line]


def checked_style(uncertainty: object, level: float, stars: Any, digits: object) -> Style:
    decimals = None if digits is None else check_count("digits", digits, 0, 15)
    limits = (USUAL_STARS if stars else ()) if isinstance(stars, bool) else stars
    if not isinstance(limits, Sequence) or not all(isinstance(p, Real) and 0 < float(p) < 1 for p in limits):
        raise LinmodError(f"stars must be True, False or p-values such as (0.1, 0.05, 0.01), not {stars!r}.")
    kind = choose("uncertainty", uncertainty, UNCERTAINTIES)
    return Style(kind, level, tuple(sorted(set(limits), reverse=True)), decimals)


def texts(option: str, given: object) -> list[str]:
    """One text or several, as a list."""
    items = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not all(isinstance(item, str) for item in items):
        raise LinmodError(f"{option} must be text, not {given!r:.60}.")
    return [str(item) for item in items]
