# Writes the example data. From the project's root: Rscript tools/export_examples.R
examples <- list(
  anscombe = anscombe, iris = iris, mpg = as.data.frame(ggplot2::mpg), mtcars = mtcars,
  penguins = as.data.frame(palmerpenguins::penguins), savings = LifeCycleSavings
)
for (name in names(examples)) {
  frame <- examples[[name]]
  if (is.character(attr(frame, "row.names"))) frame <- cbind(rownames = rownames(frame), frame)
  write.csv(frame, file.path("src/linmod/data/examples", paste0(name, ".csv")), row.names = FALSE, na = "")
}
