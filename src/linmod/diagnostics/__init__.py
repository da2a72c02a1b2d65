"""Measures of how far a fit can be trusted, and the findings that are drawn from them."""
