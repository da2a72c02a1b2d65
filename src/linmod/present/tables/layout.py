"""From fits to the lines of a table."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from linmod.design.design import INTERCEPT
from linmod.errors import LinmodError, suggestion
from linmod.fit import Fit
from linmod.formula.tree import deparse
from linmod.inference.coefficients import tidy
from linmod.inference.measures import glance
from linmod.present.phrases import bare, is_values
from linmod.present.tables.cells import Cell, Grid, Line, one_line
from linmod.present.tables.columns import Column, Part, columns_by_term
from linmod.present.tables.style import MEASURES, Style

_REFERENCE = Cell("ref.")


@dataclass
class _Term:
    """A term of any of the models, with each column's pair of cells in each model that has it."""

    variables: tuple[str, ...]
    parts: dict[frozenset[Part], tuple[Part, ...]]
    cells: dict[frozenset[Part], dict[int, tuple[Cell, Cell]]]

    def is_named(self, name: str) -> bool:
        return _spelling(name) == _spelling(":".join(self.variables) or INTERCEPT)


def lay_out(
    fits: Sequence[Fit],
    style: Style,
    names: Sequence[str],
    labels: Mapping[str, str],
    omit: Sequence[str],
    measures: Sequence[str],
    title: str,
) -> Grid:
    terms = _gather(fits, style)
    responses = [str(fit.design.terms.response) for fit in fits]
    _check_labels(labels, terms, responses)
    for name in omit:
        if not any(term.is_named(name) for term in terms):
            known = [":".join(term.variables) or INTERCEPT for term in terms]
            raise LinmodError(f"no model has the term {name!r} to omit. {suggestion(name, known, 'terms')}")
    relabelled = {bare(name): label for name, label in labels.items()}

    def shown(name: str) -> str:
        return relabelled.get(bare(name), bare(name))

    def words(label: str, cells: Iterable[str]) -> Line:
        return Line(one_line(label), tuple(Cell(one_line(cell)) for cell in cells))

    coefficients, below = [], []
    for term in terms:
        if not any(map(term.is_named, omit)):
            coefficients += _lines(term, len(fits), shown, relabelled)
        elif term.variables:
            having = {model for cells in term.cells.values() for model in cells}
            answers = ("Yes" if model in having else "No" for model in range(len(fits)))
            below.append(words(" × ".join(map(shown, term.variables)), answers))
    given = [settings(fit) for fit in fits]
    for label in dict.fromkeys(label for each in given for label in each):
        if any(each[label] not in ("", "classical") for each in given):
            below.append(words(label, (each[label] for each in given)))
    below += _measures(fits, measures, style)
    notes = [*style.legend(), *_notes(fits, names, measures, coefficients)]
    head = [words("", names), words("", map(shown, responses))]
    return Grid(one_line(title), head, coefficients, below, [one_line(note) for note in notes])


def _spelling(term: str) -> list[str]:
    return sorted(term.replace("`", "").replace(" ", "").replace("'", '"').split(":"))


def _gather(fits: Sequence[Fit], style: Style) -> list[_Term]:
    """The terms of all models: the intercept, then by degree, then as they first appear."""
    terms: dict[frozenset[str], _Term] = {}
    for model, fit in enumerate(fits):
        table = {name: values.tolist() for name, values in tidy(fit, style.level).items() if name != "term"}
        for variables, columns in columns_by_term(fit.design).items():
            term = terms.setdefault(frozenset(variables), _Term(variables, {}, {}))
            for column in columns:
                term.parts.setdefault(column.key, column.parts)
                term.cells.setdefault(column.key, {})[model] = _cells(column, table, style)
    return sorted(terms.values(), key=lambda term: len(term.variables))


def _cells(column: Column, table: Mapping[str, list[float]], style: Style) -> tuple[Cell, Cell]:
    if column.position is None:
        return _REFERENCE, Cell()
    return style.cells({name: values[column.position] for name, values in table.items()})


def _check_labels(labels: Mapping[str, str], terms: Sequence[_Term], responses: Sequence[str]) -> None:
    parts = [part for term in terms for column in term.parts.values() for part in column]
    known = [INTERCEPT, *responses, *(part.variable for part in parts)]
    known = [*map(bare, known), *(bare(part.variable) + part.suffix for part in parts)]
    for name in labels:
        if bare(name) not in known:
            raise LinmodError(f"no model has {name!r} to label. {suggestion(name, dict.fromkeys(known), 'names')}")


def _lines(term: _Term, count: int, shown: Callable[[str], str], labels: Mapping[str, str]) -> list[Line]:
    """A term with levels gets a heading, and its levels beneath."""
    has_levels = any(part.is_level for parts in term.parts.values() for part in parts)

    def label(part: Part) -> str:
        plain = (part.suffix or '""') if part.is_level else shown(part.variable) + part.suffix
        return labels.get(bare(part.variable) + part.suffix, plain)

    blank = Cell(), Cell()
    lines = [Line(one_line(" × ".join(map(shown, term.variables))), (Cell(),) * count)] if has_levels else []
    for key, parts in term.parts.items():
        varying = [part for part in parts if part.is_level or part.suffix or not has_levels]
        name = " × ".join(map(label, varying)) or shown(INTERCEPT)
        above, beneath = zip(*(term.cells[key].get(model, blank) for model in range(count)), strict=True)
        lines.append(Line(one_line(name), above, has_levels))
        if any(cell.text for cell in beneath):
            lines.append(Line("", beneath, continues=True))
    return lines


def settings(fit: Fit) -> dict[str, str]:
    """What else a reader must know to compare the models."""
    request = fit.design.request
    roles = {role: "Yes" if is_values(role, node) else bare(deparse(node)) for role, node in request.roles.items()}
    given = {role.capitalize(): roles.get(role, "") for role in ("weights", "frequencies", "subset")}
    return given | {"Offset": " + ".join(request.terms.offsets), "Standard errors": fit.covariance.name}


def _measures(fits: Sequence[Fit], names: Sequence[str], style: Style) -> list[Line]:
    def cell(name: str, value: float) -> Cell:
        notations = dict.fromkeys(("nobs", "df_residual"), ",") | dict.fromkeys(("log_lik", "aic", "bic"), ".1f")
        notation = style.notation(value) if name == "sigma" else notations.get(name, f".{style.digits or 3}f")
        return Cell(format(value, "z" * isinstance(value, float) + notation), value) if math.isfinite(value) else Cell()

    rows = [glance(fit)._asdict() for fit in fits]
    for fit, row in zip(fits, rows, strict=True):
        if not fit.design.layout.intercept:  # R measures these from zero, which cannot stand beside the others
            row.update(r_squared=row["r_squared_centered"], adj_r_squared=math.nan)
    return [Line(MEASURES[name], tuple(cell(name, row[name]) for row in rows)) for name in names]


def _notes(fits: Sequence[Fit], names: Sequence[str], measures: Sequence[str], lines: Sequence[Line]) -> list[str]:
    words = {cell.text for line in lines for cell in line.cells}
    meanings = {"ref.": "ref.: the reference level.", "aliased": "aliased: a combination of other columns."}
    notes = [meaning for word, meaning in meanings.items() if word in words]
    for name, fit in zip(names, fits, strict=True):
        if fit.search is not None:
            notes.append(f"{name}: terms chosen by {fit.search.description}, so p-values are optimistic.")
        if not fit.design.layout.intercept and "r_squared" in measures:
            notes.append(f"{name}: no intercept; R² is measured about the mean.")
        if fit.is_perfect and fit.df_residual:
            notes.append(f"{name}: a perfect fit, so errors and tests reflect only rounding.")
    samples = {(fit.design.terms.response, fit.nobs, settings(fit)["Subset"]) for fit in fits}
    if len(samples) > 1 and (likelihoods := [MEASURES[name] for name in measures if name in ("log_lik", "aic", "bic")]):
        notes.append(f"{' and '.join(likelihoods)} cannot be compared across different rows or responses.")
    return notes
