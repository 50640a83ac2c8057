"""Linear scorers, dense and sparse, to their tables."""
