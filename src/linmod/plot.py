"""Plots of a table of data. Those of a model are its method `plot`."""

from collections.abc import Sequence
from typing import Any

lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure

from linmod.data.inputs import as_source
lazy from linmod.present.plots import correlations

__all__ = ["correlogram", "pairs"]


def pairs(data: Any, columns: Sequence[str] | None = None) -> Figure:
    """A scatter plot and r for each pair of numeric columns, or of those named, and a histogram of each."""
    return correlations.pairs(as_source(data), columns)


def correlogram(data: Any, columns: Sequence[str] | None = None, *, ax: Axes | None = None) -> Figure:
    """The correlations of the numeric columns, or of those named, as coloured cells."""
    return correlations.correlogram(as_source(data), columns, ax)
