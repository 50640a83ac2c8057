"""HashingEncoder, which knows no categories, and so cannot be tabulated."""

import hashlib
from dataclasses import replace
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from flatwood.errors import UnsupportedModelError
from flatwood.frontends import arithmetic, derived
from flatwood.frontends.columns import Columns
from flatwood.frontends.dispatch import table_kind


def count_hashes(encoder: Any, X: Columns) -> Columns:
    """Count a row's categories in the columns of their hashes, and pass the other columns on."""
    derived.require_deriving(X)
    names, count = list(encoder.feature_names_in_), int(encoder.n_components)
    hasher = getattr(hashlib, encoder.hash_method, None)
    if (
        hasher is None
        or getattr(encoder, "composite_cols", None)
        or getattr(encoder, "min_group_lumping_", None)
    ):
        raise UnsupportedModelError("this HashingEncoder is not supported; refit it with the default options")
    # Beside a column of floats, an integer would be printed as one.
    types = dict(zip(names, getattr(encoder, "feature_dtypes_in_", ()), strict=False))
    kinds = {getattr(types.get(name), "kind", None) for name in encoder.cols}
    takes_numbers = len(encoder.cols) == 1 or "O" in kinds or kinds == {"i"}
    options = {"place": _place, "hasher": hasher, "count": count, "takes_numbers": takes_numbers}
    places = [
        derived.run(X.take([names.index(name)]), "place(text, hasher, count, takes_numbers)", int, **options)
        for name in encoder.cols
    ]
    counts = reduce(
        add, [(arithmetic.join([each] * count) == np.arange(count)).astype(np.int64) for each in places]
    )
    others = [at for at, name in enumerate(names) if name not in encoder.cols]
    made = [*(f"col_{at}" for at in range(count)), *(names[at] for at in others)]
    table: Columns = counts.beside([X.dense_only().take(others)]).take(
        [*map(made.index, encoder.feature_names_out_)]
    )
    table = replace(
        table,
        container="pandas",
        sparse="never",
        names=np.array([*map(str, encoder.feature_names_out_)], object),
    )
    return table if encoder.return_df or table_kind(encoder) else table.to_numpy()


def _place(value: Any, hasher: Any, count: int, takes_numbers: bool) -> int:
    """This becomes a part of the program."""
    if not (takes_numbers or isinstance(value, str) or value != value):
        raise ValueError("how it is printed depends on the other columns' types; refit the model on texts")
    return int(hasher(str(value).encode()).hexdigest(), 16) % count
