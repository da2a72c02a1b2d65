# Records the coordinates that the plots must draw.
source("tests/reference/common.R")

diagnostics <- function(data, formula, weights = NULL, subset = NULL) {
  fit <- fit_lm(formula, load_data(data), weights, subset)
  residual <- residuals(fit, "pearson")
  standard <- rstandard(fit)
  smooth <- lowess(fitted(fit), residual, delta = 0)
  n <- length(standard)
  quartiles <- quantile(standard, c(0.25, 0.75), names = FALSE)
  slope <- diff(quartiles) / diff(qnorm(c(0.25, 0.75)))
  added <- lapply(setdiff(names(coef(fit)), "(Intercept)"), function(name) {
    pdf(NULL)
    on.exit(dev.off())
    points <- car::avPlot(fit, name)
    list(name = name, x = values(points[, 1]), y = values(points[, 2]), slope = coef(fit)[[name]])
  })
  is_additive <- is.null(weights) && all(attr(terms(fit), "order") == 1)
  partial <- if (is_additive) lapply(as.data.frame(residuals(fit, "partial")), values)
  list(
    case = "diagnostics", data = data, formula = formula, weights = weights, subset = subset, rank = fit$rank,
    row = values(match(names(residual), rownames(load_data(data)))), response = values(model.response(model.frame(fit))),
    fitted = values(fitted(fit)), residual = values(residual), standard = values(standard),
    student = values(rstudent(fit)), hat = values(hatvalues(fit)), cooks = values(cooks.distance(fit)),
    normal = values(qqnorm(standard, plot.it = FALSE)$x), qq_line = c(mean(quartiles), slope),
    qq_ends = mean(quartiles) + slope * qnorm(qbeta(c(0.025, 0.975), n, 1)),
    limit = qt(1 - 0.025 / n, fit$df.residual - 1), smooth_x = values(smooth$x), smooth_y = values(smooth$y),
    added = added, partial = partial, estimate = values(coef(fit)), low = values(confint(fit)[, 1]),
    high = values(confint(fit)[, 2]), vif = if (length(labels(fit)) > 1) {
      table <- suppressMessages(car::vif(fit))
      as.list(if (is.matrix(table)) table[, 3]^2 else table)
    }
  )
}

# emmeans along x, for each value of `by`.
effect <- function(data, formula, x, by = NULL, at = list()) {
  frame <- load_data(data)
  fit <- fit_lm(formula, frame)
  used <- frame[names(fitted(fit)), ]
  if (is.numeric(frame[[x]])) at[[x]] <- seq(min(used[[x]]), max(used[[x]]), length.out = 5)
  means <- suppressMessages(summary(emmeans::emmeans(fit, c(x, by), at = at, data = used)))
  list(
    case = "effect", data = data, formula = formula, x = x, by = by, estimate = values(means$emmean),
    low = values(means$lower.CL), high = values(means$upper.CL)
  )
}

others <- function() {
  cars <- load_data("mtcars")
  mpg <- load_data("mpg")
  penguins <- load_data("penguins")
  savings <- lm(sr ~ ., load_data("savings"))
  ends <- predict(lm(mpg ~ wt, cars), data.frame(wt = range(cars$wt)), interval = "prediction", level = 0.9)
  bills <- function(rows) values(coef(lm(bill_depth_mm ~ bill_length_mm, rows)))
  scaled <- lm(sr ~ ., as.data.frame(scale(load_data("savings"))))
  path <- step(lm(mpg ~ ., cars), direction = "both", trace = 0)
  list(
    case = "others", prediction = list(low = values(ends[, "lwr"]), high = values(ends[, "upr"])),
    quartiles = unname(lapply(split(mpg$hwy, mpg$class), function(y) values(quantile(y, 1:3 / 4)))),
    class_means = values(tapply(mpg$hwy, mpg$class, mean)),
    pooled = bills(penguins), within = unname(lapply(split(penguins, penguins$species), bills)),
    bars = values(hist(residuals(savings), seq(-10, 10, 2), plot = FALSE)$counts), betas = values(coef(scaled)[-1]),
    steps = values(as.character(path$anova$Step)), aic = values(path$anova$AIC + AIC(path) - extractAIC(path)[2]),
    correlations = values(cor(penguins[3:6], use = "pairwise"))
  )
}

write_cases(list(
  diagnostics("savings", "sr ~ ."),
  diagnostics("mtcars", "log(mpg) ~ poly(hp, 2) + wt + factor(cyl)"),
  diagnostics("mixed", "y ~ x * h + gappy", weights = "w", subset = "k > 2"),
  effect("savings", "sr ~ .", "ddpi"),
  effect("penguins", "body_mass_g ~ flipper_length_mm * species + sex", "flipper_length_mm", "species"),
  effect("mixed", "y ~ log(z) + ns(x, 3) + g", "x"),
  effect("mixed", "y ~ g * h + x", "g", "h"),
  effect("mtcars", "mpg ~ wt * hp", "wt", "hp", list(hp = c(78, 147, 215))),
  others()
), "plots", digits = 11)
