"""Exact path-dependent SHAP values: a model as one ensemble of trees, its tables, and a reference."""
