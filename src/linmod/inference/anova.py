"""Analysis of variance, and single terms dropped or added. The tests are the classical F tests."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from linmod.arrays import Indices, Vector
from linmod.design.building import fully_coded
from linmod.design.variables import Categorical, Numeric
from linmod.errors import LinmodError, counted, warn
from linmod.fit import Fit
from linmod.fitting import fit_request
from linmod.formula import rewrite
from linmod.formula.terms import Term, Terms
from linmod.formula.tree import Call, Name
from linmod.inference.distributions import f_p_value
from linmod.inference.grid import coding_of
from linmod.inference.measures import explained_squares, information
from linmod.inference.options import Given, scope_text
from linmod.inference.restate import Change, Restatement, refit_with
from linmod.inference.spans import gained_with, is_evidence, lost_if_zero, lost_without

NUMERALS = {1: "I", 2: "II", 3: "III"}

type _Row = tuple[str, int, float]  # a term, its degrees of freedom and its sum of squares


def f_test(squares: Vector, df: Any, rss: Any, df_residual: Any) -> dict[str, Vector]:
    """(squares / df) / (rss / df_residual), NaN where either has no degrees of freedom."""
    with np.errstate(divide="ignore", invalid="ignore"):
        statistic = np.where((df != 0) & (df_residual > 0), squares / df / np.divide(rss, df_residual), np.nan)
    return {"statistic": statistic, "p_value": f_p_value(statistic, np.abs(df), df_residual)}


def checked_type(given: object) -> int:
    for number, numeral in NUMERALS.items():
        if not isinstance(given, bool) and str(given).upper() in (str(number), numeral):
            return number
    shown = int(given) if isinstance(given, Integral) else repr(given)
    raise LinmodError(f"type cannot be {shown}. Use 1 (sequential), 2 or 3.")


def anova(fit: Fit, type: int | str = 1) -> dict[str, Any]:
    kind = checked_type(type)
    if kind == 3:
        fit, rows = _sum_coded(fit)
    else:
        rows = _sequential(fit) if kind == 1 else _hierarchical(fit)
    table = _table("term", [*rows, ("Residuals", fit.df_residual, fit.solution.rss)], fit, len(rows))
    if kind > 1:
        squares = table["sum_sq"][:-1]
        with np.errstate(invalid="ignore"):
            shares = np.where(
                (table["df"][:-1] > 0) & is_evidence(fit, squares), squares / (squares + fit.solution.rss), np.nan
            )
        table["partial_eta_squared"] = np.append(shares, np.nan)
    return table


def sums_of_squares(fit: Fit) -> dict[str, Any]:
    """Model, Residuals and Total: about the mean if there is an intercept, and otherwise about zero."""
    df, explained, rss = fit.solution.rank - fit.design.terms.intercept, explained_squares(fit), fit.solution.rss
    rows = [("Model", df, explained), ("Residuals", fit.df_residual, rss)]
    return _table("source", [*rows, ("Total", df + fit.df_residual, explained + rss)], fit, 1)


def _table(title: str, rows: Sequence[_Row], fit: Fit, tested: int) -> dict[str, Any]:
    names, df, squares = _columns(rows)
    tests = f_test(
        squares, df * (np.arange(len(rows)) < tested) * is_evidence(fit, squares), fit.solution.rss, fit.df_residual
    )
    return {title: names, "df": df, "sum_sq": squares, "mean_sq": squares / np.where(df > 0, df, np.nan), **tests}


def _columns(rows: Sequence[_Row]) -> tuple[Any, Indices, Vector]:
    names = [row[0] for row in rows] or np.empty(0, dtype=str)
    return names, np.array([row[1] for row in rows], dtype=np.int64), np.array([row[2] for row in rows], dtype=float)


def _sequential(fit: Fit) -> list[_Row]:
    """Each term after those before it. As in R, a term that is wholly aliased has no row."""
    solution, design = fit.solution, fit.design
    edges = np.searchsorted(solution.kept, [(span.start, span.stop) for span in design.spans]).tolist()
    parts = (
        (label, solution.effects[start:stop]) for label, (start, stop) in zip(design.terms.labels, edges, strict=True)
    )
    return [(label, len(part), float(part @ part)) for label, part in parts if len(part)]


def containing(terms: Sequence[Term]) -> list[list[int]]:
    """For each term, the places of the others that have all its variables."""
    having: dict[str, set[int]] = {}
    for place, term in enumerate(terms):
        for label in term:
            having.setdefault(label, set()).add(place)
    return [sorted(set.intersection(*(having[label] for label in term)) - {i}) for i, term in enumerate(terms)]


def _columns_of(fit: Fit, places: Sequence[int]) -> Indices:
    return np.array([j for place in sorted(places) for j in fit.design.spans[place]], dtype=np.intp)


def _hierarchical(fit: Fit) -> list[_Row]:
    """Each term after all others that do not contain it."""
    terms, rows = fit.design.terms, []
    for place, (label, above) in enumerate(zip(terms.labels, containing(terms.terms), strict=True)):
        part = lost_without(fit.solution, _columns_of(fit, [place, *above]))
        if above:
            part = part.beyond(lost_without(fit.solution, _columns_of(fit, above)))
        rows.append((label, part.df, part.squares))
    return rows


def _dropped(fit: Fit, places: Sequence[int]) -> list[_Row]:
    labels, parts = fit.design.terms.labels, (lost_without(fit.solution, _columns_of(fit, [i])) for i in places)
    return [(labels[place], part.df, part.squares) for place, part in zip(places, parts, strict=True)]


def _sum_coded(fit: Fit) -> tuple[Fit, list[_Row]]:
    """Each term after all others, with contrasts that sum to zero wherever the coding changes a test."""
    design, everything = fit.design, range(len(fit.design.spans))
    centred = {label for term in design.terms.terms if len(term) > 1 for label in term}
    if not design.terms.intercept:  # the factor in its place is tested where the others' columns are zero
        centred |= set(design.variables).difference(*fully_coded(design.terms, design.variables))
    factors = [
        label for label in design.variables if label in centred and isinstance(design.variables[label], Categorical)
    ]
    if not factors:
        return fit, _dropped(fit, everything)
    changes = {label: _to_sum_coding(fit, label, label in centred) for label in design.variables}
    restated = Restatement(design, changes).matrix()
    if restated is None:  # a term lacks its margins, so that the coding changes the model itself
        nodes = {label: design.terms.variables[label] for label in factors}
        coded = {
            k: Call("C", [node, Name("contr.sum", node.span)], [None, None], node.span) for k, node in nodes.items()
        }
        refit = refit_with(fit, coded)
        return refit, _dropped(refit, everything)
    columns = (_columns_of(fit, [place]) for place in everything)
    parts = (lost_if_zero(fit.solution, restated[each], each) for each in columns)
    return fit, [(label, part.df, part.squares) for label, part in zip(design.terms.labels, parts, strict=True)]


def _to_sum_coding(fit: Fit, label: str, is_centred: bool) -> Change:
    variable = fit.design.variables[label]
    if isinstance(variable, Numeric):
        return Change(np.zeros(len(variable.suffixes)), np.eye(len(variable.suffixes)))
    # Any contrasts that sum to zero give the same tests, so centring the old ones is enough.
    old = coding_of(fit.design, label, False)
    means = old.mean(axis=0) * is_centred
    means[np.abs(means) < 1e-13] = 0
    return Change(means, np.eye(old.shape[1]), old - means)


def drop1(fit: Fit) -> dict[str, Any]:
    """The model without each term that no other contains."""
    free = [place for place, above in enumerate(containing(fit.design.terms.terms)) if not above]
    _, df, squares = _columns(rows := _dropped(fit, free))
    rss, rank = fit.solution.rss, fit.solution.rank
    return _single_terms(fit, rows, rss + squares, rank - df, (rss, fit.df_residual))


def add1(fit: Fit, scope: Given) -> dict[str, Any]:
    """The model with each term of the scope whose margins it has. One fit, with them all last, answers for most."""
    request, base = fit.design.request, fit.design.terms
    upper = rewrite.update(base, scope_text("scope", scope))
    present = set(map(frozenset, base.terms))
    absent = [term for term in upper.terms if frozenset(term) not in present]
    blocked = {place for above in containing(absent) for place in above}
    candidates = [term for place, term in enumerate(absent) if place not in blocked]
    if not candidates:
        raise LinmodError('the scope has no term that the model lacks. Write it as "~ . + x + z".')
    variables = base.variables | {label: upper.variables[label] for term in candidates for label in term}
    terms = replace(base, terms=(*base.terms, *candidates), variables=variables)
    joint = fit_request(replace(request, terms=terms), fit.source, fit.id, fit.design.learned)
    if joint.nobs < fit.nobs:
        warn(
            f"the new terms have missing values, so every comparison uses {joint.nobs:,} of {counted(fit.nobs, 'row')}."
        )
    solution, spans = joint.solution, joint.design.spans[len(base.terms) :]
    parts = [gained_with(solution, spans[0].start, span) for span in spans]
    before = int((solution.kept < spans[0].start).sum())
    left = solution.effects[before:]
    df, squares = np.array([part.df for part in parts]), np.array([part.squares for part in parts])
    rss = solution.rss + np.array([np.sum((left - part.effects) ** 2) for part in parts])
    for place, own in _coded_otherwise(joint, len(base.terms)):
        alone = fit_request(replace(request, terms=own), fit.source, fit.id, joint.design.learned).solution
        df[place], rss[place] = alone.rank - before, alone.rss
        squares[place] = max(solution.rss + left @ left - alone.rss, 0) if df[place] else 0
    rows = list(zip(map(":".join, candidates), df.tolist(), squares.tolist(), strict=True))
    return _single_terms(joint, rows, rss, before + df, (rss, joint.nobs - before - df))


def _coded_otherwise(joint: Fit, leading: int) -> Iterator[tuple[int, Terms]]:
    """The terms after the `leading` ones whose factors get other columns in a model of their own, with that model."""
    terms, variables = joint.design.terms, joint.design.variables
    for place, full in enumerate(fully_coded(terms, variables)[leading:]):
        term = terms.terms[leading + place]
        if any(isinstance(variables[label], Categorical) for label in term):
            own = replace(terms, terms=tuple(sorted((*terms.terms[:leading], term), key=len)))
            if fully_coded(own, variables)[own.terms.index(term)] != full:
                yield place, own


def _single_terms(
    fit: Fit, rows: Sequence[_Row], rss: Vector, rank: Indices, larger: tuple[Any, Any]
) -> dict[str, Any]:
    """The table of models with this `rss` and `rank`, tested against the `larger` ones' rss and residual df."""
    names, df, squares = _columns(rows)
    aic = information(rss, rank, fit.nobs, fit.tally.log_weights)
    tests = f_test(squares, df * is_evidence(fit, squares), *larger)
    return {"term": names, "df": df, "sum_sq": squares, "rss": rss, "aic": aic, **tests}
