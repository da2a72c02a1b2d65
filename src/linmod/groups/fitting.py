"""From a request and the columns to group by to the results of all groups."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from linmod.data.source import Source
from linmod.design.learn import columns_of, learn
from linmod.design.request import Request
from linmod.design.selection import Tally
from linmod.design.variables import require_rows
from linmod.errors import LinmodError
from linmod.fit import Fit
from linmod.fitting import fit_request
from linmod.formula.tree import Chain, error_at
from linmod.groups import cohorts
from linmod.groups.alone import fit_alone
from linmod.groups.keys import Numbering, keys_at, number_groups
from linmod.groups.passes import Passes, Selector, sizes_and_starts
from linmod.groups.results import Fits, Results, assemble
from linmod.groups.rows import each_group
from linmod.groups.together import fit_together
from linmod.inference.covariance import checked_kind, with_covariance


def fit_groups(
    request: Request, source: Source, by: Sequence[str], id: str | None, vcov: str | None, lag: int | None
) -> Results:
    kind = checked_kind(vcov, request.cluster is not None, lag)
    columns = columns_of(request.expressions, source)
    if request.subset is not None and not columns_of([request.subset], source):
        hint = "Row numbers could count within a group or through the data; write a condition, such as x > 0."
        raise error_at(request.subset.span, f"with groups, subset must depend on a column. {hint}")
    numbering = number_groups(source, by)
    if not numbering.count:
        require_rows(request, Tally())
    sizes, starts = sizes_and_starts(source, numbering)
    keys = keys_at(source, by, starts)

    together = _fit_cohorts(request, source, columns, numbering, kind)
    is_left = np.ones(numbering.count, dtype=bool)
    for fits in together:
        is_left[fits.groups] = False

    def fit_rows(rows: Source, id: str | None) -> Fit:
        return with_covariance(fit_request(request, rows, id), vcov, lag)

    alone, failures = fit_alone(fit_rows, each_group(source, columns, id, numbering, (sizes, starts), is_left))
    if len(failures) == numbering.count:
        group = int(starts.argmin())
        name = ", ".join(f"{column} = {value!r}" for column, value in keys.row(group, named=True).items())
        raise LinmodError(f"no group can be fitted. In the first ({name}), {failures[group]}")
    reasons = {group: error.partition("\n")[0] for group, error in failures.items()}
    results = assemble(request.formula, keys, sizes, starts, [*together, *alone], reasons)
    errors = "clustered" if request.cluster is not None else "Newey-West" if kind == "newey-west" else kind
    return replace(results, errors=errors)


def _fit_cohorts(request: Request, source: Source, columns: list[str], numbering: Numbering, kind: str) -> list[Fits]:
    calls = cohorts.learners(request)
    is_sum = isinstance(request.cluster, Chain) and request.cluster.operators[0] == "+"  # the single fit refuses it
    if kind == "newey-west" or is_sum or not cohorts.may_be_shared(calls):
        return []
    try:
        learned = learn(request.expressions, source)
    except LinmodError:  # it may not hold of every group
        return []
    if not cohorts.is_shared(calls, learned):
        return []
    passes = Passes(source, columns, Selector(request, learned, numbering))
    census = passes.census()
    found = cohorts.find_cohorts(passes, census)
    return fit_together(passes, census, found, kind) if found else []
