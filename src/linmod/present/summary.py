"""The summary of a fit, in the layout of R's `summary.lm`, as text and as HTML."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np

from linmod.data.notebook import notebook_html
from linmod.design.variables import Numeric
from linmod.errors import counted
from linmod.fit import Fit
from linmod.formula.tree import deparse, quote_string
from linmod.inference import coefficients, fitted
from linmod.inference.measures import Glance, glance
from linmod.present import html, numbers
from linmod.present.phrases import is_values

_HEADER = ("", "Estimate", "Std. Error", "t value", "Pr(>|t|)", "")
_QUARTILES = ("Min", "1Q", "Median", "3Q", "Max")
_UNITS = {"date": "days since 1970-01-01", "datetime": "seconds since 1970-01-01 UTC", "duration": "seconds"}
_MOST_EXPLAINED = 20


@dataclass(frozen=True, repr=False)
class Summary:
    """Prints as R's `summary.lm`, and renders in notebooks."""

    call: str
    residual_title: str
    residuals: list[tuple[str, str]]
    residual_remark: str
    coefficient_title: str
    coefficients: list[tuple[str, ...]]
    measures: list[str]
    notes: list[str]

    def __repr__(self) -> str:
        lines = ["Call:", self.call, "", self.residual_title]
        names, values = [name for name, _ in self.residuals], [value for _, value in self.residuals]
        lines += numbers.named_values(names, values) or [self.residual_remark]
        lines += ["", self.coefficient_title]
        if self.coefficients:
            lines += numbers.aligned([_HEADER, *self.coefficients], left=(0, 5))
        lines += numbers.star_legend(row[-1] for row in self.coefficients)
        return "\n".join([*lines, "", *self.measures, *([""] if self.notes else []), *self.notes])

    def _repr_html_(self) -> str:
        parts = [f"<p><code>{escape(self.call)}</code></p>"]
        if self.residuals:
            parts.append(html.table(self.residual_title, list(zip(*self.residuals, strict=True)), left=()))
        parts.append(html.table(self.coefficient_title, [_HEADER, *self.coefficients], left=(0, 5)))
        legend = numbers.star_legend(row[-1] for row in self.coefficients)[1:]
        return notebook_html("".join([*parts, *map(html.paragraph, (legend, self.measures, self.notes))]))


def call_text(fit: Fit) -> str:
    request = fit.design.request
    roles = (
        f"{role} = {'<values>' if is_values(role, node) else deparse(node)}" for role, node in request.roles.items()
    )
    covariance = (
        f"{name} = {quote_string(value) if isinstance(value, str) else value}"
        for name, value in fit.covariance.options.items()
        if value is not None
    )
    return f"lm({', '.join([f'formula = {request.formula}', *roles, *covariance])})"


def brief(fit: Fit) -> str:
    """As R's `print.lm`."""
    values = coefficients.estimates(fit).tolist()
    texts = ["NA" if text == "NaN" else text for text in numbers.common_format(values, 4)]
    table = ["Coefficients:", *numbers.named_values(fit.design.names, texts, "  ")] if values else ["No coefficients"]
    return "\n".join(["Call:", call_text(fit), "", *table])


def summarise(fit: Fit) -> Summary:
    aliased = len(fit.solution.aliased)
    title = f"Coefficients: ({aliased} not defined because of singularities)" if aliased else "Coefficients:"
    return Summary(
        call=call_text(fit),
        residual_title="Residuals:" if fit.design.request.weights is None else "Weighted Residuals:",
        residuals=_residuals(fit),
        residual_remark=f"ALL {fit.nobs} residuals are 0: no residual degrees of freedom!",
        coefficient_title=title if fit.design.names else "No Coefficients",
        coefficients=_coefficient_rows(coefficients.tidy(fit)),
        measures=_measures(fit, glance(fit)),
        notes=notes(fit),
    )


def _residuals(fit: Fit) -> list[tuple[str, str]]:
    if not fit.df_residual:
        return []
    if fit.df_residual <= 5 and fit.data is not None and fit.tally.zero_weight <= 100:
        names, values = map(list, zip(*fitted.residuals_by_id(fit), strict=True))
    else:
        names, values = list(_QUARTILES), numbers.without_noise(fitted.residual_quartiles(fit), 5)
    return list(zip(names, numbers.common_format(values, 4), strict=True))


def estimates_text(table: Mapping[str, Any]) -> str:
    """A tidy table, laid out as in the summary."""
    return "\n".join(numbers.aligned([_HEADER, *_coefficient_rows(table)], left=(0, 5)))


def _coefficient_rows(columns: Mapping[str, Any]) -> list[tuple[str, ...]]:
    table = {name: np.asarray(column).tolist() for name, column in columns.items()}
    estimates, errors = numbers.estimates_and_errors(table["estimate"], table["std_error"])
    statistics = numbers.common_format([round(float(value), 3) for value in table["statistic"]], 4)
    p_values, marks = numbers.p_values(table["p_value"], 3), map(numbers.stars, table["p_value"])
    rows = zip(table["term"], estimates, errors, statistics, p_values, marks, strict=True)
    return [(row[0], "NA", "NA", "NA", "NA", "") if row[1] == "NaN" else row for row in rows]


def _measures(fit: Fit, measures: Glance) -> list[str]:
    lines = [f"Residual standard error: {numbers.significant(fit.sigma)} on {fit.df_residual} degrees of freedom"]
    if fit.tally.incomplete:
        count = fit.tally.incomplete
        lines.append(f"  ({count} observation{'s' * (count > 1)} deleted due to missingness)")
    if measures.df:
        r_squared, adjusted = numbers.general(measures.r_squared), numbers.general(measures.adj_r_squared)
        p_value = "NA" if math.isnan(measures.p_value) else numbers.p_values([measures.p_value], 4)[0]
        lines += [
            f"Multiple R-squared:  {r_squared},\tAdjusted R-squared:  {adjusted}",
            f"F-statistic: {numbers.general(measures.statistic)} "
            f"on {measures.df} and {fit.covariance.df:.0f} DF,  p-value: {p_value}",
        ]
        if math.isnan(measures.statistic) and fit.covariance.middle is not None and fit.df_residual:
            lines.append("There is no F test: these errors rest on too few clusters or rows for so many coefficients.")
        if not fit.design.layout.intercept:
            lines.append(
                "With no intercept, R-squared is measured from zero. "
                f"R-squared about the mean: {numbers.general(measures.r_squared_centered)}"
            )
    return lines


def notes(fit: Fit, of_rows: bool = True) -> list[str]:
    """What R's summary leaves unsaid."""
    lines = []
    if fit.covariance.middle is not None:
        lines.append(f"Standard errors, tests and intervals: {fit.covariance.name}.")
    if fit.search is not None:
        lines.append(
            f"The terms were chosen by {fit.search.description} on these same rows, so the p-values are optimistic. "
            "cross_validate() repeats the search on held-out rows."
        )
    if of_rows and (left_out := rows_note(fit)):
        lines.append(left_out)
    aliased = list(coefficients.aliased(fit).items())
    lines += [_aliased_note(name, parts) for name, parts in aliased[:_MOST_EXPLAINED]]
    if len(aliased) > _MOST_EXPLAINED:
        lines.append(f"The model's .aliased explains {len(aliased) - _MOST_EXPLAINED:,} more.")
    for label, variable in fit.design.variables.items():
        if isinstance(variable, Numeric) and variable.time:
            lines.append(f"{label} is counted in {_UNITS[variable.time]}.")
    if fit.is_perfect and fit.df_residual:
        lines.append("The fit is essentially perfect: the errors and tests reflect only rounding.")
    return lines


def rows_note(fit: Fit) -> str:
    """Empty if every row was used."""
    tally, left_out = fit.tally, fit.tally.read - fit.tally.used
    return f"Left out {left_out:,} of {counted(tally.read, 'row')}: {tally.reasons()}." if left_out else ""


def _linear_sum(parts: Mapping[str, float]) -> str:
    """'2 * x - z + 1'; the intercept stands as a bare number."""
    text = ""
    for name, weight in parts.items():
        size = numbers.general(abs(weight))
        term = size if name == "(Intercept)" else name if size == "1" else f"{size} * {name}"
        text += (" - " if weight < 0 else " + ") + term
    return text[3:] if text.startswith(" +") else "-" + text[3:]


def _aliased_note(name: str, parts: dict[str, float]) -> str:
    if not parts:
        return f"Aliased: {name} is zero in every row used."
    shown = dict(list(parts.items())[:8])
    more = f" + {counted(len(parts) - len(shown), 'more column')}" if len(parts) > len(shown) else ""
    return f"Aliased: {name} = {_linear_sum(shown)}{more}."
