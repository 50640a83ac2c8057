"""Exact path-dependent SHAP values: the game that a model defines, its tables, a reference and a check."""
