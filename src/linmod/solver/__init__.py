"""Least squares on arrays: cross-products, factorisation, rank and refinement."""
