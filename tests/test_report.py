"""The report: what it says, what it keeps to itself, and that every fit has one."""

import hashlib
import html
import re
from base64 import b64decode
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import data, run_cli

from linmod import LinmodError, LinmodWarning, Model, lm
from linmod.present.report.blocks import amount, span
from linmod.present.report.estimates import term_sentences

CARS = data("mtcars")
SECTIONS = "conclusions threats rows coefficients effects anova checks robustness exceptions confounders reproduce"


class Page:
    def __init__(self, path):
        self.source = path.read_text("utf-8")
        self.sections = {
            anchor: " ".join(html.unescape(re.sub(r"<[^>]*>", " ", body)).split())
            for anchor, body in re.findall(r'(?s)<section id="(\w+)">.*?</h2>(.*?)</section>', self.source)
        }
        self.text = " ".join(self.sections.values())
        self.pictures = [b64decode(code).decode() for code in re.findall(r'svg\+xml;base64,([^"]*)', self.source)]


@pytest.fixture
def report(tmp_path):
    def make(model, **options):
        model.report(tmp_path / "report.html", **options)
        return Page(tmp_path / "report.html")

    return make


def test_savings(report):
    page = report(lm("sr ~ .", data("savings")))
    assert list(page.sections) == SECTIONS.split()
    assert "pop15" in page.sections["conclusions"] and "Libya" in page.sections["threats"]
    # R: summary(), confint(), car::Anova() and coeftest() with vcovHC()
    assert "pop15 −0.4612 ** 0.145 −0.753 to −0.170 0.003" in page.sections["coefficients"]
    assert "ddpi 1 63.05 4.36 0.042" in page.sections["anova"]
    assert "ddpi 0.410 0.042 0.117" in page.sections["robustness"]
    assert "Zambia 18.56 8.14" in page.sections["exceptions"]
    assert len(page.pictures) == 11 and "Not available" not in page.text and "No plot" not in page.text


@pytest.mark.parametrize(("name", "totals", "rows"), [("a.csv", 2, 3), ("a.xlsx", 2, 3), ("*.csv", 4, 6)])
def test_totals_are_accounted_for(report, tmp_path, name, totals, rows):
    shops = pl.DataFrame({"shop": ["a", "b", "North Total", "c", "Total"], "y": [120.25, 341.5, 461.75, 75.1, 536.85]})
    shops.write_csv(tmp_path / "a.csv")
    shops.write_csv(tmp_path / "b.csv")
    shops.write_excel(tmp_path / "a.xlsx")
    with pytest.warns(LinmodWarning, match="left out"):
        said = report(lm("y ~ 1", tmp_path / name)).sections["rows"]
    assert f"totals, and not read as data: {totals} rows. {rows} rows read and used; no other left out." in said


def test_rows_are_accounted_for(report):
    page = report(lm("body_mass_g ~ sex", data("penguins"), subset="year > 2007", weights="year - 2008"))
    counts = re.findall(r"([\d,]+) [\d.]+%", page.sections["rows"])
    assert counts == ["344", "110", "4", "113", "117"]


def test_a_confounder_is_among_the_threats(report):
    page = report(lm("bill_depth_mm ~ bill_length_mm", data("penguins")))
    assert "The slope of bill_length_mm reverses given species" in page.sections["threats"]


def test_a_search_is_shown_and_doubted(report):
    page = report(lm("mpg ~ .", CARS).step())
    assert "Drop cyl" in page.sections["search"] and "held-out" in page.sections["search"]
    assert "chosen by a search" in page.sections["threats"]


def test_it_shows_nothing_that_it_does_not_discuss(report, tmp_path):
    savings = data("savings").with_columns(private_note=pl.format("secret {}", pl.int_range(50) % 2))
    savings.write_csv(path := tmp_path / "savings.csv")
    page = report(lm("sr ~ pop15 + ddpi", path))
    everything = page.source + "".join(page.pictures)
    assert [word for word in ("private_note", "secret", "Belgium", str(tmp_path)) if word in everything] == []
    assert (
        f"savings.csv {path.stat().st_size:,} bytes, SHA-256 {hashlib.sha256(path.read_bytes()).hexdigest()}"
        in page.text
    )


def test_names_stay_text(report):
    name, level = "<i>a</i>", '"><script>$1_ & $2^</script>'
    cars = CARS.with_columns(
        pl.col("wt").alias(name), pl.col("rownames") + name, g=pl.col("am").replace_strict({0: "0", 1: level})
    )
    page = report(lm(f"mpg ~ `{name}` + g", cars), title=name)
    assert level in page.sections["coefficients"]
    assert not re.search("<script|<i>", page.source + "".join(page.pictures))


def test_an_effect_that_cannot_be_estimated_gets_a_reason_and_no_empty_plot(report):
    page = report(lm("mpg ~ wt + factor(am) + manual", CARS.with_columns(manual="am")))
    assert "No plot for am, manual: aliased" in page.sections["effects"]


AWKWARD = {
    "intercept only": lambda: lm("mpg ~ 1", CARS),
    "no coefficients": lambda: lm("mpg ~ 0", CARS),
    "no intercept, offset": lambda: lm("mpg ~ 0 + wt + offset(qsec)", CARS),
    "weights and frequencies": lambda: lm("mpg ~ wt", CARS, weights="carb - 1", frequencies="gear", cluster="cyl"),
    "aliased": lambda: lm("mpg ~ wt + I(2 * wt)", CARS),
    "saturated": lambda: lm("mpg ~ wt", CARS[1:3]),
    "one spare row": lambda: lm("mpg ~ wt", CARS[1:4]),
    "one row": lambda: lm("mpg ~ 1", CARS.head(1)),
    "perfect": lambda: lm("I(2 * wt) ~ wt", CARS),
    "constant": lambda: lm("I(0 * mpg) ~ wt", CARS),
    "leverage one": lambda: lm("mpg ~ factor(carb)", CARS),
    "timestamps": lambda: lm("mpg ~ I(qsec + 1.7e9)", CARS),
    "searched to nothing": lambda: lm("qsec ~ drat", CARS).step(),
    "without rows": lambda: Model(replace(lm("mpg ~ wt + factor(am) + hp", CARS).step()._fit, data=None)),
}


@pytest.mark.parametrize("name", AWKWARD)
def test_every_fit_has_a_report(name, report):
    page = report(AWKWARD[name]())
    assert [anchor for anchor in SECTIONS.split() if not page.sections[anchor]] == []
    assert not re.findall(r"(?i)\b(?:nan|inf)\b|\bNone\b(?! of)", page.text.replace("none", ""))


def test_streamed_rows_give_the_same_page(report, request):
    def sections(frame):
        found = report(lm("bill_depth_mm ~ bill_length_mm + sex", frame)).sections
        return {anchor: text for anchor, text in found.items() if anchor != "reproduce"}

    whole = sections(data("penguins"))
    assert sections(data("penguins").to_pandas()) == whole
    request.getfixturevalue("tiny_batches")
    assert sections(data("penguins")) == sections(data("penguins").lazy()) == whole


def test_the_page_stays_small(report):
    rng = np.random.default_rng(0)
    page = report(
        lm(
            "y ~ g + x",
            {
                "y": rng.normal(size=30_000),
                "x": rng.normal(size=30_000),
                "g": rng.integers(300, size=30_000).astype(str),
            },
        )
    )
    assert len(page.source) < 3e6 and "the first 200 of 301 coefficients" in page.sections["coefficients"]


@given(st.floats(allow_nan=False, allow_infinity=False, allow_subnormal=False, min_value=-1e300, max_value=1e300))
def test_an_amount_keeps_four_digits(value):
    assert float(amount(value).replace("−", "-").replace(",", "")) == pytest.approx(value, rel=5.1e-4, abs=0)


def test_the_ends_of_an_interval_differ():
    assert span(1.00001, 1.00003).split() == ["1.000010", "to", "1.000030"]


def test_command(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    options = "--step", "--order", "qsec", "--groups", "carb"
    assert run_cli(capsys, "report", "mtcars", "mpg ~ wt + drat", *options)[:2] == (0, "Wrote report.html\n")
    page = Page(tmp_path / "report.html")
    assert "Drop drat" in page.sections["search"] and "order of qsec" in page.sections["checks"]
    assert "groups of carb" in page.sections["checks"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-o", "report.pdf"], ".html"),
        (["-o", "no/r.html"], "no folder"),
        (["--criterion", "bic"], "--step"),
        (["--order", "qsek"], "qsec"),
    ],
)
def test_a_refused_command_writes_nothing(arguments, message, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code, _, errors = run_cli(capsys, "report", "mtcars", "mpg ~ wt", *arguments)
    assert code == 1 and message in errors and list(tmp_path.iterdir()) == []


def test_it_never_overwrites_its_data(tmp_path):
    CARS.write_csv(path := tmp_path / "cars.html")
    with pytest.raises(LinmodError, match="is an input"):
        lm("mpg ~ wt", path).report(path)


def test_only_code_quotes_a_name(report):
    cars = CARS.with_columns(pl.col("wt").alias("Kerb Weight"), g=pl.format("`{}`", "am"))
    page = report(lm("mpg ~ `Kerb Weight` + g", cars))
    assert "increase in Kerb Weight" in page.sections["conclusions"] and "g = `1`" in page.sections["conclusions"]
    assert "`Kerb Weight`" not in re.sub(r"(?s)<code>.*?</code>", "", page.source)
    assert "<code>mpg ~ `Kerb Weight` + g</code>" in page.source
    assert page.sections["reproduce"].count("mpg ~ `Kerb Weight` + g") == 2


def test_clear_directions_come_first_and_what_has_no_estimate_last():
    aliased, uncertain, clear = "I(2 * drat)", "drat", "includes zero"
    said = term_sentences(lm(f"mpg ~ {uncertain} + {aliased} + `{clear}`", CARS.rename({"wt": clear}))._fit)
    assert [re.search(r"I\(2 \* drat\)|drat|includes zero", line)[0] for line in said] == [clear, uncertain, aliased]


def test_one_factor_does_not_fill_the_opening():
    said = term_sentences(lm("hwy ~ class + displ", data("mpg"))._fit)
    assert len(said) == 7 and "increase in displ" in said[4]
