"""`linmod fit --by`."""

from collections.abc import Mapping, Sequence
from typing import Any

from linmod.cli.shared import print_json
from linmod.data.source import Source
from linmod.model.groups import lm_by
from linmod.present.groups import text

_SHOWN_GROUPS = 100


def fit_by(source: Source, formula: str, by: Sequence[str], options: Mapping[str, Any], json: bool) -> None:
    """Print one model for each group. `options` are those of `lm`; an item of `by` may list columns with commas."""
    columns = [name for item in by for name in ([item] if source.has(item) else map(str.strip, item.split(",")))]
    models = lm_by(formula, source, columns, **options)
    if json:
        print_json({"formula": models.formula, "by": columns, "coefficients": models.tidy(), "glance": models.glance()})
    else:
        print(text(models._results, _SHOWN_GROUPS))
