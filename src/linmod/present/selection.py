"""A search's path, its progress, and the result of cross-validation, as text."""

import math
import sys
from collections.abc import Mapping, Sequence
from html import escape
from typing import Any

from linmod.data.output import Output, Table
from linmod.errors import counted
from linmod.fit import Search
from linmod.formula.tree import deparse
from linmod.present import numbers
lazy from linmod.selection.validation import Validation

_HEADINGS = {
    "aic": "AIC",
    "bic": "BIC",
    "adj_r_squared": "Adj. R-squared",
    "cp": "Cp",
    "press": "PRESS",
    "p": "p-value",
    "partial_f": "Partial F",
}
_MOST_TERMS = 30
_FIRST_REPORT = 2.0  # seconds


def _texts(values: Sequence[float | None], digits: int) -> list[str]:
    known = [math.nan if value is None else value for value in values]
    texts = numbers.common_format(known, digits)
    return ["" if math.isnan(value) else text for value, text in zip(known, texts, strict=True)]


def _measure_texts(measure: str, values: Sequence[float | None]) -> list[str]:
    if measure == "press":
        return _texts(values, 5)
    style = {"p": ".3g", "partial_f": ".4g", "adj_r_squared": ".4f"}.get(measure, ".2f")
    return ["" if value is None or math.isnan(value) else format(value, style) for value in values]


def path_text(search: Search) -> str:
    history = search.history
    criterion = history["criterion"][0]
    moves = [
        "start" if term is None else f"{'+' if action == 'add' else '-'} {term}"
        for action, term in zip(history["action"], history["term"], strict=True)
    ]
    columns = {
        "Step": list(map(str, history["step"])),
        "Move": moves,
        "Df": ["" if df is None else str(df) for df in history["df"]],
        "Resid. Df": list(map(str, history["df_residual"])),
        "RSS": _texts(history["rss"], 5),
        _HEADINGS[criterion]: _measure_texts(criterion, history["value"]),
    }
    title = f"{search.description[0].upper()}{search.description[1:]}:"
    return "\n".join([title, *_lines(columns, left=1), *([] if len(moves) > 1 else ["No term was added or dropped."])])


def subsets_text(table: Mapping[str, Any]) -> str:
    columns = {"Size": list(map(str, table["size"])), "RSS": _texts(table["rss"], 5)}
    columns |= {_HEADINGS[name]: _measure_texts(name, table[name]) for name in ("adj_r_squared", "cp", "aic", "bic")}
    columns["Terms"] = [" + ".join(terms) for terms in table["terms"]]
    return "\n".join(["The best model of each size:", *_lines(columns, left=len(columns) - 1)])


def _lines(columns: Mapping[str, Sequence[str]], left: int) -> list[str]:
    return numbers.aligned([list(columns), *zip(*columns.values(), strict=True)], left=(left,), gap="  ")


class SubsetsProgress:
    """Reports on stderr once a search has taken a while, and then at lengthening intervals."""

    def __init__(self) -> None:
        self._due = _FIRST_REPORT

    def __call__(self, seconds: float, branches: int) -> None:
        if seconds < self._due:
            return
        hint = " Ctrl-C stops it; a smaller max_size or step() is quicker." if self._due == _FIRST_REPORT else ""
        print(f"best subsets: {branches:,} branches searched in {seconds:.0f} s.{hint}", file=sys.stderr, flush=True)
        self._due = seconds + min(seconds, 30)


class CrossValidation:
    """Held-out errors. `result["rmse"]` is that column of `metrics`."""

    def __init__(self, validation: Validation, output: Output, search: Search | None) -> None:
        self._validation, self._output = validation, output
        self._search = None if search is None else search.description

    @property
    def metrics(self) -> Table:
        """One row: mae, mse, rmse, mape, r_squared, folds, nobs, unpredictable."""
        return self._output.table({name: [value] for name, value in self._validation.metrics.items()})

    @property
    def folds(self) -> Table | None:
        """One row per fold: fold, nobs, mae, rmse, and for a selected model terms. None for plain leave-one-out."""
        return self._validation.folds and self._output.table(self._validation.folds)

    @property
    def chosen(self) -> Table | None:
        """For a selected model, how often each candidate was chosen: term, times, share, in_model."""
        return self._validation.chosen and self._output.table(self._validation.chosen)

    @property
    def r_squared(self) -> float:
        """At or below zero, the model predicts no better than the mean."""
        return float(self._validation.metrics["r_squared"])

    @property
    def rmse(self) -> float:
        return float(self._validation.metrics["rmse"])

    def __getitem__(self, name: str) -> Any:
        return self.metrics[name]

    def __repr__(self) -> str:
        metrics, _, chosen, folding = self._validation
        how = "Leave-one-out" if folding.count is None else f"{metrics['folds']}-fold"
        how += " cross-validation" + ("" if folding.group is None else f" by {deparse(folding.group)}")
        lines = [how + (":" if self._search is None else f", with {self._search} repeated in each fold:")]
        shown = {"RMSE": "rmse", "MAE": "mae", "MAPE (%)": "mape", "R-squared": "r_squared"}
        texts = {
            title: [numbers.general(metrics[name])] for title, name in shown.items() if not math.isnan(metrics[name])
        }
        lines += _lines(texts, left=-1)
        if metrics["r_squared"] <= 0:
            lines.append("On held-out rows it predicts no better than the mean.")
        if metrics["unpredictable"]:
            lines.append(
                f"Not in these figures: {counted(metrics['unpredictable'], 'observation')} that the other folds "
                "cannot predict, as when they lack a row's level."
            )
        if chosen and chosen["term"]:
            columns = {
                "Term": chosen["term"],
                "Chosen in": [f"{times} of {metrics['folds']}" for times in chosen["times"]],
                "In the model": ["yes" if is_in else "" for is_in in chosen["in_model"]],
            }
            lines += ["", *_lines({title: column[:_MOST_TERMS] for title, column in columns.items()}, left=0)]
            if len(chosen["term"]) > _MOST_TERMS:
                lines.append(f"and {len(chosen['term']) - _MOST_TERMS:,} more; see .chosen")
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        return f"<pre>{escape(repr(self))}</pre>"
