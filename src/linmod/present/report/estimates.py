"""The sections on what the model says: its rows, coefficients, effects, analysis of variance and search."""

import math
from collections.abc import Iterator

from linmod.diagnostics.findings import SIGNIFICANCE
from linmod.errors import LinmodError, counted
from linmod.fit import Fit
from linmod.inference.anova import anova as anova_table
from linmod.inference.coefficients import tidy
from linmod.inference.equations import group_count
from linmod.inference.measures import glance
from linmod.present import summary
from linmod.present.equation import equation
from linmod.present.phrases import names, p_is
from linmod.present.report.blocks import (
    MOST_LINES,
    Block,
    Bullets,
    Code,
    Entry,
    Facts,
    Paragraph,
    Table,
    amount,
    aside,
    attempt,
    chance,
    first_of,
    response_of,
    share,
    span,
)
from linmod.present.report.pictures import effect_pictures, pictured
from linmod.present.sentences import clearest_first, sentences
from linmod.present.tables.columns import columns_by_term
from linmod.present.tables.layout import settings
from linmod.present.tables.style import Style
from linmod.selection.criteria import TITLES
from linmod.selection.validation import cross_validate

_MOST_CONCLUSIONS, _MOST_SENTENCES = 5, 10
_MOST_IN_AN_EQUATION, _MOST_EQUATIONS = 12, 8
_MOST_MISSING_COLUMNS, _MOST_CANDIDATES, _FOLDS = 10, 25, 10
_F_TEST = ("term", "df", "sum_sq", "statistic", "p_value")
_MOVES, _CHOICES = ("action", "term", "df_residual", "rss", "value"), ("term", "times", "in_model")


def term_sentences(fit: Fit) -> list[str]:
    try:
        return clearest_first(sentences(fit), _MOST_CONCLUSIONS)
    except LinmodError as error:
        return [f"The terms cannot be put in words: {error}"]


def conclusions(fit: Fit, said: list[str]) -> list[str]:
    measures, lines = glance(fit), said[:_MOST_CONCLUSIONS]
    if measures.df and not math.isnan(explained := measures.r_squared_centered):
        overall = f"The model accounts for {share(explained)} of the variation in {response_of(fit)}"
        if explained < -0.0005:
            overall = f"The model fits {response_of(fit)} worse than its mean alone would"
        elif fit.search is None and fit.design.layout.intercept and not math.isnan(measures.p_value):
            than = "more than" if measures.p_value < SIGNIFICANCE else "no more than"
            overall += "" if fit.is_perfect else f", {than} chance would ({p_is(measures.p_value)})"
        lines.insert(0, overall + ".")
    if said[_MOST_CONCLUSIONS:]:
        lines.append("The Effects section has more.")
    return lines


def rows(fit: Fit) -> Iterator[Block]:
    tally, roles = fit.tally, settings(fit)
    if totals := 0 if fit.data is None else fit.data.total_rows():
        yield Paragraph(f"Taken for totals, and not read as data: {counted(totals, 'row')}.")
    if tally.used == tally.read:
        yield Paragraph(f"{counted(tally.read, 'row')} read and used; {'no other' if totals else 'none'} left out.")
    else:
        table = Table(["Rows", "Count", "Share"])
        lines = {
            "Read": tally.read,
            "Left out: outside the subset": tally.outside_subset,
            "Left out: a value is missing": tally.incomplete,
            "Left out: zero weight": tally.zero_weight,
            "Used": tally.used,
        }
        for label, count in lines.items():
            if count:
                table.add(label, f"{count:,}", f"{count / tally.read:.1%}")
        yield table
    if missing := sorted(tally.missing.items(), key=lambda item: (-item[1], item[0])):
        causes = names([f"{name} in {counted(count, 'row')}" for name, count in missing], _MOST_MISSING_COLUMNS)
        yield Paragraph(f"Missing: {causes}.")
    if fit.nobs != tally.used:
        yield Paragraph(f"With their frequencies, the rows used stand for {counted(fit.nobs, 'observation')}.")
    labels = {} if fit.data is None else fit.data.variable_labels
    described = [(name, labels[name]) for name in fit.columns if labels.get(name)]
    if pairs := [(role, text) for role, text in roles.items() if text and role != "Standard errors"] + described:
        yield Facts(pairs)


def coefficients(fit: Fit) -> Iterator[Block]:
    if not fit.design.names:
        yield Paragraph("The model has no coefficients.")
        return
    found, style = tidy(fit), Style()
    table = Table(["Term", "Estimate", "Std. error", "95% interval", "p"])
    for j, name in enumerate(fit.design.names[:MOST_LINES]):
        estimate, error, low, high, p_value = (
            float(found[key][j]) for key in ("estimate", "std_error", "conf_low", "conf_high", "p_value")
        )
        shown = Entry("aliased" if j in fit.solution.aliased else amount(estimate), stars=style.marks(p_value))
        table.add(name, shown, amount(error, 3), span(low, high), chance(p_value))
    yield table
    yield from pictured(fit, "coefficients")
    yield from first_of(len(fit.design.names), "coefficients", "fit.tidy()")
    references = [
        f"{column.parts[0].suffix} for {column.parts[0].variable}"
        for columns in columns_by_term(fit.design).values()
        for column in columns
        if column.position is None
    ]
    levels = [f"Reference level{'s' * (len(references) > 1)}: {names(references, MOST_LINES)}."] if references else []
    yield aside(" ".join([f"{style.legend()[-1]}.", *levels, *summary.notes(fit, of_rows=False)]))
    if fit.solution.rank <= _MOST_IN_AN_EQUATION and group_count(fit) <= _MOST_EQUATIONS:
        yield Code(str(equation(fit)), "As an equation")


def effects(fit: Fit, said: list[str]) -> Iterator[Block]:
    if not fit.design.terms.terms:
        yield Paragraph("The model has no predictors, so it has no effects.")
        return
    if rest := said[_MOST_CONCLUSIONS:]:
        yield Bullets(rest[:_MOST_SENTENCES])
        yield from first_of(len(rest), "further statements", "fit.explain()", _MOST_SENTENCES)
    yield Paragraph(
        f"What the model predicts for {response_of(fit)} along each predictor. These are associations, which need "
        "not be causes."
    )
    yield from effect_pictures(fit)
    if len(fit.design.variables) <= 2:
        yield from pictured(fit, "fit")


def anova(fit: Fit) -> Iterator[Block]:
    if not fit.design.terms.terms:
        yield Paragraph("The model has no terms to test.")
        return
    found, table = anova_table(fit, 2), Table(["Term", "Df", "Sum of squares", "F", "p"])
    *terms, residuals = zip(*(found[name] for name in _F_TEST), strict=True)
    for term, df, squares, statistic, p_value in terms[:MOST_LINES]:
        test = ["–", "–"] if fit.is_perfect else [amount(statistic, 3), chance(p_value)]
        table.add(term, f"{df:,}", amount(squares), *test)
    table.add(residuals[0], f"{residuals[1]:,}", amount(residuals[2]), "", "")
    yield table
    yield from first_of(len(terms), "terms", "fit.anova(type=2)")
    note = "Type II: each term is tested after all others that do not contain it, so their order does not matter."
    if fit.covariance.middle is not None:
        note += f" These F tests are classical, while the coefficients' errors are {fit.covariance.name}."
    yield aside(note)


def search(fit: Fit) -> Iterator[Block]:
    assert fit.search is not None
    yield Paragraph(f"The terms were chosen by {fit.search.description}, on the same rows that the model is fitted to.")
    history = fit.search.history
    criterion = history["criterion"][0]
    table = Table(["Move", "Residual df", "RSS", TITLES.get(criterion, "Partial F")])
    for action, term, df, rss, value in zip(*(history[name][:MOST_LINES] for name in _MOVES), strict=True):
        measure = chance(value) if criterion == "p" else amount(value, 5)
        table.add("Start" if term is None else f"{action.capitalize()} {term}", f"{df:,}", amount(rss, 5), measure)
    yield table
    yield from first_of(len(history["step"]), "moves", "fit.history")
    yield from pictured(fit, "selection")
    yield from attempt(lambda: _held_out(fit), "Not cross-validated")


def _held_out(fit: Fit) -> Iterator[Block]:
    metrics, _, chosen, _ = cross_validate(fit, min(_FOLDS, max(fit.tally.used, 2)), 0, None)
    yield Paragraph(
        f"When the whole search is repeated without each of {metrics['folds']} folds, R² on the held-out rows is "
        f"{amount(metrics['r_squared'], 2)}, against {amount(glance(fit).r_squared_centered, 2)} here."
    )
    if chosen and chosen["term"]:
        table = Table(["Term", "Chosen in", "In the model"])
        for term, times, is_in in zip(*(chosen[name][:_MOST_CANDIDATES] for name in _CHOICES), strict=True):
            table.add(term, f"{times} of {metrics['folds']} folds", "yes" if is_in else "no")
        yield table
        yield from first_of(len(chosen["term"]), "candidates", "fit.cross_validate().chosen", _MOST_CANDIDATES)
