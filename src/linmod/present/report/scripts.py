"""The same model as a Python script and as an R script. Both run as they stand, beside the data."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from linmod.data.output import LazyOutput, PandasOutput
from linmod.design.variables import Categorical
from linmod.fit import Fit
from linmod.formula.evaluate import columns_used
from linmod.formula.functions.table import FUNCTIONS
from linmod.formula.parser import Formula, parse_formula
from linmod.formula.rewrite import formula_text
from linmod.formula.tree import Call, Chain, Literal, Name, Node, Unary, deparse, quote_name, quote_string, walk
from linmod.formula.values import Factor, Time, Value
from linmod.present.phrases import is_values, quoted
from linmod.present.report.origin import Origin, all_rows

EXPORT = "model-data.csv"

_IN_BASE_R = {"savings": "LifeCycleSavings", "mtcars": "mtcars", "iris": "iris", "anscombe": "anscombe"}
_MOST_COMPARED_ROWS = 100_000
_R_TOLERANCE = 1e-7
_LINE = 88
_KEEP_LEVELS = ("factor", "as.factor", "ordered", "as.ordered", "relevel", "C")
_TIME_FORMATS = 'c("%F %H:%M:%OS%z", "%F %H:%M:%OS", "%F")'
_RESCALE = "rescale <- function(x) (x - min(x, na.rm = TRUE)) / diff(range(x, na.rm = TRUE))"


def python_script(fit: Fit, origin: Origin) -> str:
    arguments = [quoted(fit.design.request.formula + _also_needed(fit)), "data"]
    joins_files = len(origin.files) > 1 and _needs_reading(fit, origin)
    lines = ["import linmod", *["import polars"] * joins_files, "", _python_data(fit, origin)]
    for role, node in fit.design.request.roles.items():
        if is_values(role, node):
            lines.append(f"# {role}: the values that were passed, one for each row")
            arguments.append(f"{role}={role}")
        else:
            arguments.append(f"{role}={quoted(node.name if isinstance(node, Name) else deparse(node, exact=True))}")
    options = fit.covariance.options | ({"id": fit.id} if fit.id in fit.source.names and fit.id != "rownames" else {})
    arguments += [f"{name}={quoted(value)}" for name, value in options.items()]
    return "\n".join([*lines, _call("fit = linmod.lm", arguments, "    ", ","), "print(fit.summary())"])


def _python_data(fit: Fit, origin: Origin) -> str:
    if origin.is_example:
        return f"data = linmod.dataset({quoted(origin.name)})"
    if not origin.files:
        return f"# data: the frame of {fit.tally.read:,} rows that the model was fitted on"
    return f"data = {_reading(fit, origin) if _needs_reading(fit, origin) else quoted(origin.name)}"


def _needs_reading(fit: Fit, origin: Origin) -> bool:
    """Whether a name alone would not give `lm` the same rows."""
    return not origin.name or bool(fit.source.read_options)


def _reading(fit: Fit, origin: Origin) -> str:
    options = "".join(f", {name}={quoted(value)}" for name, value in fit.source.read_options.items())
    if len(origin.files) == 1:
        return f"linmod.read({quoted(origin.name)}{options})"
    each = f"linmod.read(name{options}) for name in {quoted([file.name for file in origin.files])}"
    return f'polars.concat([{each}], how="diagonal_relaxed")'


def _call(start: str, arguments: list[str], indent: str, trailing: str = "") -> str:
    line = f"{start}({', '.join(arguments)})"
    return line if len(line) <= _LINE else f"{start}(\n{indent}" + f",\n{indent}".join(arguments) + f"{trailing}\n)"


def _also_needed(fit: Fit) -> str:
    """' - a' for each variable outside the formula whose missing values cost rows, such as a search's candidates."""
    request = fit.design.request
    return "".join(
        f" - {deparse(node, exact=True)}"
        for label, node in request.required.items()
        if label not in request.terms.variables
        and fit.tally.incomplete
        and (not isinstance(node, Name) or node.name in fit.tally.missing)
    )


def r_script(fit: Fit, origin: Origin) -> str:
    request = fit.design.request
    calls = [part for node in request.expressions for part in walk(node) if isinstance(part, Call)]
    functions = {call.function for call in calls}
    columns = [name for name in columns_used(request.expressions, fit.columns) if name in fit.source.names]
    head = fit.source.head(columns)
    values = {name: head[name] for name in columns}
    lines = ["library(splines)"] * bool(functions & {"ns", "bs"}) + [_RESCALE] * ("rescale" in functions)
    lines += [*_r_data(fit, origin, values), *_conversions(fit, values, calls)]

    roles = {}
    for role, node in request.roles.items():
        if is_values(role, node):
            lines.append(f"d${quote_name(f'.{role}')} <- {role}  # the values that were passed, one for each row")
        roles[role] = f".{role}" if is_values(role, node) else deparse(_for_r(node, fit), exact=True)
    if "frequencies" in roles:
        chosen = f"[{roles['subset']}]" if "subset" in roles else ""
        lines.append(f".rows <- with(d, intersect(seq_len(nrow(d)){chosen}, which(!is.na({roles['frequencies']}))))")
        roles["subset"] = f"rep(.rows, ({roles['frequencies']})[.rows])"
    if fit.tally.zero_weight and fit.covariance.middle is not None and "weights" in roles:
        # sandwich would count rows of zero weight as observations.
        rows = f"seq_len(nrow(d))[{roles['subset']}]" if "subset" in roles else "seq_len(nrow(d))"
        lines += [f".rows <- with(d, {rows})", f".rows <- with(d, .rows[which(({roles['weights']})[.rows] > 0)])"]
        roles["subset"] = ".rows"
    formula = parse_formula(request.formula)
    assert formula.left is not None
    text = formula_text(Formula(_for_r(formula.left, fit), _for_r(formula.right, fit))) + _also_needed(fit)
    if "cluster" in roles:
        lines.append(f"d$.cluster <- with(d, {roles['cluster']})")
        text += " - .cluster"
    arguments = [text, "data = d", *(f"{role} = {roles[role]}" for role in ("weights", "subset") if role in roles)]
    if _r_would_alias(fit):
        arguments.append("tol = 1e-12")
    return "\n".join([*lines, _call("fit <- lm", arguments, "  "), _r_tests(fit)])


def _r_data(fit: Fit, origin: Origin, values: dict[str, Value]) -> list[str]:
    if origin.is_example and origin.name in _IN_BASE_R and "rownames" not in values:
        return [f"d <- {_IN_BASE_R[origin.name]}"]
    is_plain = _is_plain_csv(fit, list(values))
    arguments = [quote_string(origin.name if is_plain else EXPORT), "check.names = FALSE", 'encoding = "UTF-8"']
    arguments.append('na.strings = c("", "NA")' if is_plain else 'na.strings = ""')
    if texts := [f'{quote_name(name)} = "character"' for name, value in values.items() if isinstance(value, Factor)]:
        arguments.append(f"colClasses = c({', '.join(texts)})")
    reading = _call(
        "d <- read.csv", [*arguments, "blank.lines.skip = FALSE"] if len(fit.source.names) == 1 else arguments, "  "
    )
    return [reading] if is_plain else [f"# First, after the Python above: {_export(fit, origin)}", reading]


def _export(fit: Fit, origin: Origin) -> str:
    if len(origin.files) > 1:
        return f'fit.augment().lazy().sink_csv("{EXPORT}")'
    if origin.files:
        return f'{_reading(fit, origin)}.write_csv("{EXPORT}")'
    if isinstance(fit.output, PandasOutput):
        is_dask = type(fit.output) is not PandasOutput
        return f'data.to_csv("{EXPORT}", index=False{", single_file=True" * is_dask})'
    if isinstance(fit.output, LazyOutput):
        return f'data.sink_csv("{EXPORT}")'
    return f'{"data" if origin.is_example else "import polars; polars.DataFrame(data)"}.write_csv("{EXPORT}")'


def _is_plain_csv(fit: Fit, columns: list[str]) -> bool:
    """Whether a reader with none of linmod's allowances finds the same values, so that R's will."""
    source = fit.source
    if len(source.paths) != 1 or source.paths[0].suffix.lower() != ".csv" or fit.tally.read > _MOST_COMPARED_ROWS:
        return False
    try:
        plain = pl.read_csv(
            source.paths[0], columns=columns, null_values=["", "NA"], infer_schema_length=None, glob=False
        )
    except OSError, pl.exceptions.PolarsError:
        return False
    return plain.select(columns).equals(all_rows(source, columns))


def _conversions(fit: Fit, values: dict[str, Value], calls: list[Call]) -> Iterator[str]:
    """Lines that give R's columns the types and the order of levels that linmod saw."""
    coded = {_coded_column(call) for call in calls if call.function in ("relevel", "C")}
    orders = {
        _coded_column(fit.design.terms.variables[label]): variable.levels
        for label, variable in reversed(list(fit.design.variables.items()))
        if isinstance(variable, Categorical)
    }
    for name, value in values.items():
        column, levels = f"d${quote_name(name)}", orders.get(name, ())
        if isinstance(value, Time):
            yield {
                "date": f"{column} <- as.Date({column})",
                "datetime": f'{column} <- as.POSIXct(sub("T", " ", {column}), "UTC", tryFormats = {_TIME_FORMATS})',
                "duration": f"# {quote_name(name)} is a duration: export it as a number of seconds",
            }[value.kind]
        elif isinstance(value, Factor) and value.declared:
            yield f"{column} <- factor({column}, {_vector(value.levels)})"
        elif isinstance(value, Factor) and not _sorts_alike(levels):
            yield f"{column} <- factor({column}, union({_vector(levels)}, {column}))"
        elif name in coded and not isinstance(value, np.ndarray):
            yield f"{column} <- factor({column})"


def _coded_column(node: Node) -> str | None:
    """The column whose values are this factor's levels."""
    while isinstance(node, Call) and node.function in _KEEP_LEVELS:
        arguments = dict(FUNCTIONS[node.function].match(node))
        if arguments.keys() & {"levels", "labels"}:
            return None
        node = arguments[FUNCTIONS[node.function].parameters[0]]
    return node.name if isinstance(node, Name) else None


def _sorts_alike(levels: tuple[str, ...]) -> bool:
    """Whether R puts the levels in this order in every locale."""
    is_simple = all(level.isascii() and level.isalnum() for level in levels)
    return is_simple and list(levels) == sorted(levels) == sorted(levels, key=lambda s: (s.lower(), s.swapcase()))


def _vector(texts: Sequence[str]) -> str:
    return f"c({', '.join(map(quote_string, texts))})"


def _for_r(node: Node, fit: Fit) -> Node:
    """With each `relevel` naming the reference that it chose, since R knows no `most_frequent`."""
    if isinstance(node, Unary):
        return replace(node, operand=_for_r(node.operand, fit))
    if isinstance(node, Chain):
        return replace(node, operands=[_for_r(operand, fit) for operand in node.operands])
    if not isinstance(node, Call):
        return node
    arguments = [_for_r(argument, fit) for argument in node.arguments]
    if node.function == "relevel" and deparse(node) in fit.design.learned:
        place = [name for name, _ in FUNCTIONS["relevel"].match(node)].index("ref")
        arguments[place] = Literal(fit.design.learned[deparse(node)]["levels"][0], node.span)
    return replace(node, arguments=arguments)


def _r_would_alias(fit: Fit) -> bool:
    """Whether so little of a column is left, after the earlier ones, that R's default tolerance might drop it."""
    columns = fit.solution.factor[:, fit.solution.kept]
    return bool((np.abs(columns.diagonal()) < 10 * _R_TOLERANCE * np.linalg.norm(columns, axis=0)).any())


def _r_tests(fit: Fit) -> str:
    covariance, kind = fit.covariance, fit.covariance.options.get("vcov")
    if covariance.middle is None:
        return "summary(fit)"
    if fit.design.request.cluster is not None:
        matrix = f'vcovCL(fit, cluster = model.frame(fit)$.cluster, type = "{"HC0" if kind == "HC0" else "HC1"}")'
        return _call("lmtest::coeftest", ["fit", f"sandwich::{matrix}", f"df = {covariance.df:.0f}"], "  ")
    if lag := re.search(r"lag (\d+)", covariance.name):
        return f"lmtest::coeftest(fit, sandwich::NeweyWest(fit, lag = {lag[1]}, prewhite = FALSE))"
    return f'lmtest::coeftest(fit, sandwich::vcovHC(fit, type = "{kind}"))'
