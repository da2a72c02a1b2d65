"""`lm` and the model that it returns. The methods, one file for each topic, only delegate."""

from linmod.model.model import Model, lm

__all__ = ["Model", "lm"]
