"""`lm`, and the model that joins the methods of every topic."""

from dataclasses import replace
from typing import Any

from linmod.data.ids import id_column
from linmod.data.inputs import as_source
from linmod.design.request import ROLES, request_for, with_roles
from linmod.errors import LinmodError, suggestion, warn
from linmod.fitting import fit_request
from linmod.formula import rewrite
from linmod.inference.covariance import checked_kind, with_covariance
from linmod.model.diagnostics import DiagnosticMethods
from linmod.model.inference import InferenceMethods
from linmod.model.plots import PlotMethods
from linmod.model.report import ReportMethods
from linmod.model.selection import SelectionMethods
from linmod.model.storage import StorageMethods


class Model(InferenceMethods, DiagnosticMethods, SelectionMethods, PlotMethods, ReportMethods, StorageMethods):
    """A fitted linear model. It is immutable; `lm` makes one."""

    __slots__ = ()

    def update(self, formula: str | None = None, **options: Any) -> Model:
        """A new model with a changed formula, such as `". ~ . - x"`, or other `data` or options of `lm`."""
        known = ("data", *ROLES, "vcov", "lag", "id")
        for name in options.keys() - known:
            raise LinmodError(f"update() has no option {name!r}. {suggestion(name, known, 'options')}")
        fit = self._fit
        source = as_source(options.pop("data")) if "data" in options else fit.source
        request = replace(fit.design.request, required={})
        if formula is not None:
            terms = rewrite.update(request.terms, formula)
            for message in terms.warnings:
                warn(message)
            request = replace(request, formula=terms.text(), terms=terms)
        kept_id = fit.id if fit.id is not None and source.has(fit.id) else None
        id = id_column(source, options.pop("id", kept_id))
        # Another vcov has no use for the old lag, and clustering cannot outlast its clusters.
        old = {} if "vcov" in options else fit.covariance.options
        if "cluster" in options and old.get("vcov") == "cluster":
            old = {}
        vcov, lag = options.pop("vcov", old.get("vcov")), options.pop("lag", old.get("lag"))
        request, source = with_roles(request, source, **options)
        checked_kind(vcov, request.cluster is not None, lag)
        return Model(with_covariance(fit_request(request, source, id), vcov, lag))


def lm(
    formula: str,
    data: Any,
    *,
    weights: Any = None,
    frequencies: Any = None,
    subset: Any = None,
    vcov: str | None = None,
    cluster: Any = None,
    lag: int | None = None,
    id: str | None = None,
) -> Model:
    """Fit a linear model, as R's `lm` does.

    Args:
        formula: An R formula, such as `"log(y) ~ x * group"`.
        data: A Polars or pandas frame, an Arrow table, a dict of columns, or a file's path.
        weights: Each row's precision: a column's name, an R expression such as `"1/x"`, or values.
        frequencies: How many observations each row stands for, given likewise.
        subset: The rows to use, as an R expression such as `"year > 2000"`.
        vcov: The standard errors: "classical" (the default), "HC0" to "HC3", or "newey-west". They hold for
            the summary, intervals, hypotheses, means and slopes.
        cluster: The groups within which errors may be correlated, given as `weights` are.
        lag: How many rows apart errors may be correlated, for Newey-West errors.
        id: The column that names rows in tables, messages and plots; `.` leaves it out. By default it is
            `rownames`, else a pandas index of labels, else the row number from 1.
    """
    source = as_source(data)
    id = id_column(source, id)
    roles = {"weights": weights, "frequencies": frequencies, "subset": subset, "cluster": cluster}
    given = {role: value for role, value in roles.items() if value is not None}
    request, source = with_roles(request_for(formula, source, id), source, **given)
    if vcov is None and cluster is None and lag is None:
        return Model(fit_request(request, source, id))
    checked_kind(vcov, cluster is not None, lag)  # before the fit, which may be long
    return Model(with_covariance(fit_request(request, source, id), vcov, lag))
