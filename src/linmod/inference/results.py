"""The result of a test."""

import math
from dataclasses import dataclass, fields
from html import escape
from typing import Any, ClassVar

from linmod.arrays import EPSILON
from linmod.data.notebook import notebook_html


@dataclass(frozen=True, repr=False, kw_only=True)
class TestResult:
    """A test's numbers: None where the test has no such number, and NaN where the data leave it undefined.

    A subclass may add fields, which print too if it is declared with `repr=False`.
    """

    __test__: ClassVar[bool] = False  # pytest would collect it by its name

    statistic: float
    df: float | None = None  # of an F test, the numerator's
    df_residual: float | None = None  # an F test's denominator
    p_value: float
    critical_value: float | None = None  # beyond it, the test rejects at `alpha`
    alpha: float = 0.05
    method: str
    null: str = ""  # the null hypothesis, in words
    symbol: str = "statistic"  # such as "F"

    def to_dict(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self) if each.name != "symbol"}

    def _lines(self) -> list[str]:
        degrees = " and ".join(f"{df:.15g}" for df in (self.df, self.df_residual) if df is not None)
        p_value = "< 2.2e-16" if self.p_value < EPSILON else f"= {_shown(self.p_value, 4)}"
        lines = [self.method, *([f"Null hypothesis: {self.null}"] if self.null else [])]
        lines.append(f"{self.symbol} = {_shown(self.statistic)}{degrees and f' on {degrees} DF'}, p-value {p_value}")
        if self.critical_value is not None:
            lines.append(f"Critical value at the {100 * self.alpha:.4g}% level: {_shown(self.critical_value)}")
        extras = fields(self)[len(fields(TestResult)) :]
        return lines + [f"{each.name.replace('_', ' ')}: {_shown(getattr(self, each.name))}" for each in extras]

    def __repr__(self) -> str:
        return "\n".join(self._lines())

    def _repr_html_(self) -> str:
        title, *rest = map(escape, self._lines())
        return notebook_html(f"<p><strong>{title}</strong><br>{'<br>'.join(rest)}</p>")


def _shown(value: object, digits: int = 5) -> str:
    if isinstance(value, float):
        return "NA" if math.isnan(value) else f"{value:.{digits}g}"
    return str(value)
