# Writes selection.jsonl: the path of R's step() on random problems with factors and interactions.
# An argument sets their number, for a longer comparison than the one that is kept.
source("tests/reference/common.R")
count <- as.integer(c(commandArgs(TRUE), 160)[1])
mixed <- load_data("mixed")
predictors <- c("x", "z", "u", "g", "h", "flag", "site", "sparse", "gappy", "poly(k, 2, raw = TRUE)", "I(x + z)", "ordered(count)")
set.seed(6)

random_terms <- function() {
  chosen <- sample(predictors, sample(3:6, 1))
  joined <- function(i) paste(sample(chosen, sample(c(2, 2, 2, 3), 1)), collapse = sample(c("*", "*", "*", ":", "/"), 1))
  c(chosen[runif(length(chosen)) < 0.9], vapply(seq_len(sample(0:3, 1)), joined, ""))
}

one_case <- function() {
  response <- sample(c("y", "y", "w", "`odd name`"), 1)
  constant <- sample(c("1", "0", "offset(batch / 20)"), 1, prob = c(0.75, 0.15, 0.1))
  formula_of <- function(terms) paste(response, "~", paste(c(constant, terms), collapse = " + "))
  largest <- formula_of(random_terms())
  labels <- attr(terms(as.formula(largest)), "term.labels")
  mains <- labels[!grepl(":", labels)]
  direction <- sample(c("both", "backward", "forward"), 1)
  grows <- direction == "forward" || (direction == "both" && runif(1) < 0.5)
  start <- if (grows) mains[runif(length(mains)) < 0.3] else mains
  case <- list(
    formula = if (grows) formula_of(start) else largest, upper = if (grows) largest,
    lower = if (length(start) && runif(1) < 0.3) paste("~", start[1]), direction = direction,
    criterion = sample(c("aic", "bic"), 1, prob = c(0.7, 0.3)), weights = if (runif(1) < 0.25) "count"
  )
  rows <- mixed[complete.cases(mixed[all.vars(as.formula(largest))]), ]
  whole <- fit_lm(largest, rows)
  # With x in the model, adding z or x + z is a tie, which R's rounding decides.
  has_tie <- direction != "backward" && all(c("x", "z", "I(x + z)") %in% unlist(strsplit(labels, ":")))
  if (whole$df.residual < 10 || !length(labels) || has_tie) return(one_case())
  scope <- list(lower = as.formula(c(case$lower, "~ 1")[1]), upper = as.formula(largest))
  penalty <- if (case$criterion == "aic") 2 else log(nrow(rows))
  found <- step(fit_lm(case$formula, rows, case$weights), scope, direction = direction, k = penalty, trace = 0)
  # R can end by making a move that it does not list, to a worse model. Only the path is kept then.
  if (abs(deviance(found) / tail(found$anova$`Resid. Dev`, 1) - 1) > 1e-9) found$unlisted <- TRUE
  c(Filter(Negate(is.null), case), list(
    moves = values(found$anova$Step[-1]), rss = values(found$anova$`Resid. Dev`),
    terms = values(attr(terms(found), "term.labels")), deviance = deviance(found),
    df_residual = found$df.residual, value = AIC(found, k = penalty), unlisted = isTRUE(found$unlisted)
  ))
}

write_cases(replicate(count, one_case(), simplify = FALSE), "selection")
