"""The fit of the chosen terms: what `lm` gives on the same rows, without reading them where that loses nothing."""

from dataclasses import replace

import numpy as np

from linmod.arrays import Indices, Matrix
from linmod.design.building import build, fully_coded
from linmod.design.design import Design
from linmod.design.request import Request
from linmod.design.variables import Numeric
from linmod.fit import Covariance, Fit
from linmod.fitting import ProblemPasses, fit_request
from linmod.formula.evaluate import Learned, columns_used
from linmod.formula.parser import parse_formula
from linmod.formula.terms import Term, Terms, expand
from linmod.formula.tree import Call, Name, deparse, walk
from linmod.inference.covariance import with_covariance
from linmod.selection.sample import Sample
from linmod.selection.span import independent
from linmod.solver.solution import Shift, Solution
from linmod.solver.solve import from_factor, solve
from linmod.solver.triangle import invert_upper


def chosen_fit(original: Fit, sample: Sample, terms: Terms) -> Fit:
    whole = sample.pool.fit
    if whole is original and terms.terms == original.design.terms.terms:
        return original
    request = _request(whole, terms)
    learned = _learned_for(request, whole.design.learned)
    design = build(request, learned, {label: whole.design.variables[label] for label in request.terms.predictors})
    columns = _same_columns(design, whole.design)
    # What little was left of an aliased column is not in the factor, and it may count now.
    if columns is None or (whole.data is not None and np.isin(columns, whole.solution.aliased).any()):
        fit = fit_request(request, whole.source, whole.id, learned)
    else:
        fit = _from_columns(sample, design, columns)
    return with_covariance(fit, **original.covariance.options)


def _request(whole: Fit, terms: Terms) -> Request:
    """Of the candidates left out, the model goes on reading only those that may have cost it rows."""
    formula, request, missing = terms.text(), whole.design.request, whole.tally.missing
    terms = expand(parse_formula(formula))
    required = {
        label: node
        for label, node in request.variables.items()
        if missing and label not in terms.variables and (not isinstance(node, Name) or node.name in missing)
    }
    return replace(request, formula=formula, terms=terms, required=required)


def _learned_for(request: Request, learned: Learned) -> Learned:
    calls = {deparse(part) for node in request.expressions for part in walk(node) if isinstance(part, Call)}
    return {call: state for call, state in learned.items() if call in calls}


def _same_columns(design: Design, whole: Design) -> Indices | None:
    """Where the design's columns are among the whole's; None if it codes or shifts any of them differently."""
    if design.terms.intercept != whole.terms.intercept:
        return None
    found = zip(whole.terms.terms, whole.spans, fully_coded(whole.terms, whole.variables), strict=True)
    by_key = {frozenset(term): (term, span, full) for term, span, full in found}
    parts = [np.arange(int(design.terms.intercept))]
    for term, full in zip(design.terms.terms, fully_coded(design.terms, design.variables), strict=True):
        there, span, full_there = by_key[frozenset(term)]
        if full != full_there:
            return None
        places = np.arange(span.start, span.stop)
        parts.append(places if term == there else _reordered(places, there, term, whole, full))
    columns, partners = np.concatenate(parts), design.layout.partners
    return columns if (np.where(partners < 0, -1, columns[partners]) == whole.layout.partners[columns]).all() else None


def _reordered(places: Indices, old: Term, new: Term, design: Design, full: set[str]) -> Indices:
    """The columns of `a:b` in the order of `b:a`. The first variable varies fastest."""

    def width(label: str) -> int:
        variable = design.variables[label]
        if isinstance(variable, Numeric):
            return len(variable.suffixes)
        return len(variable.levels) if label in full else len(variable.levels[1:][: variable.contrast.most])

    table = places.reshape([width(label) for label in old], order="F")
    return table.transpose([old.index(label) for label in new]).ravel(order="F")


def _from_columns(sample: Sample, design: Design, columns: Indices) -> Fit:
    whole = sample.pool.fit
    shift = Shift(whole.solution.shift.amounts[columns], design.layout.partners, whole.solution.shift.response)
    factor = sample.shifted[:, np.append(columns, -1)]
    names = tuple(columns_used(design.request.expressions, dict.fromkeys(whole.columns)))
    if whole.data is None:
        solution = _without_rows(factor, sample.space.floors[columns], shift)
    else:
        problems = ProblemPasses(design, shift, whole.data, names)
        # The solver goes back to the rows just where a direct fit would need a second pass.
        solution = solve(factor.T @ factor, whole.tally.used, design.layout, shift, problems)
    covariance = Covariance.classical(solution, whole.tally)
    return replace(whole, design=design, solution=solution, covariance=covariance, columns=names, search=None)


def _without_rows(factor: Matrix, floors: Matrix, shift: Shift) -> Solution:
    kept, basis = independent(factor[:, :-1].T, floors)
    basis *= np.sign(np.einsum("km,mk->k", basis, factor[:, kept]))[:, None]
    upper = (basis @ factor) * (kept[:, None] <= np.arange(factor.shape[1]))
    residual = factor[:, -1] - upper[:, -1] @ basis
    return from_factor(upper, kept, float(residual @ residual), shift, invert_upper(upper[:, kept]))
