# Writes inference.jsonl. Each case is a model, a call on it, and R's columns for that call.
source("tests/reference/common.R")
suppressMessages({library(car); library(sandwich); library(emmeans)})
emm_options(msg.interaction = FALSE, msg.nesting = FALSE)

mixed <- load_data("mixed")
cases <- list()
current <- NULL

model <- function(formula, weights = NULL, subset = NULL) {
  current <<- list(formula = formula, options = list(weights = weights, subset = subset))
  refit()
}
refit <- function(formula = current$formula, frame = mixed, ...) {
  fit_lm(formula, frame, current$options$weights, current$options$subset, ...)
}
used <- function(m) mixed[rownames(model.frame(m)), ]
record <- function(method, columns, ..., rel = 1e-8) {
  cases[[length(cases) + 1]] <<- c(current, list(method = method, arguments = list(...), rel = rel, columns = lapply(columns, values)))
}

t_table <- function(m, V, df = m$df.residual) {
  b <- coef(m)
  se <- sqrt(diag(V))[names(b)]
  list(term = names(b), estimate = b, std_error = se, p_value = 2 * pt(-abs(b / se), df), conf_high = b + qt(0.975, df) * se)
}
f_table <- function(a) {
  a <- a[rownames(a) != "(Intercept)", ]
  list(term = rownames(a), df = a$Df, sum_sq = ifelse(a$Df == 0, 0, a$`Sum Sq`), statistic = a$`F value`, p_value = a$`Pr(>F)`)
}
term_table <- function(m, a) {
  a <- a[-1, ]
  list(term = rownames(a), df = a$Df, sum_sq = ifelse(a$Df == 0, 0, a$`Sum of Sq`), rss = a$RSS,
       aic = a$AIC + AIC(m) - extractAIC(m)[2], statistic = a$`F value`, p_value = a$`Pr(>F)`)
}
sum_coded <- function(m) refit(contrasts = if (length(m$contrasts)) lapply(m$contrasts, function(x) "contr.sum"))

for (formula in c(
  "y ~ x + z + g", "y ~ x * g * h", "y ~ site * x + gappy", "y ~ site * h + poly(u, 2) * flag", "y ~ g / x", "y ~ g / h + x",
  "y ~ g * sparse + x", "y ~ x + z + I(x - 2 * z) + u", "y ~ 0 + g * x", "y ~ 0 + x + z", "y ~ x:z + x:g", "y ~ g:h + x",
  "y ~ ordered(k) * h + offset(u)", "y ~ x * g + x:h + g:h", "y ~ site * g", "y ~ factor(batch) + I(batch > 7) + x"
)) for (weights in list(NULL, "w")) {
  m <- model(formula, weights)
  is_full <- m$rank == length(coef(m))
  record("anova", f_table(anova(m)))
  record("drop1", term_table(m, drop1(m, test = "F")))
  second <- f_table(suppressMessages(Anova(m, type = 2)))
  if (is_full) second$partial_eta_squared <- c(head(second$sum_sq / (second$sum_sq + deviance(m)), -1), NA)
  if (is_full || formula != "y ~ g:h + x") record("anova", second, type = 2)
  if (is_full) record("anova", f_table(Anova(sum_coded(m), type = 3)), type = 3)
  else {
    third <- term_table(m, drop1(sum_coded(m), labels(terms(m)), test = "F"))
    record("anova", with(third, list(df = c(df, m$df.residual), sum_sq = c(sum_sq, deviance(m)))), type = 3)
  }
  regular <- max(hatvalues(m)) < 1 - 1e-8
  for (type in c("HC0", "HC1", if (regular) c("HC2", "HC3"))) record("tidy", t_table(m, vcovHC(m, type)), vcov = type, rel = 1e-7)
  record("tidy", t_table(m, vcovCL(m, used(m)$batch, type = "HC1"), 14), cluster = "batch", rel = 1e-7)
  record("tidy", t_table(m, vcovCL(m, as.character(used(m)$count), type = "HC0"), 3), cluster = "factor(count)", vcov = "HC0", rel = 1e-7)
  record("tidy", t_table(m, NeweyWest(m, lag = 4, prewhite = FALSE)), vcov = "newey-west", lag = 4, rel = 1e-7)
  e <- resid(m)
  press <- if (regular) sum(rstandard(m, type = "predictive")^2) else NA
  record("metrics", list(mae = mean(abs(e)), rmse = sqrt(mean(e^2)), mape = 100 * mean(abs(e / used(m)$y)), press = press))
}

for (weights in list(NULL, "w")) {
  m <- model("y ~ x + g", weights)
  for (scope in c("~ . + z + site + x:g + poly(u, 3) + I(2 * x)", "~ (. + h + z)^2")) {
    record("add1", term_table(m, add1(m, as.formula(scope), test = "F")), scope = scope)
  }
  complete <- refit(frame = mixed[!is.na(mixed$gappy), ])
  record("add1", term_table(complete, add1(complete, ~ . + gappy + z, test = "F")), scope = I(c("gappy", "z")))

  for (formula in c("y ~ x + z + gappy", "y ~ x * z * g", "y ~ site * x + u", "y ~ g / x", "y ~ 0 + g + x", "y ~ 0 + x + z",
                    "y ~ x:z + u", "y ~ x:g", "y ~ x * z + g * sparse", "y ~ 0 + g / x + h")) {
    frame <- used(model(formula, weights))
    for (name in c("y", "x", "z", "u", "gappy")) frame[[name]] <- as.vector(scale(frame[[name]]))
    scaled <- refit(frame = frame)
    table <- t_table(scaled, vcov(scaled))
    record("standardized", lapply(table, `[`, table$term != "(Intercept)"))
  }

  m <- model("y ~ x * g + factor(k) + log(z)", weights)
  for (restrictions in list("x = 1.5", c("gbeta = ggamma", "x:gbeta = 0"), c("factor(k)2 - 2 * factor(k)3 = 1", "(Intercept) + 10 * x = 20", "log(z)"))) {
    h <- linearHypothesis(m, restrictions)
    record("hypothesis", list(statistic = h$F[2], df = h$Df[2], p_value = h$`Pr(>F)`[2], critical_value = qf(0.95, h$Df[2], m$df.residual)), I(restrictions))
  }
}

grid <- function(e, keys = NULL) {
  table <- as.data.frame(summary(e))
  c(lapply(table[keys], function(key) if (is.numeric(key)) key else as.character(key)),
    list(estimate = table[[attr(summary(e), "estName")]], std_error = table$SE, conf_low = table$lower.CL, conf_high = table$upper.CL))
}
marginal <- function(m, specs, ...) emmeans(m, specs, nesting = NULL, ...)
trends <- function(m, specs, x, ...) emtrends(m, specs, x, nesting = NULL, ...)
differences <- function(e, adjust) {
  table <- summary(pairs(e, adjust = adjust), infer = TRUE)
  with(table, list(contrast = contrast, estimate = estimate, std_error = SE, p_value = p.value, conf_low = lower.CL))
}

for (weights in list(NULL, "w")) {
  for (formula in c("y ~ g * h + x", "y ~ g * x + site + gappy", "log(y) ~ g + log(z) + poly(u, 2) + flag", "y ~ g * sparse + x",
                    "y ~ 0 + g + factor(k) * x + I(u > 0)", "y ~ g + x + offset(log(z))", "y ~ g * ordered(k) + h")) {
    m <- model(formula, weights)
    record("means", grid(marginal(m, "g"), "g"), factor = "g")
    for (adjust in c("tukey", "holm", "bonferroni", "none")) {
      record("pairwise", differences(marginal(m, "g"), adjust), factor = "g", adjust = adjust, rel = if (adjust == "tukey") 1e-4 else 1e-8)
    }
  }
  m <- model("y ~ g * sparse + x * h + factor(k) + site", weights)
  record("means", grid(marginal(m, ~ g | sparse), c("g", "sparse")), factor = "g", by = "sparse")
  record("pairwise", differences(marginal(m, ~ g | sparse), "holm"), factor = "g", by = "sparse", adjust = "holm")
  record("pairwise", differences(marginal(m, ~ g | sparse), "tukey"), factor = "g", by = "sparse", rel = 1e-4)
  for (factor in list("k", "site", c("h", "k"))) record("pairwise", differences(marginal(m, factor), "tukey"), factor = factor, rel = 1e-4)
  m <- model("y ~ g * k + x", weights, "k <= 2")
  record("means", grid(marginal(m, "g"), "g"), factor = "g")

  m <- model("y ~ x * g * h + x * u + gappy", weights)
  record("slopes", grid(trends(m, "g", "x"), "g"), x = "x", by = "g")
  record("slopes", grid(trends(m, c("g", "h"), "x"), c("g", "h")), x = "x", by = c("g", "h"))
  record("slopes", grid(trends(m, "u", "x", at = list(u = mean(used(m)$u) + -1:1 * sd(used(m)$u))), "u"), x = "x", by = "u")
  record("slopes", grid(trends(m, ~1, "x")), x = "x")
  record("means", grid(marginal(m, ~ h | x, at = list(x = c(8, 12))), c("h", "x")), factor = "h", by = "x", at = c(8, 12))
  m <- model("y ~ log(z) * g + ns(u, 3) + x + I(x^2)", weights)
  record("slopes", grid(trends(m, "g", "z", delta.var = 1e-6), "g"), x = "z", by = "g", rel = 1e-5)
  record("slopes", grid(trends(m, "g", "log(z)"), "g"), x = "log(z)", by = "g")
  record("slopes", grid(trends(m, "u", "u", at = list(u = c(-1, 1)), delta.var = 1e-6)), x = "u", at = c(-1, 1), rel = 1e-5)
}

# A covariance that is set on the model holds for all that follows.
m <- model("y ~ x * g + h")
for (option in list(list(vcov = "HC3"), list(cluster = "batch"), list(lag = 2))) {
  V <- switch(names(option), vcov = vcovHC(m, "HC3"), cluster = vcovCL(m, mixed$batch, type = "HC1"), lag = NeweyWest(m, lag = 2, prewhite = FALSE))
  df <- if (names(option) == "cluster") 14 else m$df.residual
  current$options <- option
  wald <- function(restrictions) {
    h <- linearHypothesis(m, restrictions, vcov. = V)
    list(statistic = h$F[2], p_value = pf(h$F[2], h$Df[2], df, lower.tail = FALSE))
  }
  record("tidy", t_table(m, V, df))
  record("glance", wald(names(coef(m))[-1]))
  record("hypothesis", wald(c("x:gbeta", "x:ggamma")), "x:g")
  record("means", grid(update(marginal(m, "g", vcov. = V), df = df)), factor = "g")
  record("slopes", grid(update(trends(m, "g", "x", vcov. = V), df = df)), x = "x", by = "g")
}

for (formulas in list(c("y ~ x", "y ~ x + g", "y ~ x * g"), c("y ~ x * g", "y ~ g"), c("y ~ u", "y ~ poly(u, 3)"), c("y ~ k", "y ~ factor(k)"),
                      c("y ~ I(x + z)", "y ~ x + z"), c("y ~ x + offset(-z)", "y ~ x + z"), c("y ~ 0 + g", "y ~ g + x"))) {
  model(formulas[1], "w")
  a <- do.call(anova, lapply(formulas, refit))
  record("nested", list(df_residual = a$Res.Df, rss = a$RSS, df = a$Df, sum_sq = a$`Sum of Sq`, statistic = a$F, p_value = a$`Pr(>F)`), I(formulas[-1]))
}

# Without an intercept, the test of the first factor depends on the coding of all the others.
for (formula in c("y ~ 0 + g + h + x", "y ~ 0 + g + site + h * x", "y ~ 0 + flag + g + ordered(k):x", "y ~ 0 + g + h + x:z:site")) {
  m <- model(formula, "w")
  record("anova", f_table(Anova(sum_coded(m), type = 3)), type = 3)
}

# Each row of add1 is the model with that one term, however the other terms of the scope would code it.
for (case in list(c("y ~ 0 + x:g", "h"), c("y ~ 0 + x", "g", "flag"), c("y ~ g", "x:h", "g:h"), c("y ~ x:g:h", "g:h"),
                  c("y ~ 0 + gappy:g", "z", "h"))) for (weights in list(NULL, "w")) {
  m <- model(case[1], weights)
  larger <- lapply(paste(case[1], "+", case[-1]), refit)
  a <- do.call(rbind, lapply(larger, function(each) anova(m, each)[2, ]))
  record("add1", list(df = a$Df, sum_sq = a$`Sum of Sq`, rss = a$RSS, aic = sapply(larger, AIC), p_value = a$`Pr(>F)`), scope = I(case[-1]))
}

write_cases(cases, "inference", digits = 11)
