"""The model's selection methods."""

from linmod.model.core import CoreMethods

__all__: list[str] = []


class SelectionMethods(CoreMethods):
    __slots__ = ()
