"""R's linear-model workflow in Python: R's formulas, R's numbers, and a plain answer to "can I trust this?"."""

from linmod import plot
from linmod.data.datasets import dataset
from linmod.errors import LinmodError, LinmodWarning
from linmod.model import Model, lm
from linmod.model.functions import correlations, describe, dummies, load, read
from linmod.model.groups import GroupedModels, lm_by
from linmod.model.inference import anova, compare
from linmod.model.report import table

__all__ = [
    "GroupedModels",
    "LinmodError",
    "LinmodWarning",
    "Model",
    "anova",
    "compare",
    "correlations",
    "dataset",
    "describe",
    "dummies",
    "lm",
    "lm_by",
    "load",
    "plot",
    "read",
    "table",
]
