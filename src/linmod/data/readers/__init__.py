"""One reader for each file format, and the rules that they share for untidy tables."""
