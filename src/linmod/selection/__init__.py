"""Choosing terms and cross-validating, on the small factor of a fit that has every candidate."""
