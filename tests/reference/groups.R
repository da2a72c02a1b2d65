# Records lm() on each group of mixed.csv.
source("tests/reference/common.R")
mixed <- load_data("mixed")

record <- function(formula, by, weights = NULL, subset = NULL) {
  groups <- lapply(split(mixed, mixed[[by]]), function(rows) {
    fit <- fit_lm(formula, rows, weights, subset)
    report <- summary(fit)
    errors <- coef(report)[, 2][match(names(coef(fit)), rownames(coef(report)))]
    list(
      key = as.vector(rows[[by]][1]), terms = values(names(coef(fit))), estimate = values(coef(fit)),
      std_error = values(errors), r_squared = report$r.squared, sigma = report$sigma, aic = AIC(fit)
    )
  })
  list(formula = formula, by = by, weights = weights, subset = subset, groups = unname(groups))
}

write_cases(list(
  record("y ~ x + z + gappy", "k"),
  record("y ~ x * flag", "k", weights = "w", subset = "u > -1.5"),
  record("y ~ 0 + x + log(z)", "batch"),
  record("y ~ x + g", "site"),
  record("y ~ x + site", "k"),
  record("y ~ factor(count) + I(2 * x) + x", "site"),
  record("y ~ scale(x) + poly(z, 2) + ns(u, 3)", "g")
), "groups")
