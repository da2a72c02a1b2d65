# Shared by the scripts that record R's answers. Run each from the project's root:
#   Rscript tests/reference/fit.R
suppressMessages(library(splines))
icuSetCollate(locale = "en_US")
options(width = 250, useFancyQuotes = FALSE, warn = -1)

# R and the tests read the same CSV files, so that they see the same doubles.
load_data <- function(name) {
  paths <- file.path(c("tests/reference", "src/linmod/data/examples"), paste0(name, ".csv"))
  frame <- read.csv(paths[file.exists(paths)][1], na.strings = "", stringsAsFactors = TRUE, check.names = FALSE)
  if ("rownames" %in% names(frame)) frame <- `rownames<-`(frame[-1], frame$rownames)
  frame
}

fit_lm <- function(formula, frame, weights = NULL, subset = NULL, ...) {
  expression_of <- function(text) if (!is.null(text)) str2lang(text)
  do.call(lm, list(as.formula(formula), frame, weights = expression_of(weights), subset = expression_of(subset), ...))
}

# Marks a vector as a JSON array, even if it has one element.
values <- function(x) I(unname(if (is.factor(x)) as.character(x) else as.vector(x)))

# One value per input row, NA where the model left the row out.
by_input_row <- function(named, frame) values(named[match(rownames(frame), names(named))])

# One case on each line, so that changes are easy to read.
write_cases <- function(cases, name, digits = 13) {
  json <- function(case) jsonlite::toJSON(case, auto_unbox = TRUE, digits = I(digits), na = "null", null = "null")
  writeLines(vapply(cases, function(case) as.character(json(case)), ""), file.path("tests/reference", paste0(name, ".jsonl")))
}
