# A made-up survey in the formats of R, SPSS, Stata and SAS, with R's answers for it.
source("tests/reference/common.R")
library(haven)
set.seed(3)
to <- function(name) file.path("tests/reference/files", name)

n <- 30
plain <- data.frame(
  income = round(rnorm(n, 50, 10), 2), age = sample(20:70, n), trust = rep(c(3, 1, 2), 10),
  scale = rep(1:5, 6), town = rep(c("Köln", "Oslo"), 15), day = as.Date("2024-01-01") + 3 * seq_len(n)
)
trust <- c(low = 1, medium = 2, high = 3)
ends <- c(never = 1, always = 5)

spss <- plain
spss$trust <- labelled_spss(replace(plain$trust, 4, 9), c(trust, refused = 9), na_values = 9, label = "Trust in others")
spss$age <- labelled_spss(replace(as.numeric(plain$age), 7, -2), na_range = c(-9, -1))
spss$scale <- labelled(as.numeric(plain$scale), ends)
write_sav(spss, to("survey.sav"))
saveRDS(spss, to("labelled.rds"))

stata <- plain
stata$trust <- labelled(replace(plain$trust, 4, tagged_na("a")), c(trust, refused = tagged_na("a")), label = "Trust in others")
stata$age[7] <- NA
stata$scale <- labelled(plain$scale, ends)
write_dta(stata, to("survey.dta"))

survey <- transform(plain, trust = factor(replace(trust, 4, NA), 1:3, names(get("trust", globalenv()))), age = replace(age, 7, NA))
write_xpt(transform(survey, trust = as.numeric(trust)), to("survey.xpt"))
saveRDS(survey, to("survey.rds"))

kinds <- data.frame(
  flag = c(TRUE, NA), word = c("é", NA), when = as.POSIXct(c("2024-03-01 12:30:00", NA), tz = "UTC"),
  span = as.difftime(c(2, NA), units = "hours"), rank = ordered(c("b", "a"), c("b", "a")), row.names = c("first", "second")
)
kinds$items <- list(1, 1:2)
save(survey, kinds, file = to("two.RData"), compress = "xz")
saveRDS(1:3, to("vector.rds"))

air <- airquality[1:4]
write.csv(air, to("air.csv"), row.names = FALSE)
write_cases(list(list(
  coefficients = as.list(coef(lm(income ~ age + trust + scale + town, survey))),
  pairwise = values(cor(air, use = "pairwise.complete.obs")), complete = values(cor(air, use = "complete.obs")),
  quartiles = values(quantile(air$Ozone, na.rm = TRUE)), mean = mean(air$Ozone, na.rm = TRUE), sd = sd(air$Ozone, na.rm = TRUE)
)), "files")
