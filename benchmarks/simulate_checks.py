"""How often `check()` raises an alarm, on true models and on faulty ones: `python benchmarks/simulate_checks.py`.

Every run is seeded. It prints the tables of docs/diagnostics.md; an argument sets the runs for each cell.
"""

import sys

import numpy as np

import linmod

SIZES = (20, 50, 200, 1000, 20_000)


def frame(predictors, errors, extra=0.0):
    """y is linear in the predictors, with slopes 1, 0.3, 0, 1, 0.3, 0 and so on."""
    slopes = np.resize([1, 0.3, 0], len(predictors))
    columns = {f"x{j + 1}": column for j, column in enumerate(predictors)}
    return {"y": 1 + slopes @ predictors + extra + errors, "t": np.arange(len(errors)), **columns}


def normal(rng, n, k=3):
    return frame(rng.normal(size=(k, n)), rng.normal(size=n)), "y ~ . - t", {}


def skewed(rng, n):
    return frame(rng.lognormal(size=(3, n)), rng.normal(size=n)), "y ~ . - t", {}


def correlated(rng, n):
    return frame(rng.normal(size=(3, n)) + rng.normal(size=n), rng.normal(size=n)), "y ~ . - t", {}


def many(rng, n):
    return normal(rng, n, min(n // 5, 20))


def grouped(rng, n):
    groups = rng.permutation(n) % 3
    data = frame(rng.normal(size=(1, n)), rng.normal(size=n), groups)
    return data | {"g": groups}, "y ~ x1 * factor(g)", {}


def polynomial(rng, n):
    x = rng.uniform(10, 20, size=(2, n))
    return frame(x, rng.normal(size=n), 0.2 * x[0] ** 2 + 0.1 * x[0] * x[1]), "y ~ x1 * x2 + I(x1^2)", {}


def weighted(rng, n):
    x = rng.uniform(1, 10, size=(2, n))
    return frame(x, x[0] * rng.normal(size=n)), "y ~ x1 + x2", {"weights": "1 / x1^2"}


def robust(rng, n):
    x = rng.uniform(1, 10, size=(2, n))
    return frame(x, x[0] * rng.normal(size=n)), "y ~ x1 + x2", {"vcov": "HC3"}


TRUE_MODELS = {
    "Three normal predictors": normal,
    "Three lognormal predictors": skewed,
    "Three correlated predictors": correlated,
    "n/5 predictors, at most 20": many,
    "A factor and an interaction": grouped,
    "A square and a product": polynomial,
    "A fan, with the right weights": weighted,
    "A fan, with HC3 errors": robust,
}


def curved(rng, n):
    x = rng.normal(size=(3, n))
    return frame(x, rng.normal(size=n), 0.3 * x[0] ** 2)


def fanned(rng, n):
    x = rng.uniform(1, 5, size=(3, n))
    return frame(x, x[0] * rng.normal(size=n))


def autocorrelated(rng, n):
    errors = rng.normal(size=n)
    for i in range(1, n):
        errors[i] += 0.4 * errors[i - 1]
    return frame(rng.normal(size=(3, n)), errors)


def one_outlier(rng, n):
    errors = rng.normal(size=n)
    errors[rng.integers(n)] = 6
    return frame(rng.normal(size=(3, n)), errors)


FAULTS = {
    "Curvature: 0.3 x1² beside errors of 1": (curved, "linearity"),
    "A fan: the errors grow as x1, from 1 to 5": (fanned, "variance"),
    "Autocorrelation of 0.4": (autocorrelated, "independence"),
    "One row 6 standard deviations out": (one_outlier, "outliers"),
}


def alarms(data, formula="y ~ . - t", options=None):
    """The checks that raise an alarm."""
    findings = linmod.lm(formula, data, **(options or {})).check(order="t")
    return [finding.check for finding in findings if finding.is_alarm]


def false_alarm_rate(model, n, runs):
    return np.mean([bool(alarms(*model(np.random.default_rng([n, run]), n))) for run in range(runs)])


def detection_rates(fault, check, runs, n=200):
    """How often the right check fires, and how often another one does."""
    raised = [set(alarms(fault(np.random.default_rng([n, run]), n))) for run in range(runs)]
    return np.mean([check in each for each in raised]), np.mean([bool(each - {check}) for each in raised])


def main(runs=500):
    print("| True model | " + " | ".join(f"n = {n:,}" for n in SIZES) + " |\n|---|" + "--:|" * len(SIZES))
    for name, model in TRUE_MODELS.items():
        rates = (false_alarm_rate(model, n, runs if n <= 1000 else runs // 10) for n in SIZES)
        print(f"| {name} | " + " | ".join(f"{rate:.1%}" for rate in rates) + " |", flush=True)
    print("\n| Fault at n = 200 | Check | Found | Another check fires |\n|---|---|--:|--:|")
    for name, (fault, check) in FAULTS.items():
        print("| {} | {} | {:.1%} | {:.1%} |".format(name, check, *detection_rates(fault, check, runs)), flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
