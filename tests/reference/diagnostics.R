# Writes diagnostics.jsonl: influence measures, VIF and the tests on residuals.
source("tests/reference/common.R")
suppressMessages({library(car); library(lmtest); library(sandwich)})

record <- function(data, formula, weights = NULL, subset = NULL, order = NULL) {
  frame <- load_data(data)
  m <- fit_lm(formula, frame, weights, subset)
  first <- function(named) head(by_input_row(named, frame), 25)
  attempt <- function(value) tryCatch(value, error = function(e) NULL)
  w <- if (is.null(weights)) rep(1, length(resid(m))) else weights(m)
  used <- w > 0
  e <- (sqrt(w) * resid(m))[used]
  X <- model.matrix(m)[used, !is.na(coef(m)), drop = FALSE]
  y <- (fitted(m) + resid(m) - if (is.null(m$offset)) 0 else m$offset)[used]
  weighted_X <- sqrt(w[used]) * X
  weighted_y <- sqrt(w[used]) * y
  time <- if (is.null(order)) seq_along(e) else frame[names(e), order]
  spread <- summary(lm(e^2 ~ X))
  z <- y - resid(m)[used]
  plain <- lm(y ~ 0 + X, weights = w[used])
  if ("(Intercept)" %in% colnames(X)) z <- z - mean(z)
  curved <- anova(plain, lm(y ~ 0 + X + I(z^2) + I(z^3), weights = w[used]))
  list(
    data = data, formula = formula, order = order,
    options = Filter(Negate(is.null), list(weights = weights, subset = subset)) |> (\(x) if (length(x)) x)(),
    influence = lapply(list(hat = hatvalues(m), rstandard = rstandard(m), rstudent = rstudent(m),
                            cooks_d = cooks.distance(m), dffits = dffits(m), covratio = covratio(m)), first),
    sigma = first(lm.influence(m)$sigma),
    dfbetas = first(dfbetas(m)[, ncol(X)]), last = colnames(X)[ncol(X)],
    vif = attempt(if ("(Intercept)" %in% colnames(X)) values(as.matrix(suppressMessages(vif(m)))[, 1])),
    durbin_watson = with(dwtest(weighted_y ~ 0 + weighted_X, order.by = time, alternative = "two.sided", iterations = 200),
                         values(c(statistic, p.value))),
    breusch_pagan = values(c(length(e) * spread$r.squared, spread$fstatistic[2])),
    shapiro = with(shapiro.test(e), values(c(statistic, p.value))),
    reset = if (curved$Df[2] > 0) values(c(curved$F[2], curved$Df[2], curved$`Pr(>F)`[2])),
    outlier = with(outlierTest(m, cutoff = Inf, n.max = 1), list(row = names(rstudent), p = min(bonf.p, 1, na.rm = TRUE)))
  )
}

write_cases(list(
  record("savings", "sr ~ pop15 + pop75 + dpi + ddpi"),
  record("savings", "sr ~ pop15 + ddpi", weights = "pop75", order = "dpi"),
  record("mtcars", "mpg ~ wt * hp + factor(cyl)", order = "qsec"),
  record("mtcars", "mpg ~ 0 + wt + hp"),
  record("mtcars", "mpg ~ wt + hp + I(wt + hp) + qsec"),
  record("mtcars", "mpg ~ wt + offset(hp / 50)", subset = "cyl > 4"),
  record("iris", "Sepal.Length ~ Species"),
  record("penguins", "body_mass_g ~ flipper_length_mm * species + sex"),
  record("mpg", "log(hwy) ~ poly(displ, 2) + class + manufacturer", order = "cty"),
  record("mixed", "y ~ x + gappy + site + g", weights = "w"),
  record("mixed", "y ~ x * site + z", weights = "count - 1", order = "u")
), "diagnostics")
