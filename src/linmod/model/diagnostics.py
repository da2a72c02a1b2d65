"""The model's diagnostics methods."""

from linmod.model.core import CoreMethods

__all__: list[str] = []


class DiagnosticMethods(CoreMethods):
    __slots__ = ()
