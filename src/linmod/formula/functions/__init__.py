"""The closed table of R functions. Importing a module enters its functions."""

from linmod.formula.functions import bases, elementwise, factors, summaries
from linmod.formula.functions.table import FUNCTIONS, Column, Function

__all__ = ["FUNCTIONS", "Column", "Function", "bases", "elementwise", "factors", "summaries"]
