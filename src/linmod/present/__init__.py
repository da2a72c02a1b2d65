"""Text, tables, plots and pages. Nothing here computes a statistic."""
