"""Functions from a fit to a table: tests, intervals, predictions and effects."""
