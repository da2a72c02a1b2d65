"""The whole report: its opening, its sections in order, and the HTML."""

import platform
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path

import jinja2

from linmod.data.writing import PathLike, output_path, write_text
from linmod.errors import LinmodError, counted
from linmod.fit import Fit
from linmod.inference.measures import glance
from linmod.present.findings import Findings, check
from linmod.present.report import estimates
from linmod.present.report.blocks import (
    Block,
    Bullets,
    Code,
    Facts,
    Section,
    Threat,
    amount,
    aside,
    attempt,
    first_of,
    response_of,
    share,
)
from linmod.present.report.origin import Origin, origin_of
from linmod.present.report.scripts import python_script, r_script
from linmod.present.report.scrutiny import Scrutiny

_MOST_FILES = 50


@jinja2.pass_context
def _unquoted(context: jinja2.runtime.Context, value: object) -> object:
    """Columns' names without the backticks that only code needs. The templates keep code whole by escaping it first."""
    if type(value) is not str:
        return value
    return re.sub("`([^`]+)`", lambda name: name[1] if name[1] in context["columns"] else name[0], value)


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        finalize=_unquoted,
    )
    environment.globals["kind_of"] = lambda block: type(block).__name__
    return environment.get_template("page.html")


def report_path(path: PathLike, inputs: Iterable[Path]) -> Path:
    target = output_path(path, inputs)
    if target.suffix.lower() not in (".html", ".htm"):
        raise LinmodError(f"a report is a web page, so end {target} with .html. For a PDF, print it from a browser.")
    return target


def write_report(fit: Fit, path: PathLike, title: str | None, order: str | None, cluster: str | None) -> None:
    if not isinstance(title, str | None):
        raise LinmodError(f"title must be text, not {title!r:.60}.")
    target = report_path(path, () if fit.data is None else fit.data.paths)
    write_text(_page(fit, title, order, cluster), target)


def _page(fit: Fit, title: str | None, order: str | None, cluster: str | None) -> str:
    with ThreadPoolExecutor(1) as pool:
        hashing = pool.submit(origin_of, fit.data)
        findings = check(fit, order, cluster)
        scrutiny = Scrutiny(fit, findings)
        threats, said = scrutiny.threats(), estimates.term_sentences(fit)
        sections = [
            _section("rows", "Rows", partial(estimates.rows, fit)),
            _section("coefficients", "Coefficients", partial(estimates.coefficients, fit)),
            _section("effects", "Effects", partial(estimates.effects, fit, said)),
            _section("anova", "Analysis of variance", partial(estimates.anova, fit)),
            _section("checks", "Checks", scrutiny.checks),
            _section("robustness", "Robustness", scrutiny.robustness),
            _section("exceptions", "Exceptions", scrutiny.exceptions),
            _section("confounders", "Confounders", scrutiny.confounders),
        ]
        if fit.search is not None:
            sections.append(_section("search", "The search", partial(estimates.search, fit)))
        origin = hashing.result()
    sections.append(_section("reproduce", "How to reproduce it", partial(_reproduction, fit, origin)))
    return _template().render(
        title=title or f"A linear model of {response_of(fit)}",
        formula=fit.design.request.formula,
        columns={*fit.columns, *(() if fit.data is None else fit.data.names)},
        data=origin.title,
        figures=_figures(fit, findings, threats),
        conclusions=Bullets(estimates.conclusions(fit, said)),
        threats=threats,
        sections=sections,
    )


def _section(anchor: str, title: str, make: Callable[[], Iterable[Block]]) -> Section:
    return Section(anchor, title, attempt(make))


def _figures(fit: Fit, findings: Findings, threats: list[Threat]) -> list[tuple[str, str]]:
    explained, left_out = glance(fit).r_squared_centered, fit.tally.read - fit.tally.used
    alarms = Counter(each.status for each in threats if each.status in ("problem", "warning"))
    verdict = (
        ", ".join(counted(count, status).replace(" ", "\N{NO-BREAK SPACE}") for status, count in alarms.items())
        or "no warnings"
    )
    made = sum(each.status != "not checked" for each in findings)
    is_weighted = fit.design.request.weights is not None
    return [
        (f"rows used{f', {left_out:,} left out' * bool(left_out)}", f"{fit.tally.used:,}"),
        ("variation explained (R²)", share(explained)),
        (f"typical error{' at weight 1' * is_weighted} (σ)", amount(fit.sigma, 3)),
        (f"{made} of {len(findings)} checks made", verdict),
    ]


def _reproduction(fit: Fit, origin: Origin) -> Iterator[Block]:
    data = [(file.name, f"{counted(file.size, 'byte')}, SHA-256 {file.sha256}") for file in origin.files[:_MOST_FILES]]
    if not data:
        unnamed = "Not read from a named file, so there is no hash." if fit.data else "Not saved with the model."
        data = [("Data", f"linmod's example {origin.name}" if origin.is_example else unnamed)]
    libraries = ", ".join(f"{name} {version(name)}" for name in ("linmod", "NumPy", "SciPy", "Polars"))
    yield Facts(
        [*data, ("Versions", f"{libraries}, Python {platform.python_version()}"), ("Made on", str(date.today()))]
    )
    yield from first_of(len(origin.files), "files", "the data's folder", _MOST_FILES)
    yield Code(python_script(fit, origin), "In Python")
    yield Code(r_script(fit, origin), "In R")
    if fit.search is not None:
        yield aside("Both fit the model that the search chose, on the rows that it used.")
