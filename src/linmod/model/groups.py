"""Many models at once."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from linmod.arrays import Indices
from linmod.data.ids import id_column
from linmod.data.inputs import as_source
from linmod.data.output import Table
from linmod.data.source import Source
from linmod.data.stores import PandasStore
from linmod.design.request import request_for, with_roles
from linmod.present import groups as present
lazy from linmod.groups.fitting import fit_groups
lazy from linmod.groups.keys import group_columns
lazy from linmod.groups.results import Results

_SHOWN_GROUPS = 20


class GroupedModels:
    """One fitted model for each group, in the order of the keys. `lm_by` makes them."""

    __slots__ = ("_output", "_pandas_keys", "_results")

    def __init__(self, results: Results, source: Source) -> None:
        self._results, self._output = results, source.output
        # Only the caller's own frame has the keys' pandas types, such as categories and time zones.
        store, self._pandas_keys = getattr(source, "store", None), None
        if isinstance(store, PandasStore):
            self._pandas_keys = store.frame.iloc[results.starts, [store.names.index(n) for n in results.by]]

    def __len__(self) -> int:
        return self._results.keys.height

    def __repr__(self) -> str:
        return present.text(self._results, _SHOWN_GROUPS)

    def _repr_html_(self) -> str:
        return present.page(self._results, _SHOWN_GROUPS)

    @property
    def formula(self) -> str:
        """The formula as R prints it, with `.` written out."""
        return self._results.formula

    def tidy(self, level: float = 0.95) -> Table:
        """One row per group and coefficient: the keys, the columns of `Model.tidy`, and the `reason` for nulls."""
        return self._with_keys(self._results.tidy(level), self._results.owners)

    def glance(self) -> Table:
        """One row per group: the keys, the columns of `Model.glance`, the rows `left_out`, and `reason`."""
        return self._with_keys(self._results.glance(), np.arange(len(self)))

    def _with_keys(self, table: pl.DataFrame, groups: Indices) -> Table:
        by = self._results.by
        names: list[str] = []
        for name in by:
            while name in (*table.columns, *names) or (name != by[len(names)] and name in by):
                name += "_group"
            names.append(name)
        if self._pandas_keys is None:
            own = self._results.keys[groups]
            own.columns = names
            return self._output.table(own.hstack(table))
        own = self._pandas_keys.iloc[groups].set_axis(names, axis=1).reset_index(drop=True)
        return own.join(self._output.table(table))


def lm_by(
    formula: str,
    data: Any,
    by: str | Sequence[str],
    *,
    weights: Any = None,
    frequencies: Any = None,
    subset: Any = None,
    vcov: str | None = None,
    cluster: Any = None,
    lag: int | None = None,
    id: str | None = None,
) -> GroupedModels:
    """Fit the formula to each group of rows, with the results that `lm` gives on that group alone.

    `by` is a column's name or a list of them; `.` leaves these out. The other arguments are those of `lm`.
    A group that cannot be fitted gets nulls and a reason, and the others finish.
    """
    source = as_source(data).unwatched()
    by, id = group_columns(by, source), id_column(source, id)
    roles = {"weights": weights, "frequencies": frequencies, "subset": subset, "cluster": cluster}
    request, source = with_roles(request_for(formula, source, id, *by), source, **roles)
    return GroupedModels(fit_groups(request, source, by, id, vcov, lag), source)
