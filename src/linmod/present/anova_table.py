"""Tables of F tests as text, in the layout of R's `anova`."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from linmod.present import numbers

_HEADERS = {
    "df_residual": "Res.Df",
    "rss": "RSS",
    "df": "Df",
    "sum_sq": "Sum Sq",
    "mean_sq": "Mean Sq",
    "aic": "AIC",
    "partial_eta_squared": "Partial eta sq",
    "statistic": "F value",
    "p_value": "Pr(>F)",
}


def anova_text(heading: Sequence[str], names: Sequence[str], table: Mapping[str, Sequence[Any]]) -> str:
    """The heading, then one row for each name. A missing number is a blank."""
    columns = [["", *names], *([title, *_cells(key, table[key])] for key, title in _HEADERS.items() if key in table)]
    marks = ["" if p_value is None else numbers.stars(p_value) for p_value in table["p_value"]]
    rows = list(zip(*columns, ["", *marks], strict=True))
    return "\n".join([*heading, *numbers.aligned(rows, left=(0, len(columns))), *numbers.star_legend(marks)])


def _cells(key: str, column: Sequence[Any]) -> list[str]:
    known = [float(value) for value in column if value is not None and not math.isnan(value)]
    if key == "p_value":
        texts = numbers.p_values(known, 4)
    elif key.startswith("df"):
        texts = [f"{value:.0f}" for value in known]
    elif key in ("statistic", "partial_eta_squared"):
        texts = numbers.common_format([round(value, 4) for value in known], 5)
    else:
        texts = numbers.common_format(numbers.without_noise(known, 6), 5)
    remaining = iter(texts)
    return ["" if value is None or math.isnan(value) else next(remaining) for value in column]
