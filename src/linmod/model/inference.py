"""The model's inference methods."""

from linmod.model.core import CoreMethods

__all__: list[str] = []


class InferenceMethods(CoreMethods):
    __slots__ = ()
