"""The findings on the residuals' patterns: linearity, variance, normality and independence."""

import math
from dataclasses import asdict
from functools import partial

from linmod.diagnostics import dependence, robust
from linmod.diagnostics.assessment import Assessment
from linmod.diagnostics.curvature import Bend
from linmod.diagnostics.dependence import Dependence
from linmod.diagnostics.findings import ALARM_LEVEL, SIGNIFICANCE, STATUSES, Finding, Status
from linmod.diagnostics.patterns import FITTED
from linmod.diagnostics.serial import is_in_order
from linmod.fit import Fit
from linmod.formula.tree import Name, quote_name
from linmod.present.phrases import finding, names, number, p_is, percent, quoted, row_names, titled, update

MISJUDGED = 1.25  # standard errors that are off by this factor make uneven variance a problem
_MOST_FOR_PRODUCTS = 12
_FEWEST_CLUSTERS = 20  # with fewer, clustered errors are too small, and a term for the groups is the safer remedy
_SPREADS = {
    "grows": ("Spread grows with {}", "grows with"),
    "shrinks": ("Spread shrinks with {}", "shrinks with"),
    "ends": ("Spread widens at the ends of {}", "is largest at the ends of"),
    "middle": ("Spread peaks mid-way along {}", "is largest in the middle of"),
    "groups": ("Spread differs by {}", "differs between the levels of"),
}

_on_linearity = partial(finding, "linearity")
_on_variance = partial(finding, "variance")
_on_normality = partial(finding, "normality")
_on_independence = partial(finding, "independence")


def of_shape(found: Assessment) -> list[Finding]:
    """Linearity, variance and normality, which are judged without a few outliers and then say so."""
    findings = [_linearity(found), _variance(found), _normality(found)]
    if found.rest is found.fit:
        return findings
    ids = found.fit.ids(found.rows.outliers.positions).to_list()

    def noted(each: Finding) -> Finding:
        text = f"{each.explanation} This leaves out {row_names(ids)} (see outliers)."
        more = {"terms": each.terms, "evidence": {**each.evidence, "outliers_set_aside": len(ids)}}
        return finding(each.check, each.status, each.headline, text, each.next_step, **more)

    return list(map(noted, findings))


def _hint(what: str, p_value: float) -> str:
    return f"There is a hint {what} ({p_is(p_value)}), too weak for an alarm among so many checks."


def _log_step(found: Assessment) -> str | None:
    """The call that takes the response's logarithm, where that makes sense."""
    terms = found.fit.design.terms
    is_plain = isinstance(terms.variables[terms.response or ""], Name) and not terms.offsets
    is_whole = found.rest is found.fit or found.fit.remember("positive response", lambda: _is_positive(found.fit))
    return update("log(.) ~ .") if is_plain and not found.patterns.sums.not_positive and is_whole else None


def _is_positive(fit: Fit) -> bool:
    return fit.fold(lambda rows: bool((rows.response > 0).all()), lambda a, b: a and b)


def _linearity(found: Assessment) -> Finding:
    if not found.bends:
        text = "The model leaves no curve to test: that takes a numeric predictor with several values."
        return _on_linearity("ok", "No curve left to test", text)
    bend = found.bends[0]
    label, evidence = bend.axis.label, {"share": bend.share, "p_value": bend.p_value}
    measured = f"{percent(bend.share)} of the residual variation ({p_is(bend.p_value)})"
    if bend.status == "ok":
        headline = "No sign of curvature" if bend.p_value >= SIGNIFICANCE else "No curve that is clear and large"
        text = f"No curve along a predictor helps more than chance would ({p_is(bend.p_value)})."
        if bend.p_value < ALARM_LEVEL:
            text = f"The strongest curve, along {label}, would explain {measured}: too little to matter."
        elif bend.p_value < SIGNIFICANCE:
            text = _hint(f"of a curve along {label}", bend.p_value)
        return _on_linearity("ok", headline, text, evidence=evidence)
    terms = tuple(each.axis.label for each in found.bends if each.status != "ok" and each.axis.label != FITTED)
    text = f"The residuals bend along {label}: a curve would explain {measured}."
    if label == FITTED:
        terms, headline, step = (), "Residuals bend with the fitted values", _reshaping_step(found)
        text += " No one predictor accounts for it, so an interaction is missing or the response needs another scale."
    else:
        headline, step = titled("Residuals bend with {}", label), _power_step(bend)
        text += f" They also bend along {names(terms[1:])}." if terms[1:] else ""
    text += " Predictions are too high in some ranges and too low in others, and a slope is only an average."
    return _on_linearity(bend.status, headline, text, step, terms=terms, evidence=evidence)


def _power_step(bend: Bend) -> str:
    base = f"as.numeric({bend.axis.label})" if bend.axis.is_time else bend.axis.label
    if abs(bend.axis.center) > 30 * bend.axis.unit:  # powers of a number far from zero are nearly collinear
        center = round(bend.axis.center, -math.floor(math.log10(bend.axis.unit)))
        base = f"({base} {'-' if center > 0 else '+'} {abs(center):.15g})"
    return update(f". ~ . + I({base}^2)" + (f" + I({base}^3)" if bend.needs_cube else ""))


def _reshaping_step(found: Assessment) -> str:
    design = found.fit.design
    logarithm, columns = _log_step(found), design.layout.width - design.layout.intercept
    has_room = len(design.terms.terms) > 1 and columns <= _MOST_FOR_PRODUCTS and found.fit.nobs > 2 * columns**2
    fans_out = found.spread is not None and found.is_uneven and found.spread.form == "grows"
    if logarithm and (fans_out or not has_room):
        return logarithm
    return update(". ~ .^2") if has_room else "fit.reset()"


def _variance(found: Assessment) -> Finding:
    fit, spread = found.fit, found.spread
    if spread is None:
        text = "The model has no predictor along which the residuals' size could be compared."
        return _on_variance("ok", "No spread to compare", text)
    (title, verb), evidence = _SPREADS[spread.form], asdict(spread)
    if not spread.is_uneven:
        text = "The residuals' size changes no more than chance allows"
        if spread.p_value < ALARM_LEVEL:
            text = f"The residuals' size changes by only ±{percent(spread.variation)}, too little to matter"
        headline, text = "Spread is even", f"{text} ({p_is(spread.p_value)})."
        if ALARM_LEVEL <= spread.p_value < SIGNIFICANCE:
            headline = "Spread is not clearly uneven"
            text = _hint(f"that the typical residual {verb} {spread.label}", spread.p_value)
        return _on_variance("ok", headline, text, evidence=evidence)
    terms = () if spread.label == FITTED else (spread.label,)
    headline = titled(title, spread.label if terms else "the fit")
    text = f"The typical residual {verb} {spread.label}, by ±{percent(spread.variation)} ({p_is(spread.p_value)})."
    if robust.is_robust(fit):
        text += f" The standard errors are {fit.covariance.name} and allow for that; prediction intervals do not."
        return _on_variance("ok", headline, text, terms=terms, evidence=evidence)
    if found.is_curved and spread.form == "ends" and spread.label in (found.bends[0].axis.label, FITTED):
        text += " The curve alone would do that, so mend it and check again (see linearity)."
        return _on_variance("not checked", "The curve hides the spread", text, evidence=evidence)
    status: Status = "warning"
    text += " The estimates stand, but prediction intervals are too narrow for some rows and too wide for others."
    if found.hc3_effect is not None:
        term, ratio = found.hc3_effect
        status, evidence["hc3_ratio"] = "warning" if 1 / MISJUDGED < ratio < MISJUDGED else "problem", ratio
        change = f"{percent(abs(ratio - 1))} {'larger' if ratio > 1 else 'smaller'}"
        text += f" Robust standard errors differ most for {term}, where they are {change}."
    text += " The curve may be the cause, so mend that first." if found.is_curved else ""
    step = 'fit.update(vcov="HC3")'
    return _on_variance(status, headline, text, step, terms=terms, evidence=evidence)


def _normality(found: Assessment) -> Finding:
    if (shape := found.shape) is None:
        text = "There are too few residuals to show a shape."
        return _on_normality("not checked", "Too few residuals to judge", text)
    evidence = asdict(shape)
    text = f"The residuals have skewness {shape.skewness:z.2f} and excess kurtosis {shape.kurtosis:z.2f}"
    if shape.status == "ok" and ALARM_LEVEL <= shape.p_value < SIGNIFICANCE:
        text += ". " + _hint("that they are not normal", shape.p_value)
        return _on_normality("ok", "No clear departure from normal", text, evidence=evidence)
    if shape.status == "ok":
        text += ": no departure from normal that is both beyond chance and large enough to matter."
        return _on_normality("ok", "Residuals are near enough normal", text, evidence=evidence)
    if found.is_uneven and shape.kurtosis > 0 and not shape.is_skewed:
        text += ", but their uneven spread alone would give such tails (see variance)."
        return _on_normality("not checked", "Uneven spread hides the shape", text, evidence=evidence)
    if shape.is_skewed:
        headline = f"Residuals are skewed to the {'right' if shape.skewness > 0 else 'left'}"
    else:
        headline = "Residuals have heavy tails" if shape.kurtosis > 0 else "Residuals fall into two clumps"
    text += ", where normal ones have 0. "
    if shape.is_skewed or shape.kurtosis < 0:
        text += f"Of the rows, {percent(shape.below)} lie below the normal 95% range and {percent(shape.above)} "
        text += "above it, against 2.5% each. Prediction intervals cannot be taken at their word"
    else:
        text += "Large errors are more common than prediction intervals claim, above all at 99%"
    if shape.status == "problem":
        text += "; with so few rows, the p-values are in doubt too."
    else:
        text += "; with this many rows, the coefficients' tests still hold."
    text += " The curve may be the cause, so mend that first." if found.is_curved else ""
    step = (_log_step(found) if shape.is_skewed and shape.skewness > 0 else None) or "fit.exceptions()"
    return _on_normality(shape.status, headline, text, step, evidence=evidence)


def independence(found: Assessment, order: str | None, cluster: str | None) -> Finding:
    fit, findings = found.fit, []
    if order is not None:
        findings.append(_in_time(found, order))
    if cluster is not None:
        findings.append(_in_groups(found, cluster))
    if findings:
        worst, *others = sorted(findings, key=lambda each: STATUSES.index(each.status))
        text = " ".join(each.explanation for each in (worst, *others))
        return _on_independence(worst.status, worst.headline, text, worst.next_step, evidence=worst.evidence)
    if robust.is_clustered(fit):
        text = f"The standard errors are {fit.covariance.name}, so rows within a cluster may be correlated."
        if fit.covariance.df + 1 < _FEWEST_CLUSTERS:
            text += " With so few clusters, those errors tend to be too small."
        return _on_independence("ok", "Errors allow for the clusters", text)
    text = (
        "The data alone cannot say. If the rows follow in time or come in groups, name that column as order or cluster."
    )
    return _on_independence("not checked", "No order or cluster given", text)


def _in_time(found: Assessment, order: str) -> Finding:
    fit = found.fit
    if fit.design.request.frequencies is not None:
        return _on_independence("not checked", "Counted rows have no order", "Rows with frequencies have no order.")
    result = dependence.in_time(fit if found.rest.is_perfect else found.rest, order)
    measured = f"{result.correlation:z.2f} ({p_is(result.p_value)})"
    text = f"In the order of {order}, successive residuals correlate at {measured}."
    step, in_order = 'fit.update(vcov="newey-west")', is_in_order(fit, order)
    if fit.design.request.cluster is not None:
        step = 'fit.tidy(vcov="newey-west")'
    if result.status != "ok" and not in_order:
        text += f" Newey-West errors follow the rows' order, so sort the data by {order} and fit again to use them."
        step = f"fit.durbin_watson(order={quoted(order)})"
    if result.status != "ok" and found.is_curved:
        text += " A curve and correlated errors can each pass for the other, so mend one and check again."
    headline = titled("Residuals are correlated along {}", order)
    return _dependent(fit, result, headline, text, step, robust.allows_serial(fit) and in_order)


def _in_groups(found: Assessment, cluster: str) -> Finding:
    fit = found.fit
    if (result := dependence.in_groups(fit if found.rest.is_perfect else found.rest, cluster)) is None:
        text = f"{cluster} has one value in all, or a different one in each row, so it forms no groups to compare."
        return _on_independence("not checked", "No groups to compare", text)
    text = f"Within the {result.groups:,} groups of {cluster}, residuals correlate at {number(result.correlation)}"
    own = fit.design.request.cluster
    step = f"fit.update(cluster={quoted(cluster)}{', vcov=None' * bool(fit.covariance.options)})"
    if result.groups < _FEWEST_CLUSTERS:
        step = update(f". ~ . + factor({quote_name(cluster)})")
    headline, is_own = titled("Residuals are alike within {}", cluster), isinstance(own, Name) and own.name == cluster
    return _dependent(fit, result, headline, f"{text} ({p_is(result.p_value)}).", step, is_own)


def _dependent(fit: Fit, result: Dependence, headline: str, text: str, step: str, is_allowed: bool) -> Finding:
    evidence = asdict(result)
    if result.status == "ok":
        text += " That is too little to matter." if result.p_value < ALARM_LEVEL else " Chance can do that."
        return _on_independence("ok", "No sign of dependence", text, evidence=evidence)
    if is_allowed:
        text += f" The standard errors are {fit.covariance.name} and allow for that."
        return _on_independence("ok", headline, text, evidence=evidence)
    factor, side = (result.widening, "small") if result.widening > 1 else (1 / result.widening, "large")
    text += f" Standard errors may be about {factor:.1f} times too {side}, and p-values too {side} with them."
    return _on_independence(result.status, headline, text, step, evidence=evidence)
