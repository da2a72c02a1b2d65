"""The findings on single rows: outliers and influence."""

import math
from functools import partial
from typing import Any

import numpy as np

from linmod.design.variables import Categorical
from linmod.diagnostics.assessment import SERIOUS_SHARE, Assessment
from linmod.diagnostics.findings import ALARM_LEVEL, SIGNIFICANCE, Finding, Status
from linmod.diagnostics.flagged import Cutoffs, Listed
from linmod.diagnostics.influence import Scale
from linmod.diagnostics.refit import subset_rows
from linmod.diagnostics.robust import is_robust
from linmod.errors import counted
from linmod.fit import Fit
from linmod.present.phrases import finding, names, number, p_is, percent, row_names, titled

_MOST_IN_A_CALL = 10
_MOST_NAMED = 20  # of the rows beyond a chosen cut-off

_on_outliers = partial(finding, "outliers")
_on_influence = partial(finding, "influence")


def _listing(fit: Fit, rows: Listed) -> dict[str, tuple[Any, ...]]:
    return {
        "rows": tuple(fit.ids(rows.positions).to_list()) if len(rows) else (),
        "positions": tuple(rows.positions.tolist()),
    }


def _sentence(text: str) -> str:
    return "R" + text[1:] if text.startswith(("row ", "rows ")) else text


def outliers(found: Assessment) -> Finding:
    fit, rows, count = found.fit, found.rows.outliers, found.rows.outlier_count
    worst, listing = found.rows.most_rstudent, _listing(fit, rows)
    p_value = float(Scale.of(fit).bonferroni(np.array(worst)))
    evidence = {"count": count, "largest": worst, "p_adjusted": p_value, "share": found.outlier_share}
    distance = f"{number(worst)} standard errors" if worst < 1e6 else "immeasurably far"
    measured = f"{distance} from what the other rows predict (Bonferroni {p_is(p_value)})"
    if not len(rows):
        farthest = row_names(fit.ids(-np.array(found.rows.most_distant[1:])).to_list())
        text = f"The farthest, {farthest}, is {measured}. Among {counted(fit.nobs, 'row')}, chance can do that."
        return _on_outliers("ok", "No outliers", text, evidence=evidence)
    ids = listing["rows"]
    text = _sentence(f"{row_names(ids[:1])} is {measured}.")
    if len(ids) > 1:
        text += f" Also far out: {row_names(ids[1:], total=count - 1 if len(ids) > 6 else None)}."
    holder = "It holds" if len(ids) == 1 else "Together they hold"
    share = f"{holder} {percent(found.outlier_share)} of the residual variation"
    if not found.has_outliers:
        if found.is_uneven:
            text += " The uneven spread can account for that (see variance)."
        else:
            text += " That is borderline." if p_value >= ALARM_LEVEL else f" {share}, too little to matter to the fit."
        return _on_outliers("ok", "No outlier that matters", text, "fit.exceptions()", evidence=evidence, **listing)
    status: Status = "problem" if found.outlier_share >= SERIOUS_SHARE else "warning"
    headline = (
        _sentence(titled("{} is an outlier", row_names(ids[:1])))
        if len(ids) == 1
        else f"{count:,.0f} rows are outliers"
    )
    text += f" {share}, which widens every interval."
    shape = None if found.is_uneven else found.shape
    if shape is not None and shape.is_trimmed and shape.status != "ok" and shape.kurtosis > 0:
        text += " The other residuals have a long tail too, so these values may be sound (see normality)."
    text += " Look for an error in the data before leaving any row out."
    text += " The curve may be the cause, so mend that first." if found.is_curved else ""
    return _on_outliers(status, headline, text, "fit.exceptions()", evidence=evidence, **listing)


def influence(found: Assessment) -> Finding:
    fit, rows, flagged = found.fit, found.influential, found.rows.flagged
    evidence = {
        "count": found.rows.flagged_count,
        "largest_leverage": found.rows.most_hat,
        "largest_cooks_d": found.rows.most_cooks_d,
    }
    fragile = [fit.design.names[j] for j in np.flatnonzero(found.fragile)]
    if not len(rows):
        text = f"No row is beyond {_limits(found.cutoffs)}."
        if not found.cutoffs.chosen:
            text = "No row moves a coefficient by more than its standard error."
            if len(flagged) and abs(flagged.dfbetas[0]) > 1:
                text = f"{_effect(fit, flagged[:1])} A true model can do as much with these predictors."
        text += f" The largest Cook's distance is {number(found.rows.most_cooks_d)}."
        text += "".join(_fragility(found, term) for term in fragile[:2])
        step = "fit.robustness()" if fragile else None
        return _on_influence("ok", "No row sways the fit unduly", text, step, terms=tuple(fragile), evidence=evidence)
    listing, moved = _listing(fit, rows), [fit.design.names[j] for j in rows.moved if j >= 0]
    ids, text = listing["rows"], _effect(fit, rows[:1])
    headline = titled("The fit leans on {}", row_names(ids[:1]) if len(ids) == 1 else counted(len(ids), "row"))
    if found.cutoffs.chosen:
        count = found.rows.flagged_count
        headline = f"{counted(count, 'row')} beyond the cut-offs"
        listed = row_names(ids, _MOST_NAMED, count if len(ids) > _MOST_NAMED else None)
        text = f"Beyond {_limits(found.cutoffs)}: {listed}. {text}"
    elif len(ids) > 1:
        text += f" Also influential: {row_names(ids[1:])}."
    if rows.hat[0] < 1:
        text += "".join(_fragility(found, term) for term in [term for term in fragile if term in moved][:2])
    decides = rows.hat[0] == 1 or (abs(rows.dfbetas[0]) > 2 and rows.cooks_d[0] > 1)
    status: Status = "problem" if decides and abs(rows.dfbetas[0]) > 1 else "warning"
    step = _without_step(fit, rows)
    return _on_influence(status, headline, text, step, terms=tuple(dict.fromkeys(moved)), evidence=evidence, **listing)


def _limits(cutoffs: Cutoffs) -> str:
    limits = {"leverage": cutoffs.hat, "Cook's distance": cutoffs.cooks_d, "DFBETAS": cutoffs.dfbetas}
    return " or ".join(f"{name} {number(limit, 3)}" for name, limit in limits.items() if limit < math.inf)


def _effect(fit: Fit, row: Listed) -> str:
    """What deleting one row does to the coefficient that it moves most."""
    name, column = row_names(fit.ids(row.positions).to_list()), int(row.moved[0])
    if column < 0:
        return ""
    term, estimate = fit.design.names[column], float(fit.solution.coefficients[column])
    if row.hat[0] == 1:
        return f"The coefficient of {term} rests on {name} alone (leverage 1): the other rows say nothing of it."
    without = estimate - float(row.change[0] * np.linalg.norm(fit.solution.inverse[column]))
    digits = next((d for d in range(2, 8) if number(estimate, d) != number(without, d)), 2)
    measures = f"leverage {number(row.hat[0])}, Cook's distance {number(row.cooks_d[0])}"
    change = f"from {number(estimate, digits)} to {number(without, digits)}"
    return f"Without {name} ({measures}), the coefficient of {term} goes {change}."


def _fragility(found: Assessment, term: str) -> str:
    assert found.robustness is not None
    row = found.robustness.row(found.fit.design.names.index(term), named=True)
    significant, parts = row["p_value"] < SIGNIFICANCE, []
    if not is_robust(found.fit) and (row["p_robust"] < SIGNIFICANCE) != significant:
        parts.append(f"HC3 errors give {p_is(row['p_robust'])}")
    if row["flips"]:
        which = "one row" if row["flips"] == 1 else f"any one of {row['flips']:,} rows"
        parts.append(f"deleting {which} takes it {'past' if significant else 'below'} {SIGNIFICANCE}")
    if not parts:
        parts.append(f"without the flagged rows it has {p_is(row['p_without_flagged'])}")
    return f" The conclusion on {term} is fragile: it has {p_is(row['p_value'])}, but {names(parts)}."


def _without_step(fit: Fit, rows: Listed) -> str:
    """The call that refits without the rows, if a subset can say so in a line."""
    listed = subset_rows(fit)
    most = min(_MOST_IN_A_CALL, len(listed or ()) + fit.df_residual - 1)
    has_factors = any(isinstance(variable, Categorical) for variable in fit.design.variables.values())
    empties_a_level = has_factors and rows.hat.sum() >= 1  # a level's leverages add up to 1 or more
    if listed is None or any(k > 0 for k in listed) or len(listed) + len(rows) > most or empties_a_level:
        return "fit.robustness()"
    numbers = sorted([*(-k for k in listed), *(rows.positions + 1).tolist()])
    return f'fit.update(subset="-c({", ".join(map(str, numbers))})")'
