"""The options of `lm`, for every command that fits."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Annotated

from linmod.cli.shared import option
from linmod.data.source import Source
from linmod.model import Model, lm


@dataclass(frozen=True)
class ModelOptions:
    """The options of `lm`."""

    weights: Annotated[str | None, option("COLUMN", "Precision weights: a column or an R expression.")] = None
    frequencies: Annotated[str | None, option("COLUMN", "How many observations each row stands for.")] = None
    subset: Annotated[str | None, option("CONDITION", 'The rows to use, such as "year > 2000".')] = None
    vcov: Annotated[str | None, option("TYPE", "Standard errors: classical, HC0, HC1, HC2, HC3 or newey-west.")] = None
    cluster: Annotated[str | None, option("COLUMN", "Cluster the standard errors by these groups.")] = None
    lag: Annotated[int | None, option("ROWS", "The longest lag of Newey-West errors.")] = None
    id: Annotated[str | None, option("COLUMN", "The column that names rows; '.' leaves it out.", "--id")] = None

    def fit(self, formula: str, source: Source) -> Model:
        return lm(formula, source, **asdict(self))

    def fit_each(self, formulas: Sequence[str], source: Source) -> list[Model]:
        """A formula with "." or nothing on its left changes the model before it."""
        models: list[Model] = []
        for formula in formulas:
            is_change = models and formula.partition("~")[0].strip() in ("", ".")
            models.append(models[-1].update(formula) if is_change else self.fit(formula, source))
        return models
