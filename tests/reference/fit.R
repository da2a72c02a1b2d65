# Writes fit.jsonl (chosen models, in full) and formulas.jsonl (randomly drawn formulas).
source("tests/reference/common.R")

summary_lines <- function(m) {
  text <- capture.output(print(summary(m)))
  text <- text[grep("Residuals:$", text)[1]:length(text)]
  values(text[nzchar(trimws(text))])
}

case <- function(formula, data = "mixed", weights = NULL, subset = NULL) {
  frame <- load_data(data)
  m <- fit_lm(formula, frame, weights, subset)
  s <- summary(m)
  shown <- head(seq_len(nrow(frame)), 12)
  new <- head(which(rownames(frame) %in% names(fitted(m))), 4)
  interval <- function(kind) lapply(as.data.frame(head(predict(m, interval = kind, level = 0.9, weights = 1), 4)), values)
  has_offset <- !is.null(m$offset)
  list(
    formula = formula, data = data, options = list(weights = weights, subset = subset),
    terms = values(labels(terms(m))), names = values(names(coef(m))), estimate = values(coef(m)),
    std_error = values(sqrt(diag(vcov(m)))), p_value = values(coef(s)[match(names(coef(m)), rownames(coef(s))), 4]),
    conf_low = values(confint(m, level = 0.8)[, 1]), vcov_last = values(vcov(m)[, length(coef(m))]),
    glance = c(
      list(sigma = s$sigma, log_lik = c(logLik(m)), aic = AIC(m), bic = BIC(m), deviance = deviance(m),
           df_residual = m$df.residual, nobs = nobs(m)),
      if (!has_offset && !is.null(s$fstatistic))
        list(r_squared = s$r.squared, adj_r_squared = s$adj.r.squared, statistic = s$fstatistic[[1]])
    ),
    fitted = values(by_input_row(fitted(m), frame)[shown]), residuals = values(by_input_row(resid(m), frame)[shown]),
    new = values(new - 1), confidence = interval("confidence"), prediction = interval("prediction"),
    matrix_row = values(model.matrix(m)[1, ]), summary = if (!has_offset) summary_lines(m)
  )
}

formulas <- c(
  "y ~ .", "y ~ 1", "y ~ 0 + x", "y ~ x + z - 1", "y ~ g - 1", "y ~ 0 + x + flag + g", "y ~ x * g * h", "y ~ site * x",
  "y ~ site / x", "y ~ x:site", "y ~ site * g", "y ~ site:h", "y ~ 0 + site:h + x", "y ~ g * sparse", "y ~ (x + z + g)^2",
  "y ~ g + h %in% g", "y ~ . - gappy - site", "y ~ x + `odd name` * h", "log(y) ~ log(x) + log2(z) + log10(w) + log1p(k)",
  "y/x ~ sqrt(z) + exp(u) + abs(u) + floor(x) + sin(x) + cos(z)", "flag ~ x + g", "I(y > 20) ~ x",
  "y ~ round(x, 1) + round(u, 1) + round(z) + round(gappy, -1)", "y ~ pmin(x, 10) + pmax(u, 0, z - 3) + pmax(gappy, 50, na.rm = TRUE)",
  "y ~ I(x^2) + I(x %% 3) + I(x %/% 3) + I(-u^2) + I(2^-u) + I(1e5 * z) + log(x, base = 3)",
  "y ~ I(x > 10 & gappy > 50) + I(u < 0 | gappy > 50) + I(!flag)", "y ~ is.na(gappy) + ifelse(is.na(gappy), 0, gappy)",
  "y ~ ifelse(u > 0, 'up', 'down') + ifelse(k == 5, NA, k)", "y ~ ifelse(u > 0, log(u), 0)", "y ~ I(g %in% c('beta', 'gamma')) + I(k %in% 2:3)",
  "y ~ I(g == 'beta') * x + I(sparse != 'p')", "y ~ cut(x, 4)", "y ~ cut(x, c(-Inf, 9, 11, Inf))", "y ~ cut(x, c(8, 10, 12))",
  "y ~ cut(k, c(1, 3, 5), include.lowest = TRUE)", "y ~ cut(k, c(1, 3, 5), right = FALSE, include.lowest = TRUE)",
  "y ~ cut(x, 3, labels = c('lo', 'mid', 'hi')) + cut(z, 3, labels = FALSE)", "y ~ cut(x * 1000, seq(0, 20000, by = 4000))",
  "y ~ factor(k) + as.factor(count) + factor(flag)", "y ~ factor(k * 25000) + factor(count/3)", "y ~ factor(k, levels = c(5, 3, 1))",
  "y ~ factor(h, labels = c('off', 'on')) + factor(count, labels = 'c')", "y ~ as.numeric(factor(site)) + as.numeric(flag)",
  "y ~ relevel(g, ref = 'gamma') + relevel(factor(k), 3)", "y ~ ordered(k) * x", "y ~ ordered(site)", "y ~ ordered(batch)",
  "y ~ C(site, contr.sum) * x + C(g, helmert)", "y ~ C(site, helmert) * C(h, sum)", "y ~ C(g, contr.poly) + C(ordered(k), treatment)",
  "y ~ C(g, contr.treatment, base = 2) + C(site, contr.SAS)", "y ~ C(g, contr.treatment(3, base = 3)) + C(site, poly, 2)",
  "y ~ C(g, contr.treatment)", "y ~ interaction(g, h)", "y ~ interaction(g, sparse, sep = '_')",
  "scale(y) ~ scale(x) + scale(gappy, scale = FALSE) + scale(z, center = FALSE) + scale(u, 1, 2)", "y ~ scale(log(x)) * g + I(scale(z)^2)",
  "y ~ poly(x, 4)", "y ~ poly(x, 1) + poly(u, 3, raw = TRUE)", "y ~ poly(x, u, degree = 3)", "y ~ poly(u, 2):site + g:poly(x, 2)",
  "y ~ ns(x, 4) + ns(u, df = 1)", "y ~ ns(x, knots = c(9, 11), Boundary.knots = c(8, 12))", "y ~ ns(gappy, 2) * h",
  "y ~ 0 + ns(x, 3, intercept = TRUE)", "y ~ ns(pmax(u, 0), 3)", "y ~ splines::bs(x) + bs(u, df = 6)", "y ~ bs(x, degree = 1, knots = 10)",
  "y ~ bs(u, knots = c(min(u), 0, max(u)))", "y ~ ns(u, knots = c(min(u), 0))", "y ~ bs(x, knots = c(10, 10, 10, 10))",
  "y ~ bs(u, 4, degree = 2, Boundary.knots = c(-1, 1))", "y ~ x + offset(z) + offset(2 * u)", "y ~ x + z + I(x - 2 * z) + u",
  "y ~ flag + I(!flag) + I(x > 0)", "y ~ I(k * 0 + 0.1) + x", "y ~ factor(batch) + factor(batch %/% 2) * x",
  "I(y * 1e7) ~ I(x * 1e12)", "I(y/1e6) ~ x + I(z/1e4)"
)
write_cases(c(
  lapply(formulas, case),
  list(
    case("y ~ x * g", weights = "w"), case("y ~ site * x + gappy", weights = "1/z^2"), case("y ~ x + g", weights = "count - 1"),
    case("y ~ 0 + x", weights = "w"), case("y ~ scale(x) + site", subset = "site != 'east' & gappy > 40"),
    case("y ~ x", subset = "-c(3, 7)"), case("mpg ~ wt", "mtcars", subset = "1:5"), case("sr ~ .", "savings"),
    case("hwy ~ displ * class + manufacturer", "mpg"), case("body_mass_g ~ .", "penguins"), case("y4 ~ x4", "anscombe"),
    case("Sepal.Length ~ .^2", "iris")
  )
), "fit")

# Summaries of a whole column. R predicts from these differently, so only the fit is recorded.
chosen <- c(
  "y ~ I(x - mean(x)) + I((z - median(z))/sd(z)) + I((u - min(u))/(max(u) - min(u)))", "y ~ I(gappy - mean(gappy, na.rm = TRUE))",
  "y ~ ifelse(is.na(gappy), mean(gappy), gappy)", "y ~ cut(x, quantile(x, c(0, 0.3, 1)), include.lowest = TRUE)",
  "y ~ x - 0", "y ~ x + (-1)", "y ~ x - (-1)", "y ~ (1 + x) * g", "y ~ x * (z - 1)", "y ~ -x + z", "y ~ z - x + x:z",
  "y ~ x:g + g:flag + 0", "y ~ (x + z)/g", "y ~ (x + z) %in% (g + flag)", "y ~ log(z) + . - site", "y ~ x:1 + z", "y ~ u + .:x - site:x"
)
set.seed(1)
atoms <- c(
  "x", "z", "u", "g", "h", "flag", "site", "sparse", "gappy", "x", "g", "h", "log(z)", "I(u^2)", "factor(count)", "scale(x)",
  "poly(u, 2)", "ns(z, 2)", "ordered(count)", "C(g, sum)", "I(k > 2)", "cut(u, 2)", "`odd name`"
)
draw <- function(depth) {
  if (depth == 0 || runif(1) < 0.15) return(sample(atoms, 1))
  operator <- sample(c("+", "*", ":", "/", "-", "%in%", "^"), 1, prob = c(8, 3, 3, 1, 1, 1, 1))
  if (operator == "^") return(sprintf("(%s + %s)^%d", draw(depth - 1), draw(depth - 1), sample(2:3, 1)))
  sprintf(if (runif(1) < 0.4) "(%s %s %s)" else "%s %s %s", draw(depth - 1), operator, draw(depth - 1))
}
mixed <- load_data("mixed")
brief <- function(formula, weights = NULL, subset = NULL) {
  # Very wide or nearly singular designs are skipped: R's looser test for aliasing is a documented difference.
  if (max(0, attr(terms(as.formula(formula), data = mixed), "order")) > 4) return(NULL)
  m <- fit_lm(formula, mixed, weights, subset)
  if (!length(coef(m)) || length(coef(m)) > 60) return(NULL)
  kept <- model.matrix(m)[, !is.na(coef(m)), drop = FALSE]
  if (kappa(scale(kept, FALSE), exact = TRUE) > 1e5) return(NULL)
  list(formula = formula, options = list(weights = weights, subset = subset), names = values(names(coef(m))),
       estimate = values(coef(m)), std_error = values(sqrt(diag(vcov(m)))), nobs = nobs(m))
}
cases <- lapply(chosen, brief)
while (length(cases) < 400) {
  formula <- paste0(sample(c("y", "log(y)"), 1), " ~ ", draw(3), sample(c("", " - 1"), 1, prob = c(4, 1)))
  weights <- if (runif(1) < 0.2) "w"
  subset <- if (runif(1) < 0.2) "site != 'North' & k > 1"
  cases <- c(cases, Filter(Negate(is.null), list(try(brief(formula, weights, subset), silent = TRUE))))
  if (inherits(cases[[length(cases)]], "try-error")) cases <- head(cases, -1)
}
write_cases(Filter(Negate(is.null), cases), "formulas", 10)
