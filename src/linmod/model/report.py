"""The model's report methods."""

from linmod.model.core import CoreMethods

__all__: list[str] = []


class ReportMethods(CoreMethods):
    __slots__ = ()
