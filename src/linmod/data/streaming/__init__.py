"""Rows that are never in memory together: large files and LazyFrames, read afresh for each pass."""
