"""The sections on whether to believe the model: checks, robustness, exceptions and confounders."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from linmod.diagnostics.assessment import Assessment
from linmod.diagnostics.confounders import confounders
from linmod.diagnostics.exceptions import exceptions
from linmod.diagnostics.findings import SIGNIFICANCE, STATUSES, Finding
from linmod.diagnostics.flagged import Cutoffs
from linmod.diagnostics.influence import has_residuals
from linmod.diagnostics.robust import is_robust
from linmod.diagnostics.robustness import robustness
from linmod.errors import LinmodError, counted
from linmod.fit import Fit
from linmod.present.diagnostic_tables import exceptions_summary
from linmod.present.findings import Findings
from linmod.present.phrases import names, row_names
from linmod.present.report.blocks import (
    Block,
    Check,
    Entry,
    Paragraph,
    Table,
    Threat,
    amount,
    aside,
    chance,
    first_of,
    on_scale,
    response_of,
    span,
)
from linmod.present.report.pictures import pictured
from linmod.views.residuals import prepare_diagnostics

_PLOTS = {
    "linearity": "residuals",
    "variance": "scale_location",
    "normality": "qq",
    "outliers": "studentized",
    "influence": "leverage",
}
_WITHOUT_PREDICTORS = {"normality": "qq", "outliers": "studentized", "influence": "cooks"}
_AMOUNTS = ("actual", "expected", "lower", "upper", "gap")
_MOST_ROWS, _MOST_TERMS = 10, 25
# Deleting each row in turn costs rows × width², which for a wide factor is far more than the fit did.
_WIDEST, _MOST_CELLS = 200, 200_000_000


@dataclass(eq=False)
class Scrutiny:
    """The evidence, each part of it gathered once for the opening and for its own section."""

    fit: Fit
    findings: Findings

    @property
    def is_possible(self) -> bool:
        return self.fit.data is not None and has_residuals(self.fit)

    def _require_rows(self) -> None:
        if self.fit.data is None:
            raise LinmodError("a saved model does not hold its rows. Fit it again to have them.")
        if not has_residuals(self.fit):
            raise LinmodError("the model fits every row exactly, or has too few to spare one.")

    @cached_property
    def _robustness(self) -> pl.DataFrame | None:
        fit = self.fit
        if not self.is_possible or (fit.solution.width > _WIDEST and fit.tally.used * fit.solution.width > _MOST_CELLS):
            return None
        assessment = Assessment(fit, Cutoffs.of(fit))
        assessment.robustness = table = robustness(fit)
        slopes = table.with_columns(fragile=pl.Series(assessment.fragile)).drop_nulls("estimate")
        return slopes.slice(int(fit.design.layout.intercept and len(slopes) > 1))

    @cached_property
    def _confounders(self) -> pl.DataFrame:
        return confounders(self.fit) if self.is_possible else pl.DataFrame()

    def threats(self) -> list[Threat]:
        """What a reader should know before acting on the conclusions, worst first."""
        found = [_threat(each) for each in self.findings if each.is_alarm]
        if len(self._confounders):
            row = self._confounders.row(0, named=True)
            text = f"{_change(row)} Whether to allow for it is a matter of what causes what, which the data cannot say."
            headline = f"The slope of {row['term']} {row['verdict']} given {row['variable']}"
            found.insert(0, Threat("warning", headline, text, "confounders"))
        told = {term for each in self.findings if each.is_alarm and each.check == "influence" for term in each.terms}
        if fragile := [term for term in self._fragile() if term not in told]:
            text = (
                f"Whether {names(fragile)} {'are' if fragile[1:] else 'is'} significant at {SIGNIFICANCE} changes with "
                "robust standard errors, or when a few rows are left out."
            )
            headline = f"{counted(len(fragile), 'conclusion')} {'are' if fragile[1:] else 'is'} fragile"
            found.append(Threat("warning", headline, text, "robustness"))
        if self.fit.search is not None:
            text = f"The {self.fit.search.description} used these same rows, so the p-values and R² are optimistic."
            found.append(Threat("warning", "The terms were chosen by a search", text, "search"))
        if not found and self.is_possible:
            passed = [each.check for each in self.findings if each.status == "ok"]
            found.append(Threat("ok", "No check found a threat", f"Passed: {names(passed, len(passed))}.", "checks"))
        unchecked = {each.headline: each for each in reversed(self.findings) if each.status == "not checked"}
        found.sort(key=lambda each: STATUSES.index(each.status))
        return found + [_threat(each) for each in reversed(unchecked.values())]

    def _fragile(self) -> list[str]:
        return [] if self._robustness is None else self._robustness.filter("fragile")["term"].to_list()

    def checks(self) -> Iterator[Block]:
        if self.is_possible:
            prepare_diagnostics(self.fit)
        for finding in self.findings:
            yield Check(finding, self._beside(finding))

    def _beside(self, finding: Finding) -> list[Block]:
        fit, kind = self.fit, _PLOTS.get(finding.check)
        if finding.check == "collinearity":
            return pictured(fit, "vif") if len(fit.design.terms.terms) > 1 else []
        if kind is None or not self.is_possible:
            return []
        # A pattern along one predictor may not show along the fitted values.
        if finding.check in ("linearity", "variance") and finding.terms and finding.terms[0] in fit.design.variables:
            return pictured(fit, "predictors", terms=finding.terms[0])
        if not fit.design.terms.terms:  # every row has the same fitted value and leverage
            return pictured(fit, kind) if (kind := _WITHOUT_PREDICTORS.get(finding.check)) else []
        return pictured(fit, kind)

    def robustness(self) -> Iterator[Block]:
        self._require_rows()
        if (found := self._robustness) is None:
            raise LinmodError("it takes long with so many rows and coefficients. fit.robustness() computes it.")
        if not len(found):
            raise LinmodError("the model has no coefficients.")
        fragile = self._fragile()
        verdict = f"Fragile: {names(fragile, 10)}." if fragile else "No slope is fragile."
        yield Paragraph(
            f"{verdict} A slope is fragile if its p-value crosses {SIGNIFICANCE} with robust (HC3) errors, "
            "without any one row, or without all the rows flagged as influential. Crossings are marked."
        )
        head = ["Term", "Estimate", "p", "Robust p", "Without one row", "Rows that flip it", "Moved most by"]
        table = Table([*head, "Without flagged"], words=(0, 6))
        for row in found.sort("fragile", descending=True, maintain_order=True).head(_MOST_TERMS).iter_rows(named=True):
            table.add(
                row["term"],
                amount(row["estimate"], 3),
                chance(row["p_value"]),
                Entry(chance(row["p_robust"]), _crosses(row, "p_robust") and not is_robust(self.fit)),
                span(row["loo_low"], row["loo_high"]),
                Entry("–" if row["flips"] is None else f"{row['flips']:,}", row["fragile"] and bool(row["flips"])),
                _row_name(row["worst_row"]),
                Entry(amount(row["estimate_without_flagged"], 3), _crosses(row, "p_without_flagged")),
            )
        yield table
        yield from first_of(len(found), "coefficients, with the fragile on top", "fit.robustness()", _MOST_TERMS)

    def exceptions(self) -> Iterator[Block]:
        self._require_rows()
        found = exceptions(self.fit, top=_MOST_ROWS)
        yield Paragraph(exceptions_summary(found, "adjusted p"))
        table = Table(["Row", "Actual", "Expected", "95% interval", "Gap", "Adjusted p"])
        scale = min(found.table["gap"].abs(), default=1.0)
        for row in found.table.iter_rows(named=True):
            actual, expected, lower, upper, gap = (on_scale(row[name], scale) for name in _AMOUNTS)
            p_value = Entry(chance(row["p_adjusted"]), row["p_adjusted"] < SIGNIFICANCE)
            table.add(_row_name(row["row"]), actual, expected, f"{lower} to {upper}", gap, p_value)
        if table.rows:
            yield table
            yield aside(f"Values of {response_of(self.fit)}, worst first. The p-value allows for the number of rows.")
        if len(table.rows) == _MOST_ROWS:
            yield from first_of(round(found.count), "exceptions", "fit.exceptions()", _MOST_ROWS)

    def confounders(self) -> Iterator[Block]:
        self._require_rows()
        caveat = "A cause that is not in the data cannot be found this way."
        if not self.fit.design.terms.terms:
            yield Paragraph("The model has no slopes to confound.")
        elif not set(self.fit.source.names) - {self.fit.id, *self.fit.columns}:
            yield Paragraph(f"The model uses every column, so there is none left to try as a control. {caveat}")
        elif not len(found := self._confounders):
            yield Paragraph(f"No unused column, added on its own, makes a slope reverse, vanish or emerge. {caveat}")
        else:
            yield Paragraph(f"Each unused column was tried as a control. {_change(found.row(0, named=True))}")
            table = Table(["Slope", "Control", "Before", "After", "It"], words=(0, 1, 4))
            for row in found.head(_MOST_ROWS).iter_rows(named=True):
                before, after = amount(row["estimate"], 3), amount(row["adjusted"], 3)
                table.add(row["term"], row["variable"], before, after, row["verdict"])
            yield table
            yield from first_of(len(found), "changes", "fit.confounders()", _MOST_ROWS)
            yield aside(f"This is exploratory. A column that follows from the response is no control. {caveat}")
            yield from pictured(self.fit, "confounder", x=found["term"][0], by=found["variable"][0])


def _threat(finding: Finding) -> Threat:
    headline = finding.headline if finding.is_alarm or finding.check != "independence" else "Are the rows independent?"
    return Threat(finding.status, headline, finding.explanation, finding.check.replace(" ", "-"))


def _change(row: dict[str, Any]) -> str:
    change = f"from {amount(row['estimate'], 3)} to {amount(row['adjusted'], 3)}"
    return f"With {row['variable']} in the model, the coefficient of {row['term']} goes {change}."


def _crosses(row: dict[str, Any], name: str) -> bool:
    return row["fragile"] and row[name] is not None and (row[name] < SIGNIFICANCE) != (row["p_value"] < SIGNIFICANCE)


def _row_name(id: object) -> str:
    return "–" if id is None else row_names([id])
