"""The model's storage methods."""

from linmod.model.core import CoreMethods

__all__: list[str] = []


class StorageMethods(CoreMethods):
    __slots__ = ()
