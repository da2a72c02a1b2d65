"""A first look at data, before any model."""
