"""R's linear-model workflow in Python: R's formulas, R's numbers, and a plain answer to "can I trust this?"."""

from linmod.data.datasets import dataset
from linmod.errors import LinmodError, LinmodWarning
from linmod.model import Model, lm
from linmod.model.functions import *  # noqa: F403
from linmod.model.groups import *  # noqa: F403
from linmod.model.inference import *  # noqa: F403
from linmod.model.report import *  # noqa: F403

__all__ = ["LinmodError", "LinmodWarning", "Model", "dataset", "lm"]
