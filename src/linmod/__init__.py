"""R's linear-model workflow in Python: R's formulas, R's numbers, and a plain answer to "can I trust this?"."""

from linmod.data.datasets import dataset
from linmod.errors import LinmodError, LinmodWarning
from linmod.model import Model, lm

__all__ = ["LinmodError", "LinmodWarning", "Model", "dataset", "lm"]
