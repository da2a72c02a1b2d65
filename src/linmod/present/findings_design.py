"""The findings that need no residuals: collinearity, sample size and missing rows."""

import math
from functools import partial

from linmod.diagnostics import overlap
from linmod.diagnostics.findings import Finding, Status
from linmod.errors import counted
from linmod.fit import Fit
from linmod.inference.coefficients import aliased
from linmod.present.phrases import finding, names, number, percent, titled, update

FEW_ROWS, TOO_FEW_ROWS, RULE_OF_THUMB = 3, 2, 10  # for each coefficient
MANY_MISSING, TOO_MANY_MISSING = 0.1, 0.4

_on_collinearity = partial(finding, "collinearity")
_on_sample_size = partial(finding, "sample size")
_on_missing_rows = partial(finding, "missing rows")


def _step(fit: Fit, call: str) -> str | None:
    return None if fit.data is None else call


def collinearity(fit: Fit, chosen: float | None) -> Finding:
    limit = overlap.NOTABLE if chosen is None else chosen
    found = overlap.overlaps(fit, limit)
    high = [each for each in found if each.vif > limit]
    alarms = [each for each in high if chosen is not None or not each.is_precise]
    evidence = {"vif": {each.term: each.vif for each in found}, "cutoff": limit}
    exact = ""
    if dependent := aliased(fit):
        column, parts = next(iter(dependent.items()))
        cause = f"is an exact combination of {names(list(parts))}" if parts else "is zero in every row"
        others = f" The same goes for {names(list(dependent)[1:])}." if len(dependent) > 1 else ""
        exact = f"{column} {cause}, so it has no estimate of its own.{others} "
        if not alarms:
            text, headline = exact + "The fitted values are not affected.", titled("{} is redundant", column)
            return _on_collinearity("warning", headline, text, "fit.aliased", terms=(column, *parts), evidence=evidence)
    if not found:
        return _on_collinearity("ok", "No predictors to overlap", "The model has fewer than two predictors.")
    worst = (alarms or found)[0]
    if not high:
        text = f"The largest VIF among the main effects is {number(worst.vif)}, for {worst.term}."
        return _on_collinearity("ok", "Predictors can be told apart", text, evidence=evidence)
    text = (
        f"{exact}{worst.term} overlaps with {names(worst.partners)} (VIF {number(worst.vif)}), which makes its "
        f"standard error {number(math.sqrt(worst.vif))} times as large."
    )
    terms = (worst.term, *worst.partners)
    if not alarms:
        text += " It is estimated precisely all the same."
        return _on_collinearity("ok", "Predictors overlap, but do no harm", text, terms=terms, evidence=evidence)
    if others_above := [each.term for each in high if each is not worst]:
        text += f" Also above {number(limit)}: {names(others_above)}."
    if worst is not high[0]:
        text += f" {high[0].term} has a higher VIF, but is estimated precisely all the same."
    text += " Their separate coefficients are unsteady; predictions are not harmed. Drop one, or combine them."
    status: Status = "problem" if worst.vif > overlap.SERIOUS and not worst.is_precise else "warning"
    is_in_product = any(worst.term in term and len(term) > 1 for term in fit.design.terms.terms)
    step = "fit.vif()" if is_in_product or fit.data is None else update(f". ~ . - {worst.term}")
    headline = titled("{} overlaps other predictors", worst.term)
    return _on_collinearity(status, headline, text, step, terms=terms, evidence=evidence)


def sample_size(fit: Fit) -> Finding:
    rank = fit.solution.rank
    each, text = fit.nobs / max(rank, 1), f"{counted(fit.nobs, 'observation')} for {counted(rank, 'coefficient')}"
    evidence = {"nobs": fit.nobs, "coefficients": rank, "rows_per_coefficient": each}
    text += f", or {number(each)} for each." if rank > 1 else "."
    if each >= FEW_ROWS or fit.df_residual >= 100:
        if each < RULE_OF_THUMB:
            text += f" Below {RULE_OF_THUMB} for each, R² flatters and these checks see only gross faults."
        return _on_sample_size("ok", "Enough rows for the model", text, evidence=evidence)
    text += " The model can fit noise, so R² flatters and faults go unseen. Use fewer terms, or more rows."
    step = "fit.drop1()" if fit.design.terms.terms and fit.df_residual else "fit.glance()"
    status: Status = "problem" if each < TOO_FEW_ROWS else "warning"
    return _on_sample_size(status, "Few rows for so many coefficients", text, step, evidence=evidence)


def missing_rows(fit: Fit) -> Finding:
    tally = fit.tally
    wanted = tally.read - tally.outside_subset
    share, worst = tally.incomplete / wanted, sorted(tally.missing, key=lambda name: (-tally.missing[name], name))
    evidence = {"count": tally.incomplete, "share": share, "by_column": dict(tally.missing)}
    if not tally.incomplete:
        return _on_missing_rows("ok", "No rows are missing", "No row was lost to a missing value.", evidence=evidence)
    causes = names([f"{name} in {tally.missing[name]:,}" for name in worst])
    text = f"{tally.incomplete:,} of {counted(wanted, 'row')} ({percent(share)}) left out for missing values: {causes}."
    status: Status = "ok" if share < MANY_MISSING else "warning" if share < TOO_MANY_MISSING else "problem"
    if status != "ok":
        text += " If they differ from the other rows, the results do not speak for them."
    headline = "Few rows are missing" if status == "ok" else f"{percent(share)} of the rows are missing"
    step = _step(fit, "fit.left_out()")
    return _on_missing_rows(status, headline, text, step, terms=tuple(worst), evidence=evidence)
