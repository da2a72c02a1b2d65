"""How the collinearity measures and the list of exceptions print."""

from dataclasses import dataclass

import polars as pl

from linmod.data.notebook import notebook_html
from linmod.data.output import Output, Table
from linmod.diagnostics.collinearity import Measures
from linmod.diagnostics.exceptions import Exceptions
from linmod.diagnostics.findings import SIGNIFICANCE
from linmod.errors import counted
from linmod.present import html
from linmod.present.numbers import aligned, common_format, general
from linmod.present.phrases import number

_TITLES = "Overall measures", "Measures for each column", "Condition indices and variance proportions"


def _cells(column: pl.Series, style: str | None = None) -> list[str]:
    def text(value: object) -> str:
        if isinstance(value, bool):
            return "yes" if value else "no"
        if isinstance(value, float):
            return format(value, style) if style else general(value)
        return "NA" if value is None else str(value)

    return [column.name, *map(text, column.to_list())]


@dataclass(frozen=True, repr=False)
class Collinearity:
    """Three tables: `overall`, `columns` and `condition_indices`."""

    _measures: Measures
    _output: Output

    @property
    def overall(self) -> Table:
        return self._output.table(self._measures.overall)

    @property
    def columns(self) -> Table:
        return self._output.table(self._measures.columns)

    @property
    def condition_indices(self) -> Table:
        return self._output.table(self._measures.condition_indices)

    def _tables(self) -> dict[str, list[tuple[str, ...]]]:
        overall, columns, indices = self._measures
        by_index = [_cells(column, ".3f" if j > 1 else None) for j, column in enumerate(indices)]
        tables = list(map(_cells, overall)), list(map(_cells, columns)), by_index
        return {title: list(zip(*cells, strict=True)) for title, cells in zip(_TITLES, tables, strict=True)}

    def __repr__(self) -> str:
        return "\n\n".join("\n".join([title, *aligned(rows, gap="  ")]) for title, rows in self._tables().items())

    def _repr_html_(self) -> str:
        return notebook_html("".join(html.table(title, rows) for title, rows in self._tables().items()))


def exceptions_summary(found: Exceptions, p_name: str = "p_adjusted") -> str:
    """'4 rows outside their 95% intervals, where chance alone would give about 2.5.'"""
    beyond = int((found.table["p_adjusted"] < SIGNIFICANCE).sum())
    is_cut = beyond == len(found.table) < found.count
    return (
        f"{counted(found.count, 'row')} outside the {100 * found.level:.6g}% interval that the other rows predict, "
        f"where chance alone would give about {number(found.by_chance)}. Too far out for chance ({p_name} below "
        f"{SIGNIFICANCE}): {'at least ' * is_cut}{f'{beyond:,}' if beyond else 'none'}."
    )


def exceptions_lines(table: pl.DataFrame) -> list[str]:
    amounts = ("actual", "expected", "lower", "upper", "gap")
    columns = [
        [column.name, *common_format(column.to_list(), 4)]
        if column.name in amounts
        else _cells(column, {"rstudent": ".2f", "row": ".15g"}.get(column.name, ".2g"))
        for column in table
    ]
    return aligned(list(zip(*columns, strict=True)), gap="  ")
