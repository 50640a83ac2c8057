"""Estimators for a marketplace's very wide models: a title's category, and items for a user."""

from flatwood.catalog.recommender import SVDRecommender
from flatwood.catalog.taxonomy import TaxonomyClassifier

__all__ = ["SVDRecommender", "TaxonomyClassifier"]
