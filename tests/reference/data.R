# Writes mixed.csv: made-up data with every type of column, missing values and an empty cell.
set.seed(20)
n <- 120
pick <- function(levels, ...) sample(levels, n, TRUE, ...)
mixed <- data.frame(
  x = round(rnorm(n, 10, 2), 3), z = round(rexp(n) + 0.1, 3), u = round(runif(n, -2, 2), 2), k = pick(1:5),
  g = pick(c("beta", "Alpha", "gamma")), h = pick(c("no", "yes")), flag = pick(c(TRUE, FALSE)),
  site = pick(c("Évry", "east", "North", "10+", "<5", "_old", "a b")),
  gappy = round(rnorm(n, 50, 10), 1), sparse = pick(c("p", "q", "r")),
  w = round(runif(n, 0.5, 3), 2), count = pick(1:4), batch = rep(1:15, each = 8)
)
mixed$z <- round(mixed$z + 0.2 * mixed$x, 3)
mixed$sparse[mixed$g == "gamma" & mixed$sparse == "r"] <- "p"
mixed <- cbind(y = with(mixed, round(5 + 1.5 * x - z + u^2 + 2 * (g == "beta") + x * flag / 4 + rnorm(n) / sqrt(w), 3)), mixed)
mixed$gappy[sample(n, 11)] <- NA
mixed$sparse[sample(n, 6)] <- NA
mixed[["odd name"]] <- round(rnorm(n), 2)
write.csv(mixed, "tests/reference/mixed.csv", row.names = FALSE, na = "")
