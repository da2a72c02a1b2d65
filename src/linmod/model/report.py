"""What a model hands to a reader: the report, and the table of several models."""

from collections.abc import Mapping, Sequence
from typing import Literal

from linmod.errors import LinmodError
from linmod.model.core import CoreMethods
lazy from linmod.data.writing import PathLike
lazy from linmod.present.report.page import write_report
lazy from linmod.present.tables.style import checked_style
lazy from linmod.present.tables.table import ModelTable, side_by_side


class ReportMethods(CoreMethods):
    __slots__ = ()

    def report(
        self, path: PathLike, *, title: str | None = None, order: str | None = None, cluster: str | None = None
    ) -> None:
        """Write one self-contained HTML page: the conclusions, what threatens them, and the evidence.

        Args:
            path: The file to write, ending in .html.
            title: The page's heading.
            order: The column that puts the rows in time order, to check their independence.
            cluster: The column that groups the rows, likewise.
        """
        write_report(self._fit, path, title, order, cluster)


def table(
    *fits: CoreMethods,
    names: Sequence[str] | None = None,
    uncertainty: Literal["se", "ci", "t", "p", "none"] = "se",
    level: float = 0.95,
    stars: bool | Sequence[float] = True,
    digits: int | None = None,
    labels: Mapping[str, str] | None = None,
    omit: Sequence[str] = (),
    measures: Sequence[str] | None = None,
    title: str = "",
) -> ModelTable:
    """Models side by side, to print or to `save` as text, Markdown, HTML, LaTeX, Word or Excel.

    Args:
        fits: The models, one to a column. Each keeps its own kind of standard errors.
        names: The columns' headings; by default (1), (2) and so on.
        uncertainty: What stands under an estimate: its standard error, confidence interval, t, p or nothing.
        level: The confidence level of the intervals.
        stars: False for none, or the p-values that earn one, two and three; by default 0.05, 0.01 and 0.001.
        digits: The number of decimals; by default 3, and more where a standard error needs them.
        labels: Words for variables and levels, such as `{"wt": "Weight", "drvf": "Front"}`.
        omit: Terms to show only as Yes or No, such as fixed effects.
        measures: Any of nobs, r_squared, adj_r_squared, sigma, statistic, df_residual, log_lik, aic and bic.
        title: The caption.
    """
    if not fits or not all(isinstance(fit, CoreMethods) for fit in fits):
        raise LinmodError("table() takes one or more fitted models, as in table(first, second) or table(*models).")
    style = checked_style(uncertainty, level, stars, digits)
    return side_by_side([fit._fit for fit in fits], style, names, labels or {}, omit, measures, title)
