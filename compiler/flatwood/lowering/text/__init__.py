"""Vectorizers and the names of categories, to their tables."""
