"""R formulas: text to tree to terms, and the closed table of functions that evaluates a tree."""
