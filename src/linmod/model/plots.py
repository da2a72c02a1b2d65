"""The model's plots methods."""

from linmod.model.core import CoreMethods

__all__: list[str] = []


class PlotMethods(CoreMethods):
    __slots__ = ()
