"""The model's storage methods."""

import os

from linmod.model.core import CoreMethods
lazy from linmod.saving.save import save


class StorageMethods(CoreMethods):
    __slots__ = ()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as JSON, without its rows, for `linmod.load` and `linmod predict`."""
        save(self._fit, path)
