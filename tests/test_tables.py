"""Models side by side: what the cells hold, and that each format keeps it."""

import re
import shutil
import subprocess
from html.parser import HTMLParser

import docx
import openpyxl
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from support import data, run_cli

import linmod
from linmod import LinmodError, lm, table
from linmod.present.tables.style import Style

CARS = data("mtcars")
SUFFIXES = ("txt", "md", "html", "tex", "docx", "xlsx")


class Cells(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.rows, self.tags, self.inside = [], set(), False
        self.feed(page)

    def handle_starttag(self, tag, _):
        self.tags.add(tag)
        if tag == "tr":
            self.rows.append([])
        elif tag in ("td", "th"):
            self.rows[-1].append("")
            self.inside = True

    def handle_endtag(self, tag):
        self.inside &= tag not in ("td", "th")

    def handle_data(self, text):
        if self.inside:
            self.rows[-1][-1] += text


def rows(*fits, **options):
    return Cells(table(*fits, **options).to_html()).rows


def labelled(*fits, **options):
    return {row[0]: row[1:] for row in rows(*fits, **options)}


def test_cells_are_rs_numbers():
    # R: summary() and AIC() of both models
    assert rows(lm("mpg ~ wt", CARS), lm("mpg ~ wt + hp", CARS))[:-1] == [
        ["", "(1)", "(2)"],
        ["", "mpg", "mpg"],
        ["(Intercept)", "37.285***", "37.227***"],
        ["", "(1.878)", "(1.599)"],
        ["wt", "-5.344***", "-3.878***"],
        ["", "(0.559)", "(0.633)"],
        ["hp", "", "-0.0318**"],
        ["", "", "(0.0090)"],
        ["Observations", "32", "32"],
        ["R²", "0.753", "0.827"],
        ["Adjusted R²", "0.745", "0.815"],
        ["Residual std. error", "3.046", "2.593"],
        ["AIC", "166.0", "156.7"],
    ]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"uncertainty": "ci"}, ["-5.344***", "[-6.486, -4.203]"]),
        ({"uncertainty": "ci", "level": 0.9, "digits": 1}, ["-5.3***", "[-6.3, -4.4]"]),
        ({"uncertainty": "t", "stars": False}, ["-5.344", "(-9.56)"]),
        ({"uncertainty": "p", "stars": (1e-12, 0.1)}, ["-5.344*", "(<0.001)"]),
        ({"uncertainty": "none"}, ["-5.344***"]),
    ],
)
def test_what_stands_under_an_estimate(options, expected):
    lines = rows(lm("mpg ~ wt", CARS), omit="(Intercept)", measures=[], **options)
    assert [line[1] for line in lines[2:-1]] == expected


def test_each_model_has_its_own_reference_level():
    fits = [lm("mpg ~ factor(cyl)", CARS, subset=subset) for subset in (None, "cyl > 4")]
    found = labelled(*fits, lm("mpg ~ 0 + factor(cyl)", CARS))
    assert found["4"] == ["ref.", "", "26.664***"]
    assert found["6"] == ["-6.921***", "ref.", "19.743***"]
    assert found["Subset"] == ["", "cyl > 4", ""]
    assert found["R²"][0] == found["R²"][2]


def test_contrasts_are_not_called_levels():
    found = labelled(lm("mpg ~ C(factor(cyl), sum)", CARS))
    assert "C(factor(cyl), sum)1" in found and ["ref."] not in found.values()


def test_an_interaction_is_matched_in_either_order():
    first, second = labelled(lm("mpg ~ wt * hp", CARS), lm("mpg ~ hp * wt", CARS))["wt × hp"]
    assert first == second == "0.0278***"


def test_crossed_factors_keep_their_own_estimates():
    fit = lm("body_mass_g ~ sex * species", data("penguins"))
    cell = labelled(fit, stars=False)["male × Gentoo"][0]
    assert cell == f"{fit.coefficients['sexmale:speciesGentoo']:.3f}"


def test_labels_omissions_and_settings():
    fits = lm("mpg ~ wt", CARS), lm("mpg ~ wt + factor(cyl) + factor(am)", CARS, vcov="HC3", weights="hp")
    found = labelled(*fits, omit=["factor(cyl)"], labels={"wt": "Weight", "factor(am)1": "Manual"})
    assert found["factor(cyl)"] == ["No", "Yes"] and "6" not in found
    assert found["Standard errors"] == ["classical", "HC3"] and found["Weights"] == ["", "hp"]
    assert {"Weight", "Manual"} <= found.keys()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"names": ["a", "b"]}, "2 names for 1 model"),
        ({"uncertainty": "sd"}, "se, ci"),
        ({"level": 95}, "level"),
        ({"stars": (5,)}, "stars"),
        ({"digits": -1}, "digits"),
        ({"labels": {"wtt": "W"}}, "Did you mean 'wt'"),
        ({"omit": ["hp"]}, "no model has the term"),
        ({"measures": ["r2"]}, "r_squared"),
        ({"title": 3}, "title"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(LinmodError, match=message):
        table(lm("mpg ~ wt", CARS), **options)


def test_only_models_go_in():
    for arguments in ((), ([lm("mpg ~ wt", CARS)],)):
        with pytest.raises(LinmodError, match="fitted models"):
            table(*arguments)


@given(st.floats(-1e15, 1e15), st.floats(1e-12, 1e12))
def test_an_error_is_never_rounded_to_nothing(estimate, error):
    error = max(error, 1e-8 * abs(estimate))
    assert float(format(error, Style().notation(estimate, error))) == pytest.approx(error, rel=0.05)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_awkward_fits_in_every_format(suffix, tmp_path):
    formulas = ["mpg ~ 1", "mpg ~ 0", "mpg ~ wt + I(2 * wt)", "I(2 * wt) ~ wt", "mpg ~ offset(wt) + I(hp * 1e12)"]
    fits = [*(lm(formula, CARS) for formula in formulas), lm("mpg ~ wt", CARS.head(2)), lm("mpg ~ 1", CARS.head(1))]
    for each in (table(*fits), table(fits[1], measures=[], uncertainty="ci")):
        each.save(tmp_path / f"table.{suffix}")
        assert (tmp_path / f"table.{suffix}").stat().st_size
        assert not re.search(r"\b(nan|inf)\b", each.to_text())


def with_level(level):
    return table(lm("mpg ~ g", CARS.with_columns(g=pl.col("am").replace_strict({0: "0", 1: level}))), title=level)


@settings(max_examples=40)
@given(st.text("ab1 <>&$_*`|\\[]()#~^!=-", min_size=1).map(lambda text: f"x{text}y"))
def test_a_level_stays_text_in_html_and_markdown(level):
    made = with_level(level)
    rendered = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(made.to_markdown())
    for page in (Cells(made.to_html()), Cells(rendered)):
        assert level in [row[0].strip() for row in page.rows]
        assert not page.tags & {"a", "b", "em", "code", "s", "img"}


def test_a_level_stays_text_in_latex():
    latex = with_level(r"\input{x} $1_ & 5% #^~<").to_latex()
    escaped = r"\textbackslash{}input\{x\} \$1\_ \& 5\% \#\textasciicircum{}\textasciitilde{}\textless{}"
    assert latex.count(escaped) == 2 and r"\input" not in latex


def test_a_long_latex_table_breaks_across_pages():
    assert r"\begin{longtable}" in table(lm("hwy ~ model", data("mpg"))).to_latex()


@pytest.mark.parametrize("level", ["=1+1", "{=A1}", "<r>x</r>", "https://example.org", "a\x01\nb"])
def test_a_level_stays_text_in_word_and_excel(level, tmp_path):
    made, shown = with_level(level), re.sub(r"[\x01\n]", " ", level)
    made.save(tmp_path / "t.docx")
    made.save(tmp_path / "t.xlsx")
    assert shown in [row.cells[0].text for row in docx.Document(tmp_path / "t.docx").tables[0].rows]
    cells = [cell for cell in openpyxl.load_workbook(tmp_path / "t.xlsx").active["A"] if cell.value == shown]
    assert [(cell.data_type, cell.hyperlink) for cell in cells] == [("s", None)] * 2


def test_word_has_the_same_cells_and_excel_all_the_digits(tmp_path):
    fit = lm("mpg ~ wt", CARS)
    table(fit).save(tmp_path / "t.docx")
    table(fit).save(tmp_path / "t.xlsx")
    word = docx.Document(tmp_path / "t.docx").tables[0]
    assert [[cell.text for cell in row.cells] for row in word.rows] == rows(fit)[:-1]
    slope = openpyxl.load_workbook(tmp_path / "t.xlsx").active["B5"]
    assert (slope.value, slope.number_format) == (pytest.approx(fit.coefficients["wt"], rel=1e-15), '0.000"***"')


def test_saving_refuses_an_input_and_an_unknown_format(tmp_path):
    CARS.write_csv(tmp_path / "cars.txt")
    made = table(lm("mpg ~ wt", tmp_path / "cars.txt"))
    with pytest.raises(LinmodError, match="is an input"):
        made.save(tmp_path / "cars.txt")
    with pytest.raises(LinmodError, match=r"\.docx"):
        made.save(tmp_path / "table.pdf")


def test_command(capsys, tmp_path):
    arguments = "table", "mtcars", "mpg ~ wt", ". ~ . + hp", "--label", "wt=Weight (a=1)", "--vcov", "HC1"
    fits = [lm(formula, CARS, vcov="HC1") for formula in ("mpg ~ wt", "mpg ~ wt + hp")]
    expected = linmod.table(*fits, labels={"wt": "Weight (a=1)"})
    assert run_cli(capsys, *arguments)[:2] == (0, f"{expected}\n")
    assert run_cli(capsys, *arguments, "--format", "latex")[1] == expected.to_latex() + "\n"
    assert run_cli(capsys, *arguments, "-o", tmp_path / "t.md")[0] == 0
    assert (tmp_path / "t.md").read_text("utf-8") == expected.to_markdown() + "\n"
    for wrong in (["--label", "wt"], ["--stars", "many"], ["--format", "latex", "-o", tmp_path / "t.md"]):
        assert run_cli(capsys, "table", "mtcars", "mpg ~ wt", *wrong)[0] == 1


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
@pytest.mark.parametrize("last", ["drv", "model"])
def test_three_models_fit_the_width_of_a_latex_page(last, tmp_path):
    made = table(*(lm(f"hwy ~ displ + {more}", data("mpg")) for more in ("cyl", "cyl * year", last)), uncertainty="ci")
    packages, body = made.to_latex().removeprefix("% Needs ").split("\n", 1)
    (tmp_path / "t.tex").write_text(rf"\documentclass{{article}}{packages}\begin{{document}}{body}\end{{document}}")
    run = subprocess.run(
        ["pdflatex", "-interaction=nonstopmode", "t.tex"], cwd=tmp_path, capture_output=True, check=True
    )
    assert b"Overfull" not in run.stdout
