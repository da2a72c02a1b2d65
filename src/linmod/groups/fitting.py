"""From a request and the columns to group by to the results of all groups."""

from collections.abc import Sequence

import numpy as np

from linmod.data.source import Source
from linmod.design.learn import columns_of
from linmod.design.request import Request
from linmod.design.selection import Tally
from linmod.design.variables import require_rows
from linmod.errors import LinmodError
from linmod.fit import Fit
from linmod.fitting import fit_request
from linmod.formula.tree import Chain, error_at
from linmod.groups.alone import each_group, fit_alone
from linmod.groups.keys import find_groups
from linmod.groups.passes import Passes
from linmod.groups.results import Results, assemble
from linmod.groups.together import fit_together
from linmod.groups.transforms import selector_for
from linmod.inference.covariance import checked_kind, with_covariance


def fit_groups(
    request: Request, source: Source, by: Sequence[str], id: str | None, vcov: str | None, lag: int | None
) -> Results:
    kind = checked_kind(vcov, request.cluster is not None, lag)
    columns = columns_of(request.expressions, source)
    if request.subset is not None and not columns_of([request.subset], source):
        hint = "Row numbers could count within a group or through the data; write a condition, such as x > 0."
        raise error_at(request.subset.span, f"with groups, subset must depend on a column. {hint}")
    groups = find_groups(source, by)
    if groups.keys.is_empty():
        require_rows(request, Tally())

    is_sum = isinstance(request.cluster, Chain) and request.cluster.operators[0] == "+"  # the single fit refuses it
    selector = None if is_sum else selector_for(request, source, groups)
    together = fit_together(Passes(source, columns, selector), kind, lag) if selector else []
    is_left = np.ones(groups.keys.height, dtype=bool)
    for fits in together:
        is_left[fits.groups] = False

    def fit_rows(rows: Source, id: str | None) -> Fit:
        return with_covariance(fit_request(request, rows, id), vcov, lag)

    left = each_group(source, columns, id, groups, is_left) if is_left.any() else iter(())
    alone, failures = fit_alone(fit_rows, left)
    if len(failures) == len(is_left):
        group = int(groups.starts.argmin())
        name = ", ".join(f"{column} = {value!r}" for column, value in zip(by, groups.keys.row(group), strict=True))
        raise LinmodError(f"no group can be fitted. In the first ({name}), {failures[group]}")
    reasons = {group: error.partition("\n")[0] for group, error in failures.items()}
    errors = "clustered" if request.cluster is not None else "Newey-West" if kind == "newey-west" else kind
    return assemble(request.formula, errors, by, groups, [*together, *alone], reasons)
