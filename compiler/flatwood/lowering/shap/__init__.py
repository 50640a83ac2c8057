"""Exact SHAP values: a model as one sum of trees and weighted features, its tables, and a reference."""
