"""The models whose files are kept here, as each released format saved them.

To add a format's files, run this with the release that introduces it.
"""

from pathlib import Path

import polars as pl

import linmod
from linmod import lm
from linmod.saving.document import VERSION

FOLDER = Path(__file__).parent
CARS = linmod.dataset("mpg").with_columns(
    pl.when(pl.int_range(234) % 29 != 0).then("cty"),
    litres=pl.col("displ"),
    manual=pl.col("trans").str.starts_with("manual"),
    tested=pl.date(2020, 1, 1) + pl.duration(days=pl.int_range(234) * 37 % 400),
    count=pl.int_range(234) % 3 + 1,
)
MODELS = {
    "curves": lambda: lm(
        "log(hwy) ~ poly(displ, 2) * drv + ns(cty, 3) + bs(as.numeric(tested), df = 4) + scale(year) + manual"
        " + offset(log(cyl) / 10)",
        CARS,
        weights="1 / displ",
        subset="fl != 'c'",
        vcov="HC3",
    ),
    "aliased": lambda: lm("hwy ~ displ + litres + drv * factor(cyl) + tested", CARS, cluster="manufacturer"),
    "codings": lambda: lm(
        "hwy ~ 0 + relevel(drv, 'f') + C(factor(year), sum) + ordered(cyl) + cut(displ, 3)"
        " + I(cty - mean(cty, na.rm = TRUE)) + interaction(manual, fl == 'p')",
        CARS,
        frequencies="count",
    ),
    "serial": lambda: lm("hwy ~ rescale(displ) + I(cty > median(cty, na.rm = TRUE))", CARS, vcov="newey-west", lag=3),
    "selected": lambda: lm("hwy ~ (displ + drv + manual)^2 + year + cty", CARS, weights="count").step(criterion="bic"),
}

if __name__ == "__main__":
    for name, fit in MODELS.items():
        if not (path := FOLDER / f"{name}-{VERSION}.json").exists():
            fit().save(path)
