"""Robust errors from a frame, and the tables that follow from a fitted model."""

import time

import numpy as np
import polars as pl
import polars_ds
from harness import best_time, correlated, duration, r_time, report

import linmod

FIXEST = "library(fixest); setFixest_nthreads(0)"


def ours(formula, frame, **options):
    seconds, table = best_time(lambda: linmod.lm(formula, frame, **options).tidy())
    return seconds, np.sort(table["std_error"])


def tall():
    """Rounded, which halves the file that R has to read."""
    frame = correlated(2_000_000, 20).select(pl.all().round(4))
    groups = np.random.default_rng(2).integers(10_000, size=len(frame))
    return frame.with_columns(g=pl.Series(groups)), "y ~ " + " + ".join(frame.columns[1:])


def hc3():
    frame, formula = tall()
    job = polars_ds.lin_reg_report(*frame.columns[1:-1], target="y", add_bias=True, std_err="hc3").alias("report")
    seconds, table = best_time(lambda: frame.select(job).unnest("report"))
    peers = {"polars-ds": (seconds, np.sort(table["hc3_se"]))}
    report("2,000,000 x 20 with HC3", ours(formula, frame, vcov="HC3"), peers, "2x", 1e-5)


def clustered():
    frame, formula = tall()
    peers = {"R fixest": r_time(frame, f"sort(unname(se(feols({formula}, d, cluster = ~g))))", FIXEST)}
    report("2,000,000 x 20 in 10,000 clusters", ours(formula, frame, cluster="g"), peers, "2x", 1e-5)


def against_pyfixest(job, theirs, **options):
    """Both from pandas. It is slow enough for a job of its own, and for one run after compiling on a few rows."""
    import pyfixest

    frame, formula = tall()
    frame = frame.to_pandas()
    pyfixest.feols(formula, frame[:1000], vcov=theirs)
    start = time.perf_counter()
    table = pyfixest.feols(formula, frame, vcov=theirs).tidy()
    peers = {"pyfixest": (time.perf_counter() - start, np.sort(table["Std. Error"]))}
    report(f"2,000,000 x 20 {job}, from pandas", ours(formula, frame, **options), peers, "6x", 1e-5)


def hc3_pandas():
    against_pyfixest("with HC3", "HC3", vcov="HC3")


def clustered_pandas():
    against_pyfixest("in 10,000 clusters", {"CRV1": "g"}, cluster="g")


def after_fitting():
    """These read no rows, so both sizes should take the same time."""
    calls = {
        "anova()": lambda fit: fit.anova(),
        "anova(type=3)": lambda fit: fit.anova(3),
        "drop1()": lambda fit: fit.drop1(),
        "hypothesis()": lambda fit: fit.hypothesis("x1 = x2", "x3 = 0"),
        "standardized()": lambda fit: fit.standardized(),
    }
    fits = [linmod.lm("y ~ . + x1:x2", correlated(rows, 20)) for rows in (2_000, 2_000_000)]
    print(f"\n{'Once fitted, 20 predictors':<34}{'2,000':>10}{'2,000,000':>12}")
    for name, call in calls.items():
        small, large = (best_time(lambda fit=fit, call=call: call(fit), 0.1)[0] for fit in fits)
        print(f"  {name:<32}{duration(small):>10}{duration(large):>12}")


def tukey():
    frame, formula = linmod.dataset("penguins"), "body_mass_g ~ species * sex + flipper_length_mm"
    seconds, table = best_time(lambda: linmod.lm(formula, frame).pairwise("species"))
    job = f"summary(pairs(emmeans(lm({formula}, d), 'species')), infer = TRUE)$SE"
    peer = r_time(frame.drop_nulls(), job, "library(emmeans)", repeat=10)
    report("Fit and Tukey contrasts, penguins", (seconds, table["std_error"]), {"R emmeans": peer}, "2x")


SMALL_CALLS = {
    "anova()": "anova(m)",
    "anova(2)": "Anova(m)",
    "drop1()": "drop1(m, test = 'F')",
    "add1('~ . + qsec + drat')": "add1(m, ~ . + qsec + drat, test = 'F')",
    "hypothesis('wt = hp')": "linearHypothesis(m, 'wt = hp')",
    "predict(frame, 'prediction')": "predict(m, d, interval = 'prediction')",
    "tidy(vcov='HC3')": "coeftest(m, vcovHC(m))",
    "tidy(cluster='carb')": "coeftest(m, vcovCL(m, d$carb))",
    "tidy(lag=2)": "coeftest(m, NeweyWest(m, 2, prewhite = FALSE))",
    "influence()": "influence.measures(m)",
    "vif()": "vif(m)",
    "durbin_watson()": "dwtest(m)",
    "breusch_pagan()": "bptest(m)",
    "reset()": "resettest(m)",
}


def small():
    frame, formula = linmod.dataset("mtcars"), "mpg ~ wt + hp + factor(cyl) + am"
    for call, in_r in SMALL_CALLS.items():
        code = compile(f"linmod.lm(formula, frame).{call}", call, "eval")
        scope = {"linmod": linmod, "formula": formula, "frame": frame}
        job, setup = f"m <- lm({formula}, d); {in_r}; 0", "library(car); library(lmtest); library(sandwich)"
        peer = r_time(frame, job, setup, repeat=50)
        report(f"Fit and {call}, mtcars", best_time(lambda: eval(code, scope), 0.2), {"R": peer and (peer[0], None)})


JOBS = [hc3, hc3_pandas, clustered, clustered_pandas, after_fitting, tukey, small]
