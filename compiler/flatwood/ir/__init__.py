"""A model as validated NumPy arrays, in three stages: columns, scorers and head."""

from flatwood.ir.arrays import Slots
from flatwood.ir.builder import Builder
from flatwood.ir.forest import Forest, LinearLeaves
from flatwood.ir.interpreter import Evaluation, interpret
from flatwood.ir.linear import Linear
from flatwood.ir.model import Model, Output, Source
from flatwood.ir.precision import ALWAYS_FLOAT32, Precision
from flatwood.ir.trees import Tree
from flatwood_runtime.schema import Categories, Group, Schema

__all__ = [
    "ALWAYS_FLOAT32",
    "Builder",
    "Categories",
    "Evaluation",
    "Forest",
    "Group",
    "Linear",
    "LinearLeaves",
    "Model",
    "Output",
    "Precision",
    "Schema",
    "Slots",
    "Source",
    "Tree",
    "interpret",
]
