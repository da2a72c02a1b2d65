"""The closed table of R functions. Importing a module enters its functions."""

from linmod.formula.functions import elementwise, factors, polynomials, splines, summaries
from linmod.formula.functions.table import FUNCTIONS, Column, Function

__all__ = ["FUNCTIONS", "Column", "Function", "elementwise", "factors", "polynomials", "splines", "summaries"]
