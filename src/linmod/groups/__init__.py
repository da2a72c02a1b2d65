"""One model for each group of rows: all at once where that is exact, and otherwise one by one."""
