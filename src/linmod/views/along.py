"""A predictor as a position along an axis."""

from dataclasses import dataclass

import numpy as np

from linmod.arrays import Vector
from linmod.design.variables import Categorical
from linmod.fit import Fit
from linmod.formula.values import Factor, Logical, Value, as_factor
from linmod.inference.typical import columns_in, inputs_of, typical_values
from linmod.rows import Rows

TIMES = {"date": 1.0, "datetime": 1 / 86400}  # to days


@dataclass(frozen=True)
class Along:
    """Numbers stand as they are, dates and times as days since 1970, and levels at 0, 1, 2, ..."""

    name: str
    is_column: bool = False  # of the data; otherwise a variable of the model
    kind: str = "number"
    levels: tuple[str, ...] = ()

    @property
    def is_time(self) -> bool:
        return self.kind in TIMES and not self.levels

    @property
    def unit(self) -> float:
        return TIMES.get(self.kind, 1.0)

    def value(self, rows: Rows) -> Value:
        selection = rows.selection
        return selection.of(selection.batch[self.name]) if self.is_column else selection.values[self.name]

    def places(self, rows: Rows) -> Vector:
        """NaN for a row that has none."""
        value = self.value(rows)
        if self.levels or isinstance(value, Factor | Logical):
            factor = as_factor(value)
            codes = factor.recoded(self.levels or factor.levels)
            return np.where(codes < 0, np.nan, codes)
        numbers = columns_in(value)[0]
        return numbers if self.unit == 1 else numbers * self.unit


def along_variable(fit: Fit, label: str) -> Along:
    """A variable as the model has it. One of several columns, such as poly(x, 2), stands at its input."""
    variable = fit.design.variables[label]
    if isinstance(variable, Categorical):
        return Along(label, levels=variable.levels)
    if len(variable.suffixes) > 1 and len(inputs := inputs_of(fit)[label]) == 1:
        return Along(inputs[0], is_column=True, kind=typical_values(fit)[inputs[0]].kind)
    return Along(label, kind=variable.time or "number")
